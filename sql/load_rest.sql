\i test/regress/setup.psql
\set VERBOSITY default

-- Every sequence that a table uses follows the source's, wherever it is and whatever the source calls it.
CALL test.on_both($$
    CREATE SCHEMA counters;
    CREATE SEQUENCE counters.label;
    CREATE SEQUENCE counters.stamp;
    CREATE SEQUENCE counters.unused;
    CREATE DOMAIN stamp AS int DEFAULT nextval('counters.stamp');
    CREATE TABLE parcel (id int GENERATED ALWAYS AS IDENTITY, label text DEFAULT 'P' || nextval('counters.label'), stamp stamp);
    CREATE TABLE trip_old (id serial);
    CREATE TABLE trip (id int NOT NULL) PARTITION BY RANGE (id);
    ALTER TABLE trip ATTACH PARTITION trip_old DEFAULT $$);
CALL test.on_source($$
    ALTER SEQUENCE parcel_id_seq RENAME TO older_name;
    SELECT setval('older_name', 10), setval('counters.label', 20), setval('counters.stamp', 30),
           setval('trip_old_id_seq', 40), setval('counters.unused', 50) $$);
CREATE VIEW test.sequences AS SELECT sequencename, last_value FROM pg_sequences WHERE schemaname <> 'lu' ORDER BY 1;
SELECT target, rows FROM lu.load('prod', tables => '{parcel, trip}');
TABLE test.sequences;

-- A schema needs no table.
SELECT count(*) FROM lu.load('prod', schema => 'counters');
SELECT last_value FROM counters.unused;
CALL test.on_source($$ SELECT setval('counters.unused', 60) $$);
SELECT lu.start_load('prod', schema => 'counters') AS job \gset
SELECT state FROM lu.wait_for_job(:job);
SELECT last_value FROM counters.unused;

-- The notice names what stays behind.
CALL test.on_source('CREATE SEQUENCE counters.only_there');
CREATE MATERIALIZED VIEW counters.parcels AS SELECT count(*) FROM parcel WITH NO DATA;
SELECT count(*) FROM lu.load_plan('prod', schema => 'counters');

-- A TRUNCATE trigger that would fire is not passed by.
\set VERBOSITY terse
CALL test.on_both($$
    CREATE TABLE shelf (id int PRIMARY KEY);
    CREATE TYPE size AS ENUM ('small');
    CREATE TABLE box (id int PRIMARY KEY, shelf int REFERENCES shelf, size size) $$);
CALL test.on_source($$ INSERT INTO shelf VALUES (1); INSERT INTO box VALUES (7, 1, 'small') $$);
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE current_setting('test.command'); RETURN NULL; END $$;
INSERT INTO shelf VALUES (2);
CREATE TRIGGER on_truncate AFTER TRUNCATE ON shelf EXECUTE FUNCTION run();
SELECT method FROM lu.load_plan('prod', tables => 'shelf', when_not_empty => 'replace');
ALTER TABLE shelf ENABLE ALWAYS TRIGGER on_truncate;
SELECT method FROM lu.load_plan('prod', tables => 'shelf', when_not_empty => 'replace');

-- A trigger cannot change a table that is still to be filled, or one that has been.
CREATE FUNCTION fits() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
ALTER TABLE box ADD CHECK (fits());
CREATE TRIGGER on_insert AFTER INSERT ON shelf FOR EACH ROW EXECUTE FUNCTION run();
ALTER TABLE shelf ENABLE ALWAYS TRIGGER on_insert;
CREATE FUNCTION test.load_while(command text) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    PERFORM set_config('test.command', command, true);
    PERFORM lu.load('prod', tables => '{shelf, box, parcel}', when_not_empty => 'replace');
    RETURN 'loaded';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT test.load_while(command) FROM unnest(ARRAY[
    'ALTER TABLE box ALTER id TYPE real', 'DROP TABLE box', 'DROP TYPE size CASCADE', 'DROP DOMAIN stamp CASCADE',
    'CREATE TRIGGER late AFTER INSERT ON box FOR EACH ROW EXECUTE FUNCTION run()']) AS command;
\i test/regress/teardown.psql
