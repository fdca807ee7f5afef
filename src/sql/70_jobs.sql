
-- All that is private to a job is in two tables of its owner, lu.jobs_N and lu.jobs_N_items. Everybody may read the
-- numbers, or pg_dump would fail for a database's owner.
CREATE SEQUENCE lu.job_id MAXVALUE 4294967295;
COMMENT ON SEQUENCE lu.job_id IS 'internal: numbers the jobs';

-- "tables" is N. A dump of version 0.1.0 leaves it NULL, until lu.update_jobs has moved the job.
CREATE TABLE lu.job_definition (id bigint PRIMARY KEY, tables bigint);
COMMENT ON TABLE lu.job_definition IS 'internal: which tables hold each job; read lu.jobs instead';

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
    exact_counts boolean DEFAULT false, writers integer DEFAULT 2,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_load';
COMMENT ON FUNCTION lu.start_load IS 'load whole tables in background workers, and return the job''s id';

CREATE TYPE lu.job_summary AS (
    job bigint, kind text, subject text, owner regrole, state text, total bigint, done bigint, failed bigint,
    remaining bigint, workers integer, rate numeric, time_left interval, started_at timestamptz, ended_at timestamptz,
    sqlstate text, reason text, lag interval, retained_bytes bigint);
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

CREATE FUNCTION lu.update_jobs() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_update_jobs';
COMMENT ON FUNCTION lu.update_jobs IS 'make the jobs that were restored from a dump of version 0.1.0 usable';

CREATE FUNCTION lu.summarize_job(job bigint) RETURNS SETOF lu.job_summary
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'lu_summarize_job';
COMMENT ON FUNCTION lu.summarize_job IS 'internal: one row of lu.jobs';

CREATE VIEW lu.jobs WITH (security_invoker) AS
SELECT d.id AS job, s.kind, s.subject, s.owner, s.state, s.total, s.done, s.failed, s.remaining, s.workers, s.rate,
       s.time_left, s.started_at, s.ended_at, s.sqlstate, s.reason, s.lag, s.retained_bytes
FROM lu.job_definition AS d, lu.summarize_job(d.id) AS s;
COMMENT ON VIEW lu.jobs IS 'the current role''s jobs, with their state, counts, rate and time left';

CREATE FUNCTION lu.items_of_job(job bigint) RETURNS TABLE (item text, state text, sqlstate text, error text)
LANGUAGE c STABLE STRICT ROWS 100 AS 'MODULE_PATHNAME', 'lu_items_of_job';
COMMENT ON FUNCTION lu.items_of_job IS 'internal: one job''s rows of lu.job_items';

CREATE VIEW lu.job_items WITH (security_invoker) AS
SELECT d.id AS job, i.item, i.state, i.sqlstate, i.error FROM lu.job_definition AS d, lu.items_of_job(d.id) AS i;
COMMENT ON VIEW lu.job_items IS 'the ids or tables of the current role''s jobs, each with its state and error';

GRANT SELECT ON lu.jobs, lu.job_items TO PUBLIC;
