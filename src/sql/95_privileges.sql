
-- Default privileges must not apply. Whoever could write a definition or a run could make a unit run their SQL, or a
-- worker log in, as anybody.
DO $$
DECLARE
    relation regclass;
    grantee oid;
BEGIN
    FOR relation, grantee IN
        SELECT DISTINCT objid, acl.grantee
        FROM pg_extension AS e, pg_depend, pg_class AS c, aclexplode(relacl) AS acl
        WHERE extname = 'lu_population' AND refobjid = e.oid AND deptype = 'e' AND classid = 'pg_class'::regclass
          AND c.oid = objid AND relkind <> 'v' AND acl.grantee <> relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation,
                       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;

    -- A database's owner must be able to read all that a dump holds.
    FOREACH relation IN ARRAY '{lu.unit_definition, lu.population_definition, lu.discovered_link, lu.key_definition,
                                lu.excluded_pattern, lu.table_rule_definition, lu.match_definition,
                                lu.skipped_column_definition, lu.job_id, lu.job_definition, lu.environment_definition,
                                lu.task_tables, lu.masked_column_definition, lu.copied_columns,
                                lu.changed_mask, lu.guard_definition}'::regclass[] LOOP
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', relation);
        PERFORM pg_extension_config_dump(relation, '');
    END LOOP;
END
$$;
GRANT SELECT ON lu.masking_key TO pg_database_owner;
SELECT pg_extension_config_dump('lu.masking_key', '');
GRANT SELECT ON lu.provenance TO pg_database_owner;
SELECT pg_extension_config_dump('lu.provenance', '');
