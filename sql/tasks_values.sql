\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/outcomes.psql

-- A generated column is virtual where the server has such, and the environment's is an ordinary one.
SELECT CASE WHEN current_setting('server_version_num')::int >= 180000 THEN 'VIRTUAL' ELSE 'STORED' END AS kind \gset
CALL test.on_both(format($$
    CREATE TYPE spot AS (x int, y int);
    CREATE TABLE plot (id int PRIMARY KEY, corner spot, side numeric, area numeric GENERATED ALWAYS AS (side * side) %s)
    PARTITION BY RANGE (id);
    CREATE TABLE plots (area numeric GENERATED ALWAYS AS (side * side) %1$s, side numeric, corner spot, id int NOT NULL);
    ALTER TABLE plot ATTACH PARTITION plots DEFAULT;
    CREATE TABLE tariff (area numeric PRIMARY KEY)$$, :'kind'));
CALL test.on_qa($$
    CREATE TYPE spot AS (y int, x int);
    CREATE TABLE plot (id int PRIMARY KEY, corner spot, side numeric(3,1), area numeric)$$);
CALL test.on_source('INSERT INTO plot VALUES (1, (1, 2), 3), (2, NULL, 3.25)');
SELECT count(*) FROM lu.create_unit('plot', 'plot', source => 'prod');
SELECT lu.add_environment('plot', 'qa', 'qa');
SELECT lu.get('plot', 1);

-- An entity whose value the environment would round is not delivered, and the others are. So it is from a version.
SELECT id, status, reason FROM lu.run_task('plot', 'load', ARRAY[1, 2], 'qa') ORDER BY id;
SELECT * FROM test.qa_rows('TABLE plot');
SELECT count(*) FROM lu.run_task('plot', 'extract', ARRAY[1, 2], version => 'v1');
CALL test.on_qa('DELETE FROM plot');
SELECT id, status, reason FROM lu.run_task('plot', 'load', ARRAY[1, 2], 'qa', version => 'v1') ORDER BY id;
SELECT * FROM test.qa_rows('TABLE plot');

-- No link can have a virtual column.
SELECT state($$ lu.add_population('plot', 'tariff', 'tariff', 'plot', '{area}', '{area}', owned => false) $$)
       = CASE :'kind' WHEN 'VIRTUAL' THEN '0A000' ELSE 'NOT REFUSED' END;

-- A task knows the rows that an earlier one put there, however its session writes their keys.
CALL test.on_all($$
    CREATE TABLE rate (since timestamptz PRIMARY KEY, percent int);
    CREATE TABLE seal (code bytea PRIMARY KEY, uses int);
    CREATE TABLE deed (id int PRIMARY KEY, since timestamptz REFERENCES rate, code bytea REFERENCES seal)$$);
CALL test.on_source($$
    INSERT INTO rate VALUES ('2024-01-01 00:00+00', 1);
    INSERT INTO seal VALUES ('wax', 1);
    INSERT INTO deed VALUES (1, '2024-01-01 00:00+00', 'wax')$$);
SELECT count(*) FROM lu.create_unit('deed', 'deed', source => 'prod');
SELECT lu.add_environment('deed', 'qa', 'qa');
SELECT status, reason FROM lu.run_task('deed', 'load', 1, 'qa');
CALL test.on_source('UPDATE rate SET percent = 2; UPDATE seal SET uses = 2');
SET timezone = 'Asia/Tokyo';
SET bytea_output = escape;
SELECT status, reason FROM lu.run_task('deed', 'load', 1, 'qa');
SELECT * FROM test.qa_rows('SELECT percent, uses FROM rate, seal');
SELECT status, reason FROM lu.run_task('deed', 'delete', 1, 'qa');
SELECT * FROM test.qa_rows('SELECT (SELECT count(*) FROM rate), (SELECT count(*) FROM seal)');
\i test/regress/teardown.psql
