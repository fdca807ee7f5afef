\i test/regress/setup.psql
\i test/regress/refusal.psql
CALL test.on_both($$
    CREATE TABLE region (id int PRIMARY KEY);
    CREATE TABLE country (code text PRIMARY KEY, name text UNIQUE, region_id int REFERENCES region);
    CREATE TABLE account (id int PRIMARY KEY, country text REFERENCES country);
    CREATE TABLE setting (name text PRIMARY KEY, value text, changed_by int REFERENCES account ON DELETE SET NULL);
    CREATE TABLE migration (version text);
    CREATE TABLE old_migration () INHERITS (migration);
    CREATE TABLE rate (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE rate_0 PARTITION OF rate FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE unit_of_measure (id int PRIMARY KEY);
    ALTER TABLE rate ADD measure int REFERENCES unit_of_measure $$);
CALL test.on_source($$
    INSERT INTO region VALUES (1), (2), (3);
    INSERT INTO country VALUES ('nz', 'New Zealand', 1), ('su', 'Union', 2), ('yu', 'Yugoslavia', 2), ('dd', 'East', 2);
    INSERT INTO account VALUES (1, 'nz'), (2, 'su'), (3, NULL);
    INSERT INTO setting VALUES ('theme', 'dark', 2), ('secret', 'x', NULL);
    INSERT INTO migration VALUES ('1'), ('2'), ('2');
    INSERT INTO old_migration VALUES ('0');
    INSERT INTO unit_of_measure VALUES (1), (2);
    INSERT INTO rate VALUES (1, 1) $$);
CREATE TABLE only_here (id int);
CREATE VIEW differing AS
SELECT name, d.* FROM unnest('{country, setting, migration, rate}'::text[]) AS name, test.differences('TABLE ' || name) AS d;
CREATE VIEW refreshed AS SELECT * FROM lu.refresh('a') WHERE inserted + updated + deleted > 0 ORDER BY target::text;
SELECT count(*) FROM lu.create_unit('a', 'account', 'prod');
SELECT test.refusal($$ lu.alter_unit('a', whole_tables => '{nothing}') $$);
SELECT test.refusal($$ lu.alter_unit('a', whole_tables => 'only_here') $$);
SELECT test.refusal($$ lu.alter_unit('a', whole_tables => 'rate_0') $$);
SELECT lu.alter_unit('a', whole_tables => '{Setting, country, migration, rate}');
SELECT whole_tables FROM lu.units;
SELECT * FROM lu.why('a', 'unit_of_measure');

-- A refresh needs no instance. The first sync of an instance brings them too, with the rows that their keys need.
SELECT sum(inserted) FROM lu.refresh('a', dry_run => true);
INSERT INTO setting VALUES ('mine', 'x');
SELECT * FROM lu.sync('a', 1) ORDER BY target::text;
TABLE differing;
SELECT lu.get('a', 1);
-- Later syncs do not read them. A refresh makes them equal to the source's.
CALL test.on_source($$
    UPDATE setting SET value = 'light' WHERE name = 'theme';
    DELETE FROM migration WHERE ctid IN ('(0,1)', '(0,2)');
    INSERT INTO migration VALUES ('3') $$);
SELECT sum(inserted + updated + deleted) FROM lu.sync('a', 1);
TABLE refreshed \; TABLE differing \; TABLE refreshed;

-- A lost row goes with the stale rows that point at it, gives up its unique value, and stays for a row made here.
INSERT INTO account VALUES (100, 'dd');
CALL test.on_source($$
    DELETE FROM account WHERE id = 2;
    DELETE FROM country WHERE code <> 'nz';
    INSERT INTO country VALUES ('rs', 'Yugoslavia', 3) $$);
TABLE refreshed \; TABLE differing \; TABLE refreshed;
DELETE FROM account WHERE id = 100;
TABLE refreshed;

-- No unit prunes them, or what they need.
SELECT count(*) FROM lu.create_unit('b', 'account', 'prod');
SELECT sum(deleted) FROM lu.delete_instance('a', 1);
SELECT target, deleted FROM lu.prune('b') WHERE deleted > 0;
SELECT target, deleted FROM lu.prune('a') WHERE deleted > 0;
TABLE differing;

-- Masks apply, and travel with the unit.
SELECT lu.mask_column('setting', 'value', 'null');
TABLE refreshed \; SELECT count(value) FROM setting;
SELECT lu.export_unit('a') LIKE '%mask_column(''public.setting''%';
SELECT lu.alter_unit('a', whole_tables => '{}');
SELECT target, deleted FROM lu.prune('a') WHERE deleted > 0;

-- Declared keys count as foreign keys do, but a value without a parent keeps no row.
CALL test.on_both($$
    CREATE TABLE users (id int PRIMARY KEY);
    CREATE TABLE tags (id int PRIMARY KEY, creator_id int);
    CREATE TABLE notes (id int PRIMARY KEY, user_id int, tag_ids int[], parent_id int, old boolean) $$);
CALL test.on_source($$
    INSERT INTO users VALUES (1), (2), (3);
    INSERT INTO tags VALUES (1, 2), (2, 99), (3, NULL);
    INSERT INTO notes VALUES (1, 1, '{1}', NULL, true), (2, 1, '{1,3}', 1, false), (3, 1, '{}', NULL, true) $$);
SELECT lu.declare_key('tags', '{creator_id}', 'users', owned => false), lu.declare_key('notes', '{user_id}', 'users'),
       lu.declare_key('notes', '{tag_ids}', 'tags'), lu.declare_key('notes', '{parent_id}', 'notes');
SELECT count(*) > 0 FROM lu.create_unit('u', 'users', 'prod');
SELECT lu.filter_table('u', 'notes', 'NOT old'), lu.alter_unit('u', whole_tables => 'tags');
SET lu.max_parallel_sync_same_order = 2;
SELECT * FROM lu.sync('u', 1);
CALL test.on_source($$ DELETE FROM tags WHERE id > 1; UPDATE notes SET parent_id = NULL $$);
SELECT * FROM lu.refresh('u');
SELECT sum(inserted + updated + deleted) FROM lu.refresh('u');
\i test/regress/teardown.psql
