-- Parallel workers write the bulk tables that they can, with the same result as the caller.
\i test/regress/setup.psql
CREATE EXTENSION amcheck SCHEMA test;
CALL test.on_both($$
  CREATE TYPE mood AS ENUM ('low', 'high');
  CREATE DOMAIN amount AS int CHECK (VALUE >= 0);
  CREATE TABLE person (id serial PRIMARY KEY, email text, nick text, moods mood[], debt amount, story text, during int4range,
                       twice int GENERATED ALWAYS AS (id * 2) STORED) WITH (fillfactor = 50);
  CREATE TABLE visit (code text, person int REFERENCES person, day int NOT NULL) PARTITION BY RANGE (day);
  CREATE TABLE visit_early PARTITION OF visit FOR VALUES FROM (0) TO (5);
  CREATE TABLE visit_late (day int NOT NULL, person int, code text);
  ALTER TABLE visit ATTACH PARTITION visit_late FOR VALUES FROM (5) TO (20);
  CREATE TABLE tiny (id int) $$);
CALL test.on_source($$
  INSERT INTO person (email, nick, moods, debt, story, during)
  SELECT n || '@example.com', 'nick ' || n, '{low,high}', n,
         CASE n % 500 WHEN 0 THEN (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 300) i)
                      WHEN 1 THEN repeat('la', 2000) WHEN 2 THEN repeat('la', 200000) END, int4range(n, n + 1)
  FROM generate_series(1, 3000) n;
  INSERT INTO visit SELECT md5(n::text), n % 3000 + 1, n % 10 FROM generate_series(1, 4000) n;
  ANALYZE $$);
ALTER TABLE visit ADD origin text DEFAULT 'prod';
CREATE FUNCTION unsafe(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
CREATE FUNCTION safe(text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
CREATE INDEX ON person USING gin (moods);
CREATE INDEX ON person USING hash (story);
CREATE INDEX ON person USING brin (id);
CREATE INDEX ON person USING spgist (nick);
CREATE INDEX ON person USING gist (during);
CREATE INDEX ON person (length(story)) WHERE debt > 100;
CREATE UNIQUE INDEX ON visit (safe(code), day);
-- The caller builds these two.
CREATE INDEX ON person (unsafe(email));
ALTER TABLE person ADD EXCLUDE USING gist (during WITH &&);

CREATE VIEW plan AS SELECT target, method, reason FROM lu.load_plan('prod', 'public', when_not_empty => 'replace', workers => 2);
CREATE FUNCTION reload(workers int, slices int DEFAULT 3) RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(inserted) FROM lu.load('prod', 'public', when_not_empty => 'replace', workers => $1, slices => $2, min_slice_rows => 500) $$;
CREATE VIEW state AS
SELECT (SELECT md5(string_agg(concat(p, pg_column_size(story), pg_column_compression(story)), '' ORDER BY id)) FROM person p) AS person,
       (SELECT md5(string_agg(concat(v, tableoid), '' ORDER BY code)) FROM visit v) AS visit,
       (SELECT count(*) FROM pg_index JOIN pg_class c ON c.oid = indexrelid, test.bt_index_parent_check(c.oid, heapallindexed => true)
        WHERE relnamespace = 'public'::regnamespace AND relam = 403 AND relkind = 'i') AS sound_indexes,
       (SELECT count(*) FROM (SELECT test.verify_heapam(t, check_toast => true)
                              FROM unnest('{person, visit_early, visit_late}'::regclass[]) t) f) AS faults,
       (SELECT string_agg(concat(relname, reltuples), '' ORDER BY relname) FROM pg_class
        WHERE relnamespace = 'public'::regnamespace) AS sizes;
TABLE plan;
SELECT reload(2), nextval('person_id_seq');
SELECT * FROM test.differences('TABLE person');
SELECT * FROM test.differences('SELECT code, person, day FROM visit');
SET enable_seqscan = off;
SELECT (SELECT count(*) FROM person WHERE moods @> '{low}') AS gin, (SELECT count(*) FROM person WHERE story = repeat('la', 200000)) AS hash,
       (SELECT id FROM person WHERE nick = 'nick 77') AS spgist, (SELECT id FROM person WHERE during @> 88) AS gist;
RESET enable_seqscan;

-- Masks, and rows that are stored just as the caller stores them.
SELECT FROM lu.mask_column('person', 'email', 'email');
SELECT FROM lu.mask_column('person', 'nick', 'function', 'safe');
SELECT reason FROM plan WHERE target = 'person'::regclass;
SELECT reload(0, 1);
CREATE TEMP TABLE by_caller AS SELECT *, (SELECT (max(ctid)::text::point)[0] FROM person) AS last_page FROM state;
SELECT reload(2);
SELECT sound_indexes, faults, (person, visit, sizes) = (SELECT person, visit, sizes FROM by_caller) AS is_same FROM state;
SELECT count(*) FILTER (WHERE email = id || '@example.com') AS unmasked, min(nick) FROM person;

-- One slice keeps the source's order, although the caller stores the large rows.
SELECT reload(2, 1);
SELECT array_agg(id ORDER BY ctid) = array_agg(id ORDER BY id) AS is_in_order,
       (max(ctid)::text::point)[0] - (SELECT last_page FROM by_caller) BETWEEN 0 AND 1 AS is_as_large
FROM person;

-- What keeps a table with the caller.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION reason_after(change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  why text;
BEGIN
  EXECUTE change;
  SELECT method || ': ' || reason INTO why FROM plan WHERE target = 'person'::regclass;
  PERFORM reload(2);
  RAISE EXCEPTION 'undo';
EXCEPTION WHEN raise_exception THEN
  RETURN why;
END $$;
SELECT reason_after(change) FROM unnest(ARRAY[
  $$ALTER TABLE person ADD CHECK (unsafe(email) <> '')$$,
  $$ALTER DOMAIN amount ADD CHECK (unsafe(VALUE::text) <> '')$$,
  $$ALTER TABLE person ADD loud text GENERATED ALWAYS AS (unsafe(email)) STORED$$,
  $$ALTER TABLE person ADD number serial$$,
  $$SELECT lu.mask_column('person', 'nick', 'function', 'unsafe')$$,
  $$ALTER TABLE person ADD loaded timestamptz DEFAULT now()$$,
  $$CREATE TRIGGER quiet BEFORE INSERT ON person EXECUTE FUNCTION nothing(); ALTER TABLE person ENABLE ALWAYS TRIGGER quiet$$,
  $$SET LOCAL max_parallel_workers = 0$$]) change;
SELECT DISTINCT method, reason FROM lu.load_plan('prod', 'public', when_not_empty => 'replace', exclude => 'tiny', workers => 0);
SELECT DISTINCT method, reason FROM lu.load_plan('prod', 'public', when_not_empty => 'merge', exclude => 'tiny');

-- Each constraint still refuses a row, and the old ones stay.
\set VERBOSITY terse
CALL test.on_source($$ INSERT INTO visit VALUES (upper(md5('1')), 1, 1) $$);
SELECT reload(2);
CALL test.on_source($$ ALTER TABLE visit DROP CONSTRAINT visit_person_fkey; UPDATE visit SET code = 'a', person = 5000 WHERE code = upper(md5('1')) $$);
SELECT reload(2);
CALL test.on_source($$ DELETE FROM visit WHERE code = 'a'; UPDATE person SET during = '[1,3)' WHERE id = 1 $$);
SELECT reload(2);
CALL test.on_source($$ UPDATE person SET during = NULL WHERE id = 1 $$);
ALTER TABLE visit ADD CHECK (day < 9) NOT VALID;
SELECT reload(2);
SELECT sound_indexes, faults, (person, visit) = (SELECT person, visit FROM by_caller) AS is_same FROM state;
CALL test.on_source($$ ALTER TABLE visit ADD CHECK (day < 9) NOT VALID $$);
SELECT reload(2);

-- Large values count as rows, so workers share a table that has few of them.
CALL test.on_both($$ CREATE SCHEMA heavy; CREATE TABLE heavy.scan (id int PRIMARY KEY, image text) $$);
CALL test.on_source($$
  INSERT INTO heavy.scan SELECT n, (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 100) i) FROM generate_series(1, 400) n;
  ANALYZE heavy.scan $$);
SELECT estimated_rows, slices, reason FROM lu.load_plan('prod', 'heavy', workers => 2, min_slice_rows => 1000);
SELECT rows, slices FROM lu.load('prod', 'heavy', workers => 2, min_slice_rows => 1000);
SELECT * FROM test.differences('TABLE heavy.scan');

-- A parallel query proves a key that is no integer, if the table is large.
CALL test.on_both($$
  CREATE SCHEMA wide;
  CREATE TABLE wide.tag (name text, kind text, PRIMARY KEY (name, kind));
  CREATE TABLE wide.post (name text, kind text, body text) WITH (fillfactor = 10) $$);
ALTER TABLE wide.post ADD FOREIGN KEY (name, kind) REFERENCES wide.tag MATCH FULL;
CALL test.on_source($$
  INSERT INTO wide.tag VALUES ('a', 'b');
  INSERT INTO wide.post SELECT 'a', 'b', repeat('x', 800) FROM generate_series(1, 1100);
  INSERT INTO wide.post VALUES (NULL, NULL, 'odd') $$);
SELECT sum(rows) FROM lu.load('prod', 'wide');
CALL test.on_source($$ UPDATE wide.post SET name = 'a' WHERE body = 'odd' $$);
SELECT sum(rows) FROM lu.load('prod', 'wide', when_not_empty => 'replace');
CALL test.on_source($$ UPDATE wide.post SET kind = 'c' WHERE body = 'odd' $$);
SELECT sum(rows) FROM lu.load('prod', 'wide', when_not_empty => 'replace');
\i test/regress/teardown.psql
