-- The database prod is a shop with 100 customers. We are in whole, which is empty.
CREATE EXTENSION lu_population;
SELECT lu.add_source('prod', :'uri');
SELECT * FROM lu.clone('prod');
SELECT * FROM lu.compare('prod');
-- That is a proven copy. Now for a subset, in dev, which gets the tables without their rows.
\connect dev
CREATE EXTENSION lu_population;
SELECT lu.add_source('prod', :'uri');
SELECT FROM lu.clone('prod', rows => false);
--
-- 1. Define a unit. The foreign keys say what a customer owns and what it only refers to. The result is the plan.
SELECT * FROM lu.create_unit('customer', 'public.customer', source => 'prod');
-- 2. Copy customer 42, with all that it needs.
SELECT * FROM lu.sync('customer', 42);
SELECT c.email, o.order_id, o.status, p.name AS product, i.quantity
FROM customer c JOIN orders o USING (customer_id) JOIN order_item i USING (order_id) JOIN product p USING (product_id)
ORDER BY order_id, product;
-- 3. The source changes: a new email address, a new order, and a cancelled one.
\connect prod
UPDATE customer SET email = 'new42@example.com' WHERE customer_id = 42;
INSERT INTO orders VALUES (424, 42, '2024-06-01', 'new');
INSERT INTO order_item VALUES (424, 1, 1);
DELETE FROM order_item WHERE order_id = 423;
DELETE FROM orders WHERE order_id = 423;
\connect dev
--
-- 4. Sync again. Only the difference is written, deletes included.
SELECT * FROM lu.sync('customer', 42);
SELECT c.email, o.order_id, o.status, p.name AS product, i.quantity
FROM customer c JOIN orders o USING (customer_id) JOIN order_item i USING (order_id) JOIN product p USING (product_id)
ORDER BY order_id, product;
-- 5. The whole copy is out of date too. A mirror writes only the difference.
\connect whole
SELECT * FROM lu.compare('prod') WHERE NOT equal;
BEGIN;
SELECT target, inserted, updated, deleted FROM lu.load('prod', schemas => '*', when_not_empty => 'mirror');
SELECT bool_and(equal) AS all_equal FROM lu.compare('prod');
-- Every call is part of your transaction, so a rollback undoes it.
ROLLBACK;
SELECT bool_and(equal) AS all_equal FROM lu.compare('prod');
