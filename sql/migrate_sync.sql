\i test/regress/setup.psql
\i test/regress/outcomes.psql
\i test/regress/migration.psql
CALL test.on_both($$
    CREATE TABLE country (id int PRIMARY KEY);
    CREATE TABLE customer (id int PRIMARY KEY, country_id int REFERENCES country);
    CREATE TABLE visit (customer_id int REFERENCES customer);
    CREATE TABLE rate (id int PRIMARY KEY) $$);
CALL test.on_source($$
    INSERT INTO country VALUES (1); INSERT INTO customer VALUES (1, 1), (2, 1), (3, 1);
    INSERT INTO visit VALUES (2), (2); INSERT INTO rate VALUES (1) $$);
SELECT count(*) FROM lu.create_unit('customer', 'customer', source => 'prod');
SELECT lu.alter_unit('customer', max_age => '1 day');
SELECT changes($$ lu.sync('customer', '{2,3}') $$), (SELECT rows FROM lu.load('prod', tables => 'rate'));

CALL test.on_source($$
    CREATE TABLE plan (id int PRIMARY KEY); INSERT INTO plan VALUES (7);
    CREATE TABLE invoice (id int PRIMARY KEY, customer_id int REFERENCES customer); INSERT INTO invoice VALUES (1, 2);
    ALTER TABLE customer ALTER id TYPE bigint, ADD name text, ADD plan_id int REFERENCES plan, ADD number serial UNIQUE;
    UPDATE customer SET name = 'c' || id, plan_id = 7;
    ALTER TABLE customer ALTER name SET NOT NULL;
    ALTER TABLE country ADD code text; UPDATE country SET code = 'NZ';
    ALTER TABLE visit ADD page text; UPDATE visit SET page = 'home';
    ALTER TABLE rate ADD percent int; UPDATE rate SET percent = 15 $$);
SELECT test.migrate();
SELECT count(*) FROM lu.discover('customer');
SELECT changes($$ lu.sync('customer', 2) $$);
SELECT lu.get('customer', 2, 'off');
SELECT changes($$ lu.refresh('customer') $$);
SELECT * FROM test.differences('SELECT * FROM customer WHERE id > 1');
SELECT updated FROM lu.load('prod', tables => 'rate', when_not_empty => 'mirror');
TABLE rate;
SELECT test.finish();

-- A new column alone makes a fresh instance due, in any session.
CALL test.on_source($$ ALTER TABLE country ADD name text; UPDATE country SET name = 'New Zealand' $$);
SELECT test.migrate();
\connect
SELECT bool_and(definition_changed) FROM lu.instances;
SELECT lu.get('customer', 3) -> '_referenced' -> 'country';
SELECT test.migrate();
SELECT definition_changed FROM lu.instances WHERE id = '3';

-- Rows that were loaded still count as the source's after their table has been rewritten.
CALL test.on_source($$ ALTER TABLE rate ALTER id TYPE bigint, ADD name text; UPDATE rate SET name = 'GST' $$);
SELECT test.migrate();
SELECT count(*) FROM lu.create_unit('rate', 'rate', source => 'prod');
SELECT changes($$ lu.sync('rate', 1) $$);

-- An ordinary role sees the differences, and changes what it owns, all or nothing.
CREATE ROLE regress_migrator;
GRANT USAGE ON FOREIGN SERVER prod TO regress_migrator;
GRANT CREATE ON SCHEMA public TO regress_migrator;
CREATE USER MAPPING FOR regress_migrator SERVER prod OPTIONS (user :'source_user', password_required 'false');
\if :source_has_password
    ALTER USER MAPPING FOR regress_migrator SERVER prod OPTIONS (ADD password :'source_password');
\endif
ALTER TABLE rate OWNER TO regress_migrator;
ALTER TABLE rate ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CALL test.on_source($$ ALTER TABLE rate ADD since date, ADD CHECK (percent > 0); ALTER TABLE visit ADD at date;
                       CREATE TABLE tax (id int PRIMARY KEY) $$);
SET ROLE regress_migrator;
SELECT refusal($$ lu.migrate('prod') $$);
SELECT test.migrate(exclude => '{visit}');
RESET ROLE;
SELECT relowner::regrole FROM pg_class WHERE relname = 'tax';

-- A new table that the source's role may not read is listed, and holds up no other.
CALL test.on_source($$ CREATE TABLE secret (id int PRIMARY KEY); CREATE TABLE leak (id int REFERENCES secret);
                       GRANT SELECT ON leak TO regress_migrator $$);
ALTER SERVER prod OPTIONS (ADD options '-c role=regress_migrator');
SELECT test.migrate(exclude => '{visit,rate}');
\i test/regress/teardown.psql
DROP ROLE regress_migrator;
