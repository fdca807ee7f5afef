
CREATE FUNCTION lu.schema_diff(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], casts jsonb DEFAULT NULL)
RETURNS TABLE (object text, change text, statement text, safe boolean)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_schema_diff';
COMMENT ON FUNCTION lu.schema_diff IS 'show the statements that would make the tables here like a source''s';

CREATE FUNCTION lu.migrate(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], casts jsonb DEFAULT NULL)
RETURNS TABLE (object text, change text, statement text, safe boolean)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_migrate_tables';
COMMENT ON FUNCTION lu.migrate IS 'run the statements of lu.schema_diff that only add or widen, and return them all';
