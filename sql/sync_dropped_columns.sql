\i test/regress/setup.psql
\i test/regress/shop.psql
\i test/regress/refusal.psql
SELECT changes($$ lu.sync('customer', 1) $$);

-- The id, a link column, and the key that a link leads to.
DROP VIEW here, drift;
BEGIN; ALTER TABLE customer DROP id CASCADE; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN; ALTER TABLE orders DROP customer_id; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN; ALTER TABLE orders DROP id CASCADE; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN; ALTER TABLE line DROP product_id; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;

-- A table that loses its key with a column is a multiset.
BEGIN; ALTER TABLE line DROP n; SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$); ROLLBACK;

-- A column that the unit's own SQL names.
SELECT lu.alter_population('customer', 'orders', filter => 'note IS NULL');
SELECT changes($$ lu.sync('customer', 1) $$);
BEGIN; ALTER TABLE orders DROP note; SELECT test.refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN; ALTER TABLE orders RENAME note TO memo; SELECT test.refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
SELECT lu.alter_population('customer', 'orders', filter => '', source_filter => 'note IS NULL');
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE orders RENAME note TO memo');
SELECT test.refusal($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE orders RENAME memo TO note');
BEGIN;
ALTER TABLE product ADD size int DEFAULT 1, ADD label text;
SELECT lu.skip_column('product', 'label', 'size::text');
ALTER TABLE product DROP size;
SELECT test.refusal($$ lu.sync('customer', 3) $$);
ROLLBACK;
BEGIN;
SELECT lu.add_population('customer', 'notes', 'orders', 'customer', local => true, mode => 'update', exec_order => 9,
                         query => 'SELECT o.id, customer_id, name AS note FROM orders o JOIN customer c ON c.id = customer_id');
ALTER TABLE customer DROP name;
SELECT test.refusal($$ lu.sync('customer', 1) $$);
ROLLBACK;
SELECT changes($$ lu.sync('customer', 1) $$);
\i test/regress/teardown.psql
