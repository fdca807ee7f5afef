\i test/regress/setup.psql
\i test/regress/refusal.psql
SET client_min_messages = warning;
CREATE VIEW rules AS
SELECT target::text, column_name, method FROM lu.masked_columns
UNION ALL SELECT target::text, column_name, 'skipped' FROM lu.skipped_columns ORDER BY 1, 2;
CREATE FUNCTION hide(target regclass, name text DEFAULT 'name') RETURNS void
RETURN lu.mask_column(target, name, 'constant', 'hidden');

-- A masked or skipped column cannot be attached where it would be written raw.
CALL test.on_source($$
    CREATE TABLE guest (id int PRIMARY KEY, name text, memo text);
    INSERT INTO guest VALUES (1, 'raw', 'raw'), (11, 'raw', 'raw');
    CREATE TABLE guest_low AS SELECT * FROM guest WHERE id = 1 $$);
CREATE TABLE guest (id int PRIMARY KEY, name text, memo text) PARTITION BY RANGE (id);
CREATE TABLE guest_low (LIKE guest);
SELECT hide('guest_low'), lu.skip_column('guest_low', 'memo');
ALTER TABLE guest ATTACH PARTITION guest_low FOR VALUES FROM (0) TO (10);
SELECT lu.skip_column('guest', 'memo');
ALTER TABLE guest ATTACH PARTITION guest_low FOR VALUES FROM (0) TO (10);
-- If the follower has missed that, nothing is written until the mask is on the table, or gone.
ALTER EVENT TRIGGER lu_follow_renames DISABLE;
ALTER TABLE guest ATTACH PARTITION guest_low FOR VALUES FROM (0) TO (10);
ALTER EVENT TRIGGER lu_follow_renames ENABLE ALWAYS;
SELECT test.refusal($$ lu.load('prod', tables => 'guest') $$);
SELECT lu.unmask_column('guest_low', 'name'), lu.mask_column('guest', 'name', 'text');

-- A new partition's rows are masked, once. One that leaves takes the mask and the skip along.
CREATE TABLE guest_high (memo text, name text, id int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE guest_rest PARTITION OF guest_high DEFAULT;
INSERT INTO guest_high VALUES (NULL, 'rawest', 12);
ALTER TABLE guest ATTACH PARTITION guest_high FOR VALUES FROM (10) TO (20);
SELECT name AS masked FROM guest \gset
SELECT :'masked' <> 'rawest', :'masked' ~ '^[a-z]{6}$';
ALTER TABLE guest DETACH PARTITION guest_high;
ALTER TABLE guest DETACH PARTITION guest_low CONCURRENTLY;
TABLE rules;
ALTER TABLE guest ATTACH PARTITION guest_high FOR VALUES FROM (10) TO (20);
SELECT name = :'masked' FROM guest;
SELECT rows FROM lu.load('prod', tables => 'guest_low');
SELECT length(name), memo IS NULL FROM guest_low;
TABLE rules;
-- Rows that could not be masked are not let in.
CREATE TABLE guest_top (id int NOT NULL, name text UNIQUE, memo text);
CREATE TABLE badge (name text REFERENCES guest_top (name));
INSERT INTO guest_top VALUES (21, 'rawest');
INSERT INTO badge VALUES ('rawest');
ALTER TABLE guest ATTACH PARTITION guest_top FOR VALUES FROM (20) TO (30);
DROP TABLE guest, guest_low, guest_top, badge;

-- A new ancestor's mask reaches rows, versions and a plan that this session has kept.
CALL test.on_both($$
    CREATE TABLE being (id int, name text, memo text);
    CREATE TABLE grown (LIKE being);
    CREATE TABLE voter (PRIMARY KEY (id)) INHERITS (grown) $$);
CALL test.on_source($$ INSERT INTO voter VALUES (1, 'raw', 'old'), (2, 'raw', 'raw') $$);
SELECT hide('being'), lu.skip_column('being', 'memo'), count(*) FROM lu.create_unit('v', 'voter', source => 'prod');
SELECT status FROM lu.run_task('v', 'extract', 1, version => 'v1');
SELECT count(*) FROM lu.sync('v', 1);
ALTER TABLE grown INHERIT being;
SELECT count(*) FROM lu.sync('v', 2);
TABLE voter ORDER BY id;
SELECT cells FROM lu.v_versions;
CREATE TABLE leaver () INHERITS (being);
CREATE TABLE stayer () INHERITS (being);
ALTER TABLE leaver NO INHERIT being;
ALTER TABLE ONLY being DROP name, DROP memo;
TABLE rules;
DROP TABLE being, leaver CASCADE;

-- Every statement that can rename a column is followed.
CREATE TYPE shape AS (id int, a text);
CREATE TABLE typed OF shape;
CREATE FOREIGN TABLE far (a text) SERVER prod;
CREATE TABLE near () INHERITS (far);
SELECT hide('typed', 'a'), hide('near', 'a');
ALTER TYPE shape RENAME ATTRIBUTE a TO b CASCADE;
ALTER FOREIGN TABLE far RENAME a TO b;
TABLE rules;
ALTER TABLE near NO INHERIT far;
ALTER VIEW near RENAME b TO c;
ALTER MATERIALIZED VIEW near RENAME c TO d;
ALTER TYPE shape DROP ATTRIBUTE b CASCADE;
TABLE rules;
DROP TABLE typed, near;

-- Adding a mask fires no trigger, but checks a deferrable constraint.
CREATE TABLE seat (id int PRIMARY KEY, name text, code text UNIQUE DEFERRABLE INITIALLY DEFERRED);
INSERT INTO seat VALUES (1, 'raw a', 'a'), (2, 'raw b', 'b');
CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
CREATE TRIGGER swallow BEFORE INSERT OR DELETE ON seat FOR EACH ROW EXECUTE FUNCTION swallow();
ALTER TABLE seat ENABLE ALWAYS TRIGGER swallow;
CREATE FUNCTION flatten(text) RETURNS text RETURN 'same';
SELECT hide('seat');
SELECT test.refusal($$ lu.mask_column('seat', 'code', 'flatten') $$);
TABLE seat;

-- No trigger sees the source's value of a unique column that is computed from a masked one.
CALL test.on_both($$
    CREATE TABLE account (id int PRIMARY KEY, email text, login text GENERATED ALWAYS AS (upper(email)) STORED UNIQUE) $$);
CALL test.on_source($$ INSERT INTO account VALUES (1, 'raw@raw.org') $$);
CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE WARNING 'raw: %', NEW::text ~* 'raw\.org'; RETURN NEW; END $$;
CREATE TRIGGER peek BEFORE INSERT ON account FOR EACH ROW EXECUTE FUNCTION peek();
ALTER TABLE account ENABLE ALWAYS TRIGGER peek;
SELECT lu.mask_column('account', 'email', 'email'), count(*) FROM lu.create_unit('a', 'account', source => 'prod');
SELECT inserted FROM lu.sync('a', 1);

-- A masked column has become the key. The source cannot be asked for a row by it, so a shared row is not taken for gone.
CALL test.on_both($$
    CREATE TABLE house (id int PRIMARY KEY);
    CREATE TABLE deed (buyer int REFERENCES house, seller int REFERENCES house, code text) $$);
CALL test.on_source($$ INSERT INTO house VALUES (1), (2), (3); INSERT INTO deed VALUES (1, 2, 'raw code') $$);
SELECT lu.mask_column('deed', 'code', 'text'), count(*) FROM lu.create_unit('h', 'house', source => 'prod');
CREATE UNIQUE INDEX ON deed (code);
SELECT sum(inserted) FROM lu.sync('h', ARRAY[1, 2]);
CALL test.on_source('UPDATE deed SET buyer = 3');
SELECT sum(deleted) FROM lu.sync('h', 1);
SELECT sum(updated) FROM lu.sync('h', 2);
SELECT buyer, seller FROM deed;

-- Masks that cannot work
CREATE TABLE stay (id int, town text, name text, pass text, first date, last date, room int4range) PARTITION BY LIST (lower(town));
CREATE TABLE stay_rest PARTITION OF stay DEFAULT PARTITION BY HASH (name);
CREATE TABLE stay_all PARTITION OF stay_rest (UNIQUE NULLS NOT DISTINCT (pass), EXCLUDE USING gist (room WITH &&),
    EXCLUDE USING gist (daterange(first, last) WITH &&)) FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT test.refusal(format('lu.mask_column(''stay'', %L, %L)', name, method))
FROM (VALUES ('town', 'text'), ('name', 'name'), ('pass', 'null'), ('first', 'date_shift'), ('last', 'null'), ('room', 'null'))
    AS masks(name, method);

-- The statistics of an emptied table's expressions
CREATE TABLE gone AS SELECT 'raw' || i % 3 AS name, i % 2 AS half FROM generate_series(1, 60) AS i;
CREATE INDEX gone_lower ON gone (lower(name));
CREATE STATISTICS gone_pairs ON name, half FROM gone;
ANALYZE gone;
DELETE FROM gone;
CREATE VIEW samples AS
SELECT (SELECT count(*) FROM pg_stats AS s WHERE tablename LIKE 'gone%' AND s::text ~ 'raw'),
       (SELECT count(*) FROM pg_stats_ext WHERE most_common_vals::text ~ 'raw') AS extended;
TABLE samples;
SELECT hide('gone');
TABLE samples;

-- Digits of other scripts
CREATE TABLE caller AS SELECT phone, phone AS fax FROM unnest('{٥٥٥-٠١٠٠١٢,５５５-０１００１２}'::text[]) AS phone;
SELECT lu.mask_column('caller', 'phone', 'digits'), lu.mask_column('caller', 'fax', 'phone');
SELECT phone ~ '^([٠-٩-]{10}|[０-９-]{10})$', phone !~ '٠١٠٠١٢|０１００１２', phone = fax FROM caller;

-- No other role stands in the way: not by a link, its versions or a child table.
CREATE ROLE regress_keeper;
CREATE ROLE regress_writer;
CREATE ROLE regress_reader;
GRANT CREATE ON SCHEMA public TO PUBLIC;
GRANT USAGE ON FOREIGN SERVER prod TO PUBLIC;
CALL test.on_both('CREATE TABLE owned (id int PRIMARY KEY, name text UNIQUE, town text)');
CALL test.on_source($$ INSERT INTO owned VALUES (1, 'raw', 'raw') $$);
SELECT count(*) FROM unnest('{writer,reader}'::text[]) AS unit, lu.create_unit(unit, 'owned', source => 'prod', id_column => 'name');
SELECT status FROM lu.run_task('reader', 'extract', 'raw', version => 'v1');
CREATE TABLE heir () INHERITS (owned);
INSERT INTO heir VALUES (2, 'raw', 'raw');
ALTER TABLE owned OWNER TO regress_keeper;
GRANT ALL ON owned TO regress_writer;
ALTER TABLE heir OWNER TO regress_writer;
ALTER TABLE lu.writer_instances OWNER TO regress_writer;
ALTER TABLE lu.reader_instances OWNER TO regress_reader;
ALTER TABLE lu.reader_versions OWNER TO regress_reader, DROP cells;
CREATE FUNCTION whoami(text) RETURNS text RETURN current_user;
SET ROLE regress_keeper;
SELECT lu.mask_column('owned', 'name', 'whoami');
SELECT id, name FROM owned ORDER BY id;
SET ROLE regress_writer;
SELECT test.refusal($$ lu.sync('writer', 'raw') $$);
SELECT test.refusal($$ lu.delete_instance('writer', 'raw') $$);
SELECT lu.alter_unit('writer', max_age => '1 hour');
RESET ROLE;

-- Nor by a child's keys, or a foreign key, which is dropped unless it is the owner's. A child that refuses masked rows keeps its own.
CREATE TABLE kept (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE fan (name text REFERENCES kept (name) ON DELETE CASCADE) PARTITION BY LIST (name);
CREATE TABLE fan_1 PARTITION OF fan DEFAULT;
CREATE TABLE keyed (PRIMARY KEY (name)) INHERITS (kept);
CREATE TABLE checked (CHECK (name = 'raw')) INHERITS (kept);
INSERT INTO kept VALUES (1, 'raw');
INSERT INTO fan VALUES ('raw');
INSERT INTO keyed VALUES (2, 'raw');
INSERT INTO checked VALUES (3, 'raw');
ALTER TABLE kept OWNER TO regress_keeper;
CREATE TABLE own_fan (name text REFERENCES kept (name));
ALTER TABLE own_fan OWNER TO regress_keeper;
ALTER TABLE fan OWNER TO regress_reader;
ALTER TABLE keyed OWNER TO regress_reader;
ALTER TABLE checked OWNER TO regress_reader;
SET ROLE regress_keeper;
SELECT test.refusal($$ lu.mask_column('kept', 'name', 'whoami') $$);
DROP TABLE own_fan;
SELECT lu.mask_column('kept', 'name', 'whoami');
RESET ROLE;
SELECT tableoid::regclass, name FROM kept UNION ALL SELECT 'fan', name FROM fan;
SELECT conname FROM pg_constraint WHERE 'kept'::regclass IN (conrelid, confrelid) AND contype IN ('f', 'u');
SELECT target FROM lu.masked_columns WHERE target::text IN ('kept', 'keyed', 'checked') ORDER BY target::text;
-- Such a key gives way to ATTACH PARTITION too.
CREATE TABLE club (id int, name text) PARTITION BY LIST (id);
CREATE TABLE club_1 (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE supporter (name text REFERENCES club_1 (name) ON DELETE CASCADE);
INSERT INTO club_1 VALUES (1, 'raw');
INSERT INTO supporter VALUES ('raw');
ALTER TABLE club OWNER TO regress_keeper;
ALTER TABLE club_1 OWNER TO regress_keeper;
ALTER TABLE supporter OWNER TO regress_reader;
SELECT lu.mask_column('club', 'name', 'text');
ALTER TABLE club ATTACH PARTITION club_1 DEFAULT;
SET ROLE regress_keeper;
ALTER TABLE club ATTACH PARTITION club_1 DEFAULT;
RESET ROLE;
SELECT club.name <> 'raw', supporter.name FROM club, supporter;

-- An exported script makes no unit without its masks.
CALL test.on_both('CREATE TABLE card (id int PRIMARY KEY, number text)');
SELECT lu.mask_column('card', 'number', 'flatten'), count(*) FROM lu.create_unit('card', 'card', source => 'prod');
SELECT lu.alter_population('card', 'card', filter => $$ '$lu$ $do$' <> '' $$);
SELECT lu.export_unit('card') AS script \gset
SELECT lu.drop_unit('card'), lu.unmask_column('card', 'number');
ALTER FUNCTION flatten RENAME TO away;
\set VERBOSITY sqlstate
:script
SELECT count(*) FROM lu.units WHERE unit = 'card';
ALTER FUNCTION away RENAME TO flatten;
:script
SELECT lu.export_unit('card') = :'script';
\i test/regress/teardown.psql
DROP ROLE regress_keeper, regress_writer, regress_reader;
