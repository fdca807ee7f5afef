\i test/regress/setup.psql
\i test/regress/refusal.psql
CALL test.on_both($$
    CREATE TABLE customer (id int PRIMARY KEY, email varchar(40) COLLATE "POSIX", tags text[], extra json);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer);
    CREATE TABLE pair (a int, b int, PRIMARY KEY (a, b));
    CREATE DOMAIN code AS char(3);
    CREATE TABLE "Mixed Case" ("Code" code PRIMARY KEY);
    CREATE TABLE charge (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE charge_0 PARTITION OF charge FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE VIEW customer_view AS TABLE customer $$);
CALL test.on_source($$
    CREATE SCHEMA "Old";
    CREATE TABLE "Old".customer (id int);
    CREATE TABLE "Old".orders (id int, customer_id int);
    CREATE TABLE "Old".clients (id int) $$);
CREATE TABLE only_here (id int PRIMARY KEY);
CREATE TEMP TABLE scratch (id int PRIMARY KEY);

SELECT * FROM lu.create_unit('customer', 'public.customer', source => 'prod');
SELECT * FROM lu.units;
SELECT * FROM lu.populations ORDER BY population;

-- Names as people type them
SELECT population FROM lu.create_unit(' a ', ' Public.Customer ', ' PROD', id_column => 'ID', exclude => '{Orders}');
SELECT population FROM lu.create_unit('b', 'customer'::regclass, 'prod', exclude => ARRAY['orders']);
SELECT population FROM lu.create_unit('c', 'customer'::text, 'prod', exclude => ARRAY['orders'::regclass]);
SELECT population FROM lu.create_unit('d''; --', 'Mixed Case', 'prod', id_column => 'code', source_schema => 'PUBLIC');
SELECT population FROM lu.create_unit('e', 'customer', 'prod', source_schema => 'Old', source_table => 'Clients',
                                      discover => false);
PREPARE untyped AS SELECT population FROM lu.create_unit($1, $2, $3, exclude => $4);
EXECUTE untyped('f', 'charge', 'prod', '{}');
SELECT unit, root, id_column, source, source_schema, exclude FROM lu.units ORDER BY 1;
SELECT source_table FROM lu.populations WHERE unit = 'e';
SELECT population FROM lu.plan(' A');

-- An id column needs no unique index. The instance table has its base type and its collation.
SELECT population FROM lu.create_unit('by_email', 'customer', 'prod', id_column => 'email', discover => false);
SELECT u.name, format_type(atttypid, atttypmod), attcollation::regcollation, reloptions
FROM lu.unit_definition u JOIN pg_attribute ON attrelid = instance_table AND attname = 'id'
JOIN pg_class c ON c.oid = attrelid WHERE u.name IN ('by_email', 'customer', 'd''; --') ORDER BY 1;

-- Bad input
SELECT test.refusal($$ lu.create_unit('x', 'public.nothing', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', 'no.such.."name', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', NULL, 'prod') $$);
SELECT test.refusal($$ lu.create_unit(NULL, 'customer', 'prod') $$);
SELECT test.refusal($$ lu.create_unit(' ', 'customer', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('customer', 'customer', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer_view', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', 'charge_0', 'prod') $$);
SELECT left(test.refusal($$ lu.create_unit('x', 'scratch', 'prod') $$), 5);
SELECT test.refusal($$ lu.create_unit('x', 'lu.unit_definition', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', 'pair', 'prod', id_column => '{a,a}') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer', 'prod', id_column => 'nothing') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer', 'prod', id_column => 'extra') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer', 'prod', id_column => 'tags') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer', 'prod', exclude => '{nothing}') $$);
SELECT test.refusal($$ lu.create_unit('x', 'only_here', 'prod') $$);
SELECT test.refusal($$ lu.create_unit('x', 'customer', 'nowhere') $$);
CREATE SERVER closed FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'source_host', port :'source_port', dbname 'lu_regress_none');
SELECT left(test.refusal($$ lu.create_unit('x', 'customer', 'closed') $$), 5);
CREATE USER MAPPING FOR CURRENT_USER SERVER closed;
SELECT left(test.refusal($$ lu.create_unit('x', 'customer', 'closed') $$), 5);
SELECT test.refusal($$ lu.plan('x') $$);
SELECT test.refusal($$ lu.discover('x') $$);
SELECT test.refusal($$ lu.drop_unit('x') $$);

-- Settings. Only those that can change a sync's result raise the revision.
CREATE FUNCTION "Is due"(unit text, population text, id text, last_sync timestamptz) RETURNS boolean RETURN true;
CREATE FUNCTION wrong(text, text, text, timestamptz) RETURNS int RETURN 1;
CREATE VIEW settings AS
SELECT source_schema, exclude, search_path, triggers, allow_row_security, sync_method, max_age, decision, sync_timeout,
       revision
FROM lu.units WHERE unit = 'customer';
SELECT lu.alter_unit('customer', max_age => '36 hours', sync_timeout => '1.5 s', exclude => '{orders}') \; TABLE settings;
SELECT lu.alter_unit('customer', decision => '"Is due"', sync_timeout => '0', exclude => '{}') \; TABLE settings;
SELECT lu.alter_unit('customer', sync_method => ' None') \; TABLE settings;
SELECT lu.alter_unit('customer', decision => 'public."Is due"(unit text, text, text, timestamptz)') \; TABLE settings;
BEGIN; SELECT lu.alter_unit('customer', decision => '') \; TABLE settings;
SELECT lu.alter_unit('customer', max_age => '1 h'), lu.alter_unit('customer', decision => '') \; TABLE settings; ROLLBACK;
SELECT lu.alter_unit('customer', sync_method => '', triggers => 'FIRE', allow_row_security => true) \; TABLE settings;
SELECT lu.alter_unit('customer', source_schema => 'Old', search_path => 'pg_temp, "$user", "Old", Public') \; TABLE settings;
SELECT lu.alter_unit('customer', source_schema => '') \; TABLE settings;

-- An edit that changes nothing writes nothing.
SELECT xmin AS version FROM lu.unit_definition WHERE name = 'customer' \gset
SELECT lu.alter_unit('customer', source => 'prod', triggers => 'fire'), lu.enable_population('customer', 'orders');
SELECT count(*) FROM lu.discover('customer');
SELECT xmin = :'version' FROM lu.unit_definition WHERE name = 'customer';

SELECT test.refusal($$ lu.alter_unit('customer', triggers => 'sometimes') $$);
SELECT test.refusal($$ lu.alter_unit('customer', sync_method => 'decision') $$);
SELECT test.refusal($$ lu.alter_unit('customer', sync_method => 'none', max_age => '1 h') $$);
SELECT test.refusal($$ lu.alter_unit('customer', max_age => '1 h', decision => '"Is due"') $$);
SELECT test.refusal($$ lu.alter_unit('customer', max_age => '-1 s') $$);
SELECT test.refusal($$ lu.alter_unit('customer', sync_timeout => '100000 years') $$);
SELECT test.refusal($$ lu.alter_unit('customer', decision => 'nothing') $$);
SELECT test.refusal($$ lu.alter_unit('customer', decision => 'wrong') $$);
SELECT test.refusal($$ lu.alter_unit('customer', search_path => 'a b') $$);
SELECT test.refusal($$ lu.alter_unit('customer', source_schema => 'nothing') $$);

-- lu.plan reads no source, and dropping a unit leaves the rows.
INSERT INTO customer VALUES (1);
DROP SERVER prod CASCADE;
SELECT population, source FROM lu.plan('customer');
SELECT lu.drop_unit('customer');
SELECT count(*), to_regclass('lu.customer_instances') IS NULL FROM customer;
SELECT count(*) FROM lu.populations WHERE unit = 'customer';

-- Everything has a comment, and the extension takes its instance tables with it.
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'lu_population') AND classid <> 'pg_type'::regclass
  AND (classid, objid) NOT IN (SELECT classoid, objoid FROM pg_description);
DROP VIEW settings;
DROP EXTENSION lu_population;
SELECT count(*) FROM pg_class WHERE relnamespace = 'lu'::regnamespace;
\i test/regress/teardown.psql
