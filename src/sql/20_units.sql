
-- A table is given as anycompatible, which takes a name or a regclass and leaves it to us to report a missing one.
CREATE FUNCTION lu.create_unit(
    unit text, root anycompatible, source text, id_column text DEFAULT NULL, source_schema text DEFAULT NULL,
    discover boolean DEFAULT true, exclude lu.name_list DEFAULT NULL, source_table text DEFAULT NULL)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean, other_owners text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_create_unit';
COMMENT ON FUNCTION lu.create_unit IS 'define a unit from its root table and the foreign keys, and return its plan';

CREATE FUNCTION lu.discover(unit text)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean, other_owners text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_discover';
COMMENT ON FUNCTION lu.discover IS 'add the populations that new tables and keys call for, and return the plan';

CREATE FUNCTION lu.plan(unit text)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean, other_owners text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_plan';
COMMENT ON FUNCTION lu.plan IS 'list a unit''s populations in running order';

CREATE FUNCTION lu.alter_unit(
    unit text, source text DEFAULT NULL, source_schema text DEFAULT NULL, exclude lu.name_list DEFAULT NULL,
    search_path text DEFAULT NULL, triggers text DEFAULT NULL, allow_row_security boolean DEFAULT NULL,
    sync_method text DEFAULT NULL, max_age interval DEFAULT NULL, decision text DEFAULT NULL,
    sync_timeout interval DEFAULT NULL, whole_tables lu.name_list DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_alter_unit';
COMMENT ON FUNCTION lu.alter_unit IS 'change the given settings of a unit';

CREATE FUNCTION lu.drop_unit(unit text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_unit';
COMMENT ON FUNCTION lu.drop_unit IS 'remove a unit and its list of instances, and leave the rows';

CREATE FUNCTION lu.grant_unit(unit text, role anycompatible)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_grant_unit';
COMMENT ON FUNCTION lu.grant_unit IS 'let a role run a unit, with the rights of the unit''s owner';

CREATE FUNCTION lu.revoke_unit(unit text, role anycompatible)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_revoke_unit';
COMMENT ON FUNCTION lu.revoke_unit IS 'take back a role''s right to run a unit';
