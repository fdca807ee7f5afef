\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE maker (id int PRIMARY KEY, flagship int);
    CREATE TABLE item (id int PRIMARY KEY, code text NOT NULL UNIQUE, price int, maker_id int REFERENCES maker);
    ALTER TABLE maker ADD FOREIGN KEY (flagship) REFERENCES item;
    CREATE TABLE label (item_id int, words text);
    CREATE TABLE client (id int PRIMARY KEY, name text, sponsor int REFERENCES client);
    CREATE TABLE sale (id int PRIMARY KEY, client_id int NOT NULL REFERENCES client, item_id int REFERENCES item) $$);
CALL test.on_source($$
    WITH m AS (INSERT INTO maker VALUES (1, 1))
    INSERT INTO item VALUES (1, 'pen', 10, 1), (2, 'ink', 20, NULL), (3, 'nib', 30, NULL);
    INSERT INTO label VALUES (1, 'blue');
    INSERT INTO client VALUES (1, 'Ann', NULL), (2, 'Bob', NULL), (3, 'Cy', 1), (4, 'Di', NULL);
    INSERT INTO sale VALUES (10, 1, 1), (20, 2, 1), (21, 2, 2), (40, 4, 3) $$);
SELECT count(*) > 0 AS made FROM lu.create_unit('c', 'client', source => 'prod');
SELECT FROM lu.add_population('c', 'label', 'label', 'item', '{item_id}', '{id}', owned => false);
SELECT lu.add_environment('c', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on
CREATE VIEW qa AS SELECT test.qa_rows($$
    SELECT ARRAY(SELECT id || name FROM client ORDER BY id), ARRAY(SELECT id || code || price FROM item ORDER BY id),
           ARRAY(SELECT id FROM maker), ARRAY(SELECT words FROM label ORDER BY 1) $$);
CREATE FUNCTION task(action text, ids int[], adopt bool = false, unit text = 'c') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', id, status, reason) FROM lu.run_task(unit, action, ids, 'qa', adopt => adopt) $$;

-- A row that no task put there must be equal, even with adopt. It never becomes a task's by being equal.
CALL test.on_qa($$ INSERT INTO item VALUES (2, 'ink', 20, NULL), (3, 'kite', 99, NULL) $$);
SELECT task('load', '{1,2,4}', adopt => true);
CALL test.on_source('UPDATE item SET price = price + 1');
SELECT task('load', '{1,2}');
TABLE qa;
-- An entity that is there and references it already can take it over.
SELECT task('load', '{2}', adopt => true);
TABLE qa;

-- A row without a key is replaced, unless it is a test's.
CALL test.on_source($$ UPDATE label SET words = 'red' $$);
DELETE FROM label;
SELECT task('load', '{1}');
TABLE qa;
CALL test.on_qa($$ UPDATE label SET words = 'by hand' $$);
SELECT task('load', '{1}');
CALL test.on_qa($$ UPDATE label SET words = 'red' $$);

-- Rows go with the last entity that needs them, also in a cycle. One that no task inserted stays.
SELECT task('delete', '{1}');
TABLE qa;
SELECT task('delete', '{2}');
TABLE qa;
-- The record has gone with them.
CALL test.on_qa($$ INSERT INTO item VALUES (1, 'kite 2', 99, NULL) $$);
SELECT task('load', '{1}');
CALL test.on_qa('DELETE FROM item');

-- A table outside the unit keeps a row, and what that needs.
SELECT task('load', '{1}');
CALL test.on_qa('CREATE TABLE stock (item_id int REFERENCES item ON DELETE CASCADE); INSERT INTO stock VALUES (1)');
SELECT task('delete', '{1}');
TABLE qa;
CALL test.on_qa('DROP TABLE stock');

-- A root row that only came as a sponsor goes too, unless it has been reserved or loaded since.
SELECT task(action, '{3}') FROM unnest('{load,delete}'::text[]) AS action;
TABLE qa;
SELECT count(*) FROM lu.c_placements;
SELECT task('load', '{3}'), task('reserve', '{1}');
SELECT task('delete', '{3}');
SELECT status FROM lu.release_reservation('c', 1, 'qa');
SELECT task('load', '{1,3}');
SELECT task('delete', '{3}');
TABLE qa;

-- A row that the source has replaced makes room for its successor, once nothing needs it.
SELECT task('load', '{4}');
CALL test.on_source($$
    UPDATE item SET code = 'gone' WHERE id = 3; INSERT INTO item VALUES (4, 'nib', 40, NULL);
    UPDATE sale SET item_id = 4 WHERE id = 40; DELETE FROM item WHERE id = 3 $$);
DELETE FROM sale WHERE id = 40;
DELETE FROM item WHERE id = 3;
CALL test.on_qa('INSERT INTO sale VALUES (11, 1, 3)');
SELECT task('load', '{4}');
CALL test.on_qa('DELETE FROM sale WHERE id = 11');
SELECT task('load', '{4}');
TABLE qa;

-- One that the source has renamed gives up its code, though only another entity needs it.
CALL test.on_source($$
    UPDATE item SET code = 'old pen' WHERE id = 1; INSERT INTO item VALUES (5, 'pen', 50, NULL);
    INSERT INTO sale VALUES (41, 4, 5) $$);
SELECT task('load', '{4}');
TABLE qa;
CALL test.on_source('DELETE FROM sale WHERE id = 41');
SELECT task('load', '{4}');
TABLE qa;

-- A skipped column makes no row a foreign one, but a task's row gets the store's value of it.
CALL test.on_qa($$ INSERT INTO item VALUES (2, 'ink', 77, NULL) $$);
SELECT FROM lu.skip_column('item', 'price');
UPDATE item SET price = 0;
SELECT task('load', '{2}');
TABLE qa;
SELECT FROM lu.unskip_column('item', 'price');
SELECT task('delete', '{2}');

-- A role that may only read a table cannot bring its rows up to date.
CREATE ROLE regress_reader;
CALL test.on_qa('GRANT ALL ON client, sale TO regress_reader; GRANT SELECT ON item, maker, label TO regress_reader');
ALTER SERVER qa OPTIONS (ADD options '-c role=regress_reader');
SELECT task(action, '{1}') FROM unnest('{load,delete}'::text[]) AS action;
TABLE qa;
ALTER SERVER qa OPTIONS (DROP options);

-- Rows without a key stay the tasks' when their table's columns change, unless a test has added one beside them.
CALL test.on_source($$
    INSERT INTO item VALUES (8, 'cap', 1), (9, 'pad', 1); INSERT INTO label VALUES (8, 'red'), (8, 'big'), (9, 'lined');
    INSERT INTO client VALUES (8, 'Flo'), (9, 'Gus'); INSERT INTO sale VALUES (80, 8, 8), (90, 9, 9) $$);
CREATE VIEW labels AS SELECT test.qa_rows('SELECT * FROM label WHERE item_id > 7 ORDER BY 1, 2');
SELECT task('load', '{8,9}');
CALL test.on_all('ALTER TABLE label ADD size int DEFAULT 5');
CALL test.on_source($$ UPDATE label SET words = 'green' WHERE item_id = 8 AND words = 'red'; INSERT INTO label VALUES (8, 'new') $$);
SELECT task('load', '{8}');
TABLE labels;
CALL test.on_all('ALTER TABLE label DROP size');
CALL test.on_qa($$ INSERT INTO label VALUES (9, 'mine') $$);
SELECT task('delete', '{8,9}');
TABLE labels;
CALL test.on_qa('DELETE FROM label WHERE item_id = 9; DELETE FROM item WHERE id = 9');

-- Units share their records. Another unit's entity is updated, but not while another role holds it, and never removed.
CREATE ROLE regress_holder;
SELECT count(*) FROM lu.create_unit('i', 'item', source => 'prod', discover => false);
SELECT lu.add_environment('i', 'qa', 'qa'), lu.grant_unit('i', 'regress_holder');
CALL test.on_source('UPDATE item SET price = 41 WHERE id = 4');
SELECT task('load', '{4}', unit => 'i');
SET ROLE regress_holder;
SELECT task('reserve', '{4}', unit => 'i');
RESET ROLE;
CALL test.on_source('UPDATE item SET price = 42 WHERE id = 4');
SELECT task('load', '{4}');
TABLE qa;
SELECT status FROM lu.release_reservation('i', 4, 'qa');
SELECT task(action, '{4}') FROM unnest('{load,delete}'::text[]) AS action;
TABLE qa;

-- The record follows a dropped table, and a dropped environment.
DROP TABLE label;
SELECT DISTINCT target::text FROM lu.c_deliveries ORDER BY 1;
SELECT lu.drop_environment('c', 'qa');
SELECT count(*) FROM lu.c_deliveries;
\i test/regress/teardown.psql
DROP ROLE regress_holder, regress_reader;
