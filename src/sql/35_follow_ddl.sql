
CREATE FUNCTION lu.follow_drops() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_drops';
COMMENT ON FUNCTION lu.follow_drops IS 'internal: takes dropped tables and columns out of the definitions';
CREATE EVENT TRIGGER lu_follow_drops ON sql_drop EXECUTE FUNCTION lu.follow_drops();
ALTER EVENT TRIGGER lu_follow_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_drops IS 'takes dropped tables and columns out of lu_population''s definitions';

CREATE FUNCTION lu.follow_renames() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_renames';
COMMENT ON FUNCTION lu.follow_renames IS 'internal: follows renames, and tables that gain or lose a parent';
-- The server lets each of these rename a table's column.
CREATE EVENT TRIGGER lu_follow_renames ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER TYPE', 'ALTER SERVER')
EXECUTE FUNCTION lu.follow_renames();
ALTER EVENT TRIGGER lu_follow_renames ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_renames IS 'keeps lu_population''s definitions in step with renames and inheritance';

-- A dump does not record that an instance table goes with the extension.
CREATE FUNCTION lu.follow_restore() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_restore';
COMMENT ON FUNCTION lu.follow_restore IS 'internal: ties a restored unit''s instance table to the extension';
CREATE TRIGGER follow_restore AFTER INSERT ON lu.unit_definition FOR EACH ROW EXECUTE FUNCTION lu.follow_restore();
COMMENT ON TRIGGER follow_restore ON lu.unit_definition IS 'ties a restored unit''s instance table to the extension';
