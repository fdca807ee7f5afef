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

CREATE FUNCTION lu.drop_version(unit text, version text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_version';
COMMENT ON FUNCTION lu.drop_version IS 'remove a version';

CREATE FUNCTION lu.mask_column(
    target anycompatible, "column" text, method text, value text DEFAULT NULL, path text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_mask_column';
COMMENT ON FUNCTION lu.mask_column IS 'mask a column''s stored values, and all that are written to it from now on';

CREATE FUNCTION lu.unmask_column(target anycompatible, "column" text, path text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_unmask_column';
COMMENT ON FUNCTION lu.unmask_column IS 'let later syncs and loads write a column''s raw values';

CREATE VIEW lu.environments WITH (security_invoker) AS
SELECT unit, name AS environment, server FROM lu.environment_definition;
COMMENT ON VIEW lu.environments IS 'the databases that tasks may write';

CREATE VIEW lu.masked_columns WITH (security_invoker) AS
SELECT target, column_name, method, value, nullif(path, '') AS path FROM lu.masked_column_definition;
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
