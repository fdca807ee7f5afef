\i test/regress/setup.psql
\set SHOW_CONTEXT never
CALL test.on_source($source$
    CREATE EXTENSION citext;
    CREATE SCHEMA "-odd ""schema";
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN positive AS int;
    CREATE TABLE customer (id serial PRIMARY KEY, email citext UNIQUE, mood mood DEFAULT 'glad', score positive,
                           twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES customer, total int,
                         agent int);
    CREATE TABLE event (at int PRIMARY KEY, customer int REFERENCES customer) PARTITION BY RANGE (at);
    CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (0) TO (10);
    CREATE TABLE event_new PARTITION OF event DEFAULT;
    CREATE TABLE note (body text UNIQUE DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE audit_note () INHERITS (note);
    CREATE TABLE "-odd ""schema"."two
lines*" (customer int REFERENCES customer, email citext);
    INSERT INTO customer (email, score) VALUES ('Ada@x', 1), ('Bob@x', -1);
    INSERT INTO orders (customer, total, agent) VALUES (1, 10, 1), (2, -5, 99);
    INSERT INTO event VALUES (1, 1), (11, 2);
    INSERT INTO note VALUES ('own');
    INSERT INTO audit_note VALUES ('child');
    INSERT INTO "-odd ""schema"."two
lines*" VALUES (1, 'a');
    ALTER DOMAIN positive ADD CHECK (VALUE > 0) NOT VALID;
    ALTER TABLE orders ADD CHECK (total > 0) NOT VALID, ADD FOREIGN KEY (agent) REFERENCES customer NOT VALID;
    ALTER TABLE note ADD CHECK (body <> '') NOT VALID;
    CREATE SEQUENCE unused START 5;
    SELECT setval('unused', 9, false), setval('customer_id_seq', 1);

    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION refuse();
    ALTER TABLE orders ENABLE ALWAYS TRIGGER refuse;
    COMMENT ON TRIGGER refuse ON orders IS 'waits for its trigger';
    CREATE FUNCTION lines() RETURNS text SECURITY DEFINER LANGUAGE sql AS $$ SELECT '
\restrict x
SET statement_timeout = 0;
-- TOC entry 1
\unrestrict x
' $$;
    CREATE PROCEDURE nothing() SECURITY DEFINER BEGIN ATOMIC SELECT 1; SELECT 2; END;
    CREATE MATERIALIZED VIEW z_totals AS SELECT customer, sum(total) FROM orders GROUP BY 1;
    CREATE VIEW spenders AS SELECT c.id, c.email, max(sum) FROM customer c JOIN z_totals ON customer = id GROUP BY c.id;
    CREATE MATERIALIZED VIEW a_best AS SELECT email FROM spenders WHERE max > 0;
    CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS one WITH NO DATA;
    CREATE POLICY nobody ON orders USING (false);
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    SELECT lo_from_bytea(900001, 'named by no column'), lo_from_bytea(900002, 'described');
    COMMENT ON LARGE OBJECT 900002 IS 'it''s mine';
$source$);

-- Definitions, rows and sequences. The script's settings do not outlast the call.
BEGIN;
SET LOCAL statement_timeout = '1h';
SELECT target, wave, rows FROM lu.clone(' PROD ');
SELECT name, setting FROM pg_settings WHERE name IN ('statement_timeout', 'search_path', 'check_function_bodies',
                                                     'row_security', 'client_min_messages', 'xmloption') ORDER BY 1;
SELECT * FROM test.differences($$
    SELECT c::text FROM customer c UNION ALL SELECT o::text FROM orders o
    UNION ALL SELECT tableoid::regclass || e::text FROM event e UNION ALL SELECT tableoid::regclass || body FROM note
    UNION ALL SELECT email::text FROM a_best UNION ALL SELECT lines()
    UNION ALL SELECT (matviewname, ispopulated)::text FROM pg_matviews
    UNION ALL SELECT (last_value, is_called)::text FROM unused
    UNION ALL SELECT (last_value, is_called)::text FROM customer_id_seq
    UNION ALL SELECT (last_value, is_called)::text FROM orders_id_seq
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT (tgenabled, obj_description(oid))::text FROM pg_trigger WHERE tgname = 'refuse'
    UNION ALL SELECT (relrowsecurity, relforcerowsecurity)::text FROM pg_class WHERE relname = 'orders'
    UNION ALL SELECT lo_get(oid)::text FROM pg_largeobject_metadata
    UNION ALL SELECT obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata $$);
SELECT proname, has_function_privilege('public', oid, 'EXECUTE') FROM pg_proc
WHERE proname IN ('lines', 'nothing', 'refuse') ORDER BY 1;
SELECT count(*) FROM lu.clone('prod');
ROLLBACK;

-- A failure leaves nothing. An installed extension is no failure.
CREATE EXTENSION citext;
CREATE VIEW spenders AS SELECT 1 AS one;
SELECT count(*) FROM lu.clone('prod');
SELECT to_regclass('customer'), to_regtype('mood');
DROP VIEW spenders;
DROP EXTENSION citext;

-- Each phase shows as the clone's.
BEGIN;
CREATE TABLE test.phases (step serial, command text, subject text, phase text);
CREATE FUNCTION test.note_phase() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    INSERT INTO test.phases (command, subject, phase) SELECT command, subject, phase FROM lu.progress;
END $$;
CREATE EVENT TRIGGER note_phase ON ddl_command_end EXECUTE FUNCTION test.note_phase();
SELECT count(*) FROM lu.clone('prod');
SELECT command, subject, phase FROM test.phases GROUP BY 1, 2, 3 ORDER BY min(step);
ROLLBACK;

-- Only the definitions, for a later load.
BEGIN;
SELECT count(*) FROM lu.clone('prod', rows => false);
SELECT count(*), (SELECT bool_or(ispopulated) FROM pg_matviews), (SELECT count(*) FROM pg_largeobject_metadata)
FROM customer;
SELECT target, rows FROM lu.load('prod', tables => 'note');
ROLLBACK;

-- What needs an excluded table goes too. The rows of a partition or a child do not arrive in its parent.
BEGIN;
SELECT target, rows FROM lu.clone('prod', exclude => ARRAY['Customer', 'event_old', 'AUDIT_*', 'gone_*', E'two\nlines*']);
SELECT to_regclass('customer_id_seq'), to_regclass('z_totals'), (SELECT count(*) FROM pg_largeobject_metadata);
ROLLBACK;

-- One schema brings the extension that it needs, and its key only if the other table is here.
BEGIN;
SELECT target, rows FROM lu.clone('prod', schemas => '-odd "schema');
SELECT to_regtype('citext'), to_regtype('mood');
ROLLBACK;
BEGIN;
SELECT count(*) FROM lu.clone('prod', 'Public');
SELECT target, rows FROM lu.clone('prod', ARRAY['"-odd ""schema"']);
SELECT count(*) FROM pg_constraint WHERE connamespace::regnamespace::text ~ 'odd';
ROLLBACK;

-- Of an extension's table, the rows that users have added.
CALL test.on_both($$
    CREATE EXTENSION tcn;
    CREATE TABLE setting (id int PRIMARY KEY, value text);
    ALTER EXTENSION tcn ADD TABLE setting;
    UPDATE pg_extension SET extconfig = ARRAY['setting'::regclass], extcondition = '{WHERE id > 1}' WHERE extname = 'tcn';
    INSERT INTO setting VALUES (1, current_database()), (2, current_database()) $$);
BEGIN;
SELECT rows, updated FROM lu.clone('prod') WHERE target::text = 'setting';
SELECT * FROM setting ORDER BY id;
ROLLBACK;
CALL test.on_both('DROP EXTENSION tcn');

-- A row without its parent fails the clone, as it would a restore.
CALL test.on_source('SET session_replication_role = replica; INSERT INTO event VALUES (2, 99)');
\set VERBOSITY sqlstate
SELECT count(*) FROM lu.clone('prod');
\set VERBOSITY default
CALL test.on_source('DELETE FROM event WHERE at = 2');

-- Bad input.
SELECT lu.clone('prod', schemas => 'nowhere');
SELECT lu.clone('prod', exclude => 'nothing');
SELECT lu.clone('prod', exclude => '{NULL}');
SELECT lu.clone('prod', rows => NULL);
SELECT lu.clone('prod', workers => -1);
SELECT lu.start_clone('prod', schemas => 'nowhere');
BEGIN;
ALTER SERVER prod OPTIONS (SET dbname 'lu_regress_target');
SELECT lu.clone('prod');
ROLLBACK;
SET lu.pg_dump = '/nowhere/pg_dump';
SELECT lu.clone('prod');
RESET lu.pg_dump;
CALL test.on_source($$ CREATE TABLE "-odd ""schema".moods (mood mood) $$);
SELECT lu.clone('prod', schemas => '-odd "schema');

-- A source that has this extension, and ties to other servers.
CALL test.on_source($$
    CREATE EXTENSION lu_population;
    CREATE FOREIGN DATA WRAPPER unreadable;
    CREATE SERVER other FOREIGN DATA WRAPPER unreadable;
    CREATE USER MAPPING FOR PUBLIC SERVER other;
    CREATE FOREIGN TABLE far (id serial) SERVER other;
    CREATE FOREIGN TABLE far_note () INHERITS (note) SERVER other;
    CREATE TABLE reading (at int) PARTITION BY LIST (at);
    CREATE TABLE reading_near PARTITION OF reading DEFAULT;
    CREATE FOREIGN TABLE reading_far PARTITION OF reading FOR VALUES IN (0) SERVER other;
    INSERT INTO reading VALUES (1);
    CREATE VIEW through AS TABLE far;
    COMMENT ON VIEW through IS 'goes with its view';
    CREATE VIEW my_jobs AS SELECT job FROM lu.jobs;
    CREATE PUBLICATION news FOR TABLE customer;
    CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
    CREATE EVENT TRIGGER watch ON ddl_command_start EXECUTE FUNCTION watch();
    SELECT lu.mask_column('customer', 'score', 'null') $$);
BEGIN;
SELECT sum(rows) FROM lu.clone('prod');
ROLLBACK;
SELECT lu.start_clone('prod', workers => 1) AS job \gset
SELECT kind, subject, state, total, done, reason FROM lu.wait_for_job(:job);
SELECT item, state, error FROM lu.job_items;
SELECT to_regclass('far'), to_regclass('through'), to_regclass('my_jobs'), (TABLE reading),
       (SELECT count(*) FROM pg_publication), (SELECT count(*) FROM lu.masked_column_definition);

-- The large objects count as copies, without the comment that says so.
CALL test.on_source($$ SELECT lo_put(900001, 0, 'NAMED') $$);
SET client_min_messages = warning;
SELECT count(*) FROM lu.load('prod', '-odd "schema', when_not_empty => 'merge');
SELECT encode(lo_get(900001), 'escape');
\i test/regress/teardown.psql
