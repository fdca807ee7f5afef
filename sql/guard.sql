\i test/regress/setup.psql
\i test/regress/refusal.psql
SET client_min_messages = warning;
CREATE FUNCTION stops(call text) RETURNS text RETURN split_part(test.refusal(call), E'\n', 1);
CREATE FUNCTION load(name text) RETURNS text
RETURN stops(format($$ count(*) FROM lu.load('prod', tables => %L, when_not_empty => 'mirror') $$, name));
CREATE VIEW sync AS SELECT stops($$ count(*) FROM lu.sync('c', 1) $$);

-- A tsvector stops a sync, unless it is generated.
CALL test.on_both($$
    CREATE DOMAIN words AS tsvector;
    CREATE TABLE customer (id int PRIMARY KEY, email text, town text, search tsvector NOT NULL, tags words[],
                           computed tsvector GENERATED ALWAYS AS (to_tsvector('simple', email)) STORED) $$);
CALL test.on_source($$ INSERT INTO customer VALUES (1, 'one@raw.org', 'Oslo', 'raw', '{tag}') $$);
SELECT count(*) FROM lu.create_unit('c', 'customer', source => 'prod');
SELECT lu.mask_column('customer', 'email', 'email');
SELECT test.refusal($$ lu.sync('c', 1) $$);
SELECT lu.mask_column('public.customer', 'search', 'constant', ''), lu.allow_column('Customer', ' TAGS ');
TABLE sync;
SELECT town, search, tags, computed::text ~ 'raw' FROM customer;

-- The words that are stored already do not leave by a task that needs no sync.
SELECT lu.disallow_column('customer', 'tags');
SELECT stops($$ count(*) FROM lu.run_task('c', 'extract', 1, version => 'v', sync_policy => 'never') $$);
SELECT lu.allow_column('customer', 'tags');
SELECT status FROM lu.run_task('c', 'extract', 1, version => 'v', sync_policy => 'never');
SELECT lu.drop_version('c', 'v');

-- So does a new column, once the source has it. What copies nothing goes on.
ALTER TABLE customer ADD "it's" text;
TABLE sync;
CALL test.on_source($$ ALTER TABLE customer ADD "it's" text DEFAULT 'raw' $$);
TABLE sync;
SELECT load('customer'), stops($$ lu.refresh('c') $$) ~ '^55000';
SELECT stops($$ lu.prune('c') $$), stops($$ lu.compare('prod', tables => 'customer') $$), stops($$ lu.source_ids('c') $$);
-- Neither another mask nor a rename passes it.
SELECT lu.mask_column('customer', 'town', 'text'), lu.unmask_column('customer', 'town');
CALL test.on_both($$ ALTER TABLE customer RENAME "it's" TO memo; ALTER TABLE customer RENAME town TO city;
                     ALTER TABLE customer RENAME tags TO labels $$);
TABLE sync;
SELECT lu.skip_column('customer', 'memo');
TABLE sync;
SELECT lu.unskip_column('customer', 'memo');
TABLE sync;
SELECT lu.allow_column('customer', 'memo');
TABLE sync;
SELECT * FROM lu.allowed_columns ORDER BY 2;
SELECT lu.disallow_column('customer', 'memo');
TABLE sync;
SELECT lu.guard_table('customer');
TABLE sync;
ALTER TABLE customer DROP city, ADD city text, DROP labels, ADD labels words[];
TABLE sync;
SELECT lu.guard_table('customer');
TABLE sync;
SELECT lu.allow_column('customer', 'labels');

-- Each statement of the hint runs as it is, and lets the sync through.
CALL test.on_source($$ ALTER TABLE customer ADD born date NOT NULL DEFAULT '1990-01-01', ADD extra jsonb DEFAULT '1' $$);
CALL test.on_both($$
    ALTER TABLE customer ADD token uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(), ADD home point NOT NULL DEFAULT '(1,2)',
        ADD ages int4range NOT NULL DEFAULT '[1,2)', ADD flags bit(3) NOT NULL DEFAULT '101' $$);
SELECT count(*) FROM lu.migrate('prod', exclude => 'test.*') WHERE safe AND change = 'add column';
ALTER TABLE customer ALTER born DROP DEFAULT;
SELECT test.refusal($$ lu.sync('c', 1) $$) AS refusal \gset
SELECT :'refusal';
BEGIN;
SELECT (regexp_matches(:'refusal', 'SELECT lu.mask[^;]*', 'g'))[1] \gexec
TABLE sync;
ROLLBACK;
BEGIN;
SELECT (regexp_matches(:'refusal', 'SELECT lu.skip[^;]*', 'g'))[1] \gexec
TABLE sync;
ROLLBACK;

CALL test.on_both($$ ALTER TABLE customer DROP token, DROP home, DROP ages, DROP flags $$);

-- An import passes the same columns, and none that only its own table has.
SELECT lu.allow_column('customer', 'born'), lu.export_rules() = '';
SELECT lu.export_unit('c') AS script \gset
SELECT (regexp_matches(:'script', '(?n)^SELECT lu.(?:allow|guard).*', 'g'))[1];
SELECT lu.drop_unit('c');
ALTER TABLE customer RENAME TO former;
CREATE TABLE customer (LIKE former INCLUDING ALL);
DROP TABLE former;
CALL test.on_both('ALTER TABLE customer ADD later text');
:script
SELECT lu.export_unit('c') = :'script';
TABLE sync;

-- Partitions and children are guarded like their parents, also after they leave.
CALL test.on_both($$
    CREATE TABLE visit (id int, name text, place text) PARTITION BY LIST (id);
    CREATE TABLE visit_1 PARTITION OF visit DEFAULT;
    CREATE TABLE person (id int, name text);
    CREATE TABLE early (rank int) INHERITS (person);
    CREATE TABLE joiner (id int, name text, badge text) $$);
SELECT lu.mask_column('visit', 'name', 'name'), lu.mask_column('person', 'name', 'name');
CALL test.on_both($$
    ALTER TABLE visit ADD note text; CREATE TABLE late (pin text) INHERITS (person); ALTER TABLE joiner INHERIT person $$);
SELECT name, load(name) FROM unnest('{visit, visit_1, early, late, joiner}'::text[]) AS name;
SELECT lu.allow_column('late', 'pin'), lu.allow_column('joiner', 'badge');
CALL test.on_both($$
    ALTER TABLE person ADD age int; CREATE TABLE last () INHERITS (person);
    ALTER TABLE last NO INHERIT person; ALTER TABLE visit DETACH PARTITION visit_1 $$);
SELECT load('person');
SELECT lu.allow_column('person', 'age');
SELECT name, load(name) FROM unnest('{person, last, visit_1}'::text[]) AS name;
DROP TABLE visit_1, last, joiner;
SELECT lu.skip_column('visit', 'place');
SELECT lu.export_rules() AS rules \gset
SELECT :'rules';
:rules
SELECT lu.export_rules() = :'rules';

-- The masks of a dump of version 0.1.0 come without guards.
DELETE FROM lu.guard_definition WHERE target = 'visit'::regclass;
CALL test.on_both('CREATE TABLE visit_2 PARTITION OF visit DEFAULT');
SELECT load('visit');
CALL test.on_both('ALTER TABLE visit ADD later text');
SELECT load('visit');

-- Only the owner decides, but anybody may repeat what is in place.
CREATE ROLE regress_other;
SET ROLE regress_other;
SELECT stops($$ lu.allow_column('visit', 'later') $$), stops($$ lu.guard_table('visit') $$);
SELECT stops($$ lu.disallow_column('person', 'age') $$), stops($$ lu.allow_column('person', 'age') $$);
SELECT stops($$ lu.set_masking_key('mine') $$);
RESET ROLE;
CREATE TABLE plain (id int);
SELECT stops($$ lu.guard_table('plain') $$), stops($$ lu.allow_column('plain', 'nothing') $$);
DROP TABLE visit, person, customer CASCADE;
SELECT count(*) FROM lu.guard_definition;

-- The secret alone decides the results, and cannot change under masked rows or versions.
CALL test.on_both('CREATE TABLE member (id int PRIMARY KEY, email text, note text)');
CALL test.on_source($$ INSERT INTO member VALUES (1, 'one@raw.org', 'raw') $$);
SELECT count(*) FROM lu.create_unit('m', 'member', source => 'prod');
ALTER TABLE member OWNER TO regress_other;
SELECT lu.mask_column('member', 'email', 'email'), lu.mask_column('member', 'note', 'constant', 'none');
ALTER TABLE member OWNER TO CURRENT_USER;
SELECT lu.set_masking_key('first'), stops($$ lu.set_masking_key(' ') $$), stops($$ lu.set_masking_key(NULL) $$);
SELECT status FROM lu.run_task('m', 'extract', 1, version => 'v1');
SELECT email AS first FROM member \gset
SELECT lu.set_masking_key('first');
DO $$ BEGIN PERFORM lu.set_masking_key('second'); END $$;
UPDATE member SET email = NULL;
SELECT test.refusal($$ lu.set_masking_key('second') $$);
SELECT lu.drop_version('m', 'v1');
ALTER DATABASE lu_regress_target OWNER TO regress_other;
SET ROLE regress_other;
SELECT lu.set_masking_key('second');
RESET ROLE;
SELECT updated FROM lu.sync('m', 1);
SELECT email <> :'first' FROM member;
CALL test.on_source($$
    CREATE EXTENSION lu_population;
    SELECT lu.set_masking_key('first'), lu.mask_column('member', 'email', 'email') $$);
SELECT "row" = format('(%s)', :'first') FROM test.source_rows('SELECT email FROM member') AS "row";
\i test/regress/teardown.psql
DROP ROLE regress_other;
