\i test/regress/setup.psql
\i test/regress/outcomes.psql
CREATE ROLE regress_sync_owner;
CREATE ROLE regress_sync_runner;
CREATE ROLE regress_sync_other;
CREATE ROLE regress_sync_reader;
GRANT CREATE ON SCHEMA public TO regress_sync_owner;
CREATE SCHEMA mine AUTHORIZATION regress_sync_runner;
GRANT USAGE ON SCHEMA mine TO PUBLIC;
GRANT USAGE ON FOREIGN SERVER prod TO regress_sync_owner;
ALTER SERVER prod OPTIONS (ADD options '-c role=regress_sync_reader');
CREATE USER MAPPING FOR regress_sync_owner SERVER prod
    OPTIONS (user :'source_user', password :'source_password', password_required 'false');

-- An ordinary role that owns its tables, with a source role that may select just the columns that are read.
SET ROLE regress_sync_owner;
CALL test.on_both($$
    CREATE TABLE customer (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customer, note text)$$);
CALL test.on_source($$
    ALTER TABLE customer ADD secret text;
    GRANT SELECT (id, name) ON customer TO regress_sync_reader;
    GRANT SELECT ON orders TO regress_sync_reader;
    INSERT INTO customer SELECT i, 'c' || i FROM generate_series(1, 9) AS i;
    INSERT INTO orders SELECT i * 10, i FROM generate_series(1, 9) AS i$$);
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');
SELECT changes($$ lu.sync('customer', 1) $$);
SET lu.max_parallel_sync_same_order = 4;
SELECT changes($$ lu.sync('customer', lu.source_ids('customer', 'id = 2')) $$);
RESET lu.max_parallel_sync_same_order;
CALL test.on_source('REVOKE SELECT ON orders FROM regress_sync_reader');
SELECT refusal($$ lu.refresh('customer') $$);
CALL test.on_source('GRANT SELECT ON orders TO regress_sync_reader');

-- Rows that the source's row security hides are not taken as deleted, unless the unit opts in.
CALL test.on_source('ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON orders USING (id > 10)');
SELECT state($$ lu.refresh('customer') $$);
BEGIN;
SELECT lu.alter_unit('customer', allow_row_security => true);
SELECT changes($$ lu.refresh('customer') $$);
ROLLBACK;
CALL test.on_source('ALTER TABLE orders DISABLE ROW LEVEL SECURITY');

-- Other roles can run nothing, until the owner lets them.
SET ROLE regress_sync_other;
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT state($$ lu.refresh('customer') $$), state($$ lu.delete_instance('customer', 1) $$),
       state($$ lu.source_ids('customer') $$), state($$ lu.sync('customer', 1, dry_run => true) $$),
       state($$ lu.sync('customer', '{}') $$), (SELECT count(*) FROM lu.instances);
SELECT refusal($$ lu.get('customer', 1) $$);
SET ROLE regress_sync_owner;
SELECT lu.grant_unit('customer', 'regress_sync_runner');
SET ROLE regress_sync_runner;
SELECT changes($$ lu.sync('customer', 3) $$), changes($$ lu.delete_instance('customer', 3) $$),
       changes($$ lu.refresh('customer') $$), lu.source_ids('customer', max_count => 2);
SELECT state('TABLE customer'), state($$ lu.get('customer', 1) $$);
SELECT refusal($$ lu.source_ids('customer', 'name < ''c5''') $$);

-- No code of the runner's runs as the owner: not a cast of an id, and nothing on its search_path.
CREATE TYPE mine.id AS ENUM ('4');
CREATE FUNCTION mine.tell(mine.id) RETURNS int LANGUAGE plpgsql AS $$
    BEGIN RAISE NOTICE 'the runner''s cast runs as %', current_user; RETURN 4; END $$;
CREATE CAST (mine.id AS int) WITH FUNCTION mine.tell AS ASSIGNMENT;
SELECT changes($$ lu.sync('customer', '4'::mine.id) $$);
CREATE FUNCTION mine.label(int) RETURNS text RETURN 'from the runner';
CREATE TEMP VIEW orders AS SELECT 50 AS id, 5 AS customer_id WHERE false;
SET ROLE regress_sync_owner;
CREATE FUNCTION label(int) RETURNS text RETURN 'from ' || current_user;
SELECT lu.add_population('customer', 'label', 'public.orders', 'customer', local => true, mode => 'update',
                         exec_order => 5, query => 'SELECT id, customer_id, label(id) AS note FROM orders');
SET ROLE regress_sync_runner;
SET search_path = mine, public;
SELECT changes($$ lu.sync('customer', 5) $$);
RESET search_path;
DROP VIEW orders;
SET ROLE regress_sync_owner;
SELECT note FROM orders WHERE id = 50;
SELECT lu.drop_population('customer', 'label');

-- Nor can the owner's code take the runner's role, or leave settings in its session.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('search_path', 'nowhere', false);
    IF NEW.id = 7 THEN RESET ROLE; END IF;
    RAISE NOTICE 'the trigger runs as %', current_user;
    RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE INSERT ON customer FOR EACH ROW EXECUTE FUNCTION meddle();
ALTER TABLE customer ENABLE ALWAYS TRIGGER meddle;
SET ROLE regress_sync_runner;
SELECT changes($$ lu.sync('customer', 6) $$);
SHOW search_path;
SELECT refusal($$ lu.sync('customer', 7) $$);

-- A deferred trigger would run at the runner's commit, and so is refused. A deferred constraint is checked in the call.
SET ROLE regress_sync_owner;
DROP TRIGGER meddle ON customer;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON customer INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION meddle();
ALTER TABLE customer ENABLE ALWAYS TRIGGER late, ADD UNIQUE (name) INITIALLY DEFERRED;
CALL test.on_source($$ UPDATE customer SET name = 'c' || 3 - id WHERE id IN (1, 2); INSERT INTO customer VALUES (10) $$);
SET ROLE regress_sync_runner;
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
BEGIN; SELECT refusal($$ lu.sync('customer', 10) $$); COMMIT;
BEGIN; SET CONSTRAINTS late IMMEDIATE; SELECT changes($$ lu.sync('customer', 10) $$); COMMIT;

-- A revoke counts at once, and so does the loss of the server.
SET ROLE regress_sync_owner;
DROP TRIGGER late ON customer;
SELECT lu.revoke_unit('customer', 'regress_sync_runner');
SET ROLE regress_sync_runner;
SELECT state($$ lu.sync('customer', 1) $$), state($$ lu.get('customer', 1) $$);
RESET ROLE;
BEGIN;
REVOKE USAGE ON FOREIGN SERVER prod FROM regress_sync_owner;
SELECT refusal($$ lu.sync('customer', 1) $$);
ROLLBACK;

-- On a table that it does not own, the unit's owner needs the privileges that SQL would need, whoever calls.
ALTER TABLE orders OWNER TO regress_sync_other;
CALL test.on_source($$ DELETE FROM orders WHERE id = 10; UPDATE orders SET note = 'new' WHERE id = 20 $$);
SELECT refusal($$ lu.sync('customer', 4) $$);
GRANT SELECT (id, customer_id) ON orders TO regress_sync_owner;
SELECT state($$ lu.sync('customer', 4) $$);
GRANT SELECT (note) ON orders TO regress_sync_owner;
SELECT changes($$ lu.sync('customer', 4) $$);
SELECT refusal(format($$ lu.sync('customer', %s) $$, id)) FROM unnest('{1,2,8}'::int[]) AS id;
SELECT state($$ lu.delete_instance('customer', 1) $$);
GRANT UPDATE (customer_id), INSERT (id, customer_id) ON orders TO regress_sync_owner;
SELECT state($$ lu.sync('customer', 2) $$), state($$ lu.sync('customer', 8) $$);
GRANT DELETE, UPDATE (note), INSERT (note) ON orders TO regress_sync_owner;
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
SELECT refusal($$ lu.sync('customer', 8) $$);
GRANT UPDATE ON SEQUENCE orders_id_seq TO regress_sync_owner;
SELECT changes($$ lu.sync('customer', 8) $$);

-- Only a table's owner may write past its triggers.
CREATE TRIGGER quiet BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CALL test.on_source($$ UPDATE orders SET note = 'newer' WHERE id = 20 $$);
SELECT refusal($$ lu.sync('customer', 2) $$);
SELECT lu.alter_unit('customer', triggers => 'fire');
SELECT changes($$ lu.sync('customer', 2) $$);

-- A target whose row security applies to the unit's owner is refused.
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY every ON orders USING (true);
SELECT refusal($$ lu.sync('customer', 2) $$);
SELECT state($$ lu.delete_instance('customer', 2) $$);
ALTER TABLE orders OWNER TO regress_sync_owner;
SELECT changes($$ lu.sync('customer', 2) $$);
ALTER TABLE orders FORCE ROW LEVEL SECURITY;
SELECT state($$ lu.sync('customer', 2) $$);
ALTER TABLE orders DISABLE ROW LEVEL SECURITY;

-- An error does not show a row that the owner may not read.
CREATE TABLE audit (secret text PRIMARY KEY, order_id int REFERENCES orders);
INSERT INTO audit VALUES ('hidden', 20);
SELECT refusal($$ lu.delete_instance('customer', 2) $$);
\i test/regress/teardown.psql
DROP ROLE regress_sync_owner, regress_sync_runner, regress_sync_other, regress_sync_reader;
