\i test/regress/setup.psql
\set VERBOSITY default

-- Each key is looked for in its own partition only.
CALL test.on_source($$ CREATE TABLE reading AS SELECT n AS id, 'new' AS value FROM generate_series(1, 400) AS n $$);
CREATE TABLE reading (id int PRIMARY KEY, value text) PARTITION BY RANGE (id);
CREATE TABLE reading_low PARTITION OF reading FOR VALUES FROM (1) TO (101);
CREATE TABLE reading_high (value text, id int NOT NULL) PARTITION BY HASH (id);
CREATE TABLE reading_0 PARTITION OF reading_high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE reading_1 PARTITION OF reading_high FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE reading ATTACH PARTITION reading_high FOR VALUES FROM (101) TO (1000);
INSERT INTO reading SELECT n, CASE n % 2 WHEN 0 THEN 'old' ELSE 'new' END FROM generate_series(1, 390) AS n;
CREATE VIEW test.lookups AS
    SELECT sum(pg_stat_get_xact_numscans(relid)) AS lookups FROM pg_partition_tree('reading_pkey');
BEGIN;
SELECT lookups AS earlier FROM test.lookups \gset
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'merge', chunk_rows => 50);
SELECT lookups - :earlier AS lookups FROM test.lookups;
COMMIT;
SELECT * FROM test.differences('TABLE reading');

-- A repeated key is found there too, and so is a row that fits no partition.
CALL test.on_source($$ INSERT INTO reading VALUES (300, 'again') $$);
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'merge', chunk_rows => 50);
CALL test.on_source($$ UPDATE reading SET id = 1000 WHERE value = 'again' $$);
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'merge', chunk_rows => 50);

-- Unchanged rows need no temporary file, however many there are.
CALL test.on_both('CREATE TABLE tick AS SELECT generate_series(1, 150000) AS id');
ALTER TABLE tick ADD PRIMARY KEY (id);
SET temp_file_limit = 0;
SELECT rows FROM lu.load('prod', tables => 'tick', when_not_empty => 'merge');
RESET temp_file_limit;

-- New rows that do need one. A duplicate among them fails both tries, each of which reads the file.
CALL test.on_both('CREATE TABLE page (id int, title text, body text)');
ALTER TABLE page ADD PRIMARY KEY (id), ADD UNIQUE (title);
CALL test.on_source($$
    INSERT INTO page SELECT n, n, repeat('x', 1000) FROM generate_series(1, 6000) AS n;
    INSERT INTO page VALUES (0, 'renamed', NULL), (6001, '6000', NULL) $$);
INSERT INTO page VALUES (0, 'first', NULL);
\set VERBOSITY terse
SELECT rows FROM lu.load('prod', tables => 'page', when_not_empty => 'merge');
CALL test.on_source($$ UPDATE page SET title = 'first' WHERE id = 6001 $$);
SELECT rows FROM lu.load('prod', tables => 'page', when_not_empty => 'merge');
SELECT * FROM test.differences('TABLE page');

\i test/regress/teardown.psql
