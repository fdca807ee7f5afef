\i test/regress/setup.psql

-- Rows that alternate between partitions leave no empty pages between them.
CALL test.on_source($$ CREATE TABLE spread AS SELECT n AS id, repeat('x', 1000) AS body FROM generate_series(1, 30000) AS n $$);
CREATE TABLE spread (id int PRIMARY KEY, body text) PARTITION BY HASH (id);
SELECT string_agg(format('CREATE TABLE spread_%s PARTITION OF spread FOR VALUES WITH (MODULUS 16, REMAINDER %1$s)', n), ';')
    AS partitions FROM generate_series(0, 15) AS n \gset
:partitions;
SELECT rows FROM lu.load('prod', tables => 'spread');
CREATE TABLE plain AS TABLE spread;
SELECT sum(pg_relation_size(relid)) / pg_relation_size('plain') BETWEEN 0.9 AND 1.3 AS is_about_as_large
FROM pg_partition_tree('spread');
SELECT * FROM test.differences('TABLE spread');

\i test/regress/teardown.psql
