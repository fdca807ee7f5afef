
CREATE FUNCTION lu.clone(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], rows boolean DEFAULT true,
    privileges boolean DEFAULT false, workers integer DEFAULT NULL, slices integer DEFAULT NULL,
    min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    casts jsonb DEFAULT NULL)
RETURNS TABLE (target regclass, wave integer, slices integer, rows bigint, elapsed interval,
               inserted bigint, updated bigint, deleted bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_clone_source';
COMMENT ON FUNCTION lu.clone IS 'create a source''s objects here and copy their contents, all or nothing';

CREATE FUNCTION lu.start_clone(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], rows boolean DEFAULT true,
    privileges boolean DEFAULT false, workers integer DEFAULT NULL, slices integer DEFAULT NULL,
    min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    casts jsonb DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_clone';
COMMENT ON FUNCTION lu.start_clone IS 'clone a source in a background worker, and return the job''s id';

-- A row counts only while its object has that xmin, so it cannot stand for a later object with the same OID.
CREATE TABLE lu.cloned_object (object oid PRIMARY KEY, made_in xid NOT NULL, server oid NOT NULL);
COMMENT ON TABLE lu.cloned_object IS 'internal: the large objects that are copies, although they lack the comment';
