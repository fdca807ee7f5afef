-- A database with each kind of object that a clone copies, and with rows that are easy to copy wrongly.

CREATE SCHEMA kinds;
CREATE SCHEMA tools;
CREATE SCHEMA empty;
COMMENT ON SCHEMA kinds IS 'it''s a \ schema';
COMMENT ON SCHEMA public IS 'not the usual comment';
CREATE EXTENSION citext SCHEMA tools;
CREATE EXTENSION hstore SCHEMA tools;
CREATE EXTENSION btree_gist;
CREATE EXTENSION ltree;
SET search_path = kinds, tools, public;

-- Types.
CREATE TYPE mood AS ENUM ('sad', 'glad');
ALTER TYPE mood ADD VALUE 'so, "so"' BEFORE 'glad';
CREATE TYPE nothing AS ENUM ();
CREATE COLLATION bytewise (locale = 'C');
CREATE DOMAIN code AS text COLLATE bytewise NOT NULL DEFAULT 'x' CONSTRAINT short CHECK (length(VALUE) < 9);
CREATE DOMAIN codes AS code[];
CREATE DOMAIN amount AS numeric(6, 2);
CREATE TYPE pair AS (gone int, label text, moods mood[], price amount);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi, multirange_type_name = spans);
CREATE TYPE shell;
CREATE TYPE wrapped;
CREATE FUNCTION wrapped_in(cstring) RETURNS wrapped LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION wrapped_out(wrapped) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE wrapped (input = wrapped_in, output = wrapped_out, like = int4);

-- Routines, and what is made of them.
CREATE FUNCTION distance(int, int) RETURNS int IMMUTABLE STRICT RETURN abs($1 - $2);
CREATE OPERATOR <~> (function = distance, leftarg = int, rightarg = int, commutator = <~>);
CREATE AGGREGATE spread(int) (sfunc = distance, stype = int, initcond = '0');
CREATE FUNCTION score(mood) RETURNS int IMMUTABLE RETURN length($1::text);
CREATE CAST (mood AS int) WITH FUNCTION score(mood) AS ASSIGNMENT;
CREATE OPERATOR CLASS plain_ints FOR TYPE int USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint4cmp(int, int);
CREATE CONVERSION to_latin FOR 'UTF8' TO 'LATIN1' FROM utf8_to_iso8859_1;
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE TEXT SEARCH DICTIONARY words (template = simple, stopwords = english);
CREATE TEXT SEARCH CONFIGURATION prose (copy = english);
ALTER TEXT SEARCH CONFIGURATION prose ALTER MAPPING FOR asciiword WITH words;
CREATE FUNCTION script() RETURNS text LANGUAGE sql SET work_mem = '1MB' AS $body$ SELECT $$
\connect elsewhere
\restrict abc
SET search_path = '';
COMMIT;
\.
$$ $body$;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''a trigger has fired''; END';

-- Sequences.
CREATE SEQUENCE unused START 7;
CREATE SEQUENCE downward AS smallint INCREMENT -2 CYCLE CACHE 3;
CREATE UNLOGGED SEQUENCE restarted;
SELECT nextval('downward'), setval('restarted', 50, false);

-- Tables.
CREATE TABLE person (
    id      int GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5) PRIMARY KEY,
    gone    text,
    number  bigserial,
    email   citext UNIQUE NULLS NOT DISTINCT,
    boss    int REFERENCES person DEFERRABLE INITIALLY DEFERRED,
    mood    mood DEFAULT 'glad',
    about   text COMPRESSION pglz,
    words   tsvector GENERATED ALWAYS AS (to_tsvector('prose', about)) STORED
) WITH (fillfactor = 70, toast.autovacuum_enabled = off);
ALTER TABLE person DROP gone, ALTER about SET STORAGE EXTERNAL, ALTER mood SET STATISTICS 5, ALTER boss SET (n_distinct = 2);
INSERT INTO person (email, boss, about) VALUES ('Ann@x', 15, repeat('the long text ', 900)), (NULL, 10, E'tab\t\\N\n\\.');
ALTER TABLE person ADD added int NOT NULL DEFAULT 4, CLUSTER ON person_pkey;
CREATE INDEX ON person USING gin (words);
CREATE INDEX person_distance ON person ((id <~> 3) plain_ints DESC NULLS LAST) INCLUDE (mood) WHERE boss > 0;
ALTER INDEX person_distance ALTER 1 SET STATISTICS 9;
CREATE UNIQUE INDEX person_number ON person (number);
ALTER TABLE person REPLICA IDENTITY USING INDEX person_number;
CREATE STATISTICS person_facts (ndistinct, mcv) ON boss, mood, (id % 2) FROM person;

CREATE TABLE sample (
    code code PRIMARY KEY, codes codes, pair pair, pairs pair[], span span, spans spans, wrapped wrapped, tags hstore,
    path ltree, person person, ratio float8, exact numeric, at timestamptz, length interval, bytes bytea, doc json,
    bits varbit, cash money, place point, grid int[], padded char(4), relation regclass, routine regprocedure,
    config regconfig);
INSERT INTO sample VALUES
    ('full', '{a,b}', ROW('a "b"', '{sad,NULL}', 1.5), ARRAY[NULL, ROW(NULL, NULL, NULL)]::pair[], '[1.5,)', '{[1,2),[3,4]}',
     '7', 'a=>NULL', 'a.b', (SELECT person FROM person WHERE id = 15), '-0', 1.500, '0044-03-15 12:00+00 BC',
     '-1 mon +2 days -00:00:00.000001', '\x00ff', '{"a": 1,  "a": 2}', '0101', 1.25, '(0.1,1e-300)', '[0:1][2:2]={{1},{NULL}}',
     'a', 'person', 'score(mood)', 'prose');
INSERT INTO sample (code, span, ratio, exact, at) VALUES ('', 'empty', 'NaN', 'Infinity', '-infinity');

CREATE TABLE typed OF pair (label WITH OPTIONS PRIMARY KEY);
INSERT INTO typed VALUES ('one', '{glad}', 2);
CREATE UNLOGGED TABLE scratch (n int) USING other_heap;
INSERT INTO scratch VALUES (1), (1), (NULL);
ALTER TABLE scratch REPLICA IDENTITY FULL;
CREATE TABLE no_columns ();
INSERT INTO no_columns SELECT FROM generate_series(1, 2);
CREATE TABLE only_generated (one int GENERATED ALWAYS AS (1) STORED);
INSERT INTO only_generated DEFAULT VALUES;
CREATE TABLE booking (room int, during span, EXCLUDE USING gist (room WITH =, during WITH &&));
INSERT INTO booking VALUES (1, '[1,2)'), (1, '[2,3)');

CREATE TABLE animal (id int PRIMARY KEY, name text DEFAULT 'none', CHECK (id < 10) NO INHERIT);
CREATE TABLE tagged (tag text);
CREATE TABLE public.dog (breed text) INHERITS (animal, tagged);
ALTER TABLE animal ADD legs int;
INSERT INTO animal VALUES (1, 'any', 2);
INSERT INTO dog VALUES (1, 'Rex', 't', 'pug', 4), (11, 'Bo', NULL, NULL, 3);

CREATE TABLE event (id serial, day date, who int REFERENCES person, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (MINVALUE) TO ('2020-01-01') PARTITION BY HASH (id);
CREATE TABLE event_old_0 PARTITION OF event_old FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE public.event_old_1 PARTITION OF event_old FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE event_rest (who int, day date NOT NULL, id int NOT NULL);
ALTER TABLE event ATTACH PARTITION event_rest DEFAULT;
CREATE INDEX ON event (who);
INSERT INTO event (day, who) SELECT date '2019-12-28' + n, 10 FROM generate_series(1, 8) AS n;
CREATE TABLE remark (event int, day date, FOREIGN KEY (event, day) REFERENCES event ON DELETE SET NULL (day));
INSERT INTO remark VALUES (1, '2019-12-29');
CREATE TABLE no_partitions (n int) PARTITION BY LIST (n);

-- Rows that break constraints which came later.
CREATE DOMAIN positive AS int;
CREATE TABLE legacy (person int, size int, count positive);
INSERT INTO legacy VALUES (999, -1, -1);
ALTER TABLE legacy ADD FOREIGN KEY (person) REFERENCES person NOT VALID, ADD CHECK (size > 0) NOT VALID;
ALTER DOMAIN positive ADD CHECK (VALUE > 0) NOT VALID;

-- Views, and what depends on a table's key or on its rows.
CREATE VIEW glad WITH (security_barrier) AS SELECT id, mood FROM person WHERE mood = 'glad' WITH CHECK OPTION;
ALTER VIEW glad ALTER mood SET DEFAULT 'glad';
CREATE VIEW by_key AS SELECT id, email, count(*) FROM person GROUP BY id;
CREATE FUNCTION keyed() RETURNS SETOF citext BEGIN ATOMIC SELECT email FROM person GROUP BY id; END;
CREATE PROCEDURE forget(who int) BEGIN ATOMIC DELETE FROM person WHERE id = who; END;
CREATE MATERIALIZED VIEW totals AS SELECT spread(id) FROM by_key;
CREATE UNIQUE INDEX ON totals (spread);
CREATE MATERIALIZED VIEW doubled AS SELECT 2 * spread AS twice FROM totals;
CREATE MATERIALIZED VIEW unfilled AS TABLE animal WITH NO DATA;

-- None of these may act on the copied rows.
CREATE TRIGGER refuse BEFORE INSERT ON event FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE event_rest DISABLE TRIGGER refuse;
CREATE TRIGGER always BEFORE INSERT OR TRUNCATE ON typed EXECUTE FUNCTION refuse();
ALTER TABLE typed ENABLE ALWAYS TRIGGER always;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON person INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER instead INSTEAD OF INSERT ON by_key FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE RULE swallow AS ON INSERT TO booking DO INSTEAD (NOTIFY booked; DELETE FROM scratch);
ALTER TABLE animal ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY nobody ON animal AS RESTRICTIVE TO pg_monitor USING (false);

-- Large objects: one that a row names, an empty one, and one that nothing names.
CREATE TABLE attachment (body oid);
INSERT INTO attachment VALUES (lo_from_bytea(70001, convert_to(repeat('large ', 2000), 'UTF8')));
SELECT lo_create(70002), lo_from_bytea(70003, '\x00');

-- Names.
CREATE SCHEMA "-- Odd ""one"".*";
CREATE TABLE "-- Odd ""one"".*"."--help; \ é" ("select" serial PRIMARY KEY, "a b'" text, "Ünï" int);
INSERT INTO "-- Odd ""one"".*"."--help; \ é" VALUES (DEFAULT, '雪', 1);
CREATE TABLE U&"two\000Alines" (U&"a\000Ab" int PRIMARY KEY);
INSERT INTO U&"two\000Alines" VALUES (1);
CREATE TABLE "TABLE DATA lu person" AS SELECT 1 AS "EVENT TRIGGER";
CREATE TABLE "Person" AS SELECT 2 AS id;
CREATE TABLE lu AS SELECT 3 AS lu;

COMMENT ON TABLE person IS E'two\nlines';
COMMENT ON COLUMN person.email IS 'column';
COMMENT ON INDEX person_distance IS 'index';
COMMENT ON CONSTRAINT person_boss_fkey ON person IS 'key';
COMMENT ON CONSTRAINT short ON DOMAIN code IS 'check';
COMMENT ON TRIGGER late ON person IS 'trigger';
COMMENT ON RULE swallow ON booking IS 'rule';
COMMENT ON POLICY nobody ON animal IS 'policy';
COMMENT ON STATISTICS person_facts IS 'statistics';
COMMENT ON MATERIALIZED VIEW totals IS 'view';
COMMENT ON CAST (mood AS int) IS 'cast';
COMMENT ON OPERATOR <~> (int, int) IS 'operator';
COMMENT ON EXTENSION ltree IS 'extension';
COMMENT ON LARGE OBJECT 70001 IS 'large object';
