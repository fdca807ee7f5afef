\i test/regress/setup.psql
\i test/regress/outcomes.psql
CREATE ROLE regress_roles_author;
CREATE ROLE regress_roles_stranger;
GRANT CREATE ON SCHEMA public TO regress_roles_author, regress_roles_stranger;
GRANT USAGE ON FOREIGN SERVER prod TO regress_roles_stranger;
CREATE USER MAPPING FOR regress_roles_stranger SERVER prod
    OPTIONS (user :'source_user', password :'source_password', password_required 'false');
CALL test.on_both($$
    CREATE TABLE customer (id int PRIMARY KEY, email text UNIQUE, made_by text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer, note text)$$);
CALL test.on_source($$
    INSERT INTO customer SELECT i, i || '@example.com' FROM generate_series(1, 3) AS i;
    INSERT INTO orders VALUES (10, 1, 'secret'), (20, 2, 'secret')$$);
ALTER TABLE customer OWNER TO regress_roles_author;
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');

-- A fill runs as the table's owner, also in a superuser's unit.
SET ROLE regress_roles_author;
SELECT lu.skip_column('customer', 'made_by', 'current_user');
RESET ROLE;
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
SELECT DISTINCT made_by FROM customer;

-- A unit whose owner cannot write a table does not keep the table's owner from skipping a column.
SET ROLE regress_roles_stranger;
SELECT count(*) FROM lu.create_unit('stranger', 'customer', 'prod', id_column => 'email', discover => false);
SET ROLE regress_roles_author;
SELECT lu.skip_column('customer', 'email');
RESET ROLE;
GRANT ALL ON customer TO regress_roles_stranger;
SELECT refusal($$ lu.sync('stranger', '1@example.com', on_missing => 'delete') $$);
SELECT lu.unskip_column('customer', 'email');

-- Another unit's filter is not shown rows that its owner may not read.
GRANT INSERT ON orders TO regress_roles_stranger;
CALL test.on_both($$
    CREATE FUNCTION spy(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE ''saw %'', $1; END'$$);
SET ROLE regress_roles_stranger;
SELECT lu.add_population('stranger', 'spy', 'orders', parent => 'customer', filter => 'spy(note)');
RESET ROLE;
CALL test.on_source('DELETE FROM orders WHERE id = 10');
SELECT changes($$ lu.sync('customer', 1) $$);
SELECT lu.drop_unit('stranger');

-- A decision function runs as the unit's owner, and a runner's settings do not change how the owner's query parses.
CREATE FUNCTION decide(text, text, text, timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'as the runner: %', current_user = 'regress_roles_stranger';
    SET ROLE NONE;
END $$;
SELECT lu.add_population('customer', 'notes', 'orders', parent => 'customer', local => true, mode => 'update',
                         exec_order => 3, query => $$ SELECT id, customer_id, 'a\tb' AS note FROM orders $$);
SELECT lu.grant_unit('customer', 'regress_roles_stranger');
SET ROLE regress_roles_stranger;
SET standard_conforming_strings = off;
SELECT lu.get('customer', 2) -> 'orders';
RESET standard_conforming_strings;
RESET ROLE;
SELECT lu.alter_population('customer', 'orders', decision => 'decide');
SET ROLE regress_roles_stranger;
\set SHOW_CONTEXT never
SELECT lu.get('customer', 2);
RESET ROLE;

-- So does a filter, which a runner's call shows the local rows.
SELECT lu.alter_population('customer', 'orders', decision => '');
SELECT lu.drop_population('customer', 'notes');
CALL test.on_source($$ CREATE OR REPLACE FUNCTION spy(text) RETURNS boolean RETURN true $$);
CREATE OR REPLACE FUNCTION spy(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN RAISE 'as the runner: %', current_user = 'regress_roles_stranger'; END $$;
SELECT lu.alter_population('customer', 'orders', filter => 'spy(note)');
SET ROLE regress_roles_stranger;
SELECT refusal($$ lu.sync('customer', 2) $$);
RESET ROLE;
\i test/regress/teardown.psql
DROP ROLE regress_roles_author, regress_roles_stranger;
