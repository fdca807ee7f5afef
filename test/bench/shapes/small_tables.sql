-- 600 tables of 100 rows, at any scale. Each has a primary key, and most reference the one before.

SET synchronous_commit = off;

SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, parent int %s, note text NOT NULL)',
              n, CASE WHEN n % 10 <> 0 THEN format('REFERENCES t%s', n - 1) END),
       format('INSERT INTO t%s SELECT id, id, md5(id::text) FROM generate_series(1, 100) AS id', n)
FROM generate_series(0, 599) AS n
\gexec

VACUUM (FREEZE, ANALYZE);
