\echo Use "ALTER EXTENSION lu_population UPDATE" to load this file. \quit

ALTER TABLE lu.task_tables ADD deliveries regclass;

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

-- Add other changes above this. It runs the new library, event triggers included, which expects every table in its new form.
SELECT lu.update_jobs();
-- No worker could run a job that was not moved.
DELETE FROM lu.job_run;
