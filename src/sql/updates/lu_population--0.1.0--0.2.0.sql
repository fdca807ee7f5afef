\echo Use "ALTER EXTENSION lu_population UPDATE" to load this file. \quit

ALTER TABLE lu.task_tables ADD deliveries regclass, ADD copies regclass;

ALTER TABLE lu.masked_column_definition ADD path text COLLATE "C" NOT NULL DEFAULT '',
    DROP CONSTRAINT masked_column_definition_pkey, ADD PRIMARY KEY (target, column_name, path);
CREATE OR REPLACE VIEW lu.masked_columns WITH (security_invoker) AS
SELECT target, column_name, method, value, nullif(path, '') AS path FROM lu.masked_column_definition;

DROP FUNCTION lu.mask_column, lu.unmask_column;

CREATE FUNCTION lu.mask_column(
    target anycompatible, "column" text, method text, value text DEFAULT NULL, path text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_mask_column';
COMMENT ON FUNCTION lu.mask_column IS 'mask a column''s stored values, and all that are written to it from now on';

CREATE FUNCTION lu.unmask_column(target anycompatible, "column" text, path text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_unmask_column';
COMMENT ON FUNCTION lu.unmask_column IS 'let later syncs and loads write a column''s raw values';

ALTER TABLE lu.job_definition ADD tables bigint;
COMMENT ON TABLE lu.job_definition IS 'internal: which tables hold each job; read lu.jobs instead';

CREATE FUNCTION lu.update_jobs() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_update_jobs';
COMMENT ON FUNCTION lu.update_jobs IS 'make the jobs that were restored from a dump of version 0.1.0 usable';

-- A leading brace now starts a list of columns.
UPDATE lu.unit_definition SET id_column = ARRAY[id_column]::text WHERE id_column LIKE '{%';

DROP EVENT TRIGGER lu_follow_renames;
COMMENT ON FUNCTION lu.follow_renames IS 'internal: follows renames, and tables that gain or lose a parent';
CREATE EVENT TRIGGER lu_follow_renames ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER TYPE', 'ALTER SERVER')
EXECUTE FUNCTION lu.follow_renames();
ALTER EVENT TRIGGER lu_follow_renames ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_renames IS 'keeps lu_population''s definitions in step with renames and inheritance';

CREATE TABLE lu.provenance (
    target   regclass NOT NULL,
    kind     "char" NOT NULL,
    highest  bigint NOT NULL,
    lowest   bigint NOT NULL,
    noted_at bigint NOT NULL,
    ranges   bytea NOT NULL,
    next_oid oid NOT NULL
) USING heap;
CREATE INDEX provenance_by_fingerprint ON lu.provenance (target, kind, highest, lowest);
ALTER TABLE lu.provenance REPLICA IDENTITY FULL;
COMMENT ON TABLE lu.provenance IS 'internal: which rows were copied here, which only the database''s owner may read';

CREATE FUNCTION lu.follow_rewrites() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_rewrites';
COMMENT ON FUNCTION lu.follow_rewrites IS 'internal: keeps the provenance of a table that is rewritten';
CREATE EVENT TRIGGER lu_follow_rewrites ON table_rewrite EXECUTE FUNCTION lu.follow_rewrites();
ALTER EVENT TRIGGER lu_follow_rewrites ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_rewrites IS 'keeps what lu_population knows of the rows of a table that is rewritten';

CREATE FUNCTION lu.follow_columns() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_columns';
COMMENT ON FUNCTION lu.follow_columns IS 'internal: keeps the provenance of rows without a key whose columns change';
CREATE EVENT TRIGGER lu_follow_columns ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION lu.follow_columns();
ALTER EVENT TRIGGER lu_follow_columns ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_columns IS 'keeps what lu_population knows of rows without a key whose columns change';

CREATE TABLE lu.changed_mask (
    target      regclass,
    column_name text COLLATE "C",
    PRIMARY KEY (target, column_name)
);
COMMENT ON TABLE lu.changed_mask IS 'internal: the masks that were replaced or removed since their table was loaded';

CREATE TABLE lu.key_definition (
    target         regclass,
    columns        text[],
    parent         regclass,
    parent_columns text[],
    filter         text,
    owned          boolean NOT NULL,
    PRIMARY KEY (target, columns, parent, parent_columns, filter)
);
CREATE INDEX ON lu.key_definition (parent);
COMMENT ON TABLE lu.key_definition IS 'internal: the declared keys; read lu.keys instead';

CREATE VIEW lu.keys WITH (security_invoker) AS
SELECT target, columns, parent, parent_columns,
       nullif(filter, '') AS filter, owned
FROM lu.key_definition;
COMMENT ON VIEW lu.keys IS 'the foreign keys that only the application knows';
GRANT SELECT ON lu.keys TO PUBLIC;

-- A row counts only while its object has that xmin, so it cannot stand for a later object with the same OID.
CREATE TABLE lu.cloned_object (object oid PRIMARY KEY, made_in xid NOT NULL, server oid NOT NULL);
COMMENT ON TABLE lu.cloned_object IS 'internal: the large objects that are copies, although they lack the comment';

-- Default privileges must not apply.
DO $$
DECLARE
    relation regclass;
    grantee oid;
BEGIN
    FOR relation, grantee IN SELECT DISTINCT oid, acl.grantee FROM pg_class, aclexplode(relacl) AS acl
                             WHERE oid IN ('lu.key_definition'::regclass,
                                           'lu.provenance'::regclass, 'lu.changed_mask'::regclass, 'lu.cloned_object'::regclass)
                               AND acl.grantee <> relowner LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
END
$$;
GRANT SELECT ON lu.provenance TO pg_database_owner;
SELECT pg_extension_config_dump('lu.provenance', '');
GRANT SELECT ON lu.key_definition TO PUBLIC;
SELECT pg_extension_config_dump('lu.key_definition', '');
GRANT SELECT ON lu.changed_mask TO PUBLIC;
SELECT pg_extension_config_dump('lu.changed_mask', '');

CREATE FUNCTION lu.prune(unit text, dry_run boolean DEFAULT false)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_prune';
COMMENT ON FUNCTION lu.prune IS 'remove the rows that a sync brought and that nothing needs any more';

CREATE TABLE lu.copied_columns (
    unit           text COLLATE "C" NOT NULL REFERENCES lu.unit_definition ON DELETE CASCADE,
    target         regclass NOT NULL,
    origin         text NOT NULL,
    columns        text[] NOT NULL,
    source_columns text[] NOT NULL
);
CREATE INDEX ON lu.copied_columns (unit);
ALTER TABLE lu.copied_columns REPLICA IDENTITY FULL;
COMMENT ON TABLE lu.copied_columns IS 'internal: the columns that each unit has copied, so that it notices drift';
-- Default privileges must not apply, and the foreign key only cascades, since a restore fills the tables in any order.
DO $$
DECLARE
    grantee oid;
BEGIN
    FOR grantee IN SELECT DISTINCT acl.grantee FROM pg_class, aclexplode(relacl) AS acl
                   WHERE oid = 'lu.copied_columns'::regclass AND acl.grantee <> relowner LOOP
        EXECUTE format('REVOKE ALL ON lu.copied_columns FROM %s',
                       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
    EXECUTE format('ALTER TABLE lu.copied_columns DISABLE TRIGGER %I', tgname) FROM pg_trigger
    WHERE tgrelid = 'lu.copied_columns'::regclass AND tgfoid = '"RI_FKey_check_ins"'::regproc;
END
$$;
GRANT SELECT ON lu.copied_columns TO PUBLIC;
SELECT pg_extension_config_dump('lu.copied_columns', '');

DROP FUNCTION lu.load, lu.load_plan, lu.start_load, lu.load_diagram;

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

CREATE FUNCTION lu.start_load(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false, writers integer DEFAULT 2,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_load';
COMMENT ON FUNCTION lu.start_load IS 'load whole tables in background workers, and return the job''s id';

CREATE FUNCTION lu.load_diagram(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false, format text DEFAULT 'mermaid',
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'lu_load_diagram';
COMMENT ON FUNCTION lu.load_diagram IS 'draw the plan of a load, for Mermaid or Graphviz';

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

CREATE FUNCTION lu.add_source(source text, uri text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_source';
COMMENT ON FUNCTION lu.add_source IS 'make or change a foreign server and your user mapping from a connection string';

CREATE FUNCTION lu.mysql_validator(options text[], catalog oid)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_mysql_validator';
COMMENT ON FUNCTION lu.mysql_validator IS 'check the options of a server or user mapping of the wrapper lu_mysql';
CREATE FOREIGN DATA WRAPPER lu_mysql VALIDATOR lu.mysql_validator;
COMMENT ON FOREIGN DATA WRAPPER lu_mysql IS 'MySQL and MariaDB servers as sources';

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

CREATE OR REPLACE VIEW lu.progress WITH (security_invoker) AS
SELECT c.pid, c.command,
       CASE WHEN c.command IN ('load', 'clone', 'unload')
            THEN (SELECT srvname::text FROM pg_foreign_server WHERE oid = c.subject)
            ELSE (SELECT name FROM lu.unit_definition WHERE instance_table::oid = c.subject) END AS subject,
       c.phase, c.target, c.rows_done, c.rows_expected, c.started_at,
       (SELECT substring(application_name FROM '^lu_population job ([0-9]{1,10})$')::bigint FROM pg_stat_activity AS a
        WHERE a.pid = c.pid AND backend_type = 'lu_population job') AS job
FROM lu.running_calls() AS c
WHERE c.command <> 'job'
UNION ALL
SELECT NULL, 'job', subject, state, NULL, done + failed, total, started_at, job
FROM lu.jobs WHERE state IN ('running', 'waiting');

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

CREATE FUNCTION lu.compare(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL,
    snapshot text DEFAULT NULL, unit text DEFAULT NULL, workers integer DEFAULT NULL)
RETURNS TABLE (target regclass, equal boolean, source_rows bigint, local_rows bigint, missing bigint, extra bigint,
               different bigint, examples text[])
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_compare';
COMMENT ON FUNCTION lu.compare IS 'tell whether local tables, or the instances of a unit, hold the rows of a source';

CREATE TABLE lu.guard_definition (
    target  regclass PRIMARY KEY,
    known   text[] NOT NULL,
    allowed text[] NOT NULL
);
COMMENT ON TABLE lu.guard_definition IS 'internal: the columns that pass beside a mask; read lu.allowed_columns instead';

CREATE FUNCTION lu.start_missing_guards() RETURNS void LANGUAGE sql
SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE unguarded(relation) AS (
        SELECT target::oid FROM lu.masked_column_definition EXCEPT SELECT target::oid FROM lu.guard_definition
        UNION SELECT inhrelid FROM unguarded JOIN pg_inherits ON inhparent = relation)
    INSERT INTO lu.guard_definition
    SELECT oid, ARRAY(SELECT attname::text FROM pg_attribute
                      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY 1), '{}'
    FROM unguarded JOIN pg_class AS c ON c.oid = relation
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND NOT relispartition
    ON CONFLICT DO NOTHING;
$$;
COMMENT ON FUNCTION lu.start_missing_guards IS 'internal: guards the tables that version 0.1.0 masked, as they are now';

CREATE VIEW lu.allowed_columns WITH (security_invoker) AS
SELECT target, column_name FROM lu.guard_definition, unnest(allowed) AS column_name;
COMMENT ON VIEW lu.allowed_columns IS 'the columns that were allowed to be copied as they are, beside a mask';
GRANT SELECT ON lu.allowed_columns TO PUBLIC;

CREATE FUNCTION lu.allow_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_allow_column';
COMMENT ON FUNCTION lu.allow_column IS 'let a new column or a tsvector of a masked table be copied as it is';

CREATE FUNCTION lu.disallow_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_disallow_column';
COMMENT ON FUNCTION lu.disallow_column IS 'make a column of a masked table stop syncs and loads, as a new one does';

CREATE FUNCTION lu.guard_table(target anycompatible, columns text[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_guard_table';
COMMENT ON FUNCTION lu.guard_table IS 'say which columns of a masked table are not new; by default all that it has';

CREATE FUNCTION lu.set_masking_key(secret text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_set_masking_key';
COMMENT ON FUNCTION lu.set_masking_key IS 'derive the keys of all masks from a secret, so that databases mask alike';

CREATE FUNCTION lu.export_rules() RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_export_rules';
COMMENT ON FUNCTION lu.export_rules IS 'return a SQL script with the rules of the tables that are in no unit';

-- Default privileges must not apply.
DO $$
DECLARE
    grantee oid;
BEGIN
    FOR grantee IN SELECT DISTINCT acl.grantee FROM pg_class, aclexplode(relacl) AS acl
                   WHERE oid = 'lu.guard_definition'::regclass AND acl.grantee <> relowner LOOP
        EXECUTE format('REVOKE ALL ON lu.guard_definition FROM %s',
                       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
END
$$;
GRANT SELECT ON lu.guard_definition TO PUBLIC;
SELECT pg_extension_config_dump('lu.guard_definition', '');
SELECT lu.start_missing_guards();

CREATE TABLE lu.excluded_pattern (
    unit    text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    pattern text COLLATE "C",
    PRIMARY KEY (unit, pattern)
);
COMMENT ON TABLE lu.excluded_pattern IS 'internal: the patterns that each unit excludes; read lu.units instead';

CREATE TABLE lu.match_definition (
    target  regclass PRIMARY KEY,
    columns text[] NOT NULL
);
COMMENT ON TABLE lu.match_definition IS 'internal: the match columns of referenced tables; read lu.matches instead';

CREATE TABLE lu.table_rule_definition (
    unit          text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    target        regclass,
    source_filter text,
    owning_key    text[] NOT NULL,
    whole         boolean NOT NULL,
    PRIMARY KEY (unit, target)
);
COMMENT ON TABLE lu.table_rule_definition IS 'internal: the units'' rules for single tables; read lu.table_rules instead';

CREATE VIEW lu.table_rules WITH (security_invoker) AS
SELECT unit, target, source_filter, nullif(owning_key, '{}') AS owning_key, whole FROM lu.table_rule_definition;
COMMENT ON VIEW lu.table_rules IS 'the tables that a unit filters, owns by one key or keeps whole';
GRANT SELECT ON lu.table_rules TO PUBLIC;

-- An argument that takes names, patterns and regclass values, alone or in an array. Unlike "any", it also gives a type
-- to a parameter that has none, which is how many drivers send arrays.
CREATE TYPE lu.name_list;
CREATE FUNCTION lu.name_list_in(cstring) RETURNS lu.name_list LANGUAGE internal IMMUTABLE STRICT AS 'textin';
COMMENT ON FUNCTION lu.name_list_in IS 'internal: the input function of lu.name_list';
CREATE FUNCTION lu.name_list_out(lu.name_list) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
COMMENT ON FUNCTION lu.name_list_out IS 'internal: the output function of lu.name_list';
CREATE TYPE lu.name_list (INPUT = lu.name_list_in, OUTPUT = lu.name_list_out, LIKE = text);
COMMENT ON TYPE lu.name_list IS 'one name or an array of names, as an argument';
DO $$
DECLARE
    given regtype;
BEGIN
    FOREACH given IN ARRAY '{text, varchar, name, regclass, oid, text[], varchar[], name[], regclass[], oid[],
                             smallint[], integer[], bigint[]}'::regtype[] LOOP
        EXECUTE format('CREATE CAST (%s AS lu.name_list) WITH INOUT AS IMPLICIT', given);
        EXECUTE format('COMMENT ON CAST (%s AS lu.name_list) IS %L', given, 'lets it be given as a list of names');
    END LOOP;
END
$$;

CREATE FUNCTION lu.declare_key(
    target anycompatible, columns lu.name_list, parent lu.name_list, parent_columns lu.name_list DEFAULT NULL,
    filter text DEFAULT NULL, owned boolean DEFAULT true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_declare_key';
COMMENT ON FUNCTION lu.declare_key IS 'record a foreign key that only the application knows';

CREATE FUNCTION lu.drop_key(
    target anycompatible, columns lu.name_list, parent lu.name_list DEFAULT NULL, parent_columns lu.name_list DEFAULT NULL,
    filter text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_key';
COMMENT ON FUNCTION lu.drop_key IS 'remove declared keys, and the populations that discovery made along them';

CREATE FUNCTION lu.filter_table(unit text, target anycompatible, source_filter text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_filter_table';
COMMENT ON FUNCTION lu.filter_table IS 'limit the owned rows of a table, by whichever link they come; NULL removes the filter';

CREATE FUNCTION lu.choose_owner(unit text, target anycompatible, columns lu.name_list)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean, other_owners text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_choose_owner';
COMMENT ON FUNCTION lu.choose_owner IS 'let only one of a table''s keys own its rows, and return the plan';

-- Default privileges must not apply, and the foreign keys only cascade, since a restore fills the tables in any order.
DO $$
DECLARE
    relation regclass;
    grantee oid;
BEGIN
    FOREACH relation IN ARRAY '{lu.excluded_pattern, lu.table_rule_definition, lu.match_definition}'::regclass[] LOOP
        FOR grantee IN SELECT DISTINCT acl.grantee FROM pg_class, aclexplode(relacl) AS acl
                       WHERE oid = relation AND acl.grantee <> relowner LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', relation,
                           CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
        END LOOP;
        EXECUTE coalesce((SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', relation, tgname) FROM pg_trigger
                          WHERE tgrelid = relation AND tgfoid = '"RI_FKey_check_ins"'::regproc), '');
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', relation);
        PERFORM pg_extension_config_dump(relation, '');
    END LOOP;
END
$$;

CREATE OR REPLACE VIEW lu.units WITH (security_invoker) AS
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

DROP FUNCTION lu.create_unit, lu.discover, lu.plan, lu.alter_unit, lu.define_unit, lu.refresh, lu.source_ids,
    lu.sync(text, "any", text, boolean, boolean), lu.sync(text, text, text, boolean, boolean);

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

CREATE TYPE lu.table_rule_spec AS (target text, source_filter text, owning_key text[], whole boolean);
COMMENT ON TYPE lu.table_rule_spec IS 'the rules for one table, for lu.define_unit';

CREATE FUNCTION lu.table_rule(
    target text, source_filter text DEFAULT NULL, owning_key text[] DEFAULT NULL, whole boolean DEFAULT false)
RETURNS lu.table_rule_spec LANGUAGE sql IMMUTABLE
RETURN ROW(target, source_filter, owning_key, whole)::lu.table_rule_spec;
COMMENT ON FUNCTION lu.table_rule IS 'describe the rules for one table, for lu.define_unit';

CREATE FUNCTION lu.define_unit(
    unit text, root text, id_column text, source text, populations lu.population_spec[],
    source_schema text DEFAULT NULL, search_path text DEFAULT NULL, runners text[] DEFAULT NULL,
    dropped_links lu.population_spec[] DEFAULT NULL, table_rules lu.table_rule_spec[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_define_unit';
COMMENT ON FUNCTION lu.define_unit IS 'create a unit, or change it, to have exactly these populations and runners';

CREATE FUNCTION lu.sync(
    unit text, ids "any", on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, "any", text, boolean, boolean, bigint) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.sync(
    unit text, ids text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, text, text, boolean, boolean, bigint) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.refresh(
    unit text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_refresh';
COMMENT ON FUNCTION lu.refresh IS 'sync every stored instance';

CREATE FUNCTION lu.source_ids(
    unit text, condition text DEFAULT NULL, max_count bigint DEFAULT NULL, percent double precision DEFAULT NULL,
    seed bigint DEFAULT NULL)
RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME', 'lu_source_ids';
COMMENT ON FUNCTION lu.source_ids IS 'list the ids of the source''s root rows that match a condition';

CREATE FUNCTION lu.mask_id(unit text, id anycompatible)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'lu_mask_id';
COMMENT ON FUNCTION lu.mask_id IS 'give the masked id under which an instance of the source is stored';

CREATE FUNCTION lu.unmask_id(unit text, id anycompatible)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'lu_unmask_id';
COMMENT ON FUNCTION lu.unmask_id IS 'give the id that a stored instance has on the source';

CREATE FUNCTION lu.suggest_keys(source text)
RETURNS TABLE (target regclass, columns text[], parent regclass, filter text, confidence numeric, statement text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'lu_suggest_keys';
COMMENT ON FUNCTION lu.suggest_keys IS 'list the keys that a source''s names and values suggest, and that are not declared';

CREATE FUNCTION lu.suggest_masks(source text, unit text DEFAULT NULL)
RETURNS TABLE (target regclass, "column" text, method text, reason text, statement text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'lu_suggest_masks';
COMMENT ON FUNCTION lu.suggest_masks IS 'list the columns that seem to hold personal data in a source, and have no mask';

CREATE FUNCTION lu.find_leaks(source text)
RETURNS TABLE (target regclass, "column" text, rows bigint, copied_from text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_find_leaks';
COMMENT ON FUNCTION lu.find_leaks IS 'count the stored rows that hold a source''s raw value of a column that is masked';

ALTER TYPE lu.job_summary ADD ATTRIBUTE lag interval, ADD ATTRIBUTE retained_bytes bigint;
CREATE OR REPLACE VIEW lu.jobs WITH (security_invoker) AS
SELECT d.id AS job, s.kind, s.subject, s.owner, s.state, s.total, s.done, s.failed, s.remaining, s.workers, s.rate,
       s.time_left, s.started_at, s.ended_at, s.sqlstate, s.reason, s.lag, s.retained_bytes
FROM lu.job_definition AS d, lu.summarize_job(d.id) AS s;

CREATE FUNCTION lu.start_follow(
    source text, publication text DEFAULT 'lu', unit text DEFAULT NULL, condition text DEFAULT NULL,
    on_missing text DEFAULT NULL, slot text DEFAULT NULL,
    schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT NULL,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, workers integer DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_follow';
COMMENT ON FUNCTION lu.start_follow IS 'keep a unit or whole tables live from a source''s change feed, and return the job''s id';

CREATE FUNCTION lu.catch_up(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_catch_up';
COMMENT ON FUNCTION lu.catch_up IS 'wait until a follow has brought all that its source had committed before this call';

CREATE FUNCTION lu.end_follow(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_end_follow';
COMMENT ON FUNCTION lu.end_follow IS 'catch up, move the sequences to the source''s, release the slot, and end the follow';

CREATE OR REPLACE FUNCTION lu.enable_cluster(role regrole DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    proxy record;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_language WHERE lanname = 'plproxy') THEN
        RAISE 'PL/Proxy is not installed in this database'
        USING ERRCODE = 'undefined_object', HINT = 'Install its package, and run CREATE EXTENSION plproxy.';
    END IF;
    FOR proxy IN SELECT * FROM (VALUES
        ('lu.proxy_sync(cluster text, nodes integer[], unit text, ids text[], on_missing text, adopt boolean)',
         'SETOF lu.node_result',
         'SPLIT nodes, ids; RUN ON nodes; SELECT * FROM lu.sync_on_node(nodes, unit, ids, on_missing, adopt);'),
        ('lu.proxy_load(cluster text, nodes integer[], step text, call text, orders text[])', 'SETOF text',
         'SPLIT nodes, orders; RUN ON nodes; SELECT lu.load_on_node(step, call, orders);'),
        ('lu.proxy_run(cluster text, node integer, script text)', 'SETOF boolean',
         'RUN ON node; SELECT lu.run_on_node(script);'),
        ('lu.proxy_get(cluster text, node integer, unit text, id text, mode text, on_source_error text)', 'jsonb',
         'RUN ON node; SELECT lu.get(unit, id, mode, on_source_error);'),
        ('lu.proxy_start_batch(cluster text, node integer, unit text, ids text[], on_missing text, adopt boolean,
                               workers integer, chunk_size integer)', 'bigint',
         'RUN ON node; SELECT lu.start_batch(unit, ids, NULL, on_missing, adopt, workers, chunk_size);'),
        ('lu.proxy_refresh(cluster text, node integer, unit text, on_missing text, adopt boolean,
                           workers integer, chunk_size integer)', 'bigint',
         'RUN ON node; SELECT lu.refresh_on_node(unit, on_missing, adopt, workers, chunk_size);'),
        ('lu.proxy_control(cluster text, node integer, job bigint, command text)', 'text',
         'RUN ON node; SELECT lu.control_on_node(job, command);'),
        ('lu.proxy_jobs(cluster text, node integer)', 'SETOF jsonb',
         'RUN ON node; SELECT to_jsonb(j) FROM lu.jobs AS j;'),
        ('lu.proxy_job_items(cluster text, node integer, job_id bigint)',
         'TABLE (item text, state text, sqlstate text, error text)',
         'RUN ON node; SELECT * FROM lu.items_of_job(job_id);'),
        ('lu.proxy_instances(cluster text, node integer, unit_name text)',
         'TABLE (id text, synced_at timestamptz, definition_changed boolean)',
         'RUN ON node; SELECT i.id, i.synced_at, i.definition_changed FROM lu.instances AS i WHERE i.unit = unit_name;')
    ) AS proxies(signature, result, body) LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS %s LANGUAGE plproxy AS %L',
                       proxy.signature, proxy.result, 'CLUSTER lu.cluster_name(cluster); ' || proxy.body);
        EXECUTE format('ALTER FUNCTION %s DEPENDS ON EXTENSION lu_population', proxy.signature);
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', proxy.signature, 'internal: calls the nodes of a cluster');
        -- One of them runs any SQL on a node, as the mapped user.
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', proxy.signature);
        IF role IS NOT NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', proxy.signature, role);
        END IF;
    END LOOP;
END
$function$;

CREATE FUNCTION lu.cluster_load(
    cluster text, source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[],
    exclude "any" DEFAULT NULL::text[], source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error',
    workers integer DEFAULT NULL, slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000,
    chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL,
    distribute jsonb DEFAULT NULL, replicate_below "any" DEFAULT '4 GB'::text)
RETURNS TABLE (node integer, target regclass, distribution text, rows bigint, sqlstate text, error text)
LANGUAGE c ROWS 40 AS 'MODULE_PATHNAME', 'lu_cluster_load';
COMMENT ON FUNCTION lu.cluster_load IS 'spread whole tables over the nodes, each of which reads its share from one snapshot';

CREATE FUNCTION lu.cluster_load_plan(
    cluster text, source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[],
    exclude "any" DEFAULT NULL::text[], source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error',
    workers integer DEFAULT NULL, slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000,
    chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL,
    distribute jsonb DEFAULT NULL, replicate_below "any" DEFAULT '4 GB'::text)
RETURNS TABLE (target regclass, distribution text, columns text[], parent regclass, bytes bigint, reason text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_cluster_load_plan';
COMMENT ON FUNCTION lu.cluster_load_plan IS 'show how lu.cluster_load would spread each table, and why';

CREATE TABLE lu.node_load (
    call     uuid PRIMARY KEY,
    begun_at timestamptz NOT NULL,
    pad      text NOT NULL,
    outcome  text
);
COMMENT ON TABLE lu.node_load IS 'internal: the outcome of this node''s loads, until their router fetches it; never dumped';

CREATE FUNCTION lu.load_on_node(step text, call text, orders text[]) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_load_on_node';
COMMENT ON FUNCTION lu.load_on_node IS 'internal: one node''s part of lu.cluster_load';

-- Add other changes above this. It runs the new library, event triggers included, which expects every table in its new form.
DROP FUNCTION
    lu.run_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text, bigint, jsonb, jsonb),
    lu.run_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text, bigint, jsonb, jsonb),
    lu.start_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text, bigint, jsonb, jsonb,
                  integer, integer),
    lu.start_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text, bigint, jsonb, jsonb,
                  integer, integer);

CREATE FUNCTION lu.run_task(
    unit text, action text, ids "any", environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, new_ids boolean DEFAULT NULL,
    copies integer DEFAULT NULL)
RETURNS TABLE (id text, status text, repopulated boolean, reason text, triggers text, new_id text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_run_task';
COMMENT ON FUNCTION lu.run_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text,
                                bigint, jsonb, jsonb, boolean, integer)
IS 'extract, load, generate, delete or reserve entities';

CREATE FUNCTION lu.run_task(
    unit text, action text, ids text DEFAULT NULL, environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, new_ids boolean DEFAULT NULL,
    copies integer DEFAULT NULL)
RETURNS TABLE (id text, status text, repopulated boolean, reason text, triggers text, new_id text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_run_task';
COMMENT ON FUNCTION lu.run_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text,
                                bigint, jsonb, jsonb, boolean, integer)
IS 'extract, load, generate, delete or reserve entities';

CREATE FUNCTION lu.start_task(
    unit text, action text, ids "any", environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, workers integer DEFAULT 1,
    chunk_size integer DEFAULT 200, new_ids boolean DEFAULT NULL, copies integer DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_task';
COMMENT ON FUNCTION lu.start_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text,
                                  bigint, jsonb, jsonb, integer, integer, boolean, integer)
IS 'run a task as a job, and return the job''s id';

CREATE FUNCTION lu.start_task(
    unit text, action text, ids text DEFAULT NULL, environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, workers integer DEFAULT 1,
    chunk_size integer DEFAULT 200, new_ids boolean DEFAULT NULL, copies integer DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_task';
COMMENT ON FUNCTION lu.start_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text,
                                  bigint, jsonb, jsonb, integer, integer, boolean, integer)
IS 'run a task as a job, and return the job''s id';

CREATE FUNCTION lu.match_by(target anycompatible, columns lu.name_list)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_match_by';
COMMENT ON FUNCTION lu.match_by IS 'let tasks find a referenced table''s rows in an environment by these columns; NULL undoes it';

CREATE VIEW lu.matches WITH (security_invoker) AS SELECT target, columns FROM lu.match_definition;
COMMENT ON VIEW lu.matches IS 'the referenced tables whose rows tasks find by other columns than their keys';

CREATE FUNCTION lu.unit_placements(unit text)
RETURNS TABLE (environment text, id text, copy_number integer, new_id text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_unit_placements';
COMMENT ON FUNCTION lu.unit_placements IS 'internal: one unit''s rows of lu.placements';

CREATE VIEW lu.placements WITH (security_invoker) AS
SELECT t.unit, own.* FROM lu.task_tables AS t, lu.unit_placements(t.unit) AS own;
COMMENT ON VIEW lu.placements IS 'which entity is where under which id, for the units that the current role may run';
GRANT SELECT ON lu.matches, lu.placements TO PUBLIC;

SELECT lu.update_jobs();
-- No worker could run a job that was not moved.
DELETE FROM lu.job_run;
