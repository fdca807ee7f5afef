\i test/regress/setup.psql
\i test/regress/shop.psql
SELECT changes($$ lu.sync('customer', ARRAY[1, 3]) $$);

-- A stale referenced row that blocks a unique value is read again, and so is the one that then blocks it.
CALL test.on_source($$
    UPDATE product SET sku = 'apricot' WHERE id = 1;
    UPDATE product SET sku = 'apple' WHERE id = 3;
    INSERT INTO product VALUES (4, 'cheese');
    INSERT INTO line VALUES (20, 2, 4)$$);
SELECT changes($$ lu.sync('customer', 2) $$);
TABLE here;

-- If the source lacks it, it goes, with the rows that use it and that the source lacks too. Not another unit's instance.
CALL test.on_source($$
    DELETE FROM line WHERE product_id = 3;
    UPDATE product SET id = 5 WHERE id = 3;
    INSERT INTO line VALUES (20, 3, 5)$$);
BEGIN; SELECT changes($$ lu.sync('customer', 2) $$); ROLLBACK;
SELECT changes($$ lu.sync('customer', 3) $$);
BEGIN; SELECT changes($$ lu.sync('customer', 2) $$); TABLE here; ROLLBACK;
SELECT count(*) FROM lu.create_unit('product', 'product', source => 'prod', discover => false);
CALL test.on_source($$ INSERT INTO product VALUES (3, 'brie') $$);
SELECT changes($$ lu.sync('product', 3) $$);
CALL test.on_source($$ DELETE FROM product WHERE id = 3; UPDATE product SET sku = 'brie' WHERE id = 5 $$);
SELECT refusal($$ lu.sync('customer', 2) $$);
SELECT changes($$ lu.delete_instance('product', 3) $$);
SELECT changes($$ lu.sync('customer', 2) $$);

-- Where the source has both rows, the error names them.
CREATE UNIQUE INDEX initial ON customer (left(name, 1));
CALL test.on_source($$ UPDATE customer SET name = 'Al' WHERE id = 42 $$);
SELECT refusal($$ lu.sync('customer', 42) $$);

-- A root row that was made here is neither changed nor removed for being in the way.
INSERT INTO customer VALUES (900, 'Zed');
CALL test.on_source($$ UPDATE customer SET name = 'Zoe' WHERE id = 42; INSERT INTO customer VALUES (900, 'Yan') $$);
SELECT refusal($$ lu.sync('customer', 42) $$);
BEGIN; SELECT changes($$ lu.sync('customer', 42, adopt => true) $$); ROLLBACK;
DROP INDEX initial;

-- An exclusion constraint is treated like a unique one.
ALTER TABLE orders ADD EXCLUDE (note WITH =);
CALL test.on_source($$ UPDATE orders SET note = 'urgent' WHERE id = 10 $$);
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source($$ UPDATE orders SET note = CASE id WHEN 20 THEN 'urgent' END $$);
SELECT changes($$ lu.sync('customer', 2) $$);

-- A source key collides with a row that was made here, directly below its root row or deeper.
CALL test.on_both('CREATE TABLE parcel (id int PRIMARY KEY, order_id int REFERENCES orders)');
SELECT count(*) FROM lu.discover('customer');
INSERT INTO orders VALUES (12, 900), (90, 900);
INSERT INTO parcel VALUES (1, 90);
CALL test.on_source('INSERT INTO orders VALUES (12, 1); INSERT INTO parcel VALUES (1, 20)');
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT refusal($$ lu.sync('customer', 2) $$);
SELECT state($$ lu.sync('customer', ARRAY[1, 901], on_missing => 'skip', dry_run => true) $$);
BEGIN; SELECT changes($$ lu.sync('customer', ARRAY[1, 2], adopt => true) $$); ROLLBACK;

-- The root row does not look made here if the source has an equal one,
UPDATE customer SET name = 'Yan' WHERE id = 900;
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);

-- or if it is a stored instance's, or a sync wrote it as a referenced row.
CALL test.on_source($$
    INSERT INTO customer VALUES (5, 'Eve'), (6, 'Flo'), (7, 'Gus');
    UPDATE customer SET referrer = 5 WHERE id = 3$$);
SELECT changes($$ lu.sync('customer', 3) $$);
INSERT INTO orders VALUES (50, 5);
CALL test.on_source($$
    UPDATE customer SET name = name || '!' WHERE id IN (3, 5);
    UPDATE orders SET customer_id = 1 WHERE id = 30;
    INSERT INTO orders VALUES (50, 1)$$);
SELECT changes($$ lu.sync('customer', 1) $$);

-- Syncs of other units count: one with the same root, and one whose instance is the row that moves.
SELECT count(*) FROM lu.create_unit('contact', 'customer', source => 'prod', discover => false);
SELECT count(*) FROM lu.create_unit('order', 'orders', source => 'prod');
CALL test.on_source('INSERT INTO orders VALUES (70, 7)');
SELECT changes($$ lu.sync('contact', 6) $$), changes($$ lu.sync('order', 70) $$);
INSERT INTO orders VALUES (60, 6);
CALL test.on_source($$
    INSERT INTO orders VALUES (60, 2);
    UPDATE orders SET customer_id = 2 WHERE id = 70;
    DELETE FROM customer WHERE id IN (6, 7)$$);
SELECT changes($$ lu.sync('customer', 2) $$);

-- Deferrable constraints are treated like the others, and hold when the call returns.
CALL test.on_source($$
    CREATE TABLE seat (id int PRIMARY KEY, label text, hours int4range, is_open boolean DEFAULT true, rank int);
    INSERT INTO seat VALUES (1, 'a', '[1,3)'), (2, 'b', '[3,5)'), (3, NULL, NULL), (4, NULL, '[1,9)');
    UPDATE seat SET rank = nullif(id, 3), is_open = id < 4$$);
CREATE TABLE seat (id int PRIMARY KEY, label text UNIQUE INITIALLY DEFERRED, hours int4range, is_open boolean,
                   rank int UNIQUE NULLS NOT DISTINCT DEFERRABLE,
                   EXCLUDE USING gist (hours WITH &&) WHERE (is_open) INITIALLY DEFERRED);
SELECT count(*) FROM lu.create_unit('seat', 'seat', source => 'prod');
SELECT changes($$ lu.sync('seat', ARRAY[1, 2, 3, 4]) $$);
CALL test.on_source($$ UPDATE seat SET label = translate(label, 'ab', 'bc') $$);
SELECT changes($$ lu.sync('seat', 1) $$);
CALL test.on_source($$ UPDATE seat SET hours = CASE id WHEN 1 THEN '[1,4)' ELSE '[4,5)' END::int4range WHERE id < 3 $$);
SELECT changes($$ lu.sync('seat', 1) $$);
CALL test.on_source($$ UPDATE seat SET rank = nullif(id, 4), hours = '[2,9)' WHERE id = 4; UPDATE seat SET rank = 3 WHERE id = 3 $$);
SELECT changes($$ lu.sync('seat', 4) $$);
SELECT * FROM test.differences('TABLE seat');
CALL test.on_source($$ UPDATE seat SET label = 'c' WHERE id = 1 $$);
BEGIN; SET CONSTRAINTS ALL DEFERRED; SELECT refusal($$ lu.sync('seat', 1) $$); COMMIT;
CALL test.on_source($$ DELETE FROM seat; INSERT INTO seat VALUES (5, 'c', NULL, true, 5) $$);
BEGIN; SELECT state($$ lu.load('prod', tables => '{seat}', when_not_empty => 'append') $$); COMMIT;
BEGIN; SELECT state($$ lu.load('prod', tables => '{seat}', when_not_empty => 'merge') $$); COMMIT;
\i test/regress/teardown.psql
