\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TYPE kind AS ENUM ('card', 'cash');
    CREATE TABLE country (code text UNIQUE NOT NULL);
    CREATE TABLE customer (id int PRIMARY KEY, country text REFERENCES country (code), born date, about text);
    CREATE TABLE rental (id int PRIMARY KEY, customer_id int REFERENCES customer);
    CREATE TABLE payment (id int, kind kind, customer_id int REFERENCES customer, rental_id int, number numeric,
                          PRIMARY KEY (id, kind)) $$);
CALL test.on_source($$
    INSERT INTO country VALUES ('NO');
    INSERT INTO customer VALUES (-1, 'NO', '2000-01-02', '{"a":1}'), (2, 'NO', NULL, NULL);
    INSERT INTO rental VALUES (5, 2);
    INSERT INTO payment VALUES (1, 'card', -1, 5, 700) $$);
ALTER TABLE payment ADD FOREIGN KEY (rental_id) REFERENCES rental;
SELECT count(*) FROM lu.create_unit('c', 'customer', source => 'prod', discover => false);
SELECT lu.add_population('c', 'payment', 'payment', parent => 'customer'),
       lu.add_population('c', 'rental', 'rental', parent => 'customer'),
       lu.add_population('c', 'paid', 'rental', parent => 'payment', owned => false),
       lu.add_population('c', 'country', 'country', parent => 'customer', owned => false);
SELECT lu.add_environment('c', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on

-- The environment's types differ from the store's.
CALL test.on_qa($$
    CREATE SEQUENCE numbers;
    ALTER TABLE customer ALTER id TYPE bigint, ALTER born TYPE timestamp, ALTER about TYPE jsonb USING about::jsonb;
    ALTER TABLE payment ALTER id TYPE bigint, ALTER number TYPE bigint, ALTER number SET DEFAULT nextval('numbers');
    ALTER TYPE kind ADD VALUE 'gift' $$);
-- An exact copy is known by its values and not by their spelling, and a sequence there moves.
BEGIN;
SELECT id, status, reason FROM lu.run_task('c', 'load', -1, 'qa');
ROLLBACK;
SELECT id, status, reason FROM lu.run_task('c', 'load', -1, 'qa');
SELECT test.qa_rows('TABLE customer ORDER BY id');
SELECT test.qa_rows($$SELECT nextval('numbers')$$);

-- A row that a test added goes, although our types cannot hold its key.
CALL test.on_qa($$INSERT INTO payment VALUES (5000000000, 'gift', -1)$$);
SELECT id, status, reason FROM lu.run_task('c', 'load', -1, 'qa');
SELECT test.qa_rows('TABLE payment');

-- A referenced row that a test has given to the entity is given back.
CALL test.on_qa('UPDATE rental SET customer_id = -1');
SELECT id, status, reason FROM lu.run_task('c', 'load', -1, 'qa');
SELECT test.qa_rows('TABLE rental');

-- A version that is older than a table's primary key is matched by a key that it has.
SELECT id, status FROM lu.run_task('c', 'extract', -1, version => 'v1');
CALL test.on_all('ALTER TABLE country ADD id serial PRIMARY KEY');
SELECT id, status, reason FROM lu.run_task('c', 'load', -1, 'qa', version => 'v1');
SELECT test.qa_rows('TABLE country');
\i test/regress/teardown.psql
