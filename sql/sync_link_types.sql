\i test/regress/setup.psql
\i test/regress/outcomes.psql

-- A link column that alters a value would not find the rows below it. One that holds them all as they are is fine.
CALL test.on_source($$
    CREATE TABLE batch (id int PRIMARY KEY, day timestamp, price numeric, code text);
    INSERT INTO batch VALUES (1, '2024-02-01', 1.5, '42'), (2, '2024-02-02 10:00', 2, '2'), (3, NULL, 1.555, '3'),
                             (4, NULL, NULL, '004');
    CREATE TABLE piece AS SELECT * FROM batch$$);
CREATE TABLE batch (id int PRIMARY KEY, day date, price numeric(5, 2), code int, UNIQUE (day, price, code));
CREATE TABLE piece (LIKE batch, FOREIGN KEY (day, price, code) REFERENCES batch (day, price, code));
SELECT count(*) FROM lu.create_unit('batch', 'batch', source => 'prod');
SELECT changes($$ lu.sync('batch', 1) $$);
\set VERBOSITY default
SELECT lu.sync('batch', 2);
\set VERBOSITY terse
SELECT lu.sync('batch', 3);
SELECT lu.sync('batch', 4);

-- Padding and a clock without a zone lose nothing, by a flight or in rounds.
CALL test.on_source($$
    CREATE TABLE crate (id int PRIMARY KEY, code varchar, size int, at timestamptz);
    INSERT INTO crate VALUES (1, 'ab', 42, '2024-02-01 12:00:00+00'), (2, 'ab ', 1, NULL);
    CREATE TABLE bottle AS SELECT * FROM crate$$);
CREATE TABLE crate (id int PRIMARY KEY, code char(4), size numeric(10, 2), at timestamp(0), UNIQUE (code, size, at));
CREATE TABLE bottle (LIKE crate, FOREIGN KEY (code, size, at) REFERENCES crate (code, size, at));
SELECT count(*) FROM lu.create_unit('crate', 'crate', source => 'prod');
SELECT changes($$ lu.sync('crate', 1) $$);
SET lu.max_parallel_sync_same_order = 4;
SELECT changes($$ lu.sync('crate', 1) $$);
RESET lu.max_parallel_sync_same_order;
SELECT lu.sync('crate', 2);

-- A value is not cut even where that would find the rows. A query may do it.
CALL test.on_both($$ CREATE TABLE calendar (day date PRIMARY KEY) $$);
CALL test.on_source($$
    INSERT INTO calendar VALUES ('2024-02-01');
    CREATE TABLE visit AS SELECT 1 AS id, timestamp '2024-02-01 10:00' AS day, timestamp '2024-02-03 10:00' AS paid$$);
CREATE TABLE visit (id int PRIMARY KEY, day date REFERENCES calendar, paid date);
CREATE TABLE payday (paid date PRIMARY KEY);
SELECT count(*) FROM lu.create_unit('visit', 'visit', source => 'prod');
SELECT lu.add_population('visit', 'payday', 'payday', 'visit', '{paid}', '{paid}', local => true,
                         query => 'SELECT DISTINCT paid FROM visit');
SELECT state($$ lu.sync('visit', 1) $$);
SELECT lu.alter_population('visit', 'visit', query => 'SELECT id, day::date, paid::date FROM visit');
SELECT changes($$ lu.sync('visit', 1) $$);
\i test/regress/teardown.psql
