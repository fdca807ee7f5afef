\i test/regress/setup.psql
\set VERBOSITY default
\set SHOW_CONTEXT never
-- The source has other bounds, under one of the same names.
CALL test.on_both($$
    CREATE TABLE kind (id int PRIMARY KEY);
    INSERT INTO kind VALUES (1);
    CREATE TABLE event (id int PRIMARY KEY, kind int REFERENCES kind, note text) PARTITION BY RANGE (id) $$);
CALL test.on_source($$
    CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (0) TO (2);
    CREATE TABLE event_other PARTITION OF event DEFAULT;
    INSERT INTO event SELECT id, 1, 'raw' FROM unnest('{1, 5, 11, 16, 21}'::int[]) AS id $$);
CREATE TABLE event_old (note text, kind int, id int NOT NULL);
ALTER TABLE event ATTACH PARTITION event_old FOR VALUES FROM (0) TO (10);
CREATE TABLE event_mid PARTITION OF event FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
CREATE TABLE event_mid_a PARTITION OF event_mid FOR VALUES FROM (10) TO (15);
CREATE TABLE event_mid_b PARTITION OF event_mid DEFAULT;
CREATE TABLE event_new PARTITION OF event DEFAULT;
CREATE TABLE remark (event int REFERENCES event);
SELECT count(*) FROM lu.mask_column('event', 'note', 'constant', value => 'hidden');
CREATE VIEW events AS SELECT string_agg(id || ':' || note, ' ' ORDER BY id) FROM event;

SELECT target, rows FROM lu.load('prod', tables => 'event_old');
SELECT target, rows FROM lu.load('prod', tables => 'event_old');
SELECT target, rows FROM lu.load('prod', tables => 'event_mid', exclude => 'event_mid_b');
SELECT target, rows FROM lu.load('prod', tables => '{event_mid_b, event_new}');
TABLE events;

-- Each when_not_empty leaves the other partitions alone, and does not lock them out.
UPDATE event SET note = 'mine';
INSERT INTO event VALUES (2, 1, 'mine'), (12, 1, 'mine'), (22, 1, 'mine');
INSERT INTO remark VALUES (5), (22);
BEGIN;
SELECT target, rows FROM lu.load('prod', tables => 'event_old', when_not_empty => 'replace');
SELECT relation::regclass FROM pg_locks
WHERE pid = pg_backend_pid() AND mode IN ('ExclusiveLock', 'AccessExclusiveLock', 'ShareUpdateExclusiveLock')
  AND relation IN (SELECT relid FROM pg_partition_tree('event')) GROUP BY 1;
COMMIT;
TABLE events;
SELECT target, rows FROM lu.load('prod', tables => 'event', exclude => '{event_mid*, event_old}', when_not_empty => 'merge');
TABLE events;
SELECT target, rows, deleted FROM lu.load('prod', tables => 'event_mid_a', when_not_empty => 'mirror');
TABLE events;
DELETE FROM event_mid_a;
SELECT target, rows FROM lu.load('prod', tables => 'event_mid_a', when_not_empty => 'skip');
SELECT target, rows FROM lu.load('prod', tables => 'event_mid_b', when_not_empty => 'skip');
SELECT target, rows FROM lu.load('prod', tables => 'event', exclude => 'event_*');

-- The keys of the root hold, in both directions.
SELECT lu.load('prod', tables => 'event_new', when_not_empty => 'replace');
CALL test.on_source($$ INSERT INTO kind VALUES (2); INSERT INTO event VALUES (3, 2, 'raw') $$);
SELECT lu.load('prod', tables => 'event_old', when_not_empty => 'merge');
SELECT target, rows FROM lu.load('prod', tables => '{event_old, kind}', when_not_empty => 'replace');
CALL test.on_source($$ CREATE TABLE remark (event int); INSERT INTO remark VALUES (1), (21) $$);
SELECT target, rows FROM lu.load('prod', tables => '{remark, event_old}', when_not_empty => 'replace');

-- Filters of the root and of partitions.
TRUNCATE event, remark;
SELECT rows FROM lu.load('prod', tables => 'event', filters => '{"event": "id > 1", "event_mid": "event_mid.id > 15"}');
TABLE events;
INSERT INTO event VALUES (13, 1, 'kept'), (17, 1, 'gone'), (23, 1, 'kept');
SELECT inserted, deleted FROM lu.load('prod', tables => 'event_mid', filters => '{"event_mid": "id > 15"}', when_not_empty => 'mirror');
TABLE events;
SELECT lu.load('prod', tables => 'event_old', filters => '{"event_new": "true"}');

-- Bounds that only this database can apply: a hash, an expression and a converted column.
CALL test.on_source($$
    CREATE TABLE hashed AS SELECT generate_series(1, 2000) AS id;
    CREATE TABLE word AS SELECT unnest('{a, B, c, NULL}'::text[]) AS word;
    CREATE TABLE day AS SELECT unnest('{2024-12-31, 2025-01-01}'::text[]) AS day;
    ANALYZE $$);
CREATE TABLE hashed (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT rows AS loaded FROM lu.load('prod', tables => 'hashed_0', workers => 2, min_slice_rows => 500) \gset
SELECT count(*) = :loaded AND bool_and(tableoid = 'hashed_0'::regclass) AS only_its_rows FROM hashed;
SELECT rows + :loaded AS all_rows FROM lu.load('prod', tables => 'hashed', exclude => 'hashed_0');
SELECT inserted, updated, deleted FROM lu.load('prod', tables => 'hashed_1', when_not_empty => 'mirror');
SELECT lu.load('prod', tables => 'hashed', when_not_empty => 'merge', filters => '{"hashed_0": "id > 1"}');
CREATE TABLE word (word text) PARTITION BY RANGE (lower(word));
CREATE TABLE word_a PARTITION OF word FOR VALUES FROM ('a') TO ('c');
SELECT rows FROM lu.load('prod', tables => 'word_a');
-- A row that belongs in no partition is left out only where partitions are named.
SELECT rows FROM lu.load('prod', tables => 'word', exclude => 'word_a');
CREATE TABLE day (day date, added int DEFAULT 1) PARTITION BY RANGE (day);
CREATE TABLE day_new PARTITION OF day FOR VALUES FROM ('2025-01-01') TO (MAXVALUE) PARTITION BY LIST (added);
CREATE TABLE day_new_1 PARTITION OF day_new FOR VALUES IN (1);
SELECT rows FROM lu.load('prod', tables => 'day_new_1');
SELECT rows FROM lu.load('prod', tables => 'day_new');

-- Bounds reach the source whatever the session's settings are, and so does the size of a namesake.
CALL test.on_both($$
    CREATE TABLE visit (region varchar(9), at timestamptz) PARTITION BY LIST (region);
    CREATE TABLE visit_other PARTITION OF visit DEFAULT;
    CREATE TABLE visit_odd PARTITION OF visit FOR VALUES IN ('it''s \', NULL) PARTITION BY RANGE (at);
    CREATE TABLE visit_feb PARTITION OF visit_odd FOR VALUES FROM ('2025-02-01 0:00+00') TO ('2025-03-01 0:00+00');
    CREATE TABLE visit_rest PARTITION OF visit_odd DEFAULT $$);
CALL test.on_source($$
    INSERT INTO visit SELECT region, at FROM unnest(ARRAY['it''s \', NULL, 'x']) AS region,
        unnest('{2025-01-31 23:59+00, 2025-02-01 0:00+00, 2025-03-01 0:00+00}'::timestamptz[]) AS at;
    ANALYZE visit $$);
SET TimeZone = 'Asia/Kolkata';
SET standard_conforming_strings = off;
SELECT estimated_rows FROM lu.load_plan('prod', tables => 'visit_feb');
SELECT rows FROM lu.load('prod', tables => 'visit_feb');
SELECT rows FROM lu.load('prod', tables => 'visit', exclude => 'visit_feb');
RESET standard_conforming_strings;
SELECT * FROM test.differences('TABLE visit');
SELECT lu.load_diagram('prod', tables => '{kind, event_old}') LIKE '%==>%' AS shows_key;
\i test/regress/teardown.psql
