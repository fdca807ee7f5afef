
CREATE FUNCTION lu.unload(
    source text, directory text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[],
    exclude "any" DEFAULT NULL::text[], source_schema text DEFAULT NULL, workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL,
    file_rows bigint DEFAULT 1000000, compression text DEFAULT 'gzip', unit text DEFAULT NULL,
    distribute jsonb DEFAULT NULL, replicate_below "any" DEFAULT NULL::text)
RETURNS TABLE (target text, wave integer, slices integer, rows bigint, files integer, bytes bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_unload_files';
COMMENT ON FUNCTION lu.unload IS 'write a source''s tables, or a unit''s instances, as CSV files with a manifest';

CREATE FUNCTION lu.unloaded_rows() RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'lu_unloaded_rows';
COMMENT ON FUNCTION lu.unloaded_rows IS 'internal: gives COPY the rows that lu.unload is writing';
