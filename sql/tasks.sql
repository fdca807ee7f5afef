\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/refusal.psql
CALL test.on_all($$
    CREATE TABLE product (id int PRIMARY KEY, name text);
    CREATE TABLE customer (id serial PRIMARY KEY, name varchar(20), referrer int REFERENCES customer, tags text[]);
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                         customer_id int NOT NULL REFERENCES customer ON DELETE CASCADE,
                         product_id int NOT NULL REFERENCES product, doubled int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE note (customer_id int REFERENCES customer, body json) $$);
CALL test.on_source($$
    INSERT INTO product VALUES (1, 'pen'), (2, 'ink');
    INSERT INTO customer VALUES (1, 'Ann "A" \', NULL, '{a,"b c"}'), (2, 'Bob', NULL, NULL), (3, 'NULL', 4, '{}'),
                                (4, 'Dee', NULL, NULL), (5, 'Eve', NULL, NULL);
    INSERT INTO orders OVERRIDING SYSTEM VALUE VALUES (10, 1, 1), (11, 1, 2), (20, 2, 1), (40, 4, 1);
    INSERT INTO note VALUES (1, '{}'), (1, '{}') $$);
SELECT count(*) FROM lu.create_unit('c', 'customer', source => 'prod');
CREATE VIEW qa AS SELECT test.qa_rows($$
    SELECT id, name, tags, ARRAY(SELECT id FROM orders WHERE customer_id = c.id ORDER BY 1),
           (SELECT count(*) FROM note WHERE customer_id = c.id)
    FROM customer AS c ORDER BY id $$);

-- Neither the store nor a source can be an environment, under any name.
CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'source_host', port :'source_port', dbname 'lu_regress_source');
CREATE USER MAPPING FOR CURRENT_USER SERVER other OPTIONS (user :'source_user', password :'source_password');
SELECT test.refusal($$ lu.add_environment('c', 'qa', 'prod') $$);
SELECT test.refusal($$ lu.add_environment('c', 'qa', 'other') $$);
ALTER SERVER other OPTIONS (SET dbname 'lu_regress_target');
SELECT test.refusal($$ lu.add_environment('c', 'qa', 'other') $$);
SELECT lu.add_environment('c', 'qa', 'qa');
SELECT test.refusal($$ lu.add_environment('c', 'qa', 'qa') $$);
-- That is checked again before each write.
ALTER SERVER qa OPTIONS (SET dbname 'lu_regress_source');
SELECT test.refusal($$ lu.run_task('c', 'delete', 1, 'qa', adopt => true) $$);
ALTER SERVER qa OPTIONS (SET dbname 'lu_regress_qa');
ALTER SERVER other OPTIONS (SET dbname 'lu_regress_qa');
SELECT count(*) FROM lu.create_unit('p', 'product', source => 'other', discover => false);
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'qa') $$);
SELECT lu.drop_unit('p');
ALTER DATABASE lu_regress_qa SET default_transaction_read_only = on;
SELECT lu.add_environment('c', 'other', 'other');
\connect
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'other') $$);
ALTER DATABASE lu_regress_qa RESET default_transaction_read_only;
SELECT lu.drop_environment('c', 'other');
ALTER SERVER qa RENAME TO staging;
TABLE lu.environments;

-- Requests that make no sense
SELECT test.refusal($$ lu.run_task('c', 'load', 1) $$);
SELECT test.refusal($$ lu.run_task('c', 'copy', 1) $$);
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'uat') $$);
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'qa', version => 'v9') $$);
SELECT test.refusal($$ lu.run_task('c', 'extract', count => -1) $$);
SELECT test.refusal($$ lu.run_task('c', 'reserve', 1, 'qa', expires_in => '-1 day') $$);
SELECT test.refusal($$ lu.run_task('c', 'load', (SELECT array_agg(id) FROM customer), 'qa', version => 'v9') $$);
SELECT count(*) FROM customer;

-- The sync policies. An entity that the source lacks is rejected, and the others go on.
SELECT * FROM lu.run_task('c', 'extract', 1, sync_policy => 'never');
SELECT * FROM lu.run_task('c', ' Extract', ARRAY[1, 99]);
SELECT lu.alter_unit('c', max_age => '1 day');
SELECT * FROM lu.run_task('c', 'extract', '1');
SELECT * FROM lu.run_task('c', 'extract', '{1,2}', sync_policy => 'if_stale');
SELECT * FROM lu.run_task('c', 'load', ARRAY[1, 5], 'QA', sync_policy => 'never');
SELECT * FROM lu.run_task('c', 'load', ARRAY[2, 99], 'qa');
TABLE qa;
SELECT test.qa_rows($$ SELECT nextval('customer_id_seq'), nextval('orders_id_seq') $$);

-- A load undoes a test's damage, also to the referenced rows that a task put there.
SELECT * FROM lu.run_task('c', 'extract', 1, version => 'v1');
CALL test.on_qa($$
    UPDATE customer SET name = 'damaged' WHERE id = 1; DELETE FROM orders WHERE id = 10;
    INSERT INTO orders (customer_id, product_id) VALUES (1, 1); INSERT INTO note VALUES (1, '[]');
    UPDATE product SET name = 'theirs' $$);
SELECT * FROM lu.run_task('c', 'load', 1, 'qa');
TABLE qa;
SELECT test.qa_rows('SELECT * FROM product ORDER BY id');

-- A version stays as it was, through syncs and changes of the tables.
CALL test.on_source($$ UPDATE customer SET name = 'Anne' WHERE id = 1; DELETE FROM orders WHERE id = 11 $$);
SELECT * FROM lu.run_task('c', 'load', 1, 'qa');
CALL test.on_all($$ ALTER TABLE orders ADD status text NOT NULL DEFAULT 'new'; ALTER TABLE product RENAME name TO title $$);
SELECT * FROM lu.run_task('c', 'extract', ARRAY[1, 2], version => 'v1');
SELECT * FROM lu.run_task('c', 'load', 5, 'qa', version => 'v1');
CALL test.on_qa('DELETE FROM product WHERE id = 2');
SELECT * FROM lu.run_task('c', 'load', environment => 'qa', version => 'v1');
TABLE qa;
SELECT test.qa_rows('SELECT o.id, status, title FROM orders AS o JOIN product AS p ON p.id = product_id ORDER BY 1');
SELECT name FROM customer WHERE id = 1;
SELECT * FROM lu.run_task('c', 'extract', 2, version => 'brief', expires_in => '1 microsecond');
SELECT * FROM lu.run_task('c', 'extract', 2, version => 'week', expires_in => '7 days');
SELECT version, entities, ids, expires_at > now() + '6 days' FROM lu.versions ORDER BY 1;
SELECT lu.drop_version('c', 'week');
SELECT test.refusal($$ lu.drop_version('c', 'brief') $$);

-- A root row that no task loaded needs adopt. One that came as another entity's referenced row does not.
CALL test.on_qa($$ INSERT INTO customer VALUES (5, 'by hand') $$);
SELECT * FROM lu.run_task('c', 'load', ARRAY[3, 5], 'qa');
SELECT * FROM lu.run_task('c', 'delete', 5, 'qa');
TABLE qa;
SELECT * FROM lu.run_task('c', 'load', ARRAY[4, 5], 'qa', adopt => false);
SELECT * FROM lu.run_task('c', 'load', 5, 'qa', adopt => true);
SELECT * FROM lu.run_task('c', 'delete', 5, 'qa');

-- The environment commits by itself, and the task can be repeated.
BEGIN;
SELECT * FROM lu.run_task('c', 'load', 5, 'qa');
ROLLBACK;
SELECT test.qa_rows('SELECT name FROM customer WHERE id = 5');
SELECT * FROM lu.run_task('c', 'load', 5, 'qa');

-- Another entity's row is never overwritten, and nothing outside the entity is orphaned or cascaded to.
CALL test.on_qa($$
    UPDATE orders SET customer_id = 5 WHERE id = 20; UPDATE customer SET name = 'kept' WHERE id = 2;
    CREATE TABLE audit (order_id int REFERENCES orders ON DELETE CASCADE); INSERT INTO audit VALUES (10) $$);
SELECT * FROM lu.run_task('c', 'load', ARRAY[1, 2], 'qa');
SELECT * FROM lu.run_task('c', 'delete', ARRAY[1, 4], 'qa');
SELECT * FROM lu.run_task('c', 'delete', ARRAY[3, 4, 5], 'qa');
TABLE qa;
SELECT test.qa_rows('TABLE audit');

-- An entity that the environment refuses stays as it was, and the others go on.
CALL test.on_qa($$
    DROP TABLE audit; ALTER TABLE orders ADD CONSTRAINT not_20 CHECK (id <> 20);
    CREATE TABLE known (name text PRIMARY KEY); INSERT INTO known VALUES ('Anne'), ('Bob'), ('Dee'), ('kept');
    ALTER TABLE customer ADD FOREIGN KEY (name) REFERENCES known $$);
SELECT * FROM lu.run_task('c', 'load', ARRAY[1, 2, 4, 5], 'qa');
TABLE qa;
CALL test.on_qa('ALTER TABLE orders DROP CONSTRAINT not_20; DROP TABLE known CASCADE; ALTER TABLE note DROP body');
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'qa') $$);
CALL test.on_qa('DROP TABLE note');
SELECT test.refusal($$ lu.run_task('c', 'load', 1, 'qa') $$);
CALL test.on_qa('CREATE TABLE note (body json, customer_id int REFERENCES customer)');

-- A query, or random entities
SELECT * FROM lu.run_task('c', 'extract', query => 'SELECT customer_id FROM orders WHERE id > 10 ORDER BY 1;');
SELECT count(*), bool_and(id::int > 2) FROM lu.run_task('c', 'extract', count => 2, condition => 'id > 2');
SELECT id FROM lu.run_task('c', 'extract', count => 3, condition => $$ name = 'Bob' $$, sync_policy => 'never');
SELECT ARRAY(SELECT id FROM lu.run_task('c', 'extract', count => 3, seed => 7)) =
       ARRAY(SELECT id FROM lu.run_task('c', 'extract', count => 3, seed => 7));
SELECT count(DISTINCT id) > 1 FROM generate_series(1, 20) AS seed, lu.run_task('c', 'extract', count => 1, seed => seed);

-- Reservations
CREATE ROLE regress_ann;
CREATE ROLE regress_bob;
CREATE ROLE regress_stranger;
SELECT lu.grant_unit('c', 'regress_ann'), lu.grant_unit('c', 'regress_bob');
SET ROLE regress_ann;
SELECT * FROM lu.run_task('c', 'reserve', ARRAY[1, 2, 99], 'qa', note => 'checkout test');
SELECT * FROM lu.extend_reservation('c', ARRAY[2, 3], 'qa', '1 day');
SELECT * FROM lu.run_task('c', 'reserve', 4, 'qa', expires_in => '1 microsecond');
SELECT id, holder, note, round(extract(epoch FROM expires_at - now()) / 86400) FROM lu.reservations ORDER BY id;
SELECT * FROM lu.run_task('c', 'load', 1, 'qa');
SET ROLE regress_bob;
SELECT action, id, status, split_part(reason, ' until ', 1)
FROM unnest('{load,delete,reserve}'::text[]) AS action, lu.run_task('c', action, 1, 'qa');
SELECT status FROM lu.release_reservation('c', 1, 'qa') UNION ALL SELECT status FROM lu.extend_reservation('c', 1, 'qa');
SELECT id, status FROM lu.run_task('c', 'load', environment => 'qa', count => 5) ORDER BY id;
SELECT id, status FROM lu.run_task('c', 'reserve', environment => 'qa', count => 5) ORDER BY id;
SELECT test.refusal($$ lu.run_task('c', 'extract', query => 'SELECT 1') $$);
SELECT test.refusal($$ lu.drop_version('c', 'v1') $$);
SELECT test.refusal($$ lu.drop_environment('c', 'qa') $$);
SET ROLE regress_ann;
SELECT * FROM lu.run_task('c', 'delete', 1, 'qa');
SELECT ran_by, action, environment, done, rejected, result FROM lu.tasks ORDER BY task DESC LIMIT 1;
SET ROLE regress_stranger;
SELECT test.refusal($$ lu.run_task('c', 'extract', 1) $$);
SELECT (SELECT count(*) FROM lu.reservations), (SELECT count(*) FROM lu.versions), (SELECT count(*) FROM lu.tasks);
SELECT count(*) FROM lu.c_versions;
RESET ROLE;
SELECT * FROM lu.release_reservation('c', '{3,4}', 'qa');
SELECT id, holder FROM lu.reservations ORDER BY id;

-- Cycles: of foreign keys that cannot be deferred, and of owned links.
CALL test.on_all($$
    CREATE TABLE team (id int PRIMARY KEY, captain int NOT NULL);
    CREATE TABLE player (id int PRIMARY KEY, team_id int REFERENCES team, mentor int REFERENCES player);
    ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES player ON DELETE RESTRICT $$);
CALL test.on_source($$
    WITH t AS (INSERT INTO team VALUES (1, 1)) INSERT INTO player VALUES (1, 1, NULL), (2, NULL, 1), (3, NULL, 2) $$);
SELECT count(*) FROM lu.create_unit('team', 'team', source => 'prod');
SELECT lu.add_environment('team', 'qa', 'staging');
SELECT * FROM lu.run_task('team', 'load', 1, 'qa');
CALL test.on_qa('INSERT INTO player VALUES (4, NULL, 3), (5, NULL, 4), (6, NULL, NULL)');
SELECT * FROM lu.run_task('team', 'load', 1, 'qa');
SELECT test.qa_rows('SELECT * FROM player ORDER BY id');
SELECT * FROM lu.run_task('team', 'delete', 1, 'qa');
SELECT test.qa_rows('SELECT * FROM player ORDER BY id');

-- Equal ids are one entity, however they are spelled.
CALL test.on_all('CREATE TABLE account (id numeric PRIMARY KEY)');
CALL test.on_source('INSERT INTO account VALUES (1)');
SELECT count(*) FROM lu.create_unit('account', 'account', source => 'prod');
SELECT lu.add_environment('account', 'qa', 'staging'), lu.grant_unit('account', 'regress_bob');
SELECT * FROM lu.run_task('account', 'load', '1.0', 'qa');
SELECT * FROM lu.run_task('account', 'reserve', 1, 'qa');
SET ROLE regress_bob;
SELECT id, status FROM lu.run_task('account', 'delete', '1.00', 'qa', adopt => true);
RESET ROLE;

-- A unit takes its private tables along.
SELECT lu.drop_unit('c');
SELECT relname FROM pg_class WHERE relnamespace = 'lu'::regnamespace AND relkind = 'r' AND relname ~ '^(c|team)_' ORDER BY 1;
\i test/regress/teardown.psql
DROP ROLE regress_ann, regress_bob, regress_stranger;
