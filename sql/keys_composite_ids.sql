\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/outcomes.psql
CALL test.on_all($$
    CREATE EXTENSION citext;
    CREATE TABLE shelf (store int, label citext, size int NOT NULL, PRIMARY KEY (store, label)) PARTITION BY HASH (store);
    CREATE TABLE shelf_all PARTITION OF shelf FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE box (id int PRIMARY KEY, label citext, store int, FOREIGN KEY (label, store) REFERENCES shelf (label, store))$$);
CALL test.on_source($$
    INSERT INTO shelf VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 3), (2, '', 4), (10, E'"x\\", (y)', 5);
    INSERT INTO box SELECT size, label, store FROM shelf$$);
SELECT count(*) FROM lu.create_unit('shelf', 'shelf', source => 'prod');
SELECT lu.add_environment('shelf', 'qa', 'qa');
SELECT id_column FROM lu.units;

-- An id is a row literal or a row, and each part compares as its column does.
SELECT changes($$ lu.sync('shelf', '(1,a)') $$);
SELECT changes($$ lu.sync('shelf', '{"(01,A)","(1,b)"}') $$);
SELECT changes($$ lu.sync('shelf', ROW(2, 'a')) $$);
SELECT changes($$ lu.sync('shelf', ARRAY[(2, 'a'::text), (2, ''::text)]) $$);
SELECT id FROM lu.instances ORDER BY lower(id) COLLATE "C";
SELECT lu.get('shelf', '(1,b)');
SELECT refusal($$ lu.sync('shelf', '(1,a,2)') $$);
SELECT refusal($$ lu.sync('shelf', '(1,)') $$);
SELECT refusal($$ lu.sync('shelf', '(1,c)') $$);
SELECT state($$ lu.sync('shelf', 1) $$), state($$ lu.sync('shelf', '(1.5,a)') $$);
SELECT count(*), count(DISTINCT hash) FROM lu.hash_ids('shelf', ARRAY['(1,a)', '(1,A)', '(1,b)', '(2,a)']);

-- Ids come back as PostgreSQL writes the rows, in the order of their parts.
SELECT changes($$ lu.sync('shelf', lu.source_ids('shelf')) $$);
SELECT lu.source_ids('shelf') = array_agg((store, label)::text ORDER BY store, label) FROM shelf;
SELECT lu.source_ids('shelf', 'size > 1', 2);
CALL test.on_source('DELETE FROM box WHERE id = 2; DELETE FROM shelf WHERE size = 2; UPDATE shelf SET size = size * 10');
SELECT changes($$ lu.refresh('shelf', on_missing => 'delete') $$);
SELECT changes($$ lu.delete_instance('shelf', '(2,"")') $$);

-- A query gives the parts by name or by position, or whole ids.
SELECT id, status FROM lu.run_task('shelf', 'load', environment => 'qa', query => 'SELECT size, label, store FROM shelf WHERE store = 1');
SELECT id, status FROM lu.run_task('shelf', 'load', environment => 'qa', query => $$VALUES (2, 'a'), (2, 'a'), (NULL, 'a')$$);
SELECT id, status FROM lu.run_task('shelf', 'extract', version => 'v', query => 'SELECT (store, label) FROM shelf WHERE store > 1');
SELECT refusal($$ lu.run_task('shelf', 'extract', query => 'SELECT 1, 2, 3') $$);
SELECT id, status FROM lu.run_task('shelf', 'load', '(2,"")', 'qa', version => 'v');
SELECT id, status FROM lu.run_task('shelf', 'reserve', environment => 'qa', count => 1, condition => 'size = 30');
SELECT id, status FROM lu.run_task('shelf', 'delete', '(1,A)', 'qa');
SELECT test.qa_rows('SELECT store, label, id FROM shelf FULL JOIN box USING (store, label) ORDER BY id');
SELECT count(DISTINCT id) FROM lu.run_task('shelf', 'generate', count => 3) WHERE status = 'done';

-- A job lists the stored ids.
CALL test.on_source('UPDATE shelf SET size = 0');
SELECT lu.start_batch('shelf') AS job \gset
SELECT state, failed FROM lu.wait_for_job(:job);
SELECT count(*) FROM shelf WHERE size = 0 AND store > 0;

-- The id follows DDL, and survives an export.
CALL test.on_both('ALTER TABLE shelf RENAME label TO "Label, new"; ALTER TABLE shelf ALTER "Label, new" TYPE text');
SELECT id_column FROM lu.units;
SELECT changes($$ lu.refresh('shelf') $$);
SELECT state(lu.export_unit('shelf'));
SELECT state($$ lu.skip_column('shelf', 'Label, new') $$);

-- Other columns can be named.
SELECT count(*) FROM lu.create_unit('box', 'box', source => 'prod', id_column => '{store,ID}');
SELECT lu.get('box', '(1,1)') ->> 'label';
\i test/regress/teardown.psql
