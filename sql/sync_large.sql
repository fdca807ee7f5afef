-- A large sync makes its index entries after its rows, and builds those of a new table, with the results of a small one.
\i test/regress/setup.psql
\i test/regress/outcomes.psql
CREATE EXTENSION amcheck SCHEMA test;
CALL test.on_both($$
  CREATE TABLE shop (id int PRIMARY KEY);
  CREATE TABLE item (id int PRIMARY KEY, shop int REFERENCES shop, code text, note text, tags int[]);
  CREATE TABLE sale (id int PRIMARY KEY, item int REFERENCES item) PARTITION BY RANGE (id);
  CREATE TABLE sale_early PARTITION OF sale FOR VALUES FROM (0) TO (11000);
  CREATE TABLE sale_late (item int, id int NOT NULL);
  ALTER TABLE sale ATTACH PARTITION sale_late FOR VALUES FROM (11000) TO (20000);
  CREATE INDEX ON item (shop);
  CREATE INDEX ON sale (item) $$);
CALL test.on_source($$
  INSERT INTO shop VALUES (1), (2);
  INSERT INTO item SELECT n, CASE WHEN n > 7000 THEN 2 ELSE 1 END, CASE WHEN n % 100 > 0 THEN md5(n::text) END,
                          CASE WHEN n % 1000 = 0 THEN repeat('la', 50000) END, ARRAY[n % 7]
  FROM generate_series(1, 7010) n;
  INSERT INTO sale SELECT n, n % 7000 + 1 FROM generate_series(1, 12000) n;
  ANALYZE $$);
CREATE UNIQUE INDEX item_code ON item (code DESC) INCLUDE (shop);
CREATE INDEX item_note ON item (note, id);
-- These get their entries with each row.
CREATE INDEX item_tags ON item USING gin (tags);
CREATE INDEX item_some ON item (length(code)) WHERE id % 2 = 0;
SELECT FROM lu.create_unit('shop', 'shop', source => 'prod');

CREATE VIEW indexes AS
SELECT c.oid, relname, relfilenode, relam, indisvalid AND indisready AS is_usable
FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE relnamespace = 'public'::regnamespace AND relkind = 'i';
CREATE FUNCTION sync() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    files oid[] := ARRAY(SELECT relfilenode FROM indexes);
    written text := changes($call$ lu.sync('shop', 1) $call$);
BEGIN
    PERFORM test.bt_index_parent_check(oid, heapallindexed => true, rootdescend => true) FROM indexes WHERE relam = 403;
    ASSERT (SELECT bool_and(is_usable) FROM indexes);
    RETURN concat(written, '; built ' || (SELECT string_agg(relname, ', ' ORDER BY relname) FROM indexes
                                          WHERE relfilenode <> ALL (files)));
END $$;
\set empty 'TRUNCATE shop, item, sale;'

-- Empty tables that others can read keep their indexes, even under a lock. Another sync finds every row.
BEGIN;
LOCK shop, item, sale;
SELECT sync();
SELECT sync();
SET LOCAL enable_seqscan = off;
SELECT count(*) FROM item WHERE tags @> '{3}';
ROLLBACK;
-- The caller alone, with sorts on disk, beside rows that are there.
SELECT changes($$ lu.sync('shop', 2) $$);
BEGIN;
SET LOCAL max_parallel_maintenance_workers = 0;
SET LOCAL work_mem = '64kB';
SELECT sync();
ROLLBACK;
SELECT changes($$ lu.delete_instance('shop', 2) $$);

-- Truncated ones are built, except for a partition with few rows. A savepoint brings the empty indexes back,
-- and leaves dead rows.
BEGIN;
:empty
SAVEPOINT truncated;
SELECT sync();
ROLLBACK TO truncated;
SELECT count(*) FROM item;
SELECT sync();
COMMIT;
SELECT * FROM test.differences('SELECT * FROM item WHERE shop = 1');
SELECT * FROM test.differences('TABLE sale');
SELECT state($$ INSERT INTO item (id) VALUES (5) $$);

-- Not an index that a cursor is reading, nor after a truncate that was taken back, nor in a serializable transaction.
BEGIN;
:empty
SET LOCAL enable_seqscan = off;
SET LOCAL max_parallel_maintenance_workers = 0;
DECLARE reading CURSOR FOR SELECT id FROM item ORDER BY id;
SELECT sync();
FETCH ALL reading;
ROLLBACK;
:empty
BEGIN;
SAVEPOINT before;
:empty
ROLLBACK TO before;
SELECT sync();
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
:empty
SELECT sync();
ROLLBACK;

-- Errors are the same on both ways.
CALL test.on_source($$ UPDATE item SET code = 'twice' WHERE id IN (1, 6999) $$);
SELECT refusal($$ lu.sync('shop', 1) $$);
BEGIN;
:empty
SELECT refusal($$ lu.sync('shop', 1) $$);
SELECT changes($$ lu.sync('shop', 2) $$), bool_and(is_usable) FROM indexes;
ROLLBACK;
CALL test.on_source($$ UPDATE item SET code = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 150) n) WHERE id = 1 $$);
SELECT split_part(refusal($$ lu.sync('shop', 1) $$), E'\n', 1);
BEGIN;
:empty
SELECT split_part(refusal($$ lu.sync('shop', 1) $$), E'\n', 1);
ROLLBACK;
CALL test.on_source($$ UPDATE item SET code = 'once' WHERE id = 1 $$);

-- A trigger, a check and a default each find the rows of earlier tables through an index.
CREATE FUNCTION has_item(int) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    ASSERT EXISTS (SELECT FROM item WHERE id = $1);
    RETURN true;
END $$;
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% finds the item: %', TG_WHEN, has_item(NEW.item);
    RETURN NEW;
END $$;
BEGIN;
:empty
CREATE TRIGGER early BEFORE INSERT ON sale_late FOR EACH ROW WHEN (NEW.id = 12000) EXECUTE FUNCTION look();
CREATE TRIGGER late AFTER INSERT ON sale_late FOR EACH ROW WHEN (NEW.id = 12000) EXECUTE FUNCTION look();
CREATE TRIGGER suppressed BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION look();
ALTER TABLE sale_late ENABLE ALWAYS TRIGGER early, ENABLE ALWAYS TRIGGER late;
SELECT sync();
ROLLBACK;
BEGIN;
ALTER TABLE sale ADD CHECK (id <> 1 OR has_item(item));
SELECT sync();
ROLLBACK;
BEGIN;
ALTER TABLE sale ADD seen boolean DEFAULT has_item(7000);
SELECT sync();
ROLLBACK;
BEGIN;
CREATE FUNCTION still_has_item(int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN has_item($1); END';
ALTER TABLE sale ADD seen boolean, ALTER seen SET DEFAULT still_has_item(7000);
SELECT sync();
ROLLBACK;

-- A table that is created with the sync.
BEGIN;
SELECT FROM lu.drop_unit('shop');
DROP TABLE sale;
CREATE TABLE sale (id int PRIMARY KEY, item int REFERENCES item);
SELECT FROM lu.create_unit('shop', 'shop', source => 'prod');
SELECT sync();
COMMIT;
SELECT * FROM test.differences('TABLE sale');
\i test/regress/teardown.psql
