\i test/regress/setup.psql
\set VERBOSITY default
\set SHOW_CONTEXT never
CALL test.on_both($$
    CREATE TABLE orders (id int PRIMARY KEY, at timestamptz);
    CREATE TABLE line (id int REFERENCES orders);
    CREATE TABLE animal (id int);
    CREATE TABLE dog () INHERITS (animal) $$);
CALL test.on_source($$
    INSERT INTO orders SELECT id, now() - (id - 0.5) * interval '1 hour' FROM generate_series(1, 3000) AS id;
    INSERT INTO line SELECT generate_series(1, 3000);
    CREATE TABLE puppy () INHERITS (dog);
    INSERT INTO animal VALUES (1), (2); INSERT INTO dog VALUES (1), (2); INSERT INTO puppy VALUES (1), (2);
    ANALYZE $$);

-- Every slice obeys it, and the keys must hold.
\set recent 'at > now() - interval \'1200 hours\' -- a comment'
SELECT jsonb_build_object('public.orders', :'recent',
                          'LINE', E'id IN (SELECT id FROM orders WHERE ' || :'recent' || E'\n);') AS filters \gset
\set VERBOSITY sqlstate
SELECT lu.load('prod', tables => '{orders, line}', filters => :'filters'::jsonb - 'LINE');
\set VERBOSITY default
SELECT target, estimated_rows FROM lu.load_plan('prod', tables => '{orders, line}', filters => :'filters', exact_counts => true);
SELECT target, slices, rows FROM lu.load('prod', tables => '{orders, line}', filters => :'filters', workers => 2, min_slice_rows => 1000);

-- A merge adds the matching rows, and a replace leaves only those.
SELECT rows FROM lu.load('prod', tables => 'orders', filters => '{"orders": "id = 2000 OR id = 1"}', when_not_empty => 'merge');
SELECT count(*) FROM orders;
-- Rows that the filter has left out still count as loaded, so a sync may overwrite them.
CALL test.on_source($$ UPDATE orders SET at = NULL WHERE id = 7 $$);
SELECT count(*) FROM lu.create_unit('orders', 'orders', 'prod');
SELECT updated FROM lu.sync('orders', 7) WHERE target = 'orders'::regclass;
SELECT sum(rows) FROM lu.load('prod', tables => '{orders, line}', filters => '{"orders": "id < 3", "line": false}', when_not_empty => 'replace');
SELECT count(*) FROM orders;

-- Inheritance children obey it, whether they have a local table or not, and whether their parent is loaded or not.
SELECT target, rows FROM lu.load('prod', tables => 'animal', filters => '{"animal": "animal.id = 1"}');
SELECT target, rows FROM lu.load('prod', tables => 'dog', filters => '{"animal": "id < 2", "dog": "id > 1"}', when_not_empty => 'replace');

-- The clock is the caller's.
BEGIN;
SELECT rows FROM lu.load('prod', tables => 'dog', filters => jsonb_build_object('dog', format(
    $$ now() = %L AND pg_catalog.NOW ( ) = CURRENT_TIMESTAMP AND localtimestamp = %L AND current_date = %L AND 'now()' = 'now' || '()' $$,
    now(), localtimestamp, current_date)));
ROLLBACK;

-- Another wrapper.
CREATE EXTENSION file_fdw SCHEMA test;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE test.dog (id int) SERVER files OPTIONS (program 'seq 5');
SELECT rows FROM lu.load('files', tables => 'dog', filters => '{"dog": "id > 3"}');
SELECT lu.load('files', tables => 'dog', when_not_empty => 'merge', snapshot => '00000003-0000001B-1');

\set VERBOSITY terse
CREATE FUNCTION test.plan(filters jsonb) RETURNS bigint
    RETURN (SELECT count(*) FROM lu.load_plan('prod', 'public', exclude => 'line', filters => filters));
SELECT test.plan('{}'), test.plan(NULL);
SELECT test.plan('["id = 1"]');
SELECT test.plan('{"orders": null}');
SELECT test.plan('{"orders": ""}');
SELECT test.plan('{"nowhere": "true"}');
SELECT test.plan('{"line": "true"}');
SELECT test.plan('{"orders": "true) OR (true"}');
SELECT test.plan('{"orders": "true; DELETE FROM line"}');
SELECT test.plan('{"orders": "id = $1"}');
SELECT test.plan('{"orders": "missing = 1"}');

-- A filter's error shows no value of a masked column.
CALL test.on_both($$ CREATE TABLE person (email text) $$);
CALL test.on_source($$ INSERT INTO person VALUES ('ada@raw.org') $$);
SELECT count(*) FROM lu.mask_column('person', 'email', 'email');
SELECT lu.load('prod', tables => 'person', filters => '{"person": "email::int > 0"}', exact_counts => true);
SELECT lu.load('prod', tables => 'person', filters => '{"person": "email::int > 0"}');
\i test/regress/teardown.psql
