\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE customer (id int PRIMARY KEY);
    CREATE TABLE card (id int PRIMARY KEY, customer_id int REFERENCES customer, number numeric UNIQUE) $$);
CALL test.on_source('INSERT INTO customer VALUES (1); INSERT INTO card VALUES (10, 1, 7)');
SELECT count(*) FROM lu.create_unit('c', 'customer', source => 'prod');
SELECT lu.add_environment('c', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on

-- The deferrable constraint keeps the environment's triggers on, and so its referential actions.
CALL test.on_qa($$
    ALTER TABLE card ADD UNIQUE (id, customer_id) DEFERRABLE;
    CREATE TABLE charge (number numeric REFERENCES card (number) ON DELETE CASCADE) $$);
SELECT id, status, triggers FROM lu.run_task('c', 'load', 1, 'qa');
CALL test.on_qa('INSERT INTO charge VALUES (7)');

-- A row may spell its referenced key another way.
CALL test.on_source('UPDATE card SET number = 7.0');
SELECT id, status, reason FROM lu.run_task('c', 'load', 1, 'qa');

-- If another row takes the key over, deleting the first would still cascade.
CALL test.on_source('UPDATE card SET id = 11');
SELECT id, status, reason FROM lu.run_task('c', 'load', 1, 'qa');
SELECT test.qa_rows('TABLE card'), test.qa_rows('TABLE charge');
\i test/regress/teardown.psql
