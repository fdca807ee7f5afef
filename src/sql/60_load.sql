
-- Tables are given as "any", which takes names or regclass values and leaves it to us to report a missing one.
CREATE FUNCTION lu.load(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
RETURNS TABLE (target regclass, wave integer, slices integer, rows bigint, elapsed interval,
               inserted bigint, updated bigint, deleted bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_load';
COMMENT ON FUNCTION lu.load IS 'copy whole tables from a source into existing local tables, all or nothing';

CREATE FUNCTION lu.load_plan(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
RETURNS TABLE (wave integer, target regclass, estimated_rows bigint, slices integer, method text, reason text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_load_plan';
COMMENT ON FUNCTION lu.load_plan IS 'show what lu.load would do, without copying';

CREATE TABLE lu.changed_mask (
    target      regclass,
    column_name text COLLATE "C",
    PRIMARY KEY (target, column_name)
);
COMMENT ON TABLE lu.changed_mask IS 'internal: the masks that were replaced or removed since their table was loaded';
