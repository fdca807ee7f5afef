\i test/regress/setup.psql
CALL test.on_both($$
    CREATE TABLE country (code text PRIMARY KEY);
    CREATE TABLE customer (id int PRIMARY KEY, country text REFERENCES country, email text, boss int REFERENCES customer);
    CREATE TABLE "Order's" (id int PRIMARY KEY, "Who" int REFERENCES customer, note text);
    CREATE TABLE visit (customer_id int REFERENCES customer);
    CREATE TABLE audit (customer_id int REFERENCES customer) $$);
CALL test.on_source($$
    CREATE SCHEMA "Old";
    CREATE TABLE "Old"."Orders" (LIKE "Order's");
    INSERT INTO customer VALUES (1, NULL, 'a@example.com') $$);
CREATE ROLE regress_lu_runner;
CREATE FUNCTION is_due(unit text, population text, id text, last_sync timestamptz) RETURNS boolean RETURN true;
CREATE FUNCTION hidden(id int) RETURNS text RETURN 'user' || id;

\pset format unaligned
\pset tuples_only on
SELECT count(*) FROM lu.create_unit('customer', 'customer', 'prod', exclude => '{audit}');
SELECT lu.drop_population('customer', 'visit');
SELECT lu.add_population('customer', 'archive', '"Order''s"', parent => 'customer', source_table => '"Old"."Orders"',
                         filter => $$note <> 'it''s \ $1'$$, mode => 'insert', exec_order => 7, decision => 'is_due');
SELECT lu.add_population('customer', 'notes', '"Order''s"', parent => 'customer', local => true, mode => 'update',
                         query => 'SELECT id, "Who", upper(note) AS note FROM "Order''s" -- shout', exec_order => 9);
SELECT lu.disable_population('customer', 'notes'), lu.grant_unit('customer', 'regress_lu_runner');
SELECT lu.alter_unit('customer', max_age => '1 day', sync_timeout => '90 s', triggers => 'fire');
SELECT lu.skip_column('customer', 'email', 'hidden(id)');
SELECT count(*) FROM lu.discover('customer');

SELECT lu.export_unit('customer') AS script \gset
\echo :script
CREATE VIEW definition AS
SELECT p::text FROM lu.populations AS p UNION ALL SELECT (to_jsonb(u) - 'revision')::text FROM lu.units AS u
UNION ALL SELECT s::text FROM lu.skipped_columns AS s;
CREATE TABLE original AS TABLE definition;
CREATE VIEW differences AS (TABLE definition EXCEPT TABLE original) UNION ALL (TABLE original EXCEPT TABLE definition);

-- Running it where the unit exists changes nothing.
SELECT sum(inserted) FROM lu.sync('customer', 1);
SELECT lu.run_on_node(:'script');
SELECT id, definition_changed FROM lu.instances;
TABLE differences;

-- It takes edits back, and keeps the instances.
SELECT lu.drop_population('customer', 'archive'), lu.revoke_unit('customer', 'regress_lu_runner'),
       lu.add_population('customer', 'extra', 'audit', parent => 'customer'), lu.alter_unit('customer', sync_method => 'none');
SELECT lu.run_on_node(:'script');
SELECT id FROM lu.instances;
TABLE differences;

-- It recreates the unit, under any search_path. Discovery still knows what was dropped.
SELECT lu.drop_unit('customer'), lu.unskip_column('customer', 'email');
SET search_path = '';
SELECT lu.run_on_node(:'script');
RESET search_path;
SELECT count(*) FROM lu.discover('customer');
TABLE differences;
SELECT lu.export_unit('customer') = :'script' AS is_stable;

-- A definition that breaks a rule changes nothing.
SELECT lu.define_unit('customer', 'country', 'code', 'prod', ARRAY[lu.population('country', 'country')]);
SELECT lu.define_unit('customer', 'customer', 'id', 'prod',
                      ARRAY[lu.population('customer', 'customer'), lu.population('visit', 'visit', 1, 'customer')]);
SELECT lu.define_unit('other', 'customer', 'id', 'prod', '{}');
SELECT lu.define_unit('other', 'customer', 'id', 'prod', ARRAY[lu.population('customer', 'customer', mode => 'x')]);
SET ROLE regress_lu_runner;
SELECT lu.define_unit('customer', 'customer', 'id', 'prod', ARRAY[lu.population('customer', 'customer')]);
RESET ROLE;
SELECT lu.export_unit('nobody');
TABLE differences;

-- The owner of a unit need not own its tables to repeat what is in place, but must to change it.
CREATE ROLE regress_lu_owner;
GRANT USAGE ON FOREIGN SERVER prod TO regress_lu_owner;
GRANT ALL ON ALL TABLES IN SCHEMA public TO regress_lu_owner;
CREATE USER MAPPING FOR regress_lu_owner SERVER prod
    OPTIONS (user :'source_user', password :'source_password', password_required 'false');
CREATE FUNCTION blank(value text) RETURNS text RETURN '';
ALTER TABLE "Order's" ADD remark text;
SELECT lu.drop_unit('customer'), lu.mask_column('"Order''s"', 'note', 'constant', 'hidden'),
       lu.mask_column('"Order''s"', 'remark', 'function', 'blank');
SET ROLE regress_lu_owner;
SELECT count(*) FROM lu.create_unit('theirs', 'customer', 'prod');
SELECT lu.export_unit('theirs') AS script \gset
SELECT :'script' ~ 'skip_column.*mask_column' AS has_both, lu.run_on_node(:'script');
SELECT lu.skip_column('customer', 'email', 'NULL');
SELECT lu.mask_column('"Order''s"', 'note', 'constant', 'other');
SELECT lu.drop_unit('theirs');
RESET ROLE;

DROP OWNED BY regress_lu_owner;
DROP ROLE regress_lu_runner, regress_lu_owner;
\i test/regress/teardown.psql
