\echo Use "CREATE EXTENSION lu_population" to load this file. \quit

GRANT USAGE ON SCHEMA lu TO PUBLIC;

-- Only the extension's functions write these tables. Everybody may read them, or pg_dump would fail for a database's
-- owner. A unit has no owner column: it belongs to the owner of its instance table, so it follows REASSIGN OWNED.
CREATE TABLE lu.unit_definition (
    name               text COLLATE "C" PRIMARY KEY,
    instance_table     regclass NOT NULL,
    runners            regrole[] NOT NULL,
    root               regclass NOT NULL,
    id_column          text NOT NULL,
    source             text NOT NULL,
    source_schema      text,
    excluded           regclass[] NOT NULL,
    search_path        text NOT NULL,
    fire_triggers      boolean NOT NULL,
    allow_row_security boolean NOT NULL,
    sync_method        text NOT NULL,
    max_age            interval NOT NULL,
    decision           text,
    sync_timeout       interval NOT NULL,
    revision           bigint NOT NULL,
    last_population_id integer NOT NULL
);
COMMENT ON TABLE lu.unit_definition IS 'internal: the units; read lu.units instead';

CREATE TABLE lu.population_definition (
    unit            text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    id              integer,
    name            text COLLATE "C" NOT NULL,
    target          regclass NOT NULL,
    parent          regclass,
    columns         text[] NOT NULL,
    parent_columns  text[] NOT NULL,
    owned           boolean NOT NULL,
    source          text,
    source_schema   text,
    source_table    text,
    filter          text,
    source_filter   text,
    query           text,
    local           boolean NOT NULL,
    mode            text NOT NULL,
    exec_order      integer NOT NULL,
    enabled         boolean NOT NULL,
    sync_method     text,
    max_age         interval NOT NULL,
    decision        text,
    linked_revision bigint NOT NULL,
    PRIMARY KEY (unit, id)
);
CREATE INDEX ON lu.population_definition (target);
COMMENT ON TABLE lu.population_definition IS 'internal: the populations; read lu.populations instead';

CREATE TABLE lu.discovered_link (
    unit           text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    target         regclass,
    parent         regclass,
    columns        text[],
    parent_columns text[],
    PRIMARY KEY (unit, target, parent, columns, parent_columns)
);
COMMENT ON TABLE lu.discovered_link IS 'internal: the links that discovery has made, and will not make again';

CREATE TABLE lu.skipped_column_definition (
    target      regclass,
    column_name text COLLATE "C",
    fill        text,
    search_path text NOT NULL,
    PRIMARY KEY (target, column_name)
);
COMMENT ON TABLE lu.skipped_column_definition IS 'internal: the skipped columns; read lu.skipped_columns instead';

-- A table is given as anycompatible, which takes a name or a regclass and leaves it to us to report a missing one.
CREATE FUNCTION lu.create_unit(
    unit text, root anycompatible, source text, id_column text DEFAULT NULL, source_schema text DEFAULT NULL,
    discover boolean DEFAULT true, exclude regclass[] DEFAULT NULL, source_table text DEFAULT NULL)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_create_unit';
COMMENT ON FUNCTION lu.create_unit IS 'define a unit from its root table and the foreign keys, and return its plan';

CREATE FUNCTION lu.discover(unit text)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_discover';
COMMENT ON FUNCTION lu.discover IS 'add the populations that new tables and keys call for, and return the plan';

CREATE FUNCTION lu.plan(unit text)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_plan';
COMMENT ON FUNCTION lu.plan IS 'list a unit''s populations in running order';

CREATE FUNCTION lu.alter_unit(
    unit text, source text DEFAULT NULL, source_schema text DEFAULT NULL, exclude regclass[] DEFAULT NULL,
    search_path text DEFAULT NULL, triggers text DEFAULT NULL, allow_row_security boolean DEFAULT NULL,
    sync_method text DEFAULT NULL, max_age interval DEFAULT NULL, decision text DEFAULT NULL,
    sync_timeout interval DEFAULT NULL)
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

CREATE FUNCTION lu.add_population(
    unit text, population text, target anycompatible, parent regclass DEFAULT NULL, columns text[] DEFAULT NULL,
    parent_columns text[] DEFAULT NULL, owned boolean DEFAULT true, source text DEFAULT NULL,
    source_table text DEFAULT NULL, filter text DEFAULT NULL, source_filter text DEFAULT NULL, query text DEFAULT NULL,
    local boolean DEFAULT false, mode text DEFAULT 'upsert', exec_order bigint DEFAULT NULL,
    sync_method text DEFAULT NULL, max_age interval DEFAULT NULL, decision text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_population';
COMMENT ON FUNCTION lu.add_population IS 'add a way to fill a table of a unit';

CREATE FUNCTION lu.alter_population(
    unit text, population text, owned boolean DEFAULT NULL, source text DEFAULT NULL, source_table text DEFAULT NULL,
    filter text DEFAULT NULL, source_filter text DEFAULT NULL, query text DEFAULT NULL, local boolean DEFAULT NULL,
    mode text DEFAULT NULL, sync_method text DEFAULT NULL, max_age interval DEFAULT NULL, decision text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_alter_population';
COMMENT ON FUNCTION lu.alter_population IS 'change the given settings of a population; an empty string clears one';

CREATE FUNCTION lu.drop_population(unit text, population text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_population';
COMMENT ON FUNCTION lu.drop_population IS 'remove a population, and leave its rows';

CREATE FUNCTION lu.enable_population(unit text, population text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_enable_population';
COMMENT ON FUNCTION lu.enable_population IS 'let a disabled population run again';

CREATE FUNCTION lu.disable_population(unit text, population text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_disable_population';
COMMENT ON FUNCTION lu.disable_population IS 'stop a population from running, and keep its rows and its order';

CREATE FUNCTION lu.link_population(
    unit text, population text, parent anycompatible, columns text[] DEFAULT NULL, parent_columns text[] DEFAULT NULL)
RETURNS TABLE (population text, old_order integer, new_order integer)
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_link_population';
COMMENT ON FUNCTION lu.link_population IS 'give a population another parent or link, and return those that moved';

CREATE FUNCTION lu.set_order(unit text, population text, exec_order bigint)
RETURNS TABLE (population text, old_order integer, new_order integer)
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_set_order';
COMMENT ON FUNCTION lu.set_order IS 'set a population''s execution order, and return those that moved';

CREATE FUNCTION lu.skip_column(target anycompatible, "column" text, fill text DEFAULT NULL, search_path text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_skip_column';
COMMENT ON FUNCTION lu.skip_column IS 'never read a column from a source; new rows get fill, or its default';

CREATE FUNCTION lu.unskip_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_unskip_column';
COMMENT ON FUNCTION lu.unskip_column IS 'read a skipped column from the sources again';

CREATE TYPE lu.population_spec AS (
    population text, target text, exec_order integer, parent text, columns text[], parent_columns text[], owned boolean,
    enabled boolean, mode text, local boolean, source text, source_schema text, source_table text, filter text,
    source_filter text, query text);
COMMENT ON TYPE lu.population_spec IS 'one population, for lu.define_unit';

CREATE FUNCTION lu.population(
    population text, target text, exec_order integer DEFAULT 1, parent text DEFAULT NULL, columns text[] DEFAULT NULL,
    parent_columns text[] DEFAULT NULL, owned boolean DEFAULT true, enabled boolean DEFAULT true,
    mode text DEFAULT 'upsert', local boolean DEFAULT false, source text DEFAULT NULL, source_schema text DEFAULT NULL,
    source_table text DEFAULT NULL, filter text DEFAULT NULL, source_filter text DEFAULT NULL, query text DEFAULT NULL)
RETURNS lu.population_spec LANGUAGE sql IMMUTABLE
RETURN ROW(population, target, exec_order, parent, columns, parent_columns, owned, enabled, mode, local, source,
           source_schema, source_table, filter, source_filter, query)::lu.population_spec;
COMMENT ON FUNCTION lu.population IS 'describe one population, for lu.define_unit';

CREATE FUNCTION lu.define_unit(
    unit text, root text, id_column text, source text, populations lu.population_spec[],
    source_schema text DEFAULT NULL, search_path text DEFAULT NULL, runners text[] DEFAULT NULL,
    dropped_links lu.population_spec[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_define_unit';
COMMENT ON FUNCTION lu.define_unit IS 'create a unit, or change it, to have exactly these populations and runners';

CREATE FUNCTION lu.export_unit(unit text) RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_export_unit';
COMMENT ON FUNCTION lu.export_unit IS 'return a SQL script that recreates a unit';

CREATE VIEW lu.units WITH (security_invoker) AS
SELECT u.name AS unit, u.root, u.id_column, u.source, u.source_schema, u.excluded AS exclude,
       c.relowner::regrole AS owner,
       ARRAY(SELECT runner FROM unnest(u.runners) AS runner WHERE runner::oid IN (SELECT oid FROM pg_roles)) AS runners,
       u.search_path,
       CASE WHEN u.fire_triggers THEN 'fire' ELSE 'suppress' END AS triggers,
       u.allow_row_security, u.sync_method,
       CASE WHEN u.sync_method = 'interval' THEN u.max_age END AS max_age,
       u.decision, nullif(u.sync_timeout, '0') AS sync_timeout, u.revision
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

CREATE FUNCTION lu.follow_drops() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_drops';
COMMENT ON FUNCTION lu.follow_drops IS 'internal: takes dropped tables and columns out of the definitions';
CREATE EVENT TRIGGER lu_follow_drops ON sql_drop EXECUTE FUNCTION lu.follow_drops();
ALTER EVENT TRIGGER lu_follow_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_drops IS 'takes dropped tables and columns out of lu_population''s definitions';

CREATE FUNCTION lu.follow_renames() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_renames';
COMMENT ON FUNCTION lu.follow_renames IS 'internal: renames columns and servers in the definitions';
CREATE EVENT TRIGGER lu_follow_renames ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'ALTER SERVER')
EXECUTE FUNCTION lu.follow_renames();
ALTER EVENT TRIGGER lu_follow_renames ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_renames IS 'renames columns and servers in lu_population''s definitions';

-- A dump does not record that an instance table goes with the extension.
CREATE FUNCTION lu.follow_restore() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_restore';
COMMENT ON FUNCTION lu.follow_restore IS 'internal: ties a restored unit''s instance table to the extension';
CREATE TRIGGER follow_restore AFTER INSERT ON lu.unit_definition FOR EACH ROW EXECUTE FUNCTION lu.follow_restore();
COMMENT ON TRIGGER follow_restore ON lu.unit_definition IS 'ties a restored unit''s instance table to the extension';

-- Each function that takes ids has a twin for text, which a quoted literal and a parameter of no type resolve to.
CREATE FUNCTION lu.sync(
    unit text, ids "any", on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, "any", text, boolean, boolean) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.sync(
    unit text, ids text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, text, text, boolean, boolean) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.refresh(
    unit text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_refresh';
COMMENT ON FUNCTION lu.refresh IS 'sync every stored instance';

CREATE FUNCTION lu.delete_instance(unit text, ids "any")
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_delete_instance';
COMMENT ON FUNCTION lu.delete_instance(text, "any") IS 'remove stored instances and the rows that they own';

CREATE FUNCTION lu.delete_instance(unit text, ids text)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_delete_instance';
COMMENT ON FUNCTION lu.delete_instance(text, text) IS 'remove stored instances and the rows that they own';

CREATE FUNCTION lu.source_ids(unit text, condition text DEFAULT NULL, max_count bigint DEFAULT NULL)
RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME', 'lu_source_ids';
COMMENT ON FUNCTION lu.source_ids IS 'list the ids of the source''s root rows that match a condition';

CREATE FUNCTION lu.get(unit text, id "any", mode text DEFAULT 'on', on_source_error text DEFAULT 'error')
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'lu_get';
COMMENT ON FUNCTION lu.get(text, "any", text, text) IS 'return an instance as one document, after syncing what is due';

CREATE FUNCTION lu.get(unit text, id text, mode text DEFAULT 'on', on_source_error text DEFAULT 'error')
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'lu_get';
COMMENT ON FUNCTION lu.get(text, text, text, text) IS 'return an instance as one document, after syncing what is due';

-- Tables are given as "any", which takes names or regclass values and leaves it to us to report a missing one.
CREATE FUNCTION lu.load(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false)
RETURNS TABLE (target regclass, wave integer, slices integer, rows bigint, elapsed interval)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_load';
COMMENT ON FUNCTION lu.load IS 'copy whole tables from a source into existing local tables, all or nothing';

CREATE FUNCTION lu.load_plan(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false)
RETURNS TABLE (wave integer, target regclass, estimated_rows bigint, slices integer, method text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_load_plan';
COMMENT ON FUNCTION lu.load_plan IS 'show what lu.load would do, without copying';

-- All that is private to a job is in two tables of its starter, lu.job_N and lu.job_N_items. Everybody may read the
-- numbers, or pg_dump would fail for a database's owner.
CREATE SEQUENCE lu.job_id MAXVALUE 4294967295;
COMMENT ON SEQUENCE lu.job_id IS 'internal: numbers the jobs';

CREATE TABLE lu.job_definition (id bigint PRIMARY KEY);
COMMENT ON TABLE lu.job_definition IS 'internal: the numbers of the jobs; read lu.jobs instead';

CREATE TABLE lu.job_run (
    job          bigint PRIMARY KEY REFERENCES lu.job_definition ON DELETE CASCADE,
    number       bigint NOT NULL,
    database     oid NOT NULL,
    server_start timestamptz NOT NULL,
    login        oid NOT NULL,
    workers      integer NOT NULL,
    note         text,
    starts       integer NOT NULL DEFAULT 0
);
COMMENT ON TABLE lu.job_run IS 'internal: the jobs that should have workers now; never dumped';

-- A dump does not record that a job's tables go with the extension.
CREATE FUNCTION lu.follow_job_restore() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_job_restore';
COMMENT ON FUNCTION lu.follow_job_restore IS 'internal: ties a restored job''s tables to the extension';
REVOKE ALL ON FUNCTION lu.follow_job_restore FROM PUBLIC;
CREATE TRIGGER follow_restore AFTER INSERT ON lu.job_definition FOR EACH ROW EXECUTE FUNCTION lu.follow_job_restore();
COMMENT ON TRIGGER follow_restore ON lu.job_definition IS 'ties a restored job''s tables to the extension';

-- A function cannot tell a default of NULL from a variable that came out as NULL.
CREATE TYPE lu.no_ids AS ENUM ('none');
COMMENT ON TYPE lu.no_ids IS 'internal: the default of a batch''s ids';

CREATE FUNCTION lu.start_batch(
    unit text, ids "any" DEFAULT 'none'::lu.no_ids, id_query text DEFAULT 'none', on_missing text DEFAULT 'error',
    adopt boolean DEFAULT false, workers integer DEFAULT 2, chunk_size integer DEFAULT 500)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_batch';
COMMENT ON FUNCTION lu.start_batch(text, "any", text, text, boolean, integer, integer)
IS 'sync many instances in background workers, and return the job''s id';

CREATE FUNCTION lu.start_batch(
    unit text, ids text, id_query text DEFAULT 'none', on_missing text DEFAULT 'error',
    adopt boolean DEFAULT false, workers integer DEFAULT 2, chunk_size integer DEFAULT 500)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_batch';
COMMENT ON FUNCTION lu.start_batch(text, text, text, text, boolean, integer, integer)
IS 'sync many instances in background workers, and return the job''s id';

CREATE FUNCTION lu.start_load(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false, writers integer DEFAULT 2)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_load';
COMMENT ON FUNCTION lu.start_load IS 'load whole tables in background workers, and return the job''s id';

CREATE TYPE lu.job_summary AS (
    job bigint, kind text, subject text, owner regrole, state text, total bigint, done bigint, failed bigint,
    remaining bigint, workers integer, rate numeric, time_left interval, started_at timestamptz, ended_at timestamptz,
    sqlstate text, reason text);
COMMENT ON TYPE lu.job_summary IS 'a row of lu.jobs';

CREATE FUNCTION lu.wait_for_job(job bigint) RETURNS SETOF lu.job_summary
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'lu_wait_for_job';
COMMENT ON FUNCTION lu.wait_for_job IS 'wait until a job has ended or stopped, and return its summary';

CREATE FUNCTION lu.pause_job(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_pause_job';
COMMENT ON FUNCTION lu.pause_job IS 'stop a job until lu.resume_job';

CREATE FUNCTION lu.resume_job(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_resume_job';
COMMENT ON FUNCTION lu.resume_job IS 'go on with a paused or interrupted job';

CREATE FUNCTION lu.cancel_job(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_cancel_job';
COMMENT ON FUNCTION lu.cancel_job IS 'end a job, and keep what it has committed';

CREATE FUNCTION lu.retry_job(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_retry_job';
COMMENT ON FUNCTION lu.retry_job IS 'redo the items of a job that failed or never ran';

CREATE FUNCTION lu.drop_job(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_job';
COMMENT ON FUNCTION lu.drop_job IS 'forget a job that is not running, and keep the rows that it wrote';

CREATE FUNCTION lu.summarize_job(job bigint) RETURNS SETOF lu.job_summary
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'lu_summarize_job';
COMMENT ON FUNCTION lu.summarize_job IS 'internal: one row of lu.jobs';

CREATE VIEW lu.jobs WITH (security_invoker) AS
SELECT d.id AS job, s.kind, s.subject, s.owner, s.state, s.total, s.done, s.failed, s.remaining, s.workers, s.rate,
       s.time_left, s.started_at, s.ended_at, s.sqlstate, s.reason
FROM lu.job_definition AS d, lu.summarize_job(d.id) AS s;
COMMENT ON VIEW lu.jobs IS 'the current role''s jobs, with their state, counts, rate and time left';

CREATE FUNCTION lu.items_of_job(job bigint) RETURNS TABLE (item text, state text, sqlstate text, error text)
LANGUAGE c STABLE STRICT ROWS 100 AS 'MODULE_PATHNAME', 'lu_items_of_job';
COMMENT ON FUNCTION lu.items_of_job IS 'internal: one job''s rows of lu.job_items';

CREATE VIEW lu.job_items WITH (security_invoker) AS
SELECT d.id AS job, i.item, i.state, i.sqlstate, i.error FROM lu.job_definition AS d, lu.items_of_job(d.id) AS i;
COMMENT ON VIEW lu.job_items IS 'the ids or tables of the current role''s jobs, each with its state and error';

GRANT SELECT ON lu.jobs, lu.job_items TO PUBLIC;

-- A cluster is a PL/Proxy foreign server. PL/Proxy is optional, so the functions in its language are made on demand.
CREATE FUNCTION lu.enable_cluster(role regrole DEFAULT NULL) RETURNS void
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
COMMENT ON FUNCTION lu.enable_cluster IS 'make this database a router, for superusers and the given role';
REVOKE ALL ON FUNCTION lu.enable_cluster FROM PUBLIC;

CREATE FUNCTION lu.cluster_name(cluster text) RETURNS text LANGUAGE sql IMMUTABLE RETURN cluster;
COMMENT ON FUNCTION lu.cluster_name IS 'internal: PL/Proxy takes the name of a cluster only from a function';

CREATE FUNCTION lu.cluster_partitions(cluster text) RETURNS TABLE (partition integer, node integer)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regproc('lu.proxy_sync') IS NULL THEN
        RAISE 'this database is not a router'
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Have a superuser call lu.enable_cluster().';
    ELSIF NOT has_function_privilege(to_regproc('lu.proxy_sync'), 'EXECUTE') THEN
        RAISE 'permission denied for cluster "%"', cluster USING ERRCODE = 'insufficient_privilege',
            HINT = format('Have a superuser call lu.enable_cluster(%L).', quote_ident(current_user));
    END IF;
    RETURN QUERY
        SELECT number, min(number) OVER (PARTITION BY option_value)
        FROM pg_foreign_server AS s JOIN pg_foreign_data_wrapper AS w ON w.oid = s.srvfdw,
             pg_options_to_table(s.srvoptions),
             CAST(substring(option_name FROM '^(?:p|partition_)(\d+)$') AS integer) AS number
        WHERE s.srvname = cluster AND w.fdwname = 'plproxy' AND number IS NOT NULL
        ORDER BY number;
    IF NOT FOUND THEN
        RAISE 'cluster "%" does not exist', cluster USING ERRCODE = 'undefined_object',
            HINT = 'Name a server of the wrapper plproxy that has the options p0, p1 and so on.';
    END IF;
END
$$;
COMMENT ON FUNCTION lu.cluster_partitions
IS 'list a cluster''s partitions; a node has the number of the first one with its connection string';

CREATE FUNCTION lu.hash_ids(unit text, ids "any") RETURNS TABLE (id text, hash bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_hash_ids';
COMMENT ON FUNCTION lu.hash_ids IS 'internal: each id in its one spelling, with the hash that routes it';

CREATE FUNCTION lu.cluster_route(cluster text, unit text, ids anycompatible) RETURNS TABLE (id text, node integer)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    nodes integer[] := ARRAY(SELECT p.node FROM lu.cluster_partitions(cluster) AS p);
BEGIN
    RETURN QUERY SELECT h.id, nodes[1 + h.hash % cardinality(nodes)] FROM lu.hash_ids(unit, ids) AS h;
END
$$;
COMMENT ON FUNCTION lu.cluster_route IS 'tell which node each id belongs on';

-- What runs on a node.

CREATE TYPE lu.node_result AS (
    node integer, instances bigint, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint,
    sqlstate text, error text);
COMMENT ON TYPE lu.node_result IS 'what lu.cluster_sync did on one node, or why it could not';

-- An error that reached PL/Proxy would make it cancel the other nodes' work. OTHERS leaves out a sync_timeout.
CREATE FUNCTION lu.sync_on_node(nodes integer[], unit text, ids text[], on_missing text, adopt boolean)
RETURNS lu.node_result LANGUAGE plpgsql AS $$
DECLARE
    result lu.node_result;
BEGIN
    SELECT nodes[1], cardinality(ids), sum(fetched), sum(inserted), sum(updated), sum(deleted), sum(unchanged)
    INTO result FROM lu.sync(unit, ids, on_missing, adopt);
    RETURN result;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    RETURN ROW(nodes[1], cardinality(ids), NULL, NULL, NULL, NULL, NULL, SQLSTATE, SQLERRM)::lu.node_result;
END
$$;
COMMENT ON FUNCTION lu.sync_on_node IS 'internal: one node''s part of lu.cluster_sync';

CREATE FUNCTION lu.refresh_on_node(unit text, on_missing text, adopt boolean, workers integer, chunk_size integer)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN lu.start_batch(unit, on_missing => on_missing, adopt => adopt, workers => workers, chunk_size => chunk_size);
END
$$;
COMMENT ON FUNCTION lu.refresh_on_node IS 'internal: one node''s part of lu.cluster_start_batch without ids';

CREATE FUNCTION lu.run_on_node(script text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE script;
    RETURN true;
END
$$;
COMMENT ON FUNCTION lu.run_on_node IS 'internal: one node''s part of lu.cluster_copy_unit';

CREATE FUNCTION lu.control_on_node(job bigint, command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CASE lower(trim(command))
        WHEN 'wait' THEN PERFORM lu.wait_for_job(job);
        WHEN 'pause' THEN PERFORM lu.pause_job(job);
        WHEN 'resume' THEN PERFORM lu.resume_job(job);
        WHEN 'cancel' THEN PERFORM lu.cancel_job(job);
        WHEN 'retry' THEN PERFORM lu.retry_job(job);
        WHEN 'drop' THEN PERFORM lu.drop_job(job);
        ELSE RAISE 'invalid value "%" for command', command USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Choose wait, pause, resume, cancel, retry or drop.';
    END CASE;
    RETURN (SELECT s.state FROM lu.summarize_job(job) AS s);
END
$$;
COMMENT ON FUNCTION lu.control_on_node IS 'internal: a node''s part of lu.cluster_control_job';

-- What runs on the router. Each node commits by itself.

CREATE FUNCTION lu.node_failed(node integer, error text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'the call failed on node %', node USING DETAIL = error, HINT = 'It is safe to repeat it.';
    RETURN error;
END
$$;
COMMENT ON FUNCTION lu.node_failed IS 'internal: warns a caller who does not read the result';

CREATE FUNCTION lu.cluster_copy_unit(cluster text, unit text) RETURNS TABLE (node integer, sqlstate text, error text)
LANGUAGE plpgsql AS $$
DECLARE
    script text := lu.export_unit(unit);
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        BEGIN
            RETURN QUERY SELECT node, NULL, NULL FROM lu.proxy_run(cluster, node, script);
        EXCEPTION WHEN OTHERS THEN
            RETURN QUERY SELECT node, SQLSTATE, lu.node_failed(node, SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_copy_unit IS 'give every node this database''s definition of a unit';

CREATE FUNCTION lu.cluster_sync(
    cluster text, unit text, ids anycompatible, on_missing text DEFAULT 'error', adopt boolean DEFAULT false)
RETURNS SETOF lu.node_result LANGUAGE plpgsql AS $$
DECLARE
    nodes integer[];
    texts text[];
    results lu.node_result[];
    share record;
BEGIN
    SELECT array_agg(node), array_agg(id) INTO nodes, texts FROM lu.cluster_route(cluster, unit, ids);
    IF nodes IS NULL THEN
        RETURN;
    END IF;
    BEGIN
        results := ARRAY(SELECT r FROM lu.proxy_sync(cluster, nodes, unit, texts, on_missing, adopt) AS r);
    EXCEPTION WHEN OTHERS THEN
        -- One node that cannot be reached fails the whole fan-out. The others then get their turn one by one.
        FOR share IN SELECT node, array_agg(node) AS its_nodes, array_agg(id) AS its_ids
                     FROM unnest(nodes, texts) AS routed(node, id) GROUP BY node LOOP
            BEGIN
                results := results || ARRAY(
                    SELECT r FROM lu.proxy_sync(cluster, share.its_nodes, unit, share.its_ids, on_missing, adopt) AS r);
            EXCEPTION WHEN OTHERS THEN
                results := results || ROW(share.node, cardinality(share.its_ids), NULL, NULL, NULL, NULL, NULL,
                                          SQLSTATE, SQLERRM)::lu.node_result;
            END;
        END LOOP;
    END;
    PERFORM lu.node_failed(node, error) FROM unnest(results) WHERE error IS NOT NULL;
    RETURN QUERY SELECT * FROM unnest(results) ORDER BY node;
END
$$;
COMMENT ON FUNCTION lu.cluster_sync IS 'sync each id on its own node, with the nodes in parallel';

CREATE FUNCTION lu.cluster_get(
    cluster text, unit text, id anycompatible, mode text DEFAULT 'on', on_source_error text DEFAULT 'error')
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    route record;
BEGIN
    SELECT count(*) AS ids, min(r.id) AS id, min(r.node) AS node INTO route FROM lu.cluster_route(cluster, unit, id) AS r;
    IF route.ids <> 1 THEN
        RAISE 'lu.cluster_get takes one id' USING ERRCODE = 'invalid_parameter_value', HINT = 'Call it for each.';
    END IF;
    RETURN lu.proxy_get(cluster, route.node, unit, route.id, mode, on_source_error);
END
$$;
COMMENT ON FUNCTION lu.cluster_get IS 'return an instance from its node as one document, after syncing what is due';

CREATE FUNCTION lu.cluster_start_batch(
    cluster text, unit text, ids anycompatible DEFAULT 'none'::lu.no_ids, on_missing text DEFAULT 'error',
    adopt boolean DEFAULT false, workers integer DEFAULT 2, chunk_size integer DEFAULT 500)
RETURNS TABLE (node integer, job bigint, sqlstate text, error text) LANGUAGE plpgsql AS $$
DECLARE
    shares refcursor;
    share text[];
BEGIN
    IF pg_typeof(ids) = 'lu.no_ids'::regtype AND ids IS NOT NULL THEN
        OPEN shares FOR SELECT DISTINCT p.node, NULL::text[] FROM lu.cluster_partitions(cluster) AS p ORDER BY 1;
    ELSE
        OPEN shares FOR SELECT r.node, array_agg(r.id) FROM lu.cluster_route(cluster, unit, ids) AS r GROUP BY 1 ORDER BY 1;
    END IF;
    LOOP
        FETCH shares INTO node, share;
        EXIT WHEN NOT FOUND;
        BEGIN
            RETURN QUERY SELECT node, CASE
                WHEN share IS NULL THEN lu.proxy_refresh(cluster, node, unit, on_missing, adopt, workers, chunk_size)
                ELSE lu.proxy_start_batch(cluster, node, unit, share, on_missing, adopt, workers, chunk_size)
            END, NULL, NULL;
        EXCEPTION WHEN OTHERS THEN
            RETURN QUERY SELECT node, NULL::bigint, SQLSTATE, lu.node_failed(node, SQLERRM);
        END;
    END LOOP;
    CLOSE shares;
END
$$;
COMMENT ON FUNCTION lu.cluster_start_batch IS 'start a batch on each node, for its share of the ids or all that it stores';

CREATE FUNCTION lu.check_node(cluster text, node integer) RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM lu.cluster_partitions(cluster) AS p WHERE p.node = check_node.node) THEN
        RAISE 'cluster "%" has no node %', cluster, node
        USING ERRCODE = 'undefined_object', HINT = 'lu.cluster_partitions lists its nodes.';
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION lu.check_node IS 'internal: PL/Proxy would take any number for some node';

CREATE FUNCTION lu.cluster_control_job(cluster text, node integer, job bigint, command text)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lu.check_node(cluster, node);
    RETURN lu.proxy_control(cluster, node, job, command);
END
$$;
COMMENT ON FUNCTION lu.cluster_control_job
IS 'wait for, pause, resume, cancel, retry or drop a node''s job, and return its state';

CREATE FUNCTION lu.cluster_jobs(cluster text)
RETURNS TABLE (node integer, job bigint, kind text, subject text, state text, total bigint, done bigint, failed bigint,
               remaining bigint, rate numeric, time_left interval, started_at timestamptz, reason text)
LANGUAGE plpgsql AS $$
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        BEGIN
            RETURN QUERY SELECT node, j.job, j.kind, j.subject, j.state, j.total, j.done, j.failed, j.remaining, j.rate,
                                j.time_left, j.started_at, j.reason
            FROM lu.proxy_jobs(cluster, node) AS summary,
                 jsonb_populate_record(NULL::lu.job_summary, summary - 'owner') AS j ORDER BY j.job;
        EXCEPTION WHEN OTHERS THEN
            state := 'unreachable';
            reason := SQLERRM;
            RETURN NEXT;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_jobs IS 'list the jobs of every node';

CREATE FUNCTION lu.cluster_job_items(cluster text, node integer, job bigint)
RETURNS TABLE (item text, state text, sqlstate text, error text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lu.check_node(cluster, node);
    RETURN QUERY SELECT * FROM lu.proxy_job_items(cluster, node, job);
END
$$;
COMMENT ON FUNCTION lu.cluster_job_items IS 'list the items of a node''s job';

CREATE FUNCTION lu.cluster_instances(cluster text, unit text)
RETURNS TABLE (node integer, id text, synced_at timestamptz, definition_changed boolean) LANGUAGE plpgsql AS $$
DECLARE
    unit_name text := lu.unit_name(unit);
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        RETURN QUERY SELECT node, i.* FROM lu.proxy_instances(cluster, node, unit_name) AS i;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_instances IS 'list the stored instances of a unit on every node';

CREATE FUNCTION lu.unit_name(unit text) RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_unit_name';
COMMENT ON FUNCTION lu.unit_name IS 'internal: the real name of a unit, from its name as people type it';
CREATE TABLE lu.environment_definition (
    unit          text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    name          text COLLATE "C",
    server        text NOT NULL,
    identity      text NOT NULL,
    other_servers text[] NOT NULL,
    PRIMARY KEY (unit, name)
);
COMMENT ON TABLE lu.environment_definition IS 'internal: the environments; read lu.environments instead';

CREATE TABLE lu.task_tables (
    unit             text COLLATE "C" PRIMARY KEY REFERENCES lu.unit_definition ON DELETE CASCADE,
    instance_table   regclass NOT NULL,
    placements       regclass NOT NULL,
    versions         regclass NOT NULL,
    history          regclass NOT NULL,
    versioned_tables regclass[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE lu.task_tables IS 'internal: where each unit keeps its reservations, versions and past tasks';

CREATE FUNCTION lu.tie_task_tables() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_tie_task_tables';
COMMENT ON FUNCTION lu.tie_task_tables IS 'internal: makes a unit''s task tables go with it, also after a restore';
-- It fires for a unit that is being dropped too, because pg_upgrade forgets the ties.
CREATE TRIGGER tie AFTER INSERT OR DELETE ON lu.task_tables FOR EACH ROW EXECUTE FUNCTION lu.tie_task_tables();
COMMENT ON TRIGGER tie ON lu.task_tables IS 'makes a unit''s task tables go with it, also after a restore';

CREATE TABLE lu.masked_column_definition (
    target      regclass,
    column_name text COLLATE "C",
    method      text NOT NULL,
    value       text,
    is_unique   boolean NOT NULL,
    key_name    text COLLATE "C" NOT NULL,
    PRIMARY KEY (target, column_name)
);
COMMENT ON TABLE lu.masked_column_definition IS 'internal: the masks; read lu.masked_columns instead';

-- A mask's key is derived from this one and its key_name. The first mask makes it, so a restore finds it empty.
CREATE TABLE lu.masking_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key      text NOT NULL
);
COMMENT ON TABLE lu.masking_key IS 'internal: the secret of the masks, which only the database''s owner may read';
CREATE FUNCTION lu.add_environment(unit text, environment text, server text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_environment';
COMMENT ON FUNCTION lu.add_environment
IS 'let a unit''s tasks write to a database that is neither a source nor this one';

CREATE FUNCTION lu.drop_environment(unit text, environment text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_environment';
COMMENT ON FUNCTION lu.drop_environment IS 'forget an environment and its reservations, and leave its rows';

CREATE FUNCTION lu.run_task(
    unit text, action text, ids "any", environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL)
RETURNS TABLE (id text, status text, repopulated boolean, reason text, triggers text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_run_task';
COMMENT ON FUNCTION lu.run_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text,
                                bigint, jsonb, jsonb) IS 'extract, load, generate, delete or reserve entities';

CREATE FUNCTION lu.run_task(
    unit text, action text, ids text DEFAULT NULL, environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL)
RETURNS TABLE (id text, status text, repopulated boolean, reason text, triggers text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_run_task';
COMMENT ON FUNCTION lu.run_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text,
                                bigint, jsonb, jsonb) IS 'extract, load, generate, delete or reserve entities';

CREATE FUNCTION lu.start_task(
    unit text, action text, ids "any", environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, workers integer DEFAULT 1,
    chunk_size integer DEFAULT 200)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_task';
COMMENT ON FUNCTION lu.start_task(text, text, "any", text, text, text, boolean, text, bigint, text, interval, text,
                                  bigint, jsonb, jsonb, integer, integer) IS 'run a task as a job, and return the job''s id';

CREATE FUNCTION lu.start_task(
    unit text, action text, ids text DEFAULT NULL, environment text DEFAULT NULL,
    sync_policy text DEFAULT 'always', version text DEFAULT NULL, adopt boolean DEFAULT false, query text DEFAULT NULL,
    count bigint DEFAULT NULL, condition text DEFAULT NULL, expires_in interval DEFAULT NULL, note text DEFAULT NULL,
    seed bigint DEFAULT NULL, counts jsonb DEFAULT NULL, expressions jsonb DEFAULT NULL, workers integer DEFAULT 1,
    chunk_size integer DEFAULT 200)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_task';
COMMENT ON FUNCTION lu.start_task(text, text, text, text, text, text, boolean, text, bigint, text, interval, text,
                                  bigint, jsonb, jsonb, integer, integer) IS 'run a task as a job, and return the job''s id';

CREATE FUNCTION lu.extend_reservation(unit text, ids "any", environment text, by interval DEFAULT '7 days')
RETURNS TABLE (id text, status text, reason text) LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_extend_reservation';
COMMENT ON FUNCTION lu.extend_reservation(text, "any", text, interval) IS 'make your reservations last longer';

CREATE FUNCTION lu.extend_reservation(unit text, ids text, environment text, by interval DEFAULT '7 days')
RETURNS TABLE (id text, status text, reason text) LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_extend_reservation';
COMMENT ON FUNCTION lu.extend_reservation(text, text, text, interval) IS 'make your reservations last longer';

CREATE FUNCTION lu.release_reservation(unit text, ids "any", environment text)
RETURNS TABLE (id text, status text, reason text) LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_release_reservation';
COMMENT ON FUNCTION lu.release_reservation(text, "any", text) IS 'end your reservations, or any of a unit you own';

CREATE FUNCTION lu.release_reservation(unit text, ids text, environment text)
RETURNS TABLE (id text, status text, reason text) LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_release_reservation';
COMMENT ON FUNCTION lu.release_reservation(text, text, text) IS 'end your reservations, or any of a unit you own';

CREATE FUNCTION lu.drop_version(unit text, version text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_version';
COMMENT ON FUNCTION lu.drop_version IS 'remove a version';

CREATE FUNCTION lu.mask_column(target anycompatible, "column" text, method text, value text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_mask_column';
COMMENT ON FUNCTION lu.mask_column IS 'mask a column''s stored values, and all that are written to it from now on';

CREATE FUNCTION lu.unmask_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_unmask_column';
COMMENT ON FUNCTION lu.unmask_column IS 'let later syncs and loads write a column''s raw values';

CREATE VIEW lu.environments WITH (security_invoker) AS
SELECT unit, name AS environment, server FROM lu.environment_definition;
COMMENT ON VIEW lu.environments IS 'the databases that tasks may write';

CREATE VIEW lu.masked_columns WITH (security_invoker) AS
SELECT target, column_name, method, value FROM lu.masked_column_definition;
COMMENT ON VIEW lu.masked_columns IS 'the columns whose values are masked';

CREATE FUNCTION lu.unit_reservations(unit text)
RETURNS TABLE (environment text, id text, holder regrole, reserved_at timestamptz, expires_at timestamptz, note text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_unit_reservations';
COMMENT ON FUNCTION lu.unit_reservations IS 'internal: one unit''s rows of lu.reservations';

CREATE VIEW lu.reservations WITH (security_invoker) AS
SELECT t.unit, own.* FROM lu.task_tables AS t, lu.unit_reservations(t.unit) AS own;
COMMENT ON VIEW lu.reservations IS 'who holds which entity, for the units that the current role may run';

CREATE FUNCTION lu.unit_versions(unit text)
RETURNS TABLE (version text, entities bigint, ids text[], created_by regrole, created_at timestamptz,
               expires_at timestamptz)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_unit_versions';
COMMENT ON FUNCTION lu.unit_versions IS 'internal: one unit''s rows of lu.versions';

CREATE VIEW lu.versions WITH (security_invoker) AS
SELECT t.unit, own.* FROM lu.task_tables AS t, lu.unit_versions(t.unit) AS own;
COMMENT ON VIEW lu.versions IS 'the versions, for the units that the current role may run';

CREATE FUNCTION lu.unit_tasks(unit text)
RETURNS TABLE (task bigint, ran_by text, action text, environment text, version text, sync_policy text,
               started_at timestamptz, finished_at timestamptz, done bigint, rejected bigint, result jsonb)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_unit_tasks';
COMMENT ON FUNCTION lu.unit_tasks IS 'internal: one unit''s rows of lu.tasks';

CREATE VIEW lu.tasks WITH (security_invoker) AS
SELECT t.unit, own.* FROM lu.task_tables AS t, lu.unit_tasks(t.unit) AS own;
COMMENT ON VIEW lu.tasks IS 'who ran which task, for the units that the current role may run';

GRANT SELECT ON lu.environments, lu.masked_columns, lu.reservations, lu.versions, lu.tasks TO PUBLIC;

CREATE FUNCTION lu.diagram(unit text, format text DEFAULT 'mermaid')
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'lu_diagram';
COMMENT ON FUNCTION lu.diagram IS 'draw a unit''s tables and populations, for Mermaid or Graphviz';

CREATE FUNCTION lu.load_diagram(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false, format text DEFAULT 'mermaid')
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'lu_load_diagram';
COMMENT ON FUNCTION lu.load_diagram IS 'draw the plan of a load, for Mermaid or Graphviz';

CREATE FUNCTION lu.why(unit text, target anycompatible)
RETURNS TABLE (target regclass, population text, link text, reason text)
LANGUAGE c ROWS 3 AS 'MODULE_PATHNAME', 'lu_why';
COMMENT ON FUNCTION lu.why IS 'give the chain of links that brings a table into a unit, or why it is left out';

CREATE FUNCTION lu.explain_sync(unit text, ids "any", on_missing text DEFAULT 'error', adopt boolean DEFAULT false)
RETURNS TABLE (step text, population text, target regclass, rows bigint, ms numeric, round_trips bigint,
               source_index text, local_index text, sql text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_explain_sync';
COMMENT ON FUNCTION lu.explain_sync(text, "any", text, boolean)
IS 'try a sync without changing anything, and show its SQL, rows, times and missing indexes';

CREATE FUNCTION lu.explain_sync(unit text, ids text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false)
RETURNS TABLE (step text, population text, target regclass, rows bigint, ms numeric, round_trips bigint,
               source_index text, local_index text, sql text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_explain_sync';
COMMENT ON FUNCTION lu.explain_sync(text, text, text, boolean)
IS 'try a sync without changing anything, and show its SQL, rows, times and missing indexes';

CREATE FUNCTION lu.running_calls()
RETURNS TABLE (pid integer, command text, subject oid, phase text, target regclass, rows_done bigint,
               rows_expected bigint, started_at timestamptz)
LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'lu_running_calls';
COMMENT ON FUNCTION lu.running_calls IS 'internal: the sessions'' rows of lu.progress';

CREATE VIEW lu.progress WITH (security_invoker) AS
SELECT c.pid, c.command,
       CASE c.command WHEN 'load' THEN (SELECT srvname::text FROM pg_foreign_server WHERE oid = c.subject)
            ELSE (SELECT name FROM lu.unit_definition WHERE instance_table::oid = c.subject) END AS subject,
       c.phase, c.target, c.rows_done, c.rows_expected, c.started_at,
       (SELECT substring(application_name FROM '^lu_population job ([0-9]{1,10})$')::bigint FROM pg_stat_activity AS a
        WHERE a.pid = c.pid AND backend_type = 'lu_population job') AS job
FROM lu.running_calls() AS c
WHERE c.command <> 'job'
UNION ALL
SELECT NULL, 'job', subject, state, NULL, done + failed, total, started_at, job
FROM lu.jobs WHERE state IN ('running', 'waiting');
COMMENT ON VIEW lu.progress IS 'the running syncs, loads and jobs, with their phase, table and rows';
GRANT SELECT ON lu.progress TO PUBLIC;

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
    FOREACH relation IN ARRAY '{lu.unit_definition, lu.population_definition, lu.discovered_link,
                                lu.skipped_column_definition, lu.job_id, lu.job_definition, lu.environment_definition,
                                lu.task_tables, lu.masked_column_definition}'::regclass[] LOOP
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', relation);
        PERFORM pg_extension_config_dump(relation, '');
    END LOOP;
END
$$;
GRANT SELECT ON lu.masking_key TO pg_database_owner;
SELECT pg_extension_config_dump('lu.masking_key', '');

-- A parallel restore fills an extension's tables in any order, with their foreign keys already in place. So these keys
-- only cascade, and do not check new rows. Whoever adds such a row holds the lock of its unit.
DO $$
DECLARE
    dumped regclass;
    key_check name;
BEGIN
    FOR dumped, key_check IN
        SELECT tgrelid, tgname FROM pg_trigger, pg_extension
        WHERE extname = 'lu_population' AND tgrelid = ANY (extconfig) AND tgfoid = '"RI_FKey_check_ins"'::regproc
    LOOP
        EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', dumped, key_check);
    END LOOP;
END
$$;

-- pg_upgrade forgets that the tables of units and jobs go with the extension, and fires no trigger that could say so.
CREATE FUNCTION lu.follow_upgrade() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_upgrade';
COMMENT ON FUNCTION lu.follow_upgrade IS 'internal: ties the tables that pg_upgrade has copied to the extension';
CREATE EVENT TRIGGER lu_follow_upgrade ON ddl_command_start WHEN TAG IN ('DROP EXTENSION')
EXECUTE FUNCTION lu.follow_upgrade();
ALTER EVENT TRIGGER lu_follow_upgrade ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_upgrade IS 'ties the tables that pg_upgrade has copied to lu_population';
