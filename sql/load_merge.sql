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
SELECT lookups - :earlier BETWEEN 1 AND 400 AS once_each FROM test.lookups;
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


-- Where only partitions have keys, each matches by its own. A partition without one is a multiset.
CALL test.on_source($$
    CREATE TABLE fee AS SELECT * FROM (VALUES (1, 1.0, 'same'), (1, 2.00, 'new'), (1, 3, 'added'), (2, 1, 'new'), (3, 1, 'same'),
                                              (3, 1, 'same')) AS fee(year, id, note) $$);
CREATE TABLE fee (year int, id numeric, note text) PARTITION BY LIST (year);
CREATE TABLE fee_1 PARTITION OF fee (PRIMARY KEY (id)) FOR VALUES IN (1);
CREATE TABLE fee_2 (note text, id numeric UNIQUE, year int);
ALTER TABLE fee ATTACH PARTITION fee_2 FOR VALUES IN (2);
CREATE TABLE fee_3 PARTITION OF fee FOR VALUES IN (3);
INSERT INTO fee VALUES (1, 1.0, 'same'), (1, 2, 'old'), (2, 1, 'old'), (2, 9, 'local'), (3, 1, 'same');
SELECT rows FROM lu.load('prod', tables => 'fee', when_not_empty => 'merge');
SELECT * FROM test.differences('TABLE fee');

-- A NULL that is not distinct is a key like any other, and must not be repeated either.
CALL test.on_source($$ CREATE TABLE rate AS SELECT * FROM (VALUES ('a', NULL, 2), ('a', 1, 2)) AS rate(name, zone, cents) $$);
CREATE TABLE rate (name text, zone int, cents int, UNIQUE NULLS NOT DISTINCT (name, zone));
INSERT INTO rate VALUES ('a', NULL, 1), ('a', 1, 1);
SELECT rows FROM lu.load('prod', tables => 'rate', when_not_empty => 'merge');
SELECT * FROM test.differences('TABLE rate');
CALL test.on_source($$ INSERT INTO rate VALUES ('a', NULL, 3) $$);
SELECT rows FROM lu.load('prod', tables => 'rate', when_not_empty => 'merge');

-- Rows without a key are not doubled after a mask has been replaced or removed, and then count by all their values again.
CALL test.on_both('CREATE TABLE visit (page text, guest text)');
CALL test.on_source($$ INSERT INTO visit VALUES ('home', 'Ada'), ('home', 'Ada'), ('home', 'Bob'), ('shop', NULL) $$);
CREATE VIEW test.merged AS SELECT rows FROM lu.load('prod', tables => 'visit', when_not_empty => 'merge');
SELECT lu.mask_column('visit', 'guest', 'text');
TABLE test.merged;
INSERT INTO visit VALUES ('local', 'Cy');
SELECT lu.mask_column('visit', 'guest', 'name');
TABLE test.merged;
SELECT count(*) FROM visit;
SELECT lu.unmask_column('visit', 'guest');
ALTER TABLE visit RENAME guest TO visitor;
CALL test.on_source('ALTER TABLE visit RENAME guest TO visitor');
TABLE test.merged;
SELECT * FROM test.differences($$ SELECT * FROM visit WHERE page <> 'local' $$);
CALL test.on_source($$ UPDATE visit SET visitor = 'Dee' WHERE visitor = 'Bob' $$);
TABLE test.merged;
SELECT * FROM test.differences($$ SELECT * FROM visit WHERE page <> 'local' $$);
\i test/regress/teardown.psql
