\i test/regress/setup.psql
\i test/regress/shop.psql
-- Each change meets a session that has its plan, the source's columns and a connection from an earlier sync.
SELECT changes($$ lu.sync('customer', 1) $$);

-- A column is added on one side, and then on the other.
ALTER TABLE orders ADD total int;
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE orders ADD total int DEFAULT 5, ADD extra int DEFAULT 6');
SELECT changes($$ lu.sync('customer', 1) $$);
ALTER TABLE orders ADD extra int;
SELECT changes($$ lu.sync('customer', 1) $$);

-- Types change, also those of keys and of the id.
CALL test.on_source('ALTER TABLE orders ALTER total TYPE float4 USING 7');
SELECT changes($$ lu.sync('customer', 1) $$);
ALTER TABLE orders ALTER total TYPE text USING 'x';
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE customer ALTER id TYPE bigint; ALTER TABLE line ALTER order_id TYPE smallint');
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
DROP VIEW here;
ALTER TABLE customer ALTER id TYPE bigint;
SELECT changes($$ lu.refresh('customer') $$);
TABLE drift;

-- A column that the source drops or renames stops the sync, until this side follows.
CALL test.on_source('ALTER TABLE orders DROP total; ALTER TABLE orders RENAME extra TO spare');
SELECT state($$ lu.sync('customer', 1) $$);
SELECT * FROM orders WHERE id = 10;
ALTER TABLE orders DROP total, DROP extra;
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE orders DROP spare');

-- So does one that rows are linked by. One that is renamed only here is an error if a new row cannot do without it.
CALL test.on_source('ALTER TABLE orders RENAME customer_id TO buyer');
SELECT state($$ lu.sync('customer', 1) $$);
ALTER TABLE orders RENAME customer_id TO buyer;
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_both('ALTER TABLE orders RENAME buyer TO payer');
SELECT changes($$ lu.sync('customer', 1) $$);
BEGIN; ALTER TABLE orders RENAME id TO number; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;
BEGIN;
ALTER TABLE line RENAME n TO number;
SELECT changes($$ lu.sync('customer', 1) $$);
SELECT refusal($$ lu.sync('customer', 3) $$);
ROLLBACK;
BEGIN; ALTER TABLE customer RENAME id TO number; SELECT refusal($$ lu.sync('customer', 1) $$); ROLLBACK;

-- A table is renamed, moved, replaced or dropped.
BEGIN;
ALTER TABLE line RENAME TO item;
SELECT refusal($$ lu.sync('customer', 3) $$);
SELECT lu.alter_population('customer', 'line', source_table => 'line');
SELECT changes($$ lu.sync('customer', 3) $$);
ROLLBACK;
BEGIN; CREATE SCHEMA old; ALTER TABLE line SET SCHEMA old; SELECT refusal($$ lu.sync('customer', 3) $$); ROLLBACK;
BEGIN; DROP TABLE line CASCADE; SELECT changes($$ lu.sync('customer', 3) $$); ROLLBACK;
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('ALTER TABLE line RENAME TO old_line');
SELECT refusal($$ lu.sync('customer', 1) $$);
CALL test.on_source('CREATE TABLE line AS SELECT product_id, n, order_id FROM old_line WHERE n = 1');
SELECT changes($$ lu.sync('customer', 1) $$);

-- The rows here are truncated, and a table loses its key.
TRUNCATE line;
ALTER TABLE line DROP CONSTRAINT line_pkey;
SELECT changes($$ lu.sync('customer', 1) $$);
SELECT changes($$ lu.sync('customer', 1) $$);

-- A table outside the unit gets a key to it, and then renames its column.
CREATE TABLE review (order_id int REFERENCES orders ON DELETE CASCADE);
INSERT INTO review VALUES (11);
CALL test.on_source('DELETE FROM orders WHERE id = 11');
SELECT state($$ lu.sync('customer', 1) $$);
ALTER TABLE review RENAME order_id TO about;
SELECT refusal($$ lu.sync('customer', 1) $$);
DROP TABLE review;

-- A new key to a table that no population fetches.
CALL test.on_both('CREATE TABLE region (id int PRIMARY KEY); ALTER TABLE customer ADD region int REFERENCES region');
CALL test.on_source('INSERT INTO region VALUES (1); UPDATE customer SET region = 1');
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT count(*) FROM lu.discover('customer');
SELECT changes($$ lu.sync('customer', 1) $$);

-- An inheritance parent on the source is replaced by a partitioned table, and back.
CALL test.on_both('CREATE TABLE memo (id int, customer_id int REFERENCES customer); CREATE TABLE old_memo () INHERITS (memo)');
CALL test.on_source('INSERT INTO memo VALUES (1, 1)');
SELECT lu.add_population('customer', 'memo', 'memo', 'customer');
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source($$
    ALTER TABLE memo RENAME TO plain_memo;
    CREATE TABLE memo (LIKE plain_memo) PARTITION BY LIST (id);
    CREATE TABLE any_memo PARTITION OF memo DEFAULT;
    INSERT INTO memo VALUES (1, 1)$$);
SELECT changes($$ lu.sync('customer', 1) $$);
CALL test.on_source('DROP TABLE memo; ALTER TABLE plain_memo RENAME TO memo; INSERT INTO old_memo VALUES (2, 1)');
SELECT changes($$ lu.sync('customer', 1) $$);
DROP TABLE old_memo, memo;

-- The server is renamed, pointed elsewhere or dropped.
BEGIN; ALTER SERVER prod RENAME TO live; SELECT changes($$ lu.sync('customer', 3) $$); ROLLBACK;
BEGIN;
ALTER SERVER prod OPTIONS (SET dbname 'template1');
SELECT refusal($$ lu.sync('customer', 3) $$);
ROLLBACK;
BEGIN; DROP USER MAPPING FOR CURRENT_USER SERVER prod; DROP SERVER prod;
SELECT refusal($$ lu.sync('customer', 3) $$); ROLLBACK;
SELECT changes($$ lu.sync('customer', 3) $$);
\i test/regress/teardown.psql
