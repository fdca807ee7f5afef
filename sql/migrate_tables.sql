\i test/regress/setup.psql
\i test/regress/outcomes.psql
\i test/regress/migration.psql
-- A clone has no difference, although a restore spells these expressions in another way.
CALL test.on_source($$
    CREATE TABLE person (id int PRIMARY KEY, email text, age int, kind varchar(3) CHECK (kind IN ('a', 'b')), boss int,
                         CHECK (age BETWEEN 0 AND 99 AND id > 0), nick text,
                         "json" bool DEFAULT (current_user::varchar IN ('a', 'b')));
    CREATE INDEX ON person ((kind IN ('a', 'c'))) WHERE kind IN ('a', 'b');
    CREATE TABLE event (id int, at date NOT NULL, what varchar(5) NOT NULL, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
    CREATE INDEX ON event (what);
    CREATE TABLE event_20 PARTITION OF event FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
    CREATE TABLE event_21 PARTITION OF event FOR VALUES FROM ('2021-01-01') TO ('2022-01-01');
    CREATE TABLE event_rest PARTITION OF event DEFAULT;
    CREATE TABLE note (id int NOT NULL, body varchar(5) NOT NULL);
    CREATE TABLE memo (urgent bool) INHERITS (note);
    CREATE TABLE old (id serial PRIMARY KEY);
    CREATE TABLE audit_1 (id int PRIMARY KEY);
    CREATE TABLE remark (audit_id int REFERENCES audit_1);
    INSERT INTO person VALUES (1, 'a@x', 30, 'a', NULL), (2, 'b@x', 40, 'b', 1);
    INSERT INTO event VALUES (1, '2020-05-05', 'x');
    INSERT INTO audit_1 VALUES (1); INSERT INTO remark VALUES (1) $$);
SET client_min_messages = warning;
SELECT count(*) FROM lu.clone('prod', exclude => 'audit_*');
RESET client_min_messages;
SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET quote_all_identifiers = on;
SELECT * FROM lu.schema_diff('prod', exclude => 'audit_*');
RESET ALL;
SELECT test.migrate();
DELETE FROM remark;
SELECT test.migrate();

-- The rows here decide about a new key, check or index. A mask or a skip may break one later.
CALL test.on_source($$
    ALTER TABLE person ADD UNIQUE (email), ADD UNIQUE (age), ADD UNIQUE (kind), ADD UNIQUE NULLS NOT DISTINCT (boss),
        ADD CONSTRAINT adult CHECK (age > 17), ADD CONSTRAINT young CHECK (age < 50),
        ADD FOREIGN KEY (boss) REFERENCES person, ADD EXCLUDE (id WITH =), ADD CONSTRAINT named CHECK (nick <> ''),
        ADD badge int UNIQUE, ADD team int DEFAULT 1, ADD mentor int REFERENCES person, ADD serial_no serial UNIQUE;
    UPDATE person SET team = id;
    ALTER TABLE person ADD UNIQUE (team), ADD CONSTRAINT later CHECK (age > 99) NOT VALID;
    CREATE INDEX ratio ON person ((100 / age));
    CREATE UNIQUE INDEX grown ON person (boss) WHERE age > 17;
    ALTER TABLE note ADD EXCLUDE (id WITH =);
    CREATE TABLE login (email text REFERENCES person (email), age int REFERENCES person (age), kind text REFERENCES person (kind));
    COMMENT ON CONSTRAINT login_age_fkey ON login IS 'by age' $$);
INSERT INTO person VALUES (3, 'c@x', 0, 'a', 9), (4, 'd@x', 1, NULL, NULL);
SELECT lu.mask_column('person', 'email', 'email'), lu.skip_column('person', 'nick');
SELECT test.migrate();
SELECT obj_description(oid) FROM pg_constraint WHERE conname = 'login_age_fkey';
TRUNCATE person CASCADE;
SELECT test.finish();

-- A check that needs a new function is tried once that is here.
INSERT INTO person (id, age) VALUES (1, NULL);
CALL test.on_source($$ CREATE FUNCTION is_small(int) RETURNS bool IMMUTABLE RETURN $1 < 9;
                       ALTER TABLE person ADD CONSTRAINT small CHECK (is_small(id)) $$);
SELECT change, safe FROM lu.schema_diff('prod');
SELECT change, safe FROM lu.migrate('prod');

-- Changed, renamed and validated parts, and those that are only here.
CALL test.on_source($$
    ALTER TABLE person DROP CONSTRAINT adult, ADD CONSTRAINT adult CHECK (age > 20), DROP CONSTRAINT person_age_key CASCADE,
        ADD CONSTRAINT person_age_key UNIQUE (age) INCLUDE (id);
    ALTER TABLE login ADD FOREIGN KEY (age) REFERENCES person (age);
    ALTER TABLE person RENAME CONSTRAINT person_pkey TO person_key;
    ALTER INDEX ratio RENAME TO quotient $$);
ALTER TABLE person DROP CONSTRAINT young, ADD CONSTRAINT young CHECK (age < 50) NOT VALID;
CREATE INDEX mine ON person (age);
CREATE TABLE scratch (person_id int REFERENCES person);
SELECT test.migrate();
SELECT test.finish();

-- A new table comes with what it has and needs, from any schema, and with nothing else.
CALL test.on_source($$
    CREATE SCHEMA "Odd ""one"".*"; CREATE SCHEMA "-lib"; CREATE SCHEMA apart;
    CREATE EXTENSION citext SCHEMA "-lib";
    CREATE TYPE "-lib".point AS (x int, y int);
    CREATE DOMAIN "-lib".positive AS int CHECK (VALUE > 0);
    CREATE FUNCTION "-lib".stamp() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN RETURN NEW; END';
    CREATE FUNCTION "-lib".unused() RETURNS int RETURN 1;
    CREATE TABLE "Odd ""one"".*"."a|b
c" (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, at "-lib".point[], size "-lib".positive, name "-lib".citext);
    CREATE TABLE "Odd ""one"".*".more (id int, person_id int REFERENCES person);
    CREATE FUNCTION "-lib".next() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM "Odd ""one"".*".more';
    ALTER TABLE "Odd ""one"".*".more ALTER id SET DEFAULT "-lib".next();
    CREATE TRIGGER stamp BEFORE INSERT ON "Odd ""one"".*".more FOR EACH ROW EXECUTE FUNCTION "-lib".stamp();
    ALTER TABLE "Odd ""one"".*".more ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON "Odd ""one"".*".more USING (id > 0);
    COMMENT ON COLUMN "Odd ""one"".*".more.id IS 'a number';
    CREATE VIEW "Odd ""one"".*".seen AS TABLE "Odd ""one"".*".more;
    CREATE TABLE apart.other (id int) $$);
BEGIN;
SELECT replace(line, E'\n', '\n') FROM test.migrate(ARRAY['Odd "one".*']) AS line;
SELECT has_function_privilege('public', '"-lib".stamp()', 'EXECUTE'), current_setting('check_function_bodies');
ROLLBACK;
SELECT test.finish();

-- What only a function's body calls comes along, and a table keeps its access method.
CALL test.on_source($source$
    CREATE SCHEMA words;
    CREATE EXTENSION unaccent SCHEMA words;
    CREATE FUNCTION words.plain(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT Words.UNACCENT ('words.unaccent', $1) $$;
    CREATE FUNCTION "Twice"(text) RETURNS text LANGUAGE sql AS 'SELECT lower($1) || $1';
    CREATE FUNCTION lower(int) RETURNS int RETURN 0;
    CREATE FUNCTION words.echo() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN "Twice"('e'); END $$;
    CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
    CREATE TABLE words.a (word text DEFAULT words.echo()) USING other_heap;
    CREATE TABLE words.b () USING other_heap;
    CREATE TABLE words.c ();
    CREATE INDEX ON words.a (words.plain(word)) $source$);
SELECT test.migrate();
INSERT INTO words.a DEFAULT VALUES RETURNING words.plain(word);
SELECT relname, amname FROM pg_class JOIN pg_am AS am ON am.oid = relam
WHERE relnamespace = 'words'::regnamespace AND relkind = 'r' ORDER BY 1;

-- PostgreSQL fills no new column of a table that is a column's type.
CALL test.on_source('CREATE TABLE words.d (c words.c)');
SELECT test.migrate();
CALL test.on_source('ALTER TABLE words.c ADD plain int, ADD filled int; ALTER TABLE words.c ALTER filled SET DEFAULT 1');
SELECT test.migrate();
CALL test.on_source('ALTER TABLE words.c DROP filled');

-- Children change with their parents, and new ones fit in.
CALL test.on_source($$
    ALTER TABLE event ADD cost int DEFAULT 0 CHECK (cost >= 0), ALTER what TYPE text, ALTER what DROP NOT NULL;
    ALTER TABLE event_21 ALTER cost SET DEFAULT 1;
    CREATE INDEX ON event (cost);
    DROP TABLE event_20;
    CREATE TABLE event_19 PARTITION OF event FOR VALUES FROM ('2019-01-01') TO ('2020-06-01');
    CREATE TABLE event_22 PARTITION OF event FOR VALUES FROM ('2022-01-01') TO ('2023-01-01') PARTITION BY HASH (id);
    CREATE TABLE apart.event_22_0 PARTITION OF event_22 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE event_23 PARTITION OF event FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
    ALTER TABLE note ADD author text, ALTER body TYPE text, ALTER body DROP NOT NULL;
    CREATE TABLE letter (stamp int) INHERITS (note) $$);
INSERT INTO event VALUES (2, '2023-02-02', 'y');
SELECT test.migrate('{public}');
SELECT count(*), bool_and(indisvalid) FROM pg_index WHERE indrelid IN (SELECT relid FROM pg_partition_tree('event'));
DELETE FROM event;
SELECT test.finish();

-- A table that was renamed, partitioned, detached or given a parent, and a partition that would not fit.
CALL test.on_source($$
    ALTER TABLE old RENAME TO new;
    DROP TABLE audit_1 CASCADE;
    CREATE TABLE audit_1 (id int PRIMARY KEY) PARTITION BY LIST (id);
    TRUNCATE remark;
    ALTER TABLE remark ADD FOREIGN KEY (audit_id) REFERENCES audit_1;
    ALTER TABLE event DETACH PARTITION event_21;
    ALTER TABLE event DROP cost;
    CREATE TABLE event_24 PARTITION OF event FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
    ALTER TABLE memo NO INHERIT note $$);
SELECT test.migrate();
SELECT test.finish();
\i test/regress/teardown.psql
