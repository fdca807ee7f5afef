\i test/regress/setup.psql
CALL test.on_both($$
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE post (id int PRIMARY KEY, account_id int REFERENCES account);
    CREATE TABLE comment (id int PRIMARY KEY, post_id int REFERENCES post, reply_to int REFERENCES comment);
    CREATE TABLE day (at timestamptz, code bytea, PRIMARY KEY (at, code)) $$);
CALL test.on_source($$
    INSERT INTO account SELECT generate_series(1, 2000);
    INSERT INTO post VALUES (1, 1), (2, 1), (3, 2);
    INSERT INTO comment SELECT i, 1 + i % 2, NULL FROM generate_series(1, 50) AS i;
    INSERT INTO comment SELECT i, CASE i WHEN 100 THEN 3 END, CASE WHEN i > 100 THEN i - 1 END FROM generate_series(100, 130) AS i;
    INSERT INTO day SELECT to_timestamp(i * 86400), '\x01' FROM generate_series(1, 100) AS i;
    CREATE VIEW endless AS SELECT generate_series(1, 2000000000) AS id, 3 AS account_id $$);
\pset format unaligned
\pset tuples_only on
SELECT count(*) FROM lu.create_unit('a', 'account', 'prod');

-- A sample is these ids in every version, holds the smaller ones, and does not depend on the other ids.
SELECT lu.source_ids('a', percent => 0.5, seed => 1), lu.source_ids('a', percent => 0.5, seed => 2);
SELECT lu.source_ids('a', percent => 5, seed => 1) AS sample \gset
SELECT cardinality(:'sample'::text[]), :'sample' <@ lu.source_ids('a', percent => 6, seed => 1);
SELECT lu.source_ids('a', percent => 0), cardinality(lu.source_ids('a', percent => 100));
SELECT lu.source_ids('a', 'id > 1000', max_count => 3, percent => 5, seed => 1)
    = ARRAY(SELECT id FROM unnest(:'sample'::text[]) AS id WHERE id::int > 1000 LIMIT 3);
CALL test.on_source($$ DELETE FROM account WHERE id > 1500; INSERT INTO account SELECT generate_series(-500, 0) $$);
SELECT lu.source_ids('a', 'id > 0', percent => 5, seed => 1)
    = ARRAY(SELECT id FROM unnest(:'sample'::text[]) AS id WHERE id::int <= 1500);
SELECT count(*) FROM lu.create_unit('d', 'day', 'prod');
SELECT ARRAY(SELECT split_part(id, '"', 2)::timestamptz FROM unnest(lu.source_ids('d', percent => 20)) AS id) AS days \gset
SET TimeZone = 'Asia/Tokyo';
SET bytea_output = 'escape';
SELECT ARRAY(SELECT split_part(id, '"', 2)::timestamptz FROM unnest(lu.source_ids('d', percent => 20)) AS id) = :'days';
SELECT lu.source_ids('a', percent => 101);
SELECT lu.source_ids('a', percent => 'NaN');

-- max_rows counts as the column "fetched" does, and a sync that exceeds it writes nothing.
SELECT * FROM lu.sync('a', 1, max_rows => 52);
SELECT count(*) FROM account;
SELECT sum(fetched) FROM lu.sync('a', '1', max_rows => 53);
SELECT * FROM lu.sync('a', ARRAY[2], max_rows => 20);
\set VERBOSITY sqlstate
SELECT * FROM lu.refresh('a', max_rows => 10);
SELECT * FROM lu.sync('a', 1, max_rows => -1);
SELECT lu.alter_population('a', 'post', source_table => 'endless');
SELECT * FROM lu.sync('a', 3, max_rows => 1000);
\set VERBOSITY default
SELECT lu.alter_population('a', 'post', source_table => '');
SELECT sum(unchanged) FROM lu.refresh('a', max_rows => 53);
\i test/regress/teardown.psql
