\i test/regress/setup.psql
\i test/regress/refusal.psql
CREATE EXTENSION btree_gist;
CREATE TABLE person (id int PRIMARY KEY, born date UNIQUE, rounded numeric(5, -2));
SELECT test.refusal($$ lu.mask_column('person', 'born', 'key') $$);
SELECT test.refusal($$ lu.mask_column('person', 'rounded', 'key') $$);
SELECT test.refusal($$ lu.mask_column('person', 'id', 'key', value => '1') $$);

-- A joined column that cannot take the mask stops all of them.
CREATE TABLE t (id int REFERENCES person) PARTITION BY RANGE (id);
SELECT test.refusal($$ lu.mask_column('person', 'id', 'key') $$);
DROP TABLE t;
CREATE TABLE t (n int, id int GENERATED ALWAYS AS (n) STORED REFERENCES person);
SELECT test.refusal($$ lu.mask_column('person', 'id', 'key') $$);
SELECT test.refusal($$ lu.mask_column('t', 'n', 'key') $$);
DROP TABLE t;
CREATE TABLE t (id int REFERENCES person, EXCLUDE USING gist (int4range(id, id + 2) WITH &&));
SELECT test.refusal($$ lu.mask_column('person', 'id', 'key') $$);
DROP TABLE t;
CREATE TABLE t (id int);
SELECT lu.declare_key('t', 'id', 'person', filter => 'id > 100');
SELECT test.refusal($$ lu.mask_column('person', 'id', 'key') $$);
DROP TABLE t;
SELECT count(*) FROM lu.masked_columns;

-- Equality is all that this constraint asks of the key. An heir's own keys count too.
CREATE TABLE stay (id int REFERENCES person, during daterange, EXCLUDE USING gist (id WITH =, during WITH &&));
CREATE TABLE guest (id int PRIMARY KEY);
CREATE TABLE old_stay (FOREIGN KEY (id) REFERENCES guest) INHERITS (stay);
CREATE TABLE hashed (id int REFERENCES person) PARTITION BY HASH (id);
SELECT lu.mask_column('person', 'id', 'key');
SELECT string_agg(target::text, ', ' ORDER BY target::text) FROM lu.masked_columns;
CREATE TABLE heir AS SELECT 1 AS id;
\set VERBOSITY terse
ALTER TABLE heir ADD during daterange, INHERIT stay;
\set VERBOSITY default

-- A parent that comes later would bring in the keys.
CALL test.on_both($$ CREATE TABLE member (id int PRIMARY KEY) $$);
ALTER TABLE guest ADD FOREIGN KEY (id) REFERENCES member;
SELECT test.refusal($$ lu.load('prod', tables => 'member') $$);

-- So would a table whose foreign key only the source has.
CALL test.on_source($$ CREATE TABLE person (id int PRIMARY KEY); CREATE TABLE card (id int REFERENCES person, zip text);
                       INSERT INTO person VALUES (12345), (123456789); INSERT INTO card VALUES (123456789, '12345') $$);
CREATE TABLE card (id int, zip text);
SELECT test.refusal($$ lu.load('prod', tables => 'card') $$);
SELECT lu.allow_column('card', 'id');
BEGIN;
SELECT inserted FROM lu.load('prod', tables => 'card');

-- Serial keys take every short number, so only a long one counts as a leak.
INSERT INTO card VALUES (1, '123456789');
DROP TABLE stay, guest, hashed CASCADE;
SELECT * FROM lu.find_leaks('prod');
ROLLBACK;

-- Tables of several owners share one secret, also after that is replaced. Each owner alone cannot mask them.
CREATE ROLE regress_keys_a;
CREATE ROLE regress_keys_b;
CALL test.on_both($$ CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES a) $$);
CALL test.on_source($$ INSERT INTO a VALUES (123456789); INSERT INTO b VALUES (123456789) $$);
ALTER TABLE a OWNER TO regress_keys_a;
ALTER TABLE b OWNER TO regress_keys_b;
SET ROLE regress_keys_b;
SELECT test.refusal($$ lu.mask_column('b', 'id', 'key') $$);
RESET ROLE;
SELECT lu.mask_column('b', 'id', 'key'), lu.set_masking_key('another');
SELECT sum(inserted) FROM lu.load('prod', tables => '{a,b}');
SELECT count(*) FROM a JOIN b USING (id) WHERE id <> 123456789;

-- Only a role that may run the unit can turn its ids back.
SELECT count(*) FROM lu.create_unit('a', 'a', source => 'prod');
SELECT lu.unmask_id('a', id) FROM a;
SET ROLE regress_keys_b;
SELECT test.refusal($$ lu.unmask_id('a', 1) $$);
RESET ROLE;
SELECT test.refusal($$ lu.mask_id('a', ARRAY[1, 2]) $$);
SELECT test.refusal($$ lu.sync('a', 123456789.5) $$);
SELECT test.refusal($$ lu.load('prod', tables => 'b', filters => '{"b": "id > 5"}', when_not_empty => 'mirror') $$);
\i test/regress/teardown.psql
DROP ROLE regress_keys_a, regress_keys_b;
