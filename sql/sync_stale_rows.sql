\i test/regress/setup.psql
\i test/regress/shop.psql
CALL test.on_both($$
    CREATE TABLE brand (id int PRIMARY KEY, code text UNIQUE);
    ALTER TABLE product ADD brand text REFERENCES brand (code) ON UPDATE CASCADE$$);
CALL test.on_source($$
    INSERT INTO brand VALUES (1, 'x'), (2, 'y');
    UPDATE product SET brand = CASE id WHEN 2 THEN 'y' ELSE 'x' END$$);
SELECT count(*) FROM lu.discover('customer');
SELECT changes($$ lu.sync('customer', ARRAY[1, 2, 3]) $$), changes($$ lu.delete_instance('customer', 3) $$);

-- Product 3 is no instance's any more. It is read again when the value that it points at changes,
CALL test.on_source($$ UPDATE brand SET code = 'z' WHERE id = 1 $$);
SELECT changes($$ lu.sync('customer', 1) $$);
TABLE drift;

-- and goes with a row that blocks a unique value, if the source has lost both.
CALL test.on_source($$
    UPDATE product SET brand = NULL WHERE id = 1; DELETE FROM line WHERE product_id = 3; DELETE FROM product WHERE id = 3;
    UPDATE brand SET id = 3 WHERE id = 1; UPDATE product SET brand = 'z' WHERE id = 1$$);
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE here; ROLLBACK;

-- A row that was made here goes only with adopt, and one outside the unit never does.
INSERT INTO product VALUES (900, 'mine', 'z');
SELECT refusal($$ lu.sync('customer', 1) $$);
CREATE TABLE wish (product_id int REFERENCES product ON DELETE CASCADE);
INSERT INTO wish VALUES (900);
SELECT state($$ lu.sync('customer', 1, adopt => true) $$);
DROP TABLE wish;
SELECT changes($$ lu.sync('customer', 1, adopt => true) $$);
INSERT INTO product VALUES (901, 'fig');
CALL test.on_source($$ UPDATE product SET sku = 'fig' WHERE id = 1 $$);
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT changes($$ lu.sync('customer', 1, adopt => true) $$);

-- The root row of a stored instance blocks a delete until the call deletes what is missing.
CALL test.on_source($$ INSERT INTO customer VALUES (5, 'Eve', NULL), (6, 'Flo', 5) $$);
SELECT changes($$ lu.sync('customer', ARRAY[5, 6]) $$);
CALL test.on_source($$ UPDATE customer SET referrer = NULL; DELETE FROM customer WHERE id = 5 $$);
BEGIN; SELECT changes($$ lu.sync('customer', 5, on_missing => 'delete') $$); ROLLBACK;
CALL test.on_source($$ DELETE FROM customer WHERE id = 6 $$);
SELECT changes($$ lu.sync('customer', 5, on_missing => 'delete') $$);
SELECT changes($$ lu.refresh('customer', on_missing => 'delete') $$);
TABLE here;

-- A chain of shifted unique values is followed under any constraint.
CALL test.on_both('CREATE TABLE seat (id int PRIMARY KEY, n int)');
CREATE UNIQUE INDEX ON seat ((n * 2));
CALL test.on_source('INSERT INTO seat SELECT n, n FROM generate_series(1, 30) AS n');
SELECT count(*) FROM lu.create_unit('seat', 'seat', source => 'prod');
SELECT changes($$ lu.sync('seat', lu.source_ids('seat')) $$);
CALL test.on_source('UPDATE seat SET n = n + 1');
SELECT changes($$ lu.sync('seat', 1) $$);

-- A declared link protects a row as a foreign key does, as far as its filter goes.
CALL test.on_both('CREATE TABLE memo (id int PRIMARY KEY, author int, kind text, about int)');
CALL test.on_source($$ INSERT INTO memo VALUES (1, 2, 'order', 10), (2, 2, 'order', 11) $$);
SELECT lu.add_population('customer', 'memo', 'memo', 'customer', '{author}', '{id}');
SELECT lu.add_population('customer', 'subject', 'orders', 'memo', '{id}', '{about}', owned => false);
SELECT changes($$ lu.refresh('customer') $$);
BEGIN; SELECT changes($$ lu.delete_instance('customer', 1) $$); TABLE here; ROLLBACK;
BEGIN;
SELECT lu.drop_population('customer', 'subject');
SELECT lu.add_population('customer', 'remark', 'memo', 'orders', '{about}', '{id}', filter => $$kind = 'order'$$);
SELECT changes($$ lu.refresh('customer') $$);
UPDATE memo SET kind = 'other' WHERE id = 2;
SELECT changes($$ lu.delete_instance('customer', 1) $$);
TABLE here;
ROLLBACK;
INSERT INTO memo VALUES (900, NULL, 'order', 11);
CALL test.on_source('DELETE FROM orders WHERE id = 11');
SELECT refusal($$ lu.sync('customer', 1) $$);
DELETE FROM memo WHERE id = 900;
-- The source's own orphan holds nothing back.
SELECT changes($$ lu.sync('customer', 1) $$);
DROP TABLE memo;

-- Another unit's link keeps the row, until that unit no longer needs it.
CALL test.on_both('CREATE TABLE audit (id int PRIMARY KEY, order_id int)');
CALL test.on_source('INSERT INTO orders VALUES (12, 1); INSERT INTO audit VALUES (1, 12)');
SELECT count(*) FROM lu.create_unit('audit', 'audit', source => 'prod');
SELECT lu.add_population('audit', 'orders', 'orders', 'audit', '{id}', '{order_id}', owned => false);
SELECT changes($$ lu.sync('customer', 1) $$), changes($$ lu.sync('audit', 1) $$);
CALL test.on_source('DELETE FROM orders WHERE id = 12');
SELECT changes($$ lu.refresh('customer') $$), changes($$ lu.delete_instance('audit', 1) $$);
SELECT changes($$ lu.refresh('customer') $$);

-- A reviewer removes nothing of an entity that was made here, or of another stored instance.
CALL test.on_both($$
    CREATE TABLE plan (id int PRIMARY KEY, owner int NOT NULL REFERENCES customer, reviewer int REFERENCES customer);
    CREATE TABLE step (id int PRIMARY KEY, plan_id int NOT NULL REFERENCES plan)$$);
CALL test.on_source('INSERT INTO plan VALUES (1, 1, 2), (2, 2, 1)');
SELECT count(*) FROM lu.discover('customer');
SELECT changes($$ lu.refresh('customer') $$);
INSERT INTO customer VALUES (900, 'made here');
INSERT INTO plan VALUES (900, 900, 1), (901, 1, 900);
INSERT INTO step VALUES (900, 900), (902, 2);
SELECT changes($$ lu.sync('customer', 1, adopt => true) $$);
SELECT ARRAY(SELECT id FROM plan ORDER BY 1), ARRAY(SELECT id FROM step ORDER BY 1);
SELECT changes($$ lu.refresh('customer') $$);
TABLE step;
SELECT changes($$ lu.delete_instance('customer', ARRAY[1, 2]) $$);
TABLE plan;

-- A referenced row without a key is replaced when it changes, and goes when the source loses it.
CALL test.on_both('CREATE TABLE price (n int, cents int)');
CALL test.on_source('INSERT INTO price VALUES (2, 10), (2, 10), (3, 30)');
SELECT lu.add_population('seat', 'price', 'price', 'seat', '{n}', '{n}', owned => false);
SELECT changes($$ lu.refresh('seat') $$);
INSERT INTO price VALUES (2, 900);
CALL test.on_source('UPDATE price SET cents = 11 WHERE n = 2; DELETE FROM price WHERE n = 3');
SELECT changes($$ lu.sync('seat', ARRAY[1, 2]) $$);
SELECT * FROM test.differences('TABLE price');
-- So it is after its table's columns have changed, or have got a mask. The row that was made here stays.
CREATE FUNCTION reprice() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL test.on_source('UPDATE price SET cents = cents + 1');
    RETURN changes($q$ lu.sync('seat', ARRAY[1, 2]) $q$);
END $$;
CALL test.on_both($$ ALTER TABLE price ADD unit text DEFAULT 'kg', ADD code int DEFAULT 1 $$);
SELECT reprice();
CALL test.on_both('ALTER TABLE price DROP code, ALTER n TYPE numeric');
SELECT reprice();
SELECT lu.mask_column('price', 'unit', 'constant', value => 'x');
SELECT reprice();
SELECT * FROM price ORDER BY cents;
-- So does one that had a key, and that only the dropped key told from a synced row.
ALTER TABLE price ADD code int UNIQUE;
INSERT INTO price VALUES (2, 14, 'x', 1);
ALTER TABLE price DROP code;
SELECT reprice();
SELECT * FROM price ORDER BY cents;

-- One that a table and a query both supply, by different links, arrives once.
CALL test.on_both('CREATE TABLE swap (giver int, taker int)');
CALL test.on_source('INSERT INTO swap VALUES (1, 2), (1, 2)');
SELECT lu.add_population('seat', 'given', 'swap', 'seat', '{giver}', '{id}');
SELECT lu.add_population('seat', 'taken', 'swap', 'seat', '{taker}', '{id}', query => 'TABLE swap');
SELECT changes($$ lu.refresh('seat') $$);
\i test/regress/teardown.psql
