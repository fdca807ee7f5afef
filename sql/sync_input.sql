\i test/regress/setup.psql
\i test/regress/shop.psql

-- Each of these names customer 42.
CREATE FUNCTION synced(ids text, unit text DEFAULT 'customer') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT FROM lu.sync(%L, %s)', unit, ids);
    RAISE USING MESSAGE = ARRAY(SELECT id FROM lu.instances AS i WHERE i.unit = synced.unit ORDER BY 1);
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
CREATE DOMAIN customer_number AS int;
SELECT ids, synced(ids) FROM unnest(ARRAY[
    '42', $$'42'$$, $$' 42 '$$, $$'042'$$, '42::int2', '42::int8', '42.0', '42::float8', $$'42'::varchar$$,
    $$'42'::char(5)$$, '42::customer_number', $$'42'::jsonb$$, 'ARRAY[42]', 'ARRAY[42, 42]', $$ARRAY['42', ' 42']$$,
    'ARRAY[42.00]', $$'{42}'$$]) AS ids;

-- Several ids, and none.
SELECT ids, synced(ids) FROM unnest(ARRAY[
    $$'{1,2}'$$, $$' { 1, "2" } '$$, 'ARRAY[2, 1, 2]::int8[]', 'ARRAY[[1], [2]]', $$'{}'$$, 'ARRAY[]::int[]']) AS ids;
SELECT fetched, inserted FROM lu.sync('customer', ARRAY[42, 42]) WHERE target = 'customer'::regclass;

-- Parameters, with and without a type, also once their plan is generic.
SET plan_cache_mode = force_generic_plan;
PREPARE untyped AS SELECT sum(fetched) FROM lu.sync('customer', $1);
PREPARE one (bigint) AS SELECT sum(fetched) FROM lu.sync('customer', $1);
PREPARE many (int[]) AS SELECT sum(fetched) FROM lu.sync('customer', $1);
EXECUTE untyped('2');
EXECUTE untyped('{2,3}');
EXECUTE one(2);
EXECUTE many('{2,3}');
RESET plan_cache_mode;

-- Ids of other types. Text is taken as it is.
CREATE EXTENSION citext;
CALL test.on_source('CREATE EXTENSION citext');
CALL test.on_both($$
    CREATE TABLE by_text (id text PRIMARY KEY);
    CREATE TABLE by_uuid (id uuid PRIMARY KEY);
    CREATE TABLE by_numeric (id numeric PRIMARY KEY);
    CREATE TABLE by_date (id date PRIMARY KEY);
    CREATE TABLE by_char (id char(4) PRIMARY KEY);
    CREATE TABLE by_email (id citext PRIMARY KEY);
    CREATE TABLE login (id int PRIMARY KEY, email citext REFERENCES by_email)$$);
CALL test.on_source($$
    INSERT INTO by_text VALUES ('42'), (''), (' a '), ('a'), ('NULL'), ('{a,b}'), ('O''Neil "x" \'),
                               ('''); DROP TABLE by_text; --');
    INSERT INTO by_uuid VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
    INSERT INTO by_numeric VALUES (1.50), (100000000000000000000);
    INSERT INTO by_date VALUES ('2024-02-01');
    INSERT INTO by_char VALUES ('ab');
    INSERT INTO by_email VALUES ('Ann@example.org');
    INSERT INTO login VALUES (1, 'ANN@example.org'), (2, 'ann@example.org')$$);
SELECT count(*) FROM unnest('{by_text,by_uuid,by_numeric,by_date,by_char,by_email}'::text[]) AS name,
     lu.create_unit(name, name, source => 'prod');
SELECT unit, ids, synced(ids, unit) FROM (VALUES
    ('by_text', '42'), ('by_text', $$''$$), ('by_text', $$' a '$$), ('by_text', $$'{a,b}'$$),
    ('by_text', $$'''); DROP TABLE by_text; --'$$), ('by_text', $$lu.source_ids('by_text')$$),
    ('by_uuid', $$' A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11 '$$), ('by_uuid', $$'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'$$),
    ('by_uuid', $$ARRAY['a0eebc999c0b4ef8bb6d6bb9bd380a11'::uuid]$$),
    ('by_numeric', 'ARRAY[1.5, 1.500]'), ('by_numeric', $$'1e20'$$), ('by_date', $$'2024-02-01'$$),
    ('by_char', $$ARRAY['ab', 'ab ']$$)) AS given (unit, ids);
SELECT changes($$ lu.sync('by_email', ARRAY['ann@EXAMPLE.org', 'ANN@example.org']) $$);
SELECT changes($$ lu.sync('by_email', 'ann@example.org') $$);
SELECT changes($$ lu.delete_instance('by_email', 'aNN@example.org'::citext) $$);

-- Bad input changes nothing.
TABLE here;
SELECT refusal($$ lu.sync('custmer', 1) $$);
SELECT refusal($$ lu.sync(NULL, 1) $$);
SELECT refusal($$ lu.sync('customer', NULL) $$);
SELECT refusal($$ lu.sync('customer', ARRAY[1, NULL]) $$);
SELECT refusal($$ lu.sync('customer', 'abc') $$);
SELECT refusal($$ lu.sync('customer', 1.5) $$);
SELECT refusal($$ lu.sync('customer', 1, on_missing => 'ignore') $$);
SELECT call, state(call) FROM unnest(ARRAY[
    $$lu.sync('customer', '')$$, $$lu.sync('customer', '1,2')$$, $$lu.sync('customer', '{1,2')$$,
    $$lu.sync('customer', '1; DELETE FROM line')$$, $$lu.sync('customer', 3000000000)$$, $$lu.sync('customer', 1e30)$$,
    $$lu.sync('customer', true)$$, $$lu.sync('customer', now())$$, $$lu.sync('customer', ROW(1, 2))$$,
    $$lu.sync('by_uuid', 42)$$, $$lu.sync('by_char', 'ab  x')$$, $$lu.sync('customer', 1, adopt => NULL)$$,
    $$lu.sync('customer', 1, on_missing => NULL)$$, $$lu.sync('customer')$$, $$lu.refresh('custmer')$$,
    $$lu.source_ids('custmer')$$, $$lu.delete_instance('custmer', 1)$$, $$lu.delete_instance('customer', NULL)$$,
    $$lu.delete_instance('customer', ARRAY['42', 'x'])$$]) AS call;
BEGIN READ ONLY; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN; DROP USER MAPPING FOR CURRENT_USER SERVER prod;
SELECT replace(refusal($$ lu.sync('customer', 1) $$), current_user, 'ROLE'); ROLLBACK;
BEGIN; ALTER SERVER prod OPTIONS (SET dbname 'lu_regress_absent');
SELECT regexp_replace(refusal($$ lu.sync('customer', 1) $$), 'connection to .*FATAL: ', '...'); ROLLBACK;
TABLE here;

-- An id must name one root row, and a key one row.
CALL test.on_source($$ CREATE TABLE twice AS VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 3, 'c'), (3, 3, 'd') $$);
CREATE TABLE twice (column1 int PRIMARY KEY, column2 int, column3 text);
SELECT count(*) FROM lu.create_unit('twice', 'twice', source => 'prod', id_column => 'column2');
SELECT refusal(format($$ lu.sync('twice', %s) $$, id)) FROM unnest('{1,3}'::int[]) AS id;

-- The limit on ids.
SELECT refusal($$ lu.sync('customer', ARRAY(SELECT generate_series(1, 1000001))) $$);
SELECT state($$ lu.delete_instance('customer', ARRAY(SELECT generate_series(1, 1000001))) $$);
CALL test.on_source($$ CREATE VIEW many AS SELECT generate_series(1, 1000001) AS id $$);
CREATE TABLE many (id int PRIMARY KEY);
SELECT count(*) FROM lu.create_unit('many', 'many', source => 'prod');
SELECT state($$ lu.source_ids('many') $$);
-- The limits on a definition.
SELECT refusal($$ lu.define_unit('large', 'many', 'id', 'prod', ARRAY(
    SELECT lu.population('p' || i, 'many', exec_order => i) FROM generate_series(1, 10001) AS i)) $$);
SELECT refusal($$ lu.create_unit(repeat('x', 256), 'many', 'prod') $$);
SELECT format('CREATE TABLE broad (%s int)', string_agg('c' || i, ' int, ')) AS broad FROM generate_series(1, 33) AS i \gset
CALL test.on_both(:'broad');
SELECT refusal($$ lu.add_population('many', 'broad', 'broad', 'many', parent_columns => array_fill('id'::text, '{33}'),
                                    columns => ARRAY(SELECT 'c' || i FROM generate_series(1, 33) AS i)) $$);
\i test/regress/teardown.psql
