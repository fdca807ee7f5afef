\echo Use "ALTER EXTENSION lu_population UPDATE" to load this file. \quit

ALTER TABLE lu.task_tables ADD deliveries regclass;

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

CREATE FUNCTION lu.declare_key(
    target "any", columns "any", parent "any", parent_columns "any" DEFAULT NULL::text[], filter text DEFAULT NULL,
    owned boolean DEFAULT true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_declare_key';
COMMENT ON FUNCTION lu.declare_key IS 'record a foreign key that only the application knows';

CREATE FUNCTION lu.drop_key(
    target "any", columns "any", parent "any" DEFAULT NULL::text, parent_columns "any" DEFAULT NULL::text[],
    filter text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_key';
COMMENT ON FUNCTION lu.drop_key IS 'remove declared keys, and the populations that discovery made along them';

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

CREATE FUNCTION lu.schema_diff(source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[])
RETURNS TABLE (object text, change text, statement text, safe boolean)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_schema_diff';
COMMENT ON FUNCTION lu.schema_diff IS 'show the statements that would make the tables here like a source''s';

CREATE FUNCTION lu.migrate(source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[])
RETURNS TABLE (object text, change text, statement text, safe boolean)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_migrate_tables';
COMMENT ON FUNCTION lu.migrate IS 'run the statements of lu.schema_diff that only add or widen, and return them all';

CREATE FUNCTION lu.add_source(source text, uri text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_source';
COMMENT ON FUNCTION lu.add_source IS 'make or change a foreign server and your user mapping from a connection string';

CREATE FUNCTION lu.clone(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], rows boolean DEFAULT true,
    privileges boolean DEFAULT false, workers integer DEFAULT NULL, slices integer DEFAULT NULL,
    min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false)
RETURNS TABLE (target regclass, wave integer, slices integer, rows bigint, elapsed interval,
               inserted bigint, updated bigint, deleted bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_clone_source';
COMMENT ON FUNCTION lu.clone IS 'create a source''s objects here and copy their contents, all or nothing';

CREATE FUNCTION lu.start_clone(
    source text, schemas "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[], rows boolean DEFAULT true,
    privileges boolean DEFAULT false, workers integer DEFAULT NULL, slices integer DEFAULT NULL,
    min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_clone';
COMMENT ON FUNCTION lu.start_clone IS 'clone a source in a background worker, and return the job''s id';

CREATE OR REPLACE VIEW lu.progress WITH (security_invoker) AS
SELECT c.pid, c.command,
       CASE WHEN c.command IN ('load', 'clone') THEN (SELECT srvname::text FROM pg_foreign_server WHERE oid = c.subject)
            ELSE (SELECT name FROM lu.unit_definition WHERE instance_table::oid = c.subject) END AS subject,
       c.phase, c.target, c.rows_done, c.rows_expected, c.started_at,
       (SELECT substring(application_name FROM '^lu_population job ([0-9]{1,10})$')::bigint FROM pg_stat_activity AS a
        WHERE a.pid = c.pid AND backend_type = 'lu_population job') AS job
FROM lu.running_calls() AS c
WHERE c.command <> 'job'
UNION ALL
SELECT NULL, 'job', subject, state, NULL, done + failed, total, started_at, job
FROM lu.jobs WHERE state IN ('running', 'waiting');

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

-- Add other changes above this. It runs the new library, event triggers included, which expects every table in its new form.
SELECT lu.update_jobs();
-- No worker could run a job that was not moved.
DELETE FROM lu.job_run;
