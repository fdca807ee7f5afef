\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/refusal.psql
CALL test.on_all($$
    CREATE TYPE mood AS ENUM ('good', 'bad');
    CREATE TABLE country (code char(2) PRIMARY KEY, name text NOT NULL);
    CREATE TABLE product (id smallserial PRIMARY KEY, country char(2) NOT NULL REFERENCES country);
    CREATE TABLE customer (id serial PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, token uuid NOT NULL UNIQUE,
                           mood mood NOT NULL, rate numeric(3, 2) NOT NULL, tags text[] NOT NULL, data jsonb NOT NULL,
                           status text NOT NULL DEFAULT 'new' CHECK (status IN ('new', 'old')),
                           made timestamptz NOT NULL DEFAULT now(), ends date NOT NULL CHECK (ends > made),
                           shape circle, first_order bigint NOT NULL);
    CREATE TABLE profile (customer_id int PRIMARY KEY REFERENCES customer, photo bytea NOT NULL);
    CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer_id int NOT NULL REFERENCES customer,
                         twice bigint GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE line (order_id bigint REFERENCES orders, number int CHECK (number > 0), amount int NOT NULL,
                       product_id smallint NOT NULL REFERENCES product, PRIMARY KEY (order_id, number),
                       UNIQUE (order_id, product_id));
    ALTER TABLE customer ADD FOREIGN KEY (first_order) REFERENCES orders $$);
SELECT count(*) FROM lu.create_unit('c', 'customer', source => 'prod');
SELECT lu.add_environment('c', 'qa', 'qa');
CREATE VIEW everything AS
SELECT md5(string_agg(r, '' ORDER BY r)) FROM (
    SELECT t::text FROM customer AS t UNION ALL SELECT t::text FROM orders AS t UNION ALL SELECT t::text FROM line AS t) AS q(r);

-- It needs no source, and a seed makes it repeatable.
ALTER SERVER prod OPTIONS (SET dbname 'lu_regress_missing');
BEGIN;
SELECT count(*) FROM lu.run_task('c', 'generate', count => 20, seed => 1);
SELECT md5 AS first FROM everything \gset
ROLLBACK;
BEGIN;
SELECT count(*) FROM lu.run_task('c', 'generate', count => 20, seed => 2);
SELECT md5 = :'first' FROM everything;
ROLLBACK;
SELECT min(id::int), max(id::int), bool_and(repopulated AND status = 'done') FROM lu.run_task('c', 'generate', count => 20, seed => 1);
SELECT md5 = :'first' FROM everything;
SELECT min(n), max(n), count(*) FROM (SELECT count(*) FROM orders GROUP BY customer_id) AS q(n);
SELECT min(n), max(n) FROM (SELECT count(*) FROM line GROUP BY order_id) AS q(n);
SELECT count(*) FROM profile;
SELECT count(*) FROM customer AS c JOIN orders AS o ON o.id = first_order AND o.customer_id = c.id;
-- The same seed again gives further entities.
SELECT * FROM lu.run_task('c', 'generate', count => 1, seed => 1, counts => '{"orders": 4, "LINE": [2, 2], "profile": 0}',
                          expressions => '{"line.amount": "number * 100", "public.customer.rate": "1.5"}');
SELECT rate, count(DISTINCT o.id), sum(amount), (SELECT count(*) FROM profile WHERE customer_id = c.id)
FROM customer AS c JOIN orders AS o ON o.customer_id = c.id JOIN line ON order_id = o.id WHERE c.id = -1000000021 GROUP BY c.id;

-- Loading them does not repopulate, and no sequence moves.
SELECT count(*), bool_or(repopulated), min(status) FROM lu.run_task('c', 'load', ARRAY(SELECT id FROM customer), 'qa');
SELECT test.qa_rows($$ SELECT count(*), nextval('customer_id_seq'), nextval('orders_id_seq') FROM customer $$);
SELECT nextval('customer_id_seq'), nextval('orders_id_seq');
SELECT count(*), min(status) FROM lu.run_task('c', 'delete', environment => 'qa', count => 21);
SELECT test.qa_rows('SELECT count(*) FROM customer');
SELECT * FROM lu.run_task('c', 'generate', ARRAY[-1000000001, 5], sync_policy => 'never');

-- No sync deletes or overwrites one.
ALTER SERVER prod OPTIONS (SET dbname 'lu_regress_source');
CALL test.on_source($$
    WITH o AS (INSERT INTO orders OVERRIDING SYSTEM VALUE VALUES (-1000000001, 1))
    INSERT INTO customer VALUES (1, 'a@b.c', gen_random_uuid(), 'good', 1, '{}', '{}', 'new', now(), 'infinity', NULL, -1000000001) $$);
SELECT md5 AS before FROM everything \gset
SELECT sum(deleted + updated) FROM lu.refresh('c', on_missing => 'delete');
SELECT lu.get('c', -1000000001, mode => 'force') ->> 'id';
SELECT test.refusal($$ lu.sync('c', 1, adopt => true) $$);
SELECT md5 = :'before' FROM everything;
SELECT deleted FROM lu.delete_instance('c', -1000000001) WHERE target = 'customer'::regclass;

-- Masks apply.
SELECT lu.mask_column('profile', 'photo', 'constant', '\x00');
SELECT count(*) FROM lu.run_task('c', 'generate', count => 2);
SELECT DISTINCT photo FROM profile;

-- Errors name what to change.
ALTER TABLE line ADD CONSTRAINT secret CHECK (md5(amount::text) = 'b8c37e33defde51cf91e1e03e51657da') NOT VALID;
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1) $$);
SELECT count(*) FROM lu.run_task('c', 'generate', count => 1, expressions => '{"line.amount": "1001"}');
ALTER TABLE line DROP CONSTRAINT secret;
CREATE DOMAIN zip AS text CHECK (reverse(VALUE) = '54321');
ALTER TABLE profile ADD zip zip DEFAULT '12345' NOT NULL;
ALTER TABLE profile ALTER zip DROP DEFAULT;
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1) $$);
ALTER TABLE profile ALTER zip TYPE aclitem USING makeaclitem(0, 10, 'SELECT', false);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1) $$);
ALTER TABLE profile DROP zip;
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, counts => '{"profile": 2}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, counts => '{"product": 2}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, counts => '{"orders": [3, 1]}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, counts => '3') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, expressions => '{"line.price": "1"}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1, expressions => '{"line.order_id": "1"}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 2, expressions => '{"customer.id": "7"}') $$);
SELECT test.refusal($$ lu.run_task('c', 'generate', count => 1000001) $$);

-- A polymorphic link, and a partitioned table
CALL test.on_both($$
    CREATE TABLE remark (about text NOT NULL, about_id int NOT NULL, day date NOT NULL) PARTITION BY RANGE (day);
    CREATE TABLE remark_1999 PARTITION OF remark FOR VALUES FROM ('1999-01-01') TO ('2000-01-01') $$);
SELECT lu.add_population('c', 'remark', 'remark', 'customer', '{about_id}', '{id}', filter => $$ about = 'customer' $$);
SELECT count(*) FROM lu.run_task('c', 'generate', count => 1, counts => '{"remark": 2}');
SELECT about, extract(year FROM day) FROM remark;
\i test/regress/teardown.psql
