\i test/regress/setup.psql
\set VERBOSITY default

CALL test.on_both($$
    CREATE TABLE country (code text PRIMARY KEY, name text);
    CREATE TABLE customer (id int PRIMARY KEY, name text, country text REFERENCES country);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer, total numeric);
    CREATE TABLE visit (customer_id int REFERENCES customer, page text) $$);
CALL test.on_source($$
    INSERT INTO country VALUES ('fr', 'France'), ('pe', 'Peru');
    INSERT INTO customer VALUES (1, 'Ada', 'fr'), (2, 'Bob', 'fr'), (3, 'Cy', 'pe');
    INSERT INTO orders VALUES (10, 1, 1.0), (11, 1, 2), (20, 2, 3), (30, 3, 4);
    INSERT INTO visit VALUES (1, 'home'), (1, 'home'), (3, 'cart') $$);
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');
SELECT FROM lu.mask_column('customer', 'name', 'name');
SELECT * FROM lu.compare('prod', unit => 'customer');

-- Only the stored instances count: neither the source's others, nor those that were made here.
SELECT sum(inserted) FROM lu.sync('customer', ARRAY[1, 2]);
INSERT INTO customer VALUES (99, 'Local', 'fr');
SELECT * FROM lu.compare('prod', unit => ' Customer ');

-- It finds what a sync would write, without a transaction id.
CALL test.on_source($$
    UPDATE orders SET total = 1.00 WHERE id = 10;
    UPDATE orders SET customer_id = 3 WHERE id = 11;
    INSERT INTO orders VALUES (12, 1, 5);
    UPDATE country SET name = 'République';
    INSERT INTO visit VALUES (1, 'home');
    DELETE FROM orders WHERE id = 20;
    DELETE FROM customer WHERE id = 2 $$);
BEGIN READ ONLY;
SELECT * FROM lu.compare('prod', unit => 'customer');
SELECT pg_current_xact_id_if_assigned() IS NULL AS has_no_xid;
COMMIT;
SELECT target, inserted, deleted, updated FROM lu.refresh('customer', on_missing => 'delete');
SELECT bool_and(equal) FROM lu.compare('prod', unit => 'customer');

-- A local population is certain as long as what it reads is as a sync would leave it.
CREATE TABLE spending (customer_id int PRIMARY KEY REFERENCES customer, total numeric);
SELECT FROM lu.add_population('customer', 'spending', 'spending', parent => 'customer', local => true, exec_order => 10,
                              query => 'SELECT customer_id, sum(total) AS total FROM orders GROUP BY 1');
SELECT * FROM lu.compare('prod', unit => 'customer') WHERE equal IS NOT TRUE;
SELECT sum(inserted) FROM lu.refresh('customer');
SELECT * FROM lu.compare('prod', unit => 'customer') WHERE equal IS NOT TRUE;
CALL test.on_source('UPDATE orders SET total = 6 WHERE id = 12');
SELECT * FROM lu.compare('prod', unit => 'customer') WHERE equal IS NOT TRUE;

SELECT * FROM lu.compare('prod', unit => 'nobody');
SELECT * FROM lu.compare('prod', unit => 'customer', tables => 'orders');
CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw;
SELECT * FROM lu.compare('other', unit => 'customer');
\i test/regress/teardown.psql
