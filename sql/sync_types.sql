\i test/regress/setup.psql
\i test/regress/outcomes.psql

-- The two sides have other encodings, other settings, and other OIDs for their types.
SET client_min_messages = warning;
DROP DATABASE lu_regress_source (FORCE);
CREATE DATABASE lu_regress_source TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C';
ALTER DATABASE lu_regress_source SET DateStyle = 'SQL, DMY';
ALTER DATABASE lu_regress_source SET IntervalStyle = sql_standard;
ALTER DATABASE lu_regress_source SET TimeZone = 'Asia/Kathmandu';
ALTER DATABASE lu_regress_source SET extra_float_digits = -10;
ALTER DATABASE lu_regress_source SET bytea_output = escape;
ALTER DATABASE lu_regress_source SET standard_conforming_strings = off;
RESET client_min_messages;
CALL test.on_both($$
    CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION citext; CREATE EXTENSION lo;
    CREATE TYPE mood AS ENUM ('sad', 'so, "so"');
    CREATE DOMAIN positive AS numeric CHECK (VALUE > 0);
    CREATE TYPE pair AS (f float8, d date, t timestamptz, i interval, b bytea, s text, m mood[]);
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE TABLE sample (
        id int PRIMARY KEY, mood mood, moods mood[], positive positive, positives positive[], pair pair, pairs pair[],
        span span, days daterange, periods tstzmultirange, json json, jsonb jsonb, xml xml, point point, path path,
        hstore hstore, ltree ltree, citext citext, f4 float4, f8 float8, n numeric, d date, ts timestamp,
        tz timestamptz, tt timetz, i interval, s text, c char(3), "char" "char", b bytea, bits varbit, net inet,
        words tsvector, search tsquery, grid int[], texts text[], type regtype, relation regclass, money money)$$);
CALL test.on_source($$
    INSERT INTO sample (id) VALUES (0);
    INSERT INTO sample (id, mood, moods, positive, positives, span, days, periods, hstore, ltree, citext)
    VALUES (1, 'so, "so"', ARRAY['sad', NULL, 'so, "so"']::mood[], 1.0, '{1.00,NULL}', '[0.1,0.30000000000000004)',
            '[2024-02-01,infinity)', '{[2024-02-01 00:00+00,2024-03-02 00:00+00)}', 'a=>NULL, "b c"=>1', 'a.b', 'MiXed');
    INSERT INTO sample (id, pair, pairs)
    SELECT 2, p, ARRAY[p, NULL] FROM (SELECT ROW(0.1::float8 + 0.2, '0044-03-01 BC', '2024-02-01 12:00:00.000001+00',
        '-1 mon +2 days -00:00:03', decode('005c27ff', 'hex'), E'a\n"b",\\' || chr(128), '{NULL}')::pair) AS v (p);
    INSERT INTO sample (id, pair) VALUES (3, ROW(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    INSERT INTO sample (id, json, jsonb, xml, point, path, words, search, grid, texts, type, relation, money, bits, net)
    VALUES (4, '{"a": 1,  "a": 1.0}', '{"a": 1.00}', xmlparse(CONTENT 'text <b>' || chr(233) || '</b>'), '(0.1,1e-300)', '[(0,0),(1,1)]',
            'a:1A b', 'a & !b', '[0:1][-1:0]={{1,2},{3,NULL}}', ARRAY['NULL', NULL, '', chr(233)], 'mood', 'sample',
            -12.34, '0101', '192.0.2.1/24');
    INSERT INTO sample (id, f4, f8, n, d, ts, tz, tt, i, s, c, "char", b) VALUES
        (5, 'NaN', 'NaN', 'NaN', 'infinity', '-infinity', 'infinity', '24:00+14', '1 mon', '', 'a', 'x', ''),
        (6, '1e-45', '5e-324', 1.0, '4713-01-01 BC', '0001-01-01 BC', '1800-01-01 00:00+00', '00:00-01:02:03',
         '-178000000 years', E'a\r\nb\t\\N' || chr(128), chr(233), NULL, decode('00ff5c', 'hex')),
        (7, '-0', '1.7976931348623157e308', 'Infinity', '5874897-12-31', NULL, NULL, NULL, '0.000001 s', NULL, '', '', NULL)
    $$);
SELECT count(*) FROM lu.create_unit('sample', 'sample', source => 'prod');
SET DateStyle = 'German, MDY';
SET IntervalStyle = iso_8601;
SET TimeZone = 'America/St_Johns';
SET extra_float_digits = -5;
SET array_nulls = off;
SET xmloption = document;
SET client_encoding = 'LATIN2';
SELECT changes($$ lu.sync('sample', '{0,1,2,3,4,5,6,7}') $$);
RESET ALL;
SET DateStyle = 'ISO, YMD';
SET IntervalStyle = postgres;
SET TimeZone = 'UTC';
SET client_encoding = 'UTF8';
SELECT changes($$ lu.refresh('sample') $$);

-- Two tables of one order pass through workers.
CALL test.on_both($$
    CREATE TABLE first (LIKE sample, PRIMARY KEY (id), FOREIGN KEY (id) REFERENCES sample);
    CREATE TABLE second (LIKE sample, FOREIGN KEY (id) REFERENCES sample)$$);
CALL test.on_source('INSERT INTO first TABLE sample; INSERT INTO second TABLE sample');
SELECT count(*) FROM lu.discover('sample');
SET lu.max_parallel_sync_same_order = 4;
SELECT changes($$ lu.refresh('sample') $$);
SELECT count(*) FROM pg_stat_activity WHERE application_name = 'lu_population worker for PID ' || pg_backend_pid();
RESET lu.max_parallel_sync_same_order;
SELECT changes($$ lu.refresh('sample') $$);
ALTER DATABASE lu_regress_source RESET ALL;
SELECT * FROM test.differences('TABLE sample UNION ALL TABLE first UNION ALL TABLE second');
SELECT pair, xml FROM sample WHERE id IN (2, 3, 4) ORDER BY id;

-- Values that are equal but not the same are written.
CALL test.on_source($$
    UPDATE sample SET citext = 'mixed' WHERE id = 1;
    UPDATE sample SET pair = NULL WHERE id = 3;
    UPDATE sample SET json = '{"a":1,"a":1.0}' WHERE id = 4;
    UPDATE sample SET i = '30 days' WHERE id = 5;
    UPDATE sample SET n = 1.00 WHERE id = 6;
    UPDATE sample SET f4 = 0 WHERE id = 7$$);
SELECT changes($$ lu.refresh('sample') $$);
SELECT * FROM test.differences('TABLE sample');

-- Keys cross encodings and settings too.
CALL test.on_both('CREATE TABLE city (name text PRIMARY KEY); CREATE TABLE moment (at timestamptz PRIMARY KEY)');
CALL test.on_source($$ INSERT INTO city VALUES ('Z' || chr(252) || 'rich'); INSERT INTO moment VALUES ('2024-02-01 12:00+00') $$);
SELECT count(*) FROM unnest('{city,moment}'::text[]) AS name, lu.create_unit(name, name, source => 'prod');
SELECT lu.source_ids('city'), changes($$ lu.sync('city', U&'Z\00FCrich') $$);
SELECT state($$ lu.sync('city', U&'\6771\4EAC') $$);
SET DateStyle = 'SQL, DMY';
SET TimeZone = 'Asia/Kolkata';
SELECT changes($$ lu.sync('moment', '01/02/2024 17:30') $$), changes($$ lu.sync('moment', lu.source_ids('moment')) $$);

-- Enums, composites, ranges and arrays as ids, keys and links, in a flight and through workers.
CREATE FUNCTION keyed_by(type text, a text, b text) RETURNS SETOF text LANGUAGE plpgsql AS $f$
DECLARE
    name text := 'by_' || replace(type, '[]', 's');
    call text := format('lu.sync(%L, %L::%s)', name, a, CASE WHEN type LIKE '%[]' THEN 'text' ELSE type END);
BEGIN
    CALL test.on_both(format($$
        CREATE TABLE %1$s (id int PRIMARY KEY, k %2$s UNIQUE);
        CREATE TABLE %1$s_a (k %2$s PRIMARY KEY REFERENCES %1$s (k), n int);
        CREATE TABLE %1$s_b (k %2$s REFERENCES %1$s (k), n int, PRIMARY KEY (k, n))$$, name, type));
    CALL test.on_source(format($$
        INSERT INTO %1$s VALUES (1, %2$L), (2, %3$L);
        INSERT INTO %1$s_a SELECT k, 1 FROM %1$s;
        INSERT INTO %1$s_b SELECT k, generate_series(1, 2) FROM %1$s$$, name, a, b));
    IF type LIKE '%[]' THEN
        PERFORM lu.create_unit(name, name::regclass, source => 'prod');
        call := format('lu.sync(%L, 1)', name);
    ELSE
        PERFORM lu.create_unit(name, name::regclass, source => 'prod', id_column => 'k');
    END IF;
    RETURN NEXT changes(call);
    CALL test.on_source(format('UPDATE %1$s_a SET n = 2; UPDATE %1$s_b SET n = 3 WHERE n = 2', name));
    SET LOCAL lu.max_parallel_sync_same_order = 4;
    RETURN NEXT changes(call);
    SET LOCAL lu.max_parallel_sync_same_order = 1;
    RETURN NEXT changes(call);
END $f$;
CALL test.on_both('CREATE TYPE code AS (d date, s text, m mood)');
SELECT keyed_by('mood', 'so, "so"', 'sad');
SELECT keyed_by('code', '(2024-02-01,"a, ""b""",)', '(2024-01-02,"a, ""b""",)');
SELECT keyed_by('span', '[0.1,0.30000000000000004)', '[0.1,0.3)');
SELECT keyed_by('daterange', '[2024-02-01,)', 'empty');
SELECT keyed_by('text[]', '{"a,b",NULL,"NULL"}', '{a,b,NULL,NULL}');
SELECT keyed_by('mood[]', '[0:1]={sad,sad}', '{sad,sad}');

-- A column of another type takes the values that it can hold.
CALL test.on_source($$
    CREATE TABLE other (id bigint PRIMARY KEY, f int, m text, s text, e mood, p int);
    INSERT INTO other VALUES (1, 1, 'sad', 'abc', 'sad', 1), (2, 1, 'glad', '', NULL, 1), (3, 1, NULL, 'abcd', NULL, 1),
                             (4, 1, NULL, NULL, NULL, 0)$$);
CREATE TABLE other (id int PRIMARY KEY, f float4, m mood, s varchar(3), e text, p positive);
SELECT count(*) FROM lu.create_unit('other', 'other', source => 'prod');
SELECT changes($$ lu.sync('other', 1) $$);
SELECT refusal(format($$ lu.sync('other', %s) $$, id)) FROM generate_series(2, 4) AS id;
TABLE other;
\i test/regress/teardown.psql
