\i test/regress/setup.psql
\i test/regress/environment.psql
\set VERBOSITY terse
CALL test.on_all($$
    CREATE TYPE page AS (number int, image oid);
    CREATE TABLE folder (id int PRIMARY KEY, cover oid, page page) $$);
CALL test.on_source($$
    SELECT lo_from_bytea(700001, repeat('first ', 400000)::bytea), lo_from_bytea(700002, 'shared'), lo_create(700003),
           lo_from_bytea(700004, 'fourth');
    INSERT INTO folder VALUES (1, 700001, '(1,700002)'), (2, 700003, '(1,700002)'), (3, 700004, '(1,99)') $$);
SELECT count(*) FROM lu.create_unit('folder', 'folder', source => 'prod');
SELECT lu.add_environment('folder', 'qa', 'qa');
CREATE VIEW test.there AS SELECT test.qa_rows($$
    SELECT oid, left(encode(lo_get(oid), 'escape'), 12), length(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY oid $$);

-- A version keeps the contents as they were, and counts no object as an entity.
SELECT id, status FROM lu.run_task('folder', 'extract', ARRAY[1, 2], version => 'before');
SELECT entities, ids FROM lu.versions;
CALL test.on_source($$ SELECT lo_truncate(lo_open(700001, 131072), 0), lo_put(700001, 0, 'second') $$);

-- An entity whose object would overwrite a tester's is rejected, and the others arrive.
CALL test.on_qa($$ SELECT lo_from_bytea(700004, 'a tester''s') $$);
SELECT id, status, reason FROM lu.run_task('folder', 'load', ARRAY[1, 2, 3], 'qa');
TABLE test.there;
SELECT id, status FROM lu.run_task('folder', 'load', environment => 'qa', version => 'before');
TABLE test.there;

-- Objects are written with their entity's rows, or not at all.
CALL test.on_qa($$ SELECT lo_unlink(700004); ALTER TABLE folder ADD CHECK (id < 3) $$);
SELECT id, status FROM lu.run_task('folder', 'load', 3, 'qa');
TABLE test.there;

-- An object leaves with the last row that names it, in whatever table, unless it is a tester's.
CALL test.on_qa($$ CREATE TABLE pin (pages page[]); INSERT INTO pin VALUES ('{"(1,700003)"}') $$);
CALL test.on_qa($$ SELECT lo_from_bytea(700005, 'a tester''s'); UPDATE folder SET page.number = 700005 $$);
SELECT id, status FROM lu.run_task('folder', 'delete', 1, 'qa');
TABLE test.there;
SELECT id, status FROM lu.run_task('folder', 'delete', 2, 'qa');
TABLE test.there;

-- A mask takes the column's objects out of the store and the versions.
SELECT lu.mask_column('folder', 'cover', 'null');
SELECT oid FROM pg_largeobject_metadata ORDER BY oid;
SELECT versions FROM lu.task_tables \gset
SELECT convert_from(decode(cells[1], 'base64'), 'UTF8') AS contents FROM :versions WHERE NOT owned;
\i test/regress/teardown.psql
