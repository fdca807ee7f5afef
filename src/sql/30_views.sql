
CREATE VIEW lu.units WITH (security_invoker) AS
SELECT u.name AS unit, u.root, u.id_column, u.source, u.source_schema, u.excluded AS exclude,
       c.relowner::regrole AS owner,
       ARRAY(SELECT runner FROM unnest(u.runners) AS runner WHERE runner::oid IN (SELECT oid FROM pg_roles)) AS runners,
       u.search_path,
       CASE WHEN u.fire_triggers THEN 'fire' ELSE 'suppress' END AS triggers,
       u.allow_row_security, u.sync_method,
       CASE WHEN u.sync_method = 'interval' THEN u.max_age END AS max_age,
       u.decision, nullif(u.sync_timeout, '0') AS sync_timeout, u.revision,
       ARRAY(SELECT pattern FROM lu.excluded_pattern WHERE unit = u.name ORDER BY 1) AS exclude_patterns,
       ARRAY(SELECT target FROM lu.table_rule_definition WHERE unit = u.name AND whole ORDER BY target::text)
           AS whole_tables
FROM lu.unit_definition AS u
LEFT JOIN pg_class AS c ON c.oid = u.instance_table::oid;
COMMENT ON VIEW lu.units IS 'the units and their settings';

CREATE VIEW lu.populations WITH (security_invoker) AS
SELECT p.unit, p.name AS population, p.target, p.parent,
       nullif(p.columns, '{}') AS columns, nullif(p.parent_columns, '{}') AS parent_columns, p.owned,
       CASE WHEN NOT p.local THEN coalesce(p.source, u.source) END AS source,
       p.source_schema, p.source_table, p.filter, p.source_filter, p.query, p.local, p.mode, p.exec_order, p.enabled,
       p.sync_method, CASE WHEN p.sync_method = 'interval' THEN p.max_age END AS max_age, p.decision
FROM lu.population_definition AS p
JOIN lu.unit_definition AS u ON u.name = p.unit;
COMMENT ON VIEW lu.populations IS 'the populations of all units';

CREATE FUNCTION lu.stored_instances(unit text) RETURNS TABLE (id text, synced_at timestamptz, revision bigint)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'lu_stored_instances';
COMMENT ON FUNCTION lu.stored_instances IS 'internal: one unit''s rows of lu.instances';

CREATE VIEW lu.instances WITH (security_invoker) AS
SELECT u.name AS unit, i.id, i.synced_at, i.revision IS DISTINCT FROM u.revision AS definition_changed
FROM lu.unit_definition AS u, lu.stored_instances(u.name) AS i;
COMMENT ON VIEW lu.instances IS 'the stored instances of the units that the current role may run';

CREATE VIEW lu.skipped_columns WITH (security_invoker) AS
SELECT target, column_name, fill FROM lu.skipped_column_definition;
COMMENT ON VIEW lu.skipped_columns IS 'the columns that are never read from a source';

GRANT SELECT ON lu.units, lu.populations, lu.instances, lu.skipped_columns TO PUBLIC;
