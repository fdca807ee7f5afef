\i test/regress/setup.psql
\i test/regress/outcomes.psql
SET TimeZone = 'Europe/Paris';
SET DateStyle = 'ISO, DMY';
SET IntervalStyle = postgres;
SET lc_monetary = 'C';

-- What a sync makes of each value, when the column has one type there and another here.
CREATE SEQUENCE tables;
CREATE FUNCTION arrives(there text, here text, VARIADIC given text[]) RETURNS SETOF text LANGUAGE plpgsql AS $f$
DECLARE
    name text := 't' || nextval('tables');
    outcome text;
BEGIN
    CALL test.on_source(format($$
        SET lc_monetary = 'C';
        CREATE TABLE %s AS SELECT n::int AS id, v::%s FROM unnest(%L::text[]) WITH ORDINALITY AS u (v, n)$$, name, there, given));
    EXECUTE format('CREATE TABLE %s (id int PRIMARY KEY, v %s)', name, here);
    PERFORM lu.create_unit(name, name::regclass, source => 'prod');
    FOR id IN 1 .. cardinality(given) LOOP
        outcome := 'refused ' || state(format('lu.sync(%L, %s)', name, id));
        IF outcome = 'refused NOT REFUSED' THEN
            EXECUTE format('SELECT concat(v) FROM %s WHERE id = $1', name) INTO outcome USING id;
        END IF;
        RETURN NEXT format('%s -> %s', given[id], outcome);
    END LOOP;
END $f$;

-- Numbers.
SELECT arrives('numeric', 'numeric(4,1)', '2.50', '2.55', '1000', 'NaN', NULL);
SELECT arrives('numeric', 'bigint', '7.0', '7.5');
SELECT arrives('numeric', 'real', '0.1', '16777217');
SELECT arrives('bigint', 'float8', '1152921504606846976', '9007199254740993');
SELECT arrives('float8', 'real', '0.25', '0.1', 'NaN');
SELECT arrives('float8', 'numeric', '0.30000000000000004', '1e-20');
SELECT arrives('int', 'money', '12');
SELECT arrives('numeric', 'money', '1.25', '1.255');
SELECT arrives('money', 'numeric(5,1)', '1.20', '1.25');

-- An extension's type may respell a text, but not round it.
CALL test.on_both('CREATE EXTENSION seg; CREATE EXTENSION citext; CREATE EXTENSION hstore');
SELECT arrives('citext', 'seg', '1.5', '1.5..2.5', '1.23456789');
SELECT arrives('citext[]', 'seg[]', '{1.5}', '{1.5,1.23456789}');
SELECT arrives('text', 'seg', '01.5', '1.23456789');
SELECT arrives('text', 'hstore', '2=>a, 1=>a');

-- Times.
SELECT arrives('text', 'interval', '1.5 months', '0.25 years', '1.05 years', '-0.000001 s', '1.0000001 s', '0.5 microseconds',
               '0.3333333333 hours', '1:02.5', '1 day 00:00:00.1234567', 'PT1.5H', 'PT0.0000001S', 'PT1e-7S');
SELECT arrives('timestamptz', 'timestamptz(1)', '2024-06-01 10:00:00.5+02', '2024-06-01 10:00:00.55+02');
SELECT arrives('timestamptz', 'date', '2024-06-01 00:00+02', '2024-06-01 00:00+00');
SELECT arrives('timestamp', 'time', '2024-06-01 10:00');
SELECT arrives('interval', 'interval day', '3 days', '3 days 01:00');
SELECT arrives('interval', 'time', '03:00', '1 day 03:00');

-- Strings, and what else a cast would cut.
SELECT arrives('text', 'char(2)', 'a', 'ab ');
SELECT arrives('char(4)', 'char(2)', 'ab');
SELECT arrives('text', '"char"', 'a', 'ab');
SELECT arrives('inet', 'cidr', '192.0.2.0/24', '192.0.2.1/24');
SELECT arrives('json', 'jsonb', '{"b": ":",  "a": 1}', '{"a": 1, "a": 2}');

-- A text may spell its value in any way, but all that it says has to arrive.
SELECT arrives('text', 'int', ' 042');
SELECT arrives('text', 'numeric(4,1)', '2.50', '2.55');
SELECT arrives('text', 'real', '1.50e3', '16777217');
SELECT arrives('text', 'date', '03/04/25', '2025-04-03 00:00', '2025-04-03 08:00');
SELECT arrives('text', 'timestamp', '2025-04-03T08:00', '2025-04-03 08:00-05', '2025-04-03 08:00:00.1234567');
SELECT arrives('text', 'timestamptz', '2025-03-30 02:30', '2025-03-30 02:30+01');
SELECT arrives('text', 'numeric(4,1)[]', '{1, 2.5}', '{2.55}');

-- The same holds at any depth, and fields match by name.
CALL test.on_source($$
    CREATE TYPE size AS (width numeric, height numeric, unit text);
    CREATE TYPE carton AS (sizes size[], label text)$$);
CREATE DOMAIN tenths AS numeric(4,1) CHECK (VALUE > 0);
CREATE TYPE size AS (height tenths, depth int, width tenths);
CREATE TYPE carton AS (label text, sizes size[]);
SELECT arrives('numeric', 'tenths', '1.5', '1.55', '0');
SELECT arrives('float8[]', 'tenths[]', '[0:1][1:1]={{1.5},{NULL}}', '{1.55}', '{0}');
SELECT arrives('size', 'size', '(1,2,)', '(1,2.25,)', '(1,2,cm)');
SELECT arrives('carton', 'carton', '("{""(1,2,)"",NULL}","a ""b"", \\ (c)")', '(,"")');
SELECT arrives('numrange', 'int4range', '[1,3)', '(,3)', 'empty', '[1,3]', '[1.5,3)');
SELECT arrives('tsmultirange', 'datemultirange', '{[2024-01-01,2024-01-03),[2024-02-01,)}', '{[2024-01-01 08:00,)}');

-- An error names the row by its key, in a sync and in a load, unless the key is masked. It shows no masked value.
CALL test.on_source($$
    CREATE TABLE fee (amount numeric, paid text, region text, code int, PRIMARY KEY (region, code));
    INSERT INTO fee VALUES (1.25, '2024-01-01', 'north', 7), (1, 'never', 'south', 8)$$);
CREATE TABLE fee (amount numeric(4,1), paid date, region text, code int UNIQUE, PRIMARY KEY (region, code));
SELECT count(*) FROM lu.create_unit('fee', 'fee', source => 'prod', id_column => 'code');
\set VERBOSITY default
SELECT lu.sync('fee', 7);
SELECT lu.sync('fee', 8);
SELECT lu.load('prod', tables => 'fee');
SELECT lu.mask_column('fee', 'amount', 'null');
SELECT lu.sync('fee', 7);
CALL test.on_source($$ CREATE TABLE card AS SELECT 'secret'::text AS holder, 1.25 AS amount $$);
CREATE TABLE card (id serial PRIMARY KEY, holder text UNIQUE, amount int);
SELECT lu.mask_column('card', 'holder', 'text');
SELECT lu.load('prod', tables => 'card');

-- A session that has described the source notices that a type there has widened, or has other fields.
CALL test.on_both('CREATE TYPE spot AS (x int, y int); CREATE TABLE pin (id int PRIMARY KEY, weight numeric(4,1), at spot)');
CALL test.on_source('INSERT INTO pin VALUES (1, 1.5, (1, 2))');
SELECT count(*) FROM lu.create_unit('pin', 'pin', source => 'prod');
SELECT changes($$ lu.sync('pin', 1) $$);
CALL test.on_source('ALTER TYPE spot DROP ATTRIBUTE x, ADD ATTRIBUTE x int; UPDATE pin SET at.x = 1');
SELECT changes($$ lu.sync('pin', 1) $$);
ALTER TYPE spot DROP ATTRIBUTE x, ADD ATTRIBUTE x int;
SELECT changes($$ lu.sync('pin', 1) $$);
SELECT (at).x, (at).y FROM pin;
CALL test.on_source('ALTER TABLE pin ALTER weight TYPE numeric(5,2); UPDATE pin SET weight = 1.55');
SELECT state($$ lu.sync('pin', ARRAY(SELECT generate_series(1, 200)), on_missing => 'skip') $$);

-- The name of an object means the same one, whatever the search path of the source's role.
CALL test.on_both($$
    CREATE SCHEMA old; CREATE TABLE old.pin (); CREATE TABLE audit (id int PRIMARY KEY, subjects regclass[])$$);
CALL test.on_source($$ INSERT INTO audit VALUES (1, '{old.pin,public.pin}') $$);
ALTER DATABASE lu_regress_source SET search_path = old, public;
ALTER SERVER prod OPTIONS (ADD application_name 'a new connection');
SELECT rows FROM lu.load('prod', tables => 'audit');
TABLE audit;
SELECT count(*) FROM lu.create_unit('audit', 'audit', source => 'prod');
SELECT changes($$ lu.sync('audit', 1) $$);
\i test/regress/teardown.psql
