-- A walk along a chain whose link has no index here reads the table a few times, and not once for each step.
\i test/regress/setup.psql
CALL test.on_both($$
    CREATE TABLE thread (id int PRIMARY KEY);
    CREATE TABLE post (id text PRIMARY KEY, thread_id int REFERENCES thread, reply_to text REFERENCES post) $$);
CALL test.on_source($$
    CREATE INDEX ON post (reply_to);
    INSERT INTO thread VALUES (1), (2);
    INSERT INTO post VALUES ('1', 1, NULL), ('2', 2, NULL);
    INSERT INTO post SELECT n, NULL, n - 2 FROM generate_series(3, 400) AS n $$);
SELECT count(*) FROM lu.create_unit('thread', 'thread', source => 'prod');
SELECT sum(inserted) FROM lu.sync('thread', ARRAY[1, 2]);

-- The call's result, and whether it scanned the table fewer than 40 times.
CREATE FUNCTION with_few_scans(call text, OUT result text, OUT few boolean) LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_stat_get_xact_numscans('post'::regclass);
BEGIN
    EXECUTE 'SELECT ' || call INTO result;
    few := pg_stat_get_xact_numscans('post'::regclass) - before < 40;
END $$;
SELECT * FROM with_few_scans($$ jsonb_array_length(jsonb_path_query_array(lu.get('thread', 1, mode => 'off'), 'strict $.**.reply_to')) $$);
CALL test.on_source($$ DELETE FROM post WHERE id::int > 300 $$);
SELECT * FROM with_few_scans($$ sum(deleted) FROM lu.sync('thread', 1) $$);
SELECT * FROM with_few_scans($$ sum(deleted) FROM lu.delete_instance('thread', 2) $$);
SELECT * FROM test.differences('SELECT * FROM post WHERE id::int % 2 = 1');

-- Nor does a task read it once for each batch of entities.
CALL test.on_both($$
    CREATE TABLE voter (id int PRIMARY KEY);
    CREATE TABLE vote (id int PRIMARY KEY, voter_id int REFERENCES voter) $$);
CALL test.on_source($$
    INSERT INTO voter SELECT generate_series(1, 3000);
    INSERT INTO vote SELECT id, id FROM voter $$);
SELECT count(*) FROM lu.create_unit('voter', 'voter', source => 'prod');
SELECT sum(inserted) FROM lu.sync('voter', ARRAY(SELECT generate_series(1, 3000)));
ANALYZE vote;
BEGIN;
SELECT pg_stat_get_xact_numscans('vote'::regclass) AS scans \gset
SELECT count(*) FROM lu.run_task('voter', 'extract', ARRAY(TABLE voter), sync_policy => 'never', version => 'v1');
SELECT pg_stat_get_xact_numscans('vote'::regclass) - :scans < 10 AS few;
SELECT count(*) FROM lu.voter_versions WHERE target = 'vote'::regclass AND cells = ARRAY[id, id];
COMMIT;
\i test/regress/teardown.psql
