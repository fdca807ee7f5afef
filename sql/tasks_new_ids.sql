\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE country (id serial PRIMARY KEY, code char(2) NOT NULL UNIQUE, name text);
    CREATE TABLE city (id int PRIMARY KEY, country_id int NOT NULL REFERENCES country, name text, district text);
    CREATE TABLE client (id serial PRIMARY KEY, email varchar(30) NOT NULL, name text, city_id int REFERENCES city,
                         sponsor int REFERENCES client, last_sale bigint);
    CREATE UNIQUE INDEX ON client (lower(email));
    CREATE TABLE sale (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, client_id int NOT NULL REFERENCES client,
                       number text NOT NULL UNIQUE, refund_of bigint REFERENCES sale);
    ALTER TABLE client ADD FOREIGN KEY (last_sale) REFERENCES sale;
    CREATE TABLE line (sale_id bigint REFERENCES sale, no int, amount int, PRIMARY KEY (sale_id, no));
    CREATE TABLE parcel (id uuid PRIMARY KEY, sale_id bigint NOT NULL, no int NOT NULL, FOREIGN KEY (sale_id, no) REFERENCES line);
    CREATE TABLE note (id smallint PRIMARY KEY, about text, about_id bigint, sales bigint[]) $$);
CALL test.on_source($$
    INSERT INTO country VALUES (1, 'DE', 'Germany'), (2, 'FR', 'France');
    INSERT INTO city VALUES (1, 1, 'Bonn', NULL), (2, 2, 'Nice', NULL);
    INSERT INTO client VALUES (1, 'ann@example.com', 'Ann', 1, 1), (2, 'bob@example.com', 'Bob', 2, NULL),
                              (30, 'cy@example.com', 'Cy', NULL, 31), (31, 'di@example.com', 'Di', NULL, 30);
    INSERT INTO sale OVERRIDING SYSTEM VALUE VALUES (1, 1, 'S-2024-0001', NULL), (2, 1, 'S-2024-0002', 1), (3, 2, 'S-2024-0003', NULL);
    UPDATE client SET last_sale = 2 WHERE id = 1;
    INSERT INTO line VALUES (1, 1, 10), (1, 2, 20), (2, 1, -10);
    INSERT INTO parcel VALUES ('00000000-0000-4000-8000-000000000001', 1, 2);
    INSERT INTO note VALUES (1, 'client', 1, '{2,NULL,1,99}'), (2, 'sale', 1, NULL) $$);
-- QA has its own client 1, other ids for its lookups, and a sequence that is behind its table.
CALL test.on_qa($$
    INSERT INTO country (code, name) VALUES ('US', 'USA'), ('DE', 'Deutschland');
    INSERT INTO city VALUES (1, 1, 'Bonn', NULL), (7, 2, 'Bonn', NULL), (8, 2, 'Bonn', 'Beuel');
    INSERT INTO client VALUES (1, 'ANN.1@example.com', 'QA', 1), (2, 'qa@example.com', 'QA', 1);
    SELECT setval('sale_id_seq', 100);
    INSERT INTO note VALUES (50, 'client', 1) $$);
SELECT lu.declare_key('note', 'about_id', 'client', filter => $$about = 'client'$$),
       lu.declare_key('note', 'about_id', 'sale', filter => $$about = 'sale'$$),
       lu.declare_key('note', 'sales', 'sale', owned => false);
SELECT count(*) > 0 AS made FROM lu.create_unit('c', 'client', source => 'prod');
SELECT lu.add_environment('c', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on
\set task 'SELECT id, new_id, status, reason FROM lu.run_task'
CREATE VIEW qa AS SELECT test.qa_rows($$
    (SELECT 'client', t::text FROM client t ORDER BY id) UNION ALL (SELECT 'sale', t::text FROM sale t ORDER BY id) UNION ALL
    (SELECT 'note', t::text FROM note t ORDER BY id) UNION ALL
    SELECT 'lines', string_agg(concat_ws(' ', sale_id, no, amount, (SELECT 'parcel' FROM parcel p WHERE (p.sale_id, p.no) = (l.sale_id, l.no))),
                               '; ' ORDER BY sale_id, no) FROM line l $$);
CREATE VIEW lookups AS SELECT test.qa_rows($$
    SELECT (SELECT string_agg(id || code || name, ' ' ORDER BY id) FROM country),
           (SELECT string_agg(id || name || country_id, ' ' ORDER BY id) FROM city) $$);
CREATE VIEW qa_state AS SELECT * FROM qa UNION ALL TABLE lookups UNION ALL
    SELECT test.qa_rows('SELECT sequencename, last_value FROM pg_sequences');

-- Lookups with other ids reject the entity until they are matched. A match column may hold a matched key, or NULL.
:task('c', 'load', 1, 'qa', new_ids => true);
SELECT lu.match_by('country', 'CODE'), lu.match_by('city', '{name}');
:task('c', 'load', 1, 'qa', new_ids => true);
SELECT lu.match_by('city', '{country_id, name, district}');
SELECT * FROM lu.matches ORDER BY target::text;

-- Cycles, self references, composite, polymorphic and array keys follow. A key without a sequence continues.
:task('c', 'load', 1, 'qa', copies => 2);
TABLE qa;
:task('c', 'load', 2, 'qa', new_ids => true);
TABLE lookups;
SELECT * FROM lu.placements ORDER BY 3, 4;
SELECT result FROM lu.tasks ORDER BY task DESC LIMIT 1;

-- Loading again restores the same rows, also from a version, and with the keys of rows that were gone meanwhile.
CREATE TABLE before AS SELECT * FROM qa UNION ALL SELECT test.qa_rows('TABLE parcel');
CREATE VIEW changes AS WITH now AS (SELECT * FROM qa UNION ALL SELECT test.qa_rows('TABLE parcel'))
    (SELECT '+', * FROM (TABLE now EXCEPT TABLE before) n ORDER BY 2) UNION ALL
    (SELECT '-', * FROM (TABLE before EXCEPT TABLE now) n ORDER BY 2);
:task('c', 'extract', 1, version => 'v1');
CALL test.on_source($$ DELETE FROM parcel; DELETE FROM note WHERE id = 2; UPDATE client SET name = 'Anne' WHERE id = 1 $$);
CALL test.on_qa($$ UPDATE line SET amount = 0; INSERT INTO sale (client_id, number) VALUES (4, 'by a test') $$);
:task('c', 'load', 1, 'qa');
SELECT * FROM test.qa_rows('SELECT name, (SELECT count(*) FROM parcel) FROM client WHERE id IN (4, 5)');
:task('c', 'load', 1, 'qa', version => 'v1');
TABLE changes;
-- A key or a variant that the application has taken meanwhile stays the application's.
CALL test.on_qa($$ UPDATE note SET about = 'client', about_id = 2 WHERE id = 54;
                   UPDATE client SET email = 'gone' WHERE id = 4; UPDATE client SET email = 'ann.2@example.com' WHERE id = 2 $$);
:task('c', 'load', 1, 'qa', version => 'v1', new_ids => true);
TABLE changes;

-- Expressions take the place of variants, and stay with their copies.
:task('c', 'load', 2, 'qa', copies => 2,
      expressions => $${"email": "'load' || copy_number || '@test'", "client.name": "name || ' #' || copy_number"}$$);
:task('c', 'load', 2, 'qa');
SELECT * FROM test.qa_rows($$ SELECT id, email, name FROM client WHERE name ~ 'Bob' ORDER BY id $$);
:task('c', 'load', 2, 'qa', copies => 2, expressions => $${"email": "'same@test'"}$$);

-- A shared row that points back needs the original. No task takes a copy for the row whose key it has.
:task('c', 'load', 30, 'qa', new_ids => true);
SELECT * FROM test.qa_rows($$ SELECT id, name, sponsor FROM client WHERE name IN ('Cy', 'Di') ORDER BY id $$);
CALL test.on_source($$ INSERT INTO client VALUES (5, 'ed@example.com', 'Ed'), (40, 'flo@example.com', 'Flo');
                       UPDATE client SET sponsor = 5 WHERE id = 40 $$);
:task('c', 'load', '{5,40}', 'qa', adopt => true);
:task('c', 'delete', 5, 'qa');

-- A reservation and a deletion cover all copies, and leave QA's own rows and the added lookups.
CREATE ROLE regress_new_ids;
SELECT lu.grant_unit('c', 'regress_new_ids');
SET ROLE regress_new_ids;
:task('c', 'reserve', 1, 'qa');
:task('c', 'load', 2, 'qa', copies => 1, expressions => '{"name": "1"}');
SELECT lu.match_by('city', 'name');
RESET ROLE;
SELECT id, status, left(reason, 40) FROM lu.run_task('c', 'delete', 1, 'qa');
SELECT status FROM lu.release_reservation('c', 1, 'qa');
:task('c', 'delete', '{1,2,30}', 'qa');
:task('c', 'delete', 1, 'qa');
TABLE qa;
TABLE lookups;
TABLE lu.placements;

-- What would stop a task halfway is an error before its first batch, and does not even move a sequence.
CREATE TABLE state AS TABLE qa_state;
CALL test.on_qa('ALTER SEQUENCE sale_id_seq MAXVALUE 400');
SELECT count(*) FROM lu.run_task('c', 'load', 2, 'qa', copies => 400);
CALL test.on_qa('ALTER SEQUENCE sale_id_seq NO MAXVALUE; INSERT INTO note VALUES (32500)');
SELECT count(*) FROM lu.run_task('c', 'load', 1, 'qa', copies => 300);
CALL test.on_qa('DELETE FROM note WHERE id = 32500; ALTER TABLE sale ALTER number TYPE varchar(2)');
CALL test.on_source($$ UPDATE sale SET number = 'S1' WHERE id = 3 $$);
SELECT count(*) FROM lu.run_task('c', 'load', 2, 'qa', copies => 260);
CALL test.on_source($$ INSERT INTO city VALUES (3, 2, 'Nice', NULL); UPDATE client SET city_id = 3 WHERE id = 5 $$);
:task('c', 'load', '{2,5}', 'qa', new_ids => true);
SELECT count(*) FROM ((TABLE qa_state EXCEPT TABLE state) UNION ALL (TABLE state EXCEPT TABLE qa_state)) changed;
SELECT status, count(DISTINCT new_id) FROM lu.run_task('c', 'load', 2, 'qa', copies => 259) GROUP BY 1;
SELECT * FROM test.qa_rows($$ SELECT count(*) FROM sale WHERE number ~ '^[A-Z][0-9]$' $$);
SELECT status, count(*) FROM lu.run_task('c', 'delete', environment => 'qa', count => 1) GROUP BY 1;

-- A job makes copies too.
SELECT lu.start_task('c', 'load', 30, 'qa', copies => 2) AS job \gset
SELECT state FROM lu.wait_for_job(:job);
SELECT id, copy_number FROM lu.placements WHERE copy_number IS NOT NULL ORDER BY 2;

-- A match also serves a load under the entity's own ids. It follows DDL, and is exported.
CALL test.on_source($$ INSERT INTO client VALUES (500, 'gil@example.com', 'Gil', 1) $$);
:task('c', 'load', 500, 'qa');
SELECT * FROM test.qa_rows('SELECT city_id FROM client WHERE id = 500');
ALTER TABLE city RENAME district TO quarter;
SELECT (regexp_matches(lu.export_unit('c'), '.*match_by.*', 'gn'))[1];
ALTER TABLE city DROP quarter;
SELECT lu.match_by('country', NULL);
TABLE lu.matches;
CALL test.on_source($$ INSERT INTO country VALUES (9, 'US', 'USA'); INSERT INTO city VALUES (90, 9, 'Troy');
                       UPDATE client SET city_id = 90 WHERE id = 500 $$);
:task('c', 'load', 500, 'qa');

\set VERBOSITY terse
:task('c', 'load', 1, 'qa', copies => 0);
:task('c', 'load', '{1,2}', 'qa', copies => 600000);
:task('c', 'load', 1, 'qa', copies => 2, new_ids => false);
:task('c', 'delete', 1, 'qa', copies => 2);
:task('c', 'load', 1, 'qa', expressions => '{"name": "1"}');
:task('c', 'load', 1, 'qa', copies => 2, expressions => '{"sale.client_id": "1"}');
:task('c', 'load', 1, 'qa', copies => 2, expressions => '{"city.name": "1"}');
SELECT lu.match_by('city', 'nome');
\i test/regress/teardown.psql
DROP ROLE regress_new_ids;
