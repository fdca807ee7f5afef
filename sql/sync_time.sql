\i test/regress/setup.psql
\i test/regress/outcomes.psql

-- The source's sessions start with another time zone and date order than the caller's.
ALTER DATABASE lu_regress_source SET TimeZone = 'Pacific/Auckland';
ALTER DATABASE lu_regress_source SET DateStyle = 'SQL, MDY';
SET TimeZone = 'America/New_York';
SET DateStyle = 'ISO, DMY';
CALL test.on_both($$
    CREATE TABLE customer (id int PRIMARY KEY);
    CREATE TABLE visit (id int PRIMARY KEY, customer_id int REFERENCES customer, at timestamptz);
    CREATE TABLE bill (id int PRIMARY KEY, customer_id int REFERENCES customer, due date, grace interval)$$);
CALL test.on_source($$
    INSERT INTO customer VALUES (1);
    INSERT INTO visit VALUES (1, 1, '2024-01-31 12:00+00'), (2, 1, '2024-02-01 02:00+00'), (3, 1, '2024-02-01 12:00+00');
    INSERT INTO bill VALUES (1, 1, '2024-01-15', '0'), (2, 1, '2024-02-15', '0'), (3, 1, '2024-02-15', '-1 day')$$);
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');
SELECT lu.alter_population('customer', 'visit', filter => $$at >= '2024-02-01'$$),
       lu.alter_population('customer', 'bill', filter => $$due >= '01/02/2024'$$);
CREATE VIEW here AS SELECT ARRAY(SELECT id FROM visit ORDER BY 1) AS visits, ARRAY(SELECT id FROM bill ORDER BY 1) AS bills;
CREATE VIEW workers AS
SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'lu_population worker for PID ' || pg_backend_pid();

-- A filter reads the rows that it owns here. A kept connection follows the caller's settings, and so does a worker's.
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE here; ROLLBACK;
SET lu.max_parallel_sync_same_order = 4;
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE here; ROLLBACK;
TABLE workers;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO, MDY';
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE here; ROLLBACK;
RESET lu.max_parallel_sync_same_order;
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE here; ROLLBACK;
SET TIME ZONE INTERVAL '+13:30' HOUR TO MINUTE;
SELECT changes($$ lu.sync('customer', 1) $$);
SELECT changes($$ lu.sync('customer', 1) $$);

-- On both sides an interval's sign belongs to its first field alone, so bill 3 is neither read nor owned.
SET IntervalStyle = sql_standard;
SELECT lu.alter_population('customer', 'bill', filter => $$grace > '-1 2:00:00'$$);
SELECT changes($$ lu.sync('customer', 1) $$);
RESET IntervalStyle;

-- 'now' is read anew by each sync.
SELECT lu.alter_population('customer', 'visit', filter => $$at BETWEEN '2025-01-01' AND 'Now'$$);
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('INSERT INTO visit VALUES (4, 1, now())');
SELECT changes($$ lu.sync('customer', 1) $$);

-- Keys go back to the source as the values that they were, in rounds as in a flight.
SET TimeZone = 'America/New_York';
SET DateStyle = 'SQL, DMY';
CALL test.on_source($$
    CREATE TABLE shift (id int PRIMARY KEY, start timestamptz UNIQUE, day date UNIQUE);
    CREATE TABLE task (id int PRIMARY KEY, start timestamptz);
    CREATE TABLE meal (id int PRIMARY KEY, day date);
    INSERT INTO shift VALUES (1, '2024-02-01 12:00+00', '2024-02-01'), (2, '2024-07-03 12:00+00', '0012-03-04');
    INSERT INTO task SELECT id, start FROM shift;
    INSERT INTO meal SELECT id, day FROM shift$$);
CREATE TABLE shift (id int PRIMARY KEY, start timestamp UNIQUE, day date UNIQUE);
CREATE TABLE task (id int PRIMARY KEY, start timestamp REFERENCES shift (start));
CREATE TABLE meal (id int PRIMARY KEY, day date REFERENCES shift (day));
SELECT count(*) FROM lu.create_unit('shift', 'shift', source => 'prod');
SELECT changes($$ lu.sync('shift', ARRAY[1, 2]) $$);
SELECT changes($$ lu.sync('shift', ARRAY(SELECT generate_series(1, 60)), on_missing => 'skip') $$);
SET lu.max_parallel_sync_same_order = 4;
SELECT changes($$ lu.refresh('shift') $$);
SET DateStyle = 'SQL, MDY';
SELECT changes($$ lu.refresh('shift') $$);
SELECT * FROM task ORDER BY id;

-- The first of two instants that the clock shows alike has no equal here, nor has a time that the clock skips.
CALL test.on_source($$
    INSERT INTO shift VALUES (3, '2024-11-03 05:30+00');
    INSERT INTO task VALUES (3, '2024-11-03 05:30+00'), (4, '2024-11-03 05:31+00');
    CREATE TABLE alarm AS SELECT 1 AS id, timestamp '2024-03-10 02:30' AS at;
    CREATE TABLE ring AS TABLE alarm$$);
CREATE TABLE alarm (id int PRIMARY KEY, at timestamptz UNIQUE);
CREATE TABLE ring (id int PRIMARY KEY, at timestamptz REFERENCES alarm (at));
SELECT count(*) FROM lu.create_unit('alarm', 'alarm', source => 'prod');
SELECT state($$ lu.sync('shift', 3) $$), state($$ lu.sync('alarm', 1) $$);

-- A source_filter has the caller's text search configuration and time zone abbreviations.
SET TimeZone = 'UTC';
CALL test.on_both('CREATE TABLE memo (id int PRIMARY KEY, body text, at timestamptz)');
CALL test.on_source($$ INSERT INTO memo VALUES (1, 'running', '2024-02-01 12:00+00') $$);
SELECT count(*) FROM lu.create_unit('memo', 'memo', source => 'prod');
CREATE FUNCTION is_found() RETURNS boolean RETURN state($$ lu.sync('memo', 1) $$) <> 'P0002';
SELECT lu.alter_population('memo', 'memo', source_filter => $$to_tsvector(body) @@ 'run'::tsquery$$);
SET default_text_search_config = english;
SELECT is_found();
SET default_text_search_config = simple;
SELECT is_found();
SELECT lu.alter_population('memo', 'memo', source_filter => $$at = '2024-02-01 22:00 EST'$$);
SELECT is_found();
SET timezone_abbreviations = 'Australia';
SELECT is_found();
RESET lu.max_parallel_sync_same_order;
SELECT is_found();
RESET timezone_abbreviations;
SELECT is_found();
\i test/regress/teardown.psql
