\i test/regress/setup.psql
\i test/regress/outcomes.psql
\i test/regress/migration.psql
CALL test.on_both($$
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE item (id serial PRIMARY KEY, name varchar(10) NOT NULL CHECK (name <> ''), nick text, rank int DEFAULT 1,
                       kind varchar(5) DEFAULT 'a' CHECK (kind IN ('a', 'b')), state mood);
    CREATE TABLE spare (id int);
    INSERT INTO item VALUES (1, 'tea', 'x', 0), (2, 'jam', 'y', 2) $$);
SELECT * FROM lu.schema_diff('prod');

-- Each statement, as it is shown. The diff writes nothing.
CALL test.on_source($$
    CREATE TYPE size AS ENUM ('s', 'l');
    CREATE DOMAIN given AS int NOT NULL;
    ALTER TABLE item ADD note text COLLATE "POSIX", ADD "Order ""No""" int NOT NULL DEFAULT 7, ADD code text,
        ADD size size NOT NULL DEFAULT 's', ADD token uuid NOT NULL DEFAULT gen_random_uuid(), ADD number serial,
        ADD place bigint GENERATED ALWAYS AS IDENTITY (START 5), ADD twice int GENERATED ALWAYS AS (rank * 2) STORED,
        ALTER name TYPE text, ALTER name DROP NOT NULL, ALTER kind TYPE text, ALTER state SET DEFAULT 'glad',
        ALTER rank SET DEFAULT 2;
    UPDATE item SET code = id, rank = rank + 1;
    ALTER TABLE item ALTER code SET NOT NULL, ADD share int GENERATED ALWAYS AS (6 / rank) STORED, ADD fee given DEFAULT 1;
    ALTER TABLE item ALTER fee DROP DEFAULT;
    ALTER TABLE item RENAME nick TO alias;
    ALTER TABLE spare ADD code text NOT NULL $$);
BEGIN READ ONLY;
SELECT * FROM lu.schema_diff(' PROD ', 'Public');
SELECT pg_current_xact_id_if_assigned() IS NULL, state($$ lu.migrate('prod') $$);
COMMIT;
SELECT count(*) FROM test.migrate() AS line WHERE line !~ '^[-+] ';
SELECT id, nick, alias, code, size, number, place, twice FROM item ORDER BY id;
SELECT object, change FROM lu.schema_diff('prod');
TRUNCATE item;
SELECT test.finish();

-- Widenings, and what only looks like one.
CREATE TEMP TABLE types (n serial, here text, there text);
INSERT INTO types (here, there) SELECT split_part(pair, '>', 1), split_part(pair, '>', 2) FROM unnest(string_to_array(
    'int2>int4 int4>int8 int8>int4 int4>numeric(10) int4>numeric(10,1) int8>numeric int4>float8 int8>float8 int4>float4 '
    'float4>float8 float8>numeric numeric(5,2)>numeric(7,3) numeric(5,2)>numeric(5,3) numeric(5,2)>numeric(9,1) '
    'numeric>numeric(30,9) numeric(3,-2)>numeric(5) numeric(3,-2)>numeric(4) varchar(3)>varchar(4) varchar(4)>varchar(3) '
    'text>varchar text>varchar(99) char(2)>char(3) char(2)>text varchar(2)>char(2) bit(2)>varbit(3) bit(2)>bit(3) '
    'timestamp(0)>timestamp timestamp>timestamp(3) timestamp>timestamptz timestamp>date time(1)>time(2) '
    'interval(0)>interval(3) interval>interval(3) int4[]>int8[] varchar(2)[]>text[] int4>text text>int4 text>mood '
    'json>jsonb', ' ')) AS pair;
SELECT string_agg(format('c%s %s', n, here), ', ') AS here, string_agg(format('c%s %s', n, there), ', ') AS there
FROM types \gset
CREATE TABLE typed (:here);
CALL test.on_source(format('CREATE TABLE typed (%s)', :'there'));
SELECT safe, string_agg(here || '>' || there, ' ' ORDER BY n)
FROM lu.migrate('prod') JOIN types ON object = 'public.typed.c' || n GROUP BY 1 ORDER BY 1;
SELECT test.finish();

-- What stands in the way of a widening. A key, an index and a serial's sequence do not.
CALL test.on_both($$
    CREATE TABLE shop (id serial PRIMARY KEY, name varchar(5), phone int, city varchar(5), size int, zip int);
    CREATE TABLE shelf (shop_id int REFERENCES shop, label varchar(5) NOT NULL UNIQUE);
    CREATE INDEX ON shop (lower(city));
    INSERT INTO shop VALUES (1, 'one', 123, 'rome') $$);
CALL test.on_source($$
    ALTER TABLE shop ALTER id TYPE bigint, ALTER name TYPE text, ALTER phone TYPE numeric, ALTER city TYPE text,
        ALTER size TYPE bigint, ALTER zip TYPE bigint;
    ALTER SEQUENCE shop_id_seq AS bigint;
    ALTER TABLE shelf ALTER shop_id TYPE bigint, ALTER label DROP NOT NULL;
    CREATE INDEX ON shop (name) $$);
CREATE VIEW names WITH (security_barrier) AS SELECT name FROM shop;
CREATE MATERIALIZED VIEW initials AS SELECT left(name, 1) FROM names;
CREATE INDEX ON initials ("left");
GRANT SELECT ON names TO PUBLIC;
SELECT lu.mask_column('shop', 'phone', 'digits');
ALTER TABLE shop ADD CONSTRAINT padded CHECK (repeat(' ', size) <> 'x');
ALTER TABLE shelf REPLICA IDENTITY USING INDEX shelf_label_key;
SELECT test.migrate();
ALTER TABLE shelf REPLICA IDENTITY DEFAULT;
SELECT test.finish();
SELECT reloptions, has_table_privilege('public', oid, 'SELECT'), (TABLE initials), 'initials_left_idx'::regclass
FROM pg_class WHERE relname = 'names';

-- A label comes at its place. What uses it waits for the commit.
CALL test.on_source($$ ALTER TYPE mood ADD VALUE 'so''so' BEFORE 'glad'; ALTER TYPE mood ADD VALUE 'mad' BEFORE 'sad';
                       ALTER TYPE size RENAME VALUE 'l' TO 'xl' $$);
CALL test.on_source($$
    ALTER TABLE shop ADD mood mood DEFAULT 'so''so', ADD moods mood[] DEFAULT '{mad}', ADD calm mood DEFAULT 'sad';
    CREATE INDEX ON shop (mood);
    CREATE TABLE complaint (mood mood CHECK (mood <> 'mad')) $$);
SELECT test.migrate();
SELECT test.migrate();
SELECT enum_range(NULL::mood), mood FROM shop;
SELECT test.finish();

-- A default's function runs with the caller's search path.
CALL test.on_source($$ CREATE FUNCTION count_shelves() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM shelf';
                       ALTER TABLE shop ADD shelves bigint DEFAULT count_shelves() $$);
SELECT test.migrate();

-- Identities and generated columns change only by hand.
CALL test.on_source($$
    ALTER TABLE item ALTER twice DROP EXPRESSION, ALTER place DROP IDENTITY, ALTER "Order ""No""" DROP DEFAULT, DROP share,
        ADD share int GENERATED ALWAYS AS (8 / rank) STORED;
    ALTER TABLE item ALTER "Order ""No""" ADD GENERATED BY DEFAULT AS IDENTITY $$);
SELECT test.migrate();
SELECT test.finish();

SELECT refusal($$ lu.schema_diff('prod', '{public,nowhere}') $$);
SELECT state($$ lu.schema_diff('nowhere') $$), state($$ lu.migrate(NULL) $$), state($$ lu.migrate('prod', '{NULL}') $$);
CREATE FOREIGN DATA WRAPPER other;
CREATE SERVER files FOREIGN DATA WRAPPER other;
SELECT refusal($$ lu.migrate('files') $$);
\i test/regress/teardown.psql
