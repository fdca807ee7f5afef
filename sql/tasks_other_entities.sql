\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE writer (id int PRIMARY KEY, desk int);
    CREATE TABLE book (id int PRIMARY KEY, author int NOT NULL REFERENCES writer, reviewer int REFERENCES writer);
    CREATE TABLE page (id int PRIMARY KEY, book_id int NOT NULL REFERENCES book, words text);
    CREATE TABLE quote (id int PRIMARY KEY, writer_id int, page_id int);
    CREATE TABLE memo (desk int, words text) $$);
CALL test.on_source($$
    INSERT INTO writer VALUES (1, NULL), (2, NULL), (3, NULL), (4, 7), (5, 7);
    INSERT INTO book VALUES (10, 1, NULL), (20, 2, 1);
    INSERT INTO page VALUES (100, 10, 'a'), (200, 20, 'b'), (201, 20, 'c');
    INSERT INTO quote VALUES (1, 3, 100);
    INSERT INTO memo VALUES (7, 'old') $$);
SELECT count(*) > 0 AS made FROM lu.create_unit('w', 'writer', source => 'prod');
SELECT FROM lu.add_population('w', 'quote', 'quote', 'writer', '{writer_id}', '{id}');
SELECT FROM lu.add_population('w', 'quoted', 'page', 'quote', '{id}', '{page_id}', owned => false);
SELECT FROM lu.add_population('w', 'memo', 'memo', 'writer', '{desk}', '{desk}');
SELECT lu.add_environment('w', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION task(action text, ids int[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', id, status, reason) FROM lu.run_task('w', action, ids, 'qa') $$;
CREATE VIEW qa AS SELECT test.qa_rows($$
    SELECT ARRAY(SELECT id FROM writer ORDER BY 1), ARRAY(SELECT id FROM book ORDER BY 1),
           ARRAY(SELECT id || words FROM page ORDER BY 1), ARRAY(SELECT words FROM memo) $$);

-- A book that came only with its reviewer is the reviewer's to restore and to delete, also after a rollback.
BEGIN;
SELECT task('load', '{1}');
ROLLBACK;
SELECT task('load', '{1}');
CALL test.on_qa($$ UPDATE page SET words = 'x' $$);
SELECT task('load', '{1}');
TABLE qa;
SELECT task('delete', '{1}');
TABLE qa;

-- Once its author has been loaded, the reviewer neither changes, adds nor removes its rows.
SELECT task('load', '{1,2}');
CALL test.on_qa($$
    UPDATE page SET words = 'x'; DELETE FROM page WHERE id = 201; INSERT INTO page VALUES (202, 20, 'y');
    INSERT INTO book VALUES (21, 2, 1); UPDATE writer SET desk = 22 WHERE id = 2 $$);
SELECT task('load', '{1}');
TABLE qa;
SELECT test.qa_rows('SELECT desk FROM writer WHERE id = 2');
SELECT task('delete', '{1}');
SELECT task('load', '{1,2}');
TABLE qa;

-- A declared link protects a row as a foreign key would.
SELECT task('load', '{3}');
SELECT task('delete', '{1,2}');
SELECT task('delete', '{1,3}');
TABLE qa;

-- A row without a key that two entities have in common is never there in two forms.
SELECT task('load', '{4}');
CALL test.on_source($$ UPDATE memo SET words = 'new' $$);
SELECT task('load', '{5}');
TABLE qa;
SELECT task('load', '{4,5}');
TABLE qa;

-- A reviewer brings a book whose author was loaded only before the environment was emptied, and keeps it current.
SELECT task('load', '{1,2}');
CALL test.on_qa('TRUNCATE writer, book, page, quote, memo');
SELECT task('load', '{1}');
CALL test.on_source($$ UPDATE page SET words = 'late' WHERE id = 200 $$);
SELECT task('load', '{1}');
TABLE qa;

-- A task passes adopt on to its sync.
CALL test.on_source('INSERT INTO writer VALUES (6, NULL)');
INSERT INTO writer VALUES (6, 66);
SELECT status FROM lu.run_task('w', 'extract', 6, adopt => true);
SELECT * FROM writer WHERE id = 6;

-- A reviewer's row without a key stays a task's when its table's columns change. One that a test adds does not become one.
CALL test.on_source('INSERT INTO writer VALUES (7, NULL), (8, NULL)');
CALL test.on_all('CREATE TABLE blurb (words text, old int, author int NOT NULL REFERENCES writer, reviewer int REFERENCES writer)');
CALL test.on_source($$ INSERT INTO blurb VALUES ('first', 1, 8, 7) $$);
SELECT count(*) > 0 FROM lu.discover('w');
SELECT task('load', '{7}');
CALL test.on_all('ALTER TABLE blurb DROP old, ADD stars int DEFAULT 5');
CALL test.on_source($$ UPDATE blurb SET words = 'second' $$);
SELECT task('load', '{7}');
CALL test.on_qa($$ INSERT INTO blurb VALUES ('mine', 8, 7) $$);
SELECT task('load', '{7}');
SELECT test.qa_rows('TABLE blurb ORDER BY 1');

-- It also stays a task's when the deletion of other entities sets its keys to NULL.
CALL test.on_source('INSERT INTO writer VALUES (11, NULL), (12, NULL), (13, NULL), (14, NULL)');
CALL test.on_all($$
    CREATE TABLE cover (author int NOT NULL REFERENCES writer, reviewer int REFERENCES writer,
                        painter int REFERENCES writer ON DELETE SET NULL, setter int REFERENCES writer ON DELETE SET NULL) $$);
CALL test.on_source('INSERT INTO cover VALUES (11, 12, 13, 14)');
SELECT count(*) > 0 FROM lu.discover('w');
SELECT task('load', '{12,13,14}');
SELECT task('delete', '{13,14}');
SELECT test.qa_rows('TABLE cover');
SELECT task('load', '{12}');
SELECT test.qa_rows('TABLE cover');

-- And when another action of a key changes it. A test's row beside it stays the test's.
CALL test.on_source('INSERT INTO writer VALUES (21, NULL), (22, NULL), (23, NULL)');
CALL test.on_all($$
    CREATE TABLE press (id int PRIMARY KEY, code text UNIQUE);
    CREATE TABLE jacket (author int NOT NULL REFERENCES writer, reviewer int REFERENCES writer,
                         painter int DEFAULT 21 REFERENCES writer ON DELETE SET DEFAULT,
                         press text REFERENCES press (code) ON UPDATE CASCADE) $$);
CALL test.on_source($$ INSERT INTO press VALUES (1, 'a'); INSERT INTO jacket VALUES (21, 22, 23, 'a') $$);
SELECT count(*) > 0 FROM lu.discover('w');
SELECT task('load', '{22,23}');
SELECT task('delete', '{23}');
SELECT test.qa_rows('TABLE jacket');
SELECT task('load', '{22}');
SELECT test.qa_rows('TABLE jacket');
CALL test.on_qa($$ UPDATE press SET code = 'b' $$);
CALL test.on_source($$ UPDATE press SET code = 'c' $$);
SELECT task('load', '{22}');
SELECT test.qa_rows('TABLE jacket');
CALL test.on_qa($$ INSERT INTO jacket VALUES (21, 22, 22, 'c') $$);
SELECT task('load', '{22}');
SELECT test.qa_rows('TABLE jacket ORDER BY 3');
\i test/regress/teardown.psql
