-- Parallel workers build a load's indexes. They must come out as REINDEX would have built them.
\i test/regress/setup.psql
CREATE EXTENSION amcheck SCHEMA test;
CALL test.on_both($$
  CREATE DOMAIN amount AS int;
  CREATE TABLE reading (id bigint, note text, small smallint, wide bigint, amount amount, day date, at timestamptz, never int) $$);
CALL test.on_source($$
  INSERT INTO reading
  SELECT n * 7919 % 40009 - 20000, repeat('x', n % 40), nullif(n % 300 - 150, 7), hashint8extended(n, 0), -n,
         date '2000-01-01' + n % 1000 - 500, timestamptz '2000-01-01 00:00Z' - n % 5000 * interval '1 hour'
  FROM generate_series(1, 40000) n;
  INSERT INTO reading (id, wide, day, at) VALUES
    (-9223372036854775808, NULL, 'infinity', 'infinity'), (9223372036854775807, 9223372036854775807, '-infinity', NULL),
    (NULL, -9223372036854775808, NULL, '-infinity'), (NULL, NULL, NULL, NULL) $$);
CREATE UNIQUE INDEX ON reading (id);
CREATE INDEX ON reading (small);
CREATE INDEX ON reading (small DESC NULLS LAST);
CREATE INDEX ON reading (wide);
CREATE INDEX ON reading (amount);
CREATE INDEX ON reading (day NULLS FIRST);
CREATE INDEX ON reading (at);
CREATE INDEX ON reading (never);
CREATE INDEX ON reading (small) WHERE id > 0;
CREATE INDEX ON reading ((small + 1));
CREATE INDEX ON reading (small) INCLUDE (note);

CREATE VIEW indexes AS
SELECT relname, reltuples, relpages FROM pg_class JOIN pg_index ON indexrelid = oid,
       test.bt_index_parent_check(oid, heapallindexed => true, rootdescend => true)
WHERE indrelid = 'reading'::regclass;
CREATE FUNCTION changed_by_reindex() RETURNS SETOF indexes LANGUAGE plpgsql AS $$
DECLARE
  before indexes[] := ARRAY(SELECT i FROM indexes i);
BEGIN
  REINDEX TABLE reading;
  RETURN QUERY SELECT * FROM unnest(before) EXCEPT TABLE indexes;
END $$;

SELECT rows FROM lu.load('prod', tables => 'reading', slices => 2, workers => 2, min_slice_rows => 1000);
SELECT relname, reltuples FROM indexes ORDER BY relname COLLATE "C";
SELECT * FROM changed_by_reindex();

-- More keys than are sorted at once.
SET maintenance_work_mem = '1MB';
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'replace');
SELECT * FROM changed_by_reindex();
SHOW maintenance_work_mem;

-- Rows that a check changes before the indexes are built.
CREATE FUNCTION meddle(id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM reading WHERE amount + 0 = -1;
  UPDATE reading SET small = 1000 WHERE amount + 0 = -500;
  RETURN true;
END $$;
ALTER TABLE reading ADD CONSTRAINT meddles CHECK (CASE id WHEN 9223372036854775807 THEN meddle(id) END) NOT VALID;
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'replace', slices => 1);
SELECT count(*), count(*) FILTER (WHERE small = 1000) AS updated FROM reading;
SELECT count(*) AS sound FROM indexes;
ALTER TABLE reading DROP CONSTRAINT meddles;

-- Duplicates that are sorted apart still meet.
CALL test.on_source($$ INSERT INTO reading (id) VALUES (7919 - 20000) $$);
SELECT rows FROM lu.load('prod', tables => 'reading', when_not_empty => 'replace');
SELECT count(*) FROM reading;
SELECT count(*) AS sound FROM indexes;
\i test/regress/teardown.psql
