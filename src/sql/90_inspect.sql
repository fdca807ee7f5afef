
CREATE FUNCTION lu.diagram(unit text, format text DEFAULT 'mermaid')
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'lu_diagram';
COMMENT ON FUNCTION lu.diagram IS 'draw a unit''s tables and populations, for Mermaid or Graphviz';

CREATE FUNCTION lu.load_diagram(
    source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error', workers integer DEFAULT NULL,
    slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000, chunk_rows integer DEFAULT 10000,
    exact_counts boolean DEFAULT false, format text DEFAULT 'mermaid',
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL)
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
COMMENT ON VIEW lu.progress IS 'the running syncs, loads and jobs, with their phase, table and rows';
GRANT SELECT ON lu.progress TO PUBLIC;
