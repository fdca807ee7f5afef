\i test/regress/setup.psql
\set VERBOSITY terse
CREATE VIEW test.objects AS
    SELECT oid, left(encode(lo_get(oid), 'escape'), 12) AS start, length(lo_get(oid)), obj_description(oid, 'pg_largeobject')
    FROM pg_largeobject_metadata ORDER BY oid;
\set contents 'SELECT oid, md5(lo_get(oid)) FROM pg_largeobject_metadata'

-- A sync brings what its rows name, at any depth of a value. A number of another type names nothing.
CALL test.on_both($$
    CREATE DOMAIN image AS oid;
    CREATE TYPE page AS (number bigint, front image, extras oid[]);
    CREATE TABLE folder (id int PRIMARY KEY, cover image, pages page[], secret oid) $$);
CALL test.on_source($$
    SELECT lo_from_bytea(4000000000 + n, ('object ' || n)::bytea) FROM generate_series(1, 6) AS n;
    SELECT lo_from_bytea(700001, repeat('several pieces ', 150000)::bytea), lo_create(700002);
    INSERT INTO folder VALUES (1, 700001, '{"(4000000001,4000000002,{700002})",NULL}', 4000000003),
                              (2, 4000000002, '{"(,99,{})"}', NULL), (3, 4000000004, NULL, NULL),
                              (4, 4000000005, NULL, NULL) $$);
SELECT lu.skip_column('folder', 'secret');
SELECT count(*) FROM lu.create_unit('folder', 'folder', source => 'prod');
SELECT inserted FROM lu.sync('folder', 1, dry_run => true);
TABLE test.objects;
SELECT inserted FROM lu.sync('folder', ARRAY[1, 2]);
TABLE test.objects;

-- Only an object that differs is written again, though its row has not changed.
CREATE TABLE test.pages AS SELECT loid, pageno, xmin AS writer FROM pg_largeobject;
CALL test.on_source($$ SELECT lo_put(700001, 2000000, 'amended') $$);
SELECT unchanged FROM lu.sync('folder', ARRAY[1, 2]);
SELECT DISTINCT loid FROM pg_largeobject JOIN test.pages USING (loid, pageno) WHERE NOT writer = pg_largeobject.xmin;
DROP TABLE test.pages;
SELECT * FROM test.differences(:'contents' || ' WHERE oid = 700001');

-- A local object is never overwritten. An equal one becomes a copy.
SELECT lo_from_bytea(4000000004, 'made here'), lo_from_bytea(4000000005, 'object 5');
SELECT inserted FROM lu.sync('folder', 3);
SELECT inserted FROM lu.sync('folder', 4);
CALL test.on_source($$ SELECT lo_put(4000000005, 0, 'OBJECT') $$);
ALTER SERVER prod RENAME TO renamed;
SELECT unchanged FROM lu.sync('folder', 4);
ALTER SERVER renamed RENAME TO prod;
SELECT * FROM test.objects WHERE oid > 4000000003;

-- A copy goes with the last row that names it, in any table, and when the source has lost it.
CREATE TABLE bookmark (image oid PRIMARY KEY);
INSERT INTO bookmark VALUES (700002);
SELECT deleted FROM lu.delete_instance('folder', 1);
CALL test.on_source($$ SELECT lo_unlink(4000000005) $$);
SELECT unchanged FROM lu.sync('folder', 4);
SELECT oid FROM test.objects;
CALL test.on_source($$ UPDATE folder SET cover = 4000000006 WHERE id = 2 $$);
SELECT updated FROM lu.sync('folder', 2);
SELECT oid FROM test.objects;

-- A load that leaves a column out copies only what the others name.
SELECT lu.drop_unit('folder');
DROP TABLE bookmark;
SELECT rows FROM lu.load('prod', schema => 'public', when_not_empty => 'replace');
SELECT lo_unlink(4000000004);
\set VERBOSITY default
SELECT rows FROM lu.load('prod', schema => 'public', when_not_empty => 'replace');
SELECT only_in, split_part("row", ',', 1) FROM test.differences(:'contents');

-- Any other copies them all, and a later one removes those that have gone.
SELECT lu.unskip_column('folder', 'secret');
CALL test.on_source($$ SELECT lo_from_bytea(800000 + n, n::text::bytea) FROM generate_series(1, 1100) AS n $$);
SELECT rows FROM lu.load('prod', schema => 'public', when_not_empty => 'merge');
SELECT * FROM test.differences(:'contents');
CALL test.on_source($$ SELECT lo_unlink(800000 + n) FROM generate_series(2, 1100) AS n; DELETE FROM folder WHERE id = 2 $$);
SELECT lu.start_load('prod', schema => 'public', when_not_empty => 'replace') AS job \gset
SELECT state FROM lu.wait_for_job(:job);
SELECT * FROM test.differences(:'contents');

-- An object that the source's role may not read is an error only if a row names it. A copy belongs to its table's owner.
CREATE ROLE regress_reader;
CREATE ROLE regress_keeper;
ALTER TABLE folder OWNER TO regress_keeper;
CALL test.on_source($$
    DELETE FROM folder WHERE id <> 3;
    GRANT SELECT ON folder TO regress_reader $$);
ALTER SERVER prod OPTIONS (ADD options '-c role=regress_reader');
SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata;
SELECT rows FROM lu.load('prod', tables => 'folder', when_not_empty => 'replace');
CALL test.on_source($$ GRANT SELECT ON LARGE OBJECT 4000000004 TO regress_reader $$);
SELECT rows FROM lu.load('prod', schema => 'public', when_not_empty => 'replace');
SELECT oid, lomowner::regrole FROM pg_largeobject_metadata;

-- So it does in a job, which brings the objects before the rows. A later one leaves it with that owner.
SELECT count(lo_unlink(oid)) FROM pg_largeobject_metadata;
SELECT lu.start_load('prod', schema => 'public', when_not_empty => 'replace') AS job \gset
SELECT state FROM lu.wait_for_job(:job);
SELECT oid, lomowner::regrole FROM pg_largeobject_metadata;
CALL test.on_source($$ SELECT lo_put(4000000004, 0, 'OBJECT') $$);
SELECT lu.start_load('prod', schema => 'public', when_not_empty => 'replace') AS job \gset
SELECT state FROM lu.wait_for_job(:job);
SELECT oid, lomowner::regrole, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata;

-- The comment alone does not get the source's contents into an object whose owner may not read the table.
ALTER LARGE OBJECT 4000000004 OWNER TO regress_reader;
CALL test.on_source($$ SELECT lo_put(4000000004, 0, 'secret') $$);
SELECT rows FROM lu.load('prod', tables => 'folder', when_not_empty => 'merge');
GRANT SELECT ON folder TO regress_reader;
SELECT rows FROM lu.load('prod', tables => 'folder', when_not_empty => 'merge');
SELECT oid, lomowner::regrole, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata;
\i test/regress/teardown.psql
DROP ROLE regress_reader, regress_keeper;
