\i test/regress/setup.psql
\i test/regress/shop.psql
CREATE VIEW notes AS SELECT target, kind, count(*) FROM lu.provenance GROUP BY 1, 2 ORDER BY target::text, 2;
CALL test.on_source('UPDATE customer SET referrer = 42 WHERE id = 3; UPDATE customer SET referrer = 3 WHERE id = 42');
SELECT changes($$ lu.sync('customer', ARRAY[1, 2, 3]) $$);
SELECT changes($$ lu.prune('customer') $$);

-- What only a deleted instance needed is pruned, cycles included. A refresh leaves it while the source has it.
SELECT changes($$ lu.delete_instance('customer', 3) $$), changes($$ lu.refresh('customer') $$);
SELECT changes($$ lu.prune('customer', dry_run => true) $$);
TABLE here;
BEGIN; SELECT changes($$ lu.prune('customer') $$); TABLE here; TABLE notes; ROLLBACK;

-- Not what a row here references, or another unit's instance owns.
CREATE TABLE wish (customer_id int REFERENCES customer ON DELETE CASCADE);
INSERT INTO wish VALUES (42);
SELECT count(*) FROM lu.create_unit('product', 'product', source => 'prod', discover => false);
SELECT changes($$ lu.sync('product', 3) $$), changes($$ lu.prune('customer') $$);
DROP TABLE wish;
SELECT lu.drop_unit('product');

-- The record outlasts an edit, a rewrite and a mask. A row that was made again here is another row.
BEGIN; UPDATE product SET sku = 'edited' WHERE id = 3; SELECT changes($$ lu.prune('customer') $$); ROLLBACK;
ALTER TABLE product ADD weight float DEFAULT random();
SELECT lu.mask_column('customer', 'name', 'null');
SELECT changes($$ lu.prune('customer', true) $$);
SELECT lu.unmask_column('customer', 'name');
ALTER TABLE product DROP weight;
BEGIN;
DELETE FROM product WHERE id = 3;
INSERT INTO product VALUES (3, 'cheese'), (900, 'made here');
SELECT changes($$ lu.prune('customer') $$);
ROLLBACK;

-- That holds for a root row that came as a referenced one, too.
BEGIN;
UPDATE customer SET referrer = NULL;
DELETE FROM customer WHERE id = 42;
INSERT INTO customer VALUES (42, 'my login');
SELECT refusal($$ lu.sync('customer', 42) $$);
SELECT changes($$ lu.sync('customer', 42, adopt => true) $$);
ROLLBACK;

-- A refresh removes what the source has lost, also when no instance is left.
SELECT changes($$ lu.delete_instance('customer', ARRAY[1, 2]) $$);
CALL test.on_source('DELETE FROM line WHERE product_id = 3; DELETE FROM product WHERE id = 3');
SELECT changes($$ lu.refresh('customer', dry_run => true) $$), changes($$ lu.refresh('customer') $$);
SELECT changes($$ lu.prune('customer') $$);
TABLE here;
TABLE notes;

-- A first sync overwrites no differing root row that was made here, be it asked for or referenced.
INSERT INTO customer VALUES (1, 'my login'), (42, 'my other login');
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT refusal($$ lu.sync('customer', 3) $$);
SELECT changes($$ lu.sync('customer', 1, adopt => true) $$);

-- One that was equal once is a copy from then on, and so is one that a dropped unit brought.
INSERT INTO customer VALUES (3, 'Cy', 42);
UPDATE customer SET name = 'Di', referrer = 3 WHERE id = 42;
SELECT changes($$ lu.sync('customer', 3) $$), changes($$ lu.sync('customer', 2) $$);
CALL test.on_source($$ UPDATE customer SET name = name || '!' $$);
SELECT changes($$ lu.sync('customer', 3) $$);
SELECT lu.drop_unit('customer');
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');
SELECT changes($$ lu.sync('customer', 2) $$);

-- Loaded rows are copies too, but are never pruned. The unit may come after the load.
CALL test.on_both('CREATE TABLE tag (name text PRIMARY KEY, n int); CREATE TABLE code (id int PRIMARY KEY, n int)');
CALL test.on_source($$
    INSERT INTO tag SELECT 't' || n, 0 FROM generate_series(1, 2000) AS n;
    INSERT INTO code SELECT n, 0 FROM generate_series(-3000, 3000) AS n WHERE n % 3 <> 0$$);
SELECT sum(rows) FROM lu.load('prod', tables => '{tag, code}');
INSERT INTO tag VALUES ('mine', 0);
INSERT INTO code VALUES (3, 0);
DELETE FROM code WHERE id = 4;
INSERT INTO code VALUES (4, 0);
CALL test.on_source($$
    INSERT INTO tag VALUES ('mine'); INSERT INTO code VALUES (3); UPDATE tag SET n = 1; UPDATE code SET n = 1$$);
SELECT count(*) FROM lu.create_unit('tag', 'tag', source => 'prod');
SELECT count(*) FROM lu.create_unit('code', 'code', source => 'prod');
SELECT changes($$ lu.sync('tag', lu.source_ids('tag', 'name <> ''mine''')) $$), state($$ lu.sync('tag', 'mine') $$);
SELECT changes($$ lu.sync('code', lu.source_ids('code', 'id NOT IN (3, 4)')) $$),
       state($$ lu.sync('code', 3) $$), state($$ lu.sync('code', 4) $$);
SELECT sum(rows) FROM lu.load('prod', tables => '{product, code}', when_not_empty => 'merge');
CALL test.on_source('UPDATE code SET n = 2');
SELECT changes($$ lu.sync('code', ARRAY[3, 4]) $$);
SELECT changes($$ lu.delete_instance('customer', 2) $$), changes($$ lu.prune('customer') $$);

-- It follows a key that the source spells anew, in a referenced row and in a root that outlasts its instance.
CALL test.on_both('CREATE TABLE grade (id numeric PRIMARY KEY, next numeric REFERENCES grade)');
CALL test.on_source('INSERT INTO grade VALUES (3, NULL), (2, 3), (1, 2)');
SELECT count(*) FROM lu.create_unit('grade', 'grade', source => 'prod');
SELECT changes($$ lu.sync('grade', ARRAY[1, 2]) $$);
CALL test.on_source('UPDATE grade SET id = id * 1.0');
SELECT changes($$ lu.refresh('grade') $$), changes($$ lu.delete_instance('grade', 2) $$);
SELECT changes($$ lu.delete_instance('grade', 1) $$), changes($$ lu.prune('grade') $$);

-- The record goes with its table.
SET client_min_messages = warning;
DROP TABLE grade, tag, code, line, orders, product, customer CASCADE;
TABLE notes;
SELECT state($$ lu.prune('customer', NULL) $$), state($$ lu.prune('customer') $$);
\i test/regress/teardown.psql
