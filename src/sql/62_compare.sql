
CREATE FUNCTION lu.compare(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL,
    snapshot text DEFAULT NULL, unit text DEFAULT NULL, workers integer DEFAULT NULL)
RETURNS TABLE (target regclass, equal boolean, source_rows bigint, local_rows bigint, missing bigint, extra bigint,
               different bigint, examples text[])
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_compare';
COMMENT ON FUNCTION lu.compare IS 'tell whether local tables, or the instances of a unit, hold the rows of a source';
