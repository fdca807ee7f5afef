\i test/regress/setup.psql
\set VERBOSITY default

-- Without tables, there is nothing to say only if the source has none either.
SELECT count(*) FROM lu.compare('prod');
CALL test.on_source('CREATE TABLE first ()');
\set VERBOSITY terse
SELECT count(*) FROM lu.compare('prod');
\set VERBOSITY default
CALL test.on_source('DROP TABLE first');

-- Any built-in type can be hashed, and so can the widest table.
SELECT string_agg(format('%I %s', 'a ' || typname, oid::regtype), ', ') AS columns
FROM pg_type WHERE oid < 10000 AND typtype IN ('b', 'r', 'm') AND typname !~ '^(pg_node|pg_nd|pg_dep|pg_mcv|pg_brin)|gtsvector'
  AND typelem NOT IN (SELECT oid FROM pg_type WHERE typtype IN ('p', 'c')) AND typname <> '_money' \gset
SELECT string_agg('c' || n || ' int', ', ') AS numbers FROM generate_series(1, 1600) AS n \gset
CALL test.on_both(format('CREATE TABLE every_type (%s); CREATE TABLE widest (%s);
                          INSERT INTO every_type DEFAULT VALUES; INSERT INTO widest DEFAULT VALUES',
                         :'columns', :'numbers'));
SELECT * FROM lu.compare('prod');
CALL test.on_both('DROP TABLE every_type, widest');

-- Values that `=` or the type's own hash holds equal, and types that have neither.
CALL test.on_source($$ CREATE TYPE spacer AS ENUM ('moves', 'the', 'oids') $$);
CALL test.on_both($$
    CREATE SCHEMA exact;
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN amount AS numeric;
    CREATE DOMAIN tally AS bigint $$);
CREATE TABLE test.twins (name, type, a, b) AS VALUES
    ('scale', 'numeric', '1.0', '1.00'), ('sign', 'numeric', '5', '-5'), ('domain', 'amount', '1.0', '1'),
    ('zero', 'float8', '0', '-0'), ('last_digit', 'float8', '0.3', '0.30000000000000004'),
    ('day', 'interval', '1 day', '24 hours'), ('zone', 'timetz', '12:00+01', '11:00+00'),
    ('padding', 'bpchar', 'a', 'a '), ('spaces', 'varchar', 'a', 'a '), ('empty', 'text', '', NULL),
    ('nought', 'int', '0', NULL), ('nought8', 'tally', '0', NULL), ('untrue', 'bool', 'f', NULL),
    ('no_bytes', 'bytea', '', NULL), ('folded', 'bigint', '1', '4294967296'),
    ('folded_time', 'timestamp', '2000-01-01 00:00:00.000001', '2000-01-01 01:11:34.967296'),
    ('json', 'json', '{"a":1}', '{"a": 1}'), ('jsonb', 'jsonb', '[1.0]', '[1.00]'), ('json_null', 'jsonb', 'null', NULL),
    ('xml', 'xml', '<a/>', '<a></a>'), ('point', 'point', '(1,2)', '(2,1)'), ('box', 'box', '(0,0),(1,4)', '(0,0),(2,2)'),
    ('bounds', 'int[]', '{1,2}', '[0:1]={1,2}'), ('shape', 'int[]', '{1,2}', '{{1},{2}}'),
    ('range', 'numrange', '[1.0,2)', '[1.00,2)'), ('enum', 'mood', 'sad', 'glad'), ('enums', 'mood[]', '{NULL}', '{}'),
    ('fields', 'pair', '(,)', NULL), ('field', 'pair', '(1,)', '(1,"")'), ('money', 'money', '1', '2'),
    ('class', 'regclass', 'pg_class', 'pg_type'), ('uuid', 'uuid', '00000000-0000-0000-0000-000000000000', NULL);
SELECT string_agg(format('CREATE TABLE exact.%1$I (id int PRIMARY KEY, v %s); INSERT INTO exact.%1$I VALUES (1, %3$L)',
                         name, type, a), ';') AS create,
       string_agg(format('UPDATE exact.%I SET v = %L', name, b), ';') AS change
FROM test.twins \gset
CALL test.on_both(:'create');
CALL test.on_source($$ ALTER DATABASE lu_regress_source SET extra_float_digits = -3;
                       ALTER DATABASE lu_regress_source SET bytea_output = escape $$);
SET extra_float_digits = -3;
SET intervalstyle = iso_8601;
SELECT equal, missing, extra, different, examples, count(*) FROM lu.compare('prod', 'exact') GROUP BY 1, 2, 3, 4, 5;
CALL test.on_source(:'change');
SELECT equal, missing, extra, different, examples, count(*) FROM lu.compare('prod', 'exact') GROUP BY 1, 2, 3, 4, 5;
RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA exact CASCADE;
DROP TABLE test.twins;
CALL test.on_source('DROP SCHEMA exact CASCADE');
RESET client_min_messages;

-- Values that have changed places, rows that come in pairs, and keys of all kinds. Every table is the default.
CALL test.on_source($$
    CREATE TABLE across (id int PRIMARY KEY, a int, b int, c date, d date);
    CREATE TABLE down (id int PRIMARY KEY, v int);
    CREATE TABLE keyless (v int, note json);
    CREATE TABLE "Two parts" (code text, n int, v text, PRIMARY KEY (code, n));
    CREATE TABLE by_value (id numeric PRIMARY KEY);
    CREATE TABLE nothing ();
    INSERT INTO across VALUES (1, 1, 2, NULL, NULL), (2, NULL, NULL, '2020-01-01', NULL);
    INSERT INTO down VALUES (1, 10), (2, 20);
    INSERT INTO keyless VALUES (1, '{}'), (1, '{}'), (3, NULL);
    INSERT INTO "Two parts" VALUES ('a b', 1, 'x'), ('c', 2, 'y'), ('d', 3, 'z');
    INSERT INTO by_value VALUES (1.0);
    INSERT INTO nothing SELECT FROM generate_series(1, 2) $$);
CREATE TABLE across (d date, c date, b int, a int, id int PRIMARY KEY);
CREATE TABLE down (id int PRIMARY KEY, gone int, v int);
ALTER TABLE down DROP gone;
CREATE TABLE keyless (v int, note json);
CREATE TABLE "Two parts" (code text, n int, v text, PRIMARY KEY (code, n));
CREATE TABLE by_value (id numeric PRIMARY KEY);
CREATE TABLE nothing ();
SELECT * FROM lu.compare('prod');
SELECT sum(rows) FROM lu.load('prod', 'public');
SELECT * FROM lu.compare(' PROD ');
UPDATE across SET a = b, b = a, c = d, d = c;
UPDATE down SET v = 30 - v;
UPDATE keyless SET v = 2 WHERE v = 1;
UPDATE "Two parts" SET code = 'C' WHERE n = 2;
UPDATE "Two parts" SET v = NULL WHERE n = 1;
UPDATE by_value SET id = 1.00;
INSERT INTO nothing DEFAULT VALUES;
BEGIN READ ONLY;
SELECT * FROM lu.compare('prod');
SELECT pg_current_xact_id_if_assigned() IS NULL AS has_no_xid;
COMMIT;
DROP TABLE across, down, keyless, "Two parts", by_value, nothing;
CALL test.on_source('DROP TABLE across, down, keyless, "Two parts", by_value, nothing');

-- Enough rows for ranges: by an integer key, by a text key, and by the whole row.
CALL test.on_both($$
    CREATE TABLE numbered (id bigint PRIMARY KEY, v text);
    CREATE TABLE named (id text PRIMARY KEY, v text);
    CREATE TABLE heap (id int, v text);
    INSERT INTO numbered SELECT n, n % 7 FROM generate_series(-1000, 3999) AS n;
    INSERT INTO named TABLE numbered;
    INSERT INTO heap TABLE numbered $$);
SELECT string_agg(format($$ UPDATE %1$s SET v = 'new' WHERE id IN ('-5', '1500'); DELETE FROM %1$s WHERE id = '77';
                            INSERT INTO %1$s SELECT n, 'x' FROM generate_series(9000, 9004) AS n $$, name), ';') AS change
FROM unnest('{numbered, named, heap}'::text[]) AS name \gset
CALL test.on_source(:'change');
SELECT * FROM lu.compare('prod');
SELECT * FROM lu.compare('prod', exclude => 'n*', workers => 0);

-- Keys that all fall into one range are split in a further round.
CALL test.on_both($$ CREATE TABLE strided (id bigint PRIMARY KEY, v int);
                     INSERT INTO strided SELECT CASE WHEN n > 4000 THEN n * 64 * 127 ELSE n END FROM generate_series(1, 5000) AS n $$);
UPDATE strided SET v = 1 WHERE id IN (100, 4500 * 64 * 127);
SELECT * FROM lu.compare('prod', tables => 'strided');
CALL test.on_both('DROP TABLE strided');

-- A filter limits both sides.
SELECT * FROM lu.compare('prod', tables => 'numbered', filters => '{"numbered": "id BETWEEN 100 AND 1000"}');
SELECT * FROM lu.compare('prod', tables => 'numbered', filters => '{"numbered": "id BETWEEN 0 AND 1000"}');
DROP TABLE numbered, named, heap;
CALL test.on_source('DROP TABLE numbered, named, heap');

-- Each row counts once, however either side is divided.
CALL test.on_both($$
    CREATE TABLE animal (id int PRIMARY KEY);
    CREATE TABLE bird (wings int) INHERITS (animal);
    INSERT INTO animal VALUES (1);
    INSERT INTO bird VALUES (2, 2) $$);
CALL test.on_source($$ CREATE TABLE reading AS SELECT n AS id, 0 AS v FROM generate_series(1, 20) AS n;
                       UPDATE bird SET wings = 1 $$);
CREATE TABLE reading (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE reading_low PARTITION OF reading FOR VALUES FROM (1) TO (11);
CREATE TABLE reading_high (v int, id int NOT NULL);
ALTER TABLE reading ATTACH PARTITION reading_high FOR VALUES FROM (11) TO (21);
INSERT INTO reading SELECT n, (n = 15)::int FROM generate_series(1, 20) AS n;
SELECT * FROM lu.compare('prod');
SELECT * FROM lu.compare('prod', tables => 'reading_low');
SELECT * FROM lu.compare('prod', tables => 'reading', exclude => 'reading_low');
-- A row that no local partition could take is missing too.
CALL test.on_source('INSERT INTO reading VALUES (99, 0)');
SELECT * FROM lu.compare('prod', tables => 'reading');
CALL test.on_source('TRUNCATE reading');
SELECT * FROM lu.compare('prod', tables => 'reading');
DROP TABLE bird, animal, reading;
CALL test.on_source('DROP TABLE bird, animal, reading');

-- Every kind of bounds leads to the row's partition, under no lock that a mirror or an index build would meet.
CALL test.on_source($$ CREATE TABLE spread AS SELECT n AS id, (ARRAY['a', 'B', 'c'])[n % 4] AS kind, 0 AS v
                       FROM generate_series(1, 40) AS n $$);
CREATE TABLE spread (id int, kind text, v int) PARTITION BY LIST (lower(kind));
CREATE TABLE spread_null PARTITION OF spread (PRIMARY KEY (id)) FOR VALUES IN (NULL);
CREATE TABLE spread_a (v int, kind text, id int PRIMARY KEY) PARTITION BY HASH (id);
ALTER TABLE spread ATTACH PARTITION spread_a FOR VALUES IN ('a');
CREATE TABLE spread_a0 PARTITION OF spread_a FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE spread_a1 PARTITION OF spread_a FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE spread_rest PARTITION OF spread DEFAULT PARTITION BY RANGE (kind, id);
CREATE TABLE spread_b PARTITION OF spread_rest (PRIMARY KEY (id)) FOR VALUES FROM ('B', 2) TO ('B', 50);
CREATE TABLE spread_c PARTITION OF spread_rest (PRIMARY KEY (id)) FOR VALUES FROM ('c', 0) TO ('c', 50);
SELECT rows FROM lu.load('prod', tables => 'spread');
CALL test.on_source($$ UPDATE spread SET v = 1; INSERT INTO spread VALUES (50, 'B', 0) $$);
BEGIN;
SELECT * FROM lu.compare('prod', '*');
SELECT DISTINCT mode FROM pg_locks WHERE relation IN (SELECT relid FROM pg_partition_tree('spread')) AND pid = pg_backend_pid();
COMMIT;
SELECT updated FROM lu.load('prod', tables => 'spread', when_not_empty => 'mirror', filters => '{"spread": "id < 50"}');
\set VERBOSITY terse
SELECT updated FROM lu.load('prod', tables => 'spread', when_not_empty => 'mirror');
\set VERBOSITY default
CALL test.on_both('DROP TABLE spread');

-- Masked and converted columns count as a load would write them. Skipped and generated ones do not count.
CALL test.on_source($$
    CREATE TABLE person (email text NOT NULL UNIQUE, age int);
    CREATE TABLE widened (id int PRIMARY KEY, v real);
    CREATE TABLE partly (id int PRIMARY KEY, secret text, twice int, only_there int);
    CREATE TABLE unloved ();
    INSERT INTO person VALUES ('ada@raw.example', 36), ('bob@raw.example', 40);
    INSERT INTO widened VALUES (1, 0.5);
    INSERT INTO partly VALUES (1, 'hidden', 0, 1) $$);
CREATE TABLE person (email text, age int);
CREATE TABLE widened (id bigint PRIMARY KEY, v float8);
CREATE TABLE partly (id int PRIMARY KEY, secret text, twice int GENERATED ALWAYS AS (id * 2) STORED, only_here int);
SELECT FROM lu.mask_column('person', 'email', 'email');
ALTER TABLE person ADD PRIMARY KEY (email);
SELECT FROM lu.skip_column('partly', 'secret');
SELECT sum(rows) FROM lu.load('prod', tables => '{person, widened, partly}');
CREATE TABLE lonely AS SELECT 7 AS id;
SELECT * FROM lu.compare('prod');
-- A table of a chosen schema that is missing here is not equal, unless it is excluded.
SELECT * FROM lu.compare('prod', 'public', exclude => '{partly, lonely}') WHERE NOT equal;
SELECT bool_and(equal) FROM lu.compare('prod', 'public', exclude => '{partly, lonely, Unloved}');
SELECT bool_and(equal) FROM lu.compare('prod', exclude => '{partly, lonely, unl*, idle*}');
SELECT bool_and(equal) FROM lu.compare('prod', exclude => 'misspelt');
CALL test.on_source($$ UPDATE person SET age = 37 WHERE age = 36; INSERT INTO person VALUES ('cy@raw.example', 1);
                       UPDATE widened SET v = 0.25 $$);
SELECT target, equal, missing, extra, different, cardinality(examples), examples::text ~ 'raw' AS shows_raw_key
FROM lu.compare('prod', tables => '{person, widened}');
SELECT * FROM lu.compare('prod', tables => 'person', filters => '{"person": "email LIKE ''a%''"}');
-- A filter that fails on the source's value does not show it.
CALL test.on_both($$ CREATE FUNCTION raw_number() RETURNS int LANGUAGE sql
                     AS 'SELECT min(email)::int FROM person WHERE email ~ ''@raw'' LIMIT 1' $$);
CALL test.on_source('CREATE TABLE hashed AS SELECT 1 AS id');
CREATE TABLE hashed (id int);
SELECT * FROM lu.compare('prod', tables => 'hashed', filters => '{"hashed": "id = raw_number()"}');

-- SELECT is enough, and rows that are hidden on either side make a proof impossible.
CREATE ROLE regress_auditor;
CREATE USER MAPPING FOR regress_auditor SERVER prod
    OPTIONS (user :'source_user', password :'source_password', password_required 'false');
GRANT USAGE ON FOREIGN SERVER prod TO regress_auditor;
GRANT USAGE ON SCHEMA lu TO regress_auditor;
GRANT SELECT ON widened TO regress_auditor;
SET ROLE regress_auditor;
SELECT * FROM lu.compare('prod', tables => 'widened');
SELECT * FROM lu.compare('prod', tables => 'partly');
RESET ROLE;
ALTER TABLE widened ENABLE ROW LEVEL SECURITY;
SET ROLE regress_auditor;
SELECT * FROM lu.compare('prod', tables => 'widened');
RESET ROLE;

-- Another wrapper's rows are read.
CREATE EXTENSION file_fdw SCHEMA test;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE SCHEMA staged;
CREATE FOREIGN TABLE staged.lonely (id int) SERVER files OPTIONS (program 'echo 7; echo 8');
SELECT * FROM lu.compare('files', tables => 'lonely', source_schema => 'staged');

\set VERBOSITY terse
SELECT * FROM lu.compare('nowhere');
SELECT * FROM lu.compare('prod', tables => 'nothing');
SELECT * FROM lu.compare('prod', tables => '{}');
\i test/regress/teardown.psql
DROP ROLE regress_auditor;
