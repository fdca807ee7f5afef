
CREATE FUNCTION lu.add_source(source text, uri text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_source';
COMMENT ON FUNCTION lu.add_source IS 'make or change a foreign server and your user mapping from a connection string';
