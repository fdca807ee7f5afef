\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TYPE tier AS ENUM ('low', 'high');
    CREATE TABLE tenant (id int PRIMARY KEY, name text NOT NULL, parent int REFERENCES tenant);
    CREATE TABLE account (tenant_id int REFERENCES tenant, id int, tier tier, login varchar(8), folder text, photo oid,
                          shout text GENERATED ALWAYS AS (upper(login)) STORED UNIQUE, PRIMARY KEY (tenant_id, id));
    CREATE TABLE file (folder text, name text);
    CREATE TABLE visit (day date PRIMARY KEY, tenant_id int NOT NULL, account_id int NOT NULL, ticket numeric(2) UNIQUE,
                        FOREIGN KEY (tenant_id, account_id) REFERENCES account);
    CREATE TABLE profile (tenant_id int PRIMARY KEY REFERENCES tenant);
    CREATE TABLE host (address inet PRIMARY KEY);
    CREATE TABLE hit (id serial PRIMARY KEY, address inet NOT NULL REFERENCES host) $$);
CALL test.on_source($$
    INSERT INTO tenant VALUES (1, 'group', NULL), (2, 'shop', 1), (3, 'till', 2);
    INSERT INTO account VALUES (3, 1, 'high', 'ann', 'home', lo_from_bytea(70001, 'face'));
    INSERT INTO file VALUES ('home', 'a'), ('home', 'a');
    INSERT INTO visit VALUES ('2024-01-01', 3, 1, 5);
    INSERT INTO profile VALUES (1);
    INSERT INTO host VALUES ('10.0.0.1');
    INSERT INTO hit VALUES (1, '10.0.0.1') $$);
CALL test.on_qa($$ INSERT INTO tenant VALUES (1, 'shop', NULL), (5, 'group', NULL), (6, 'shop', 5) $$);
SELECT count(*) > 0 AS made FROM lu.create_unit('a', 'account', source => 'prod');
SELECT FROM lu.add_population('a', 'file', 'file', 'account', '{folder}', '{folder}');
SELECT count(*) > 0 AS made FROM lu.create_unit('p', 'profile', source => 'prod');
SELECT count(*) > 0 AS made FROM lu.create_unit('h', 'host', source => 'prod');
SELECT lu.add_environment(unit, 'qa', 'qa') FROM lu.units;
\pset format unaligned
\pset tuples_only on
\set task 'SELECT id, new_id, status, reason FROM lu.run_task'
CREATE VIEW qa AS SELECT test.qa_rows($$
    SELECT ARRAY(SELECT concat_ws(' ', id, name, parent) FROM tenant ORDER BY id),
           ARRAY(SELECT concat_ws(' ', tenant_id, id, tier, login, folder, encode(lo_get(photo), 'escape')) FROM account ORDER BY id),
           ARRAY(SELECT folder FROM file ORDER BY 1),
           ARRAY(SELECT concat_ws(' ', day - '2024-01-01', tenant_id, account_id, ticket) FROM visit ORDER BY day) $$);

-- A tree of lookups is matched from its top, and an id that holds a matched key changes with it.
SELECT lu.match_by('tenant', '{parent, name}');
:task('a', 'load', '(3,1)', 'qa');
-- A column by which a row owns others changes, though it is no key. So does one behind a unique generated column.
:task('a', 'load', '(3,1)', 'qa', copies => 2, expressions => $${"account.tier": "CASE WHEN copy_number = 1 THEN 'low' ELSE tier END"}$$);
TABLE qa;
SELECT * FROM lu.placements ORDER BY new_id;
:task('a', 'load', '(3,1)', 'qa');
:task('a', 'load', '(3,1)', 'qa', new_ids => false);
\set VERBOSITY terse
:task('a', 'load', '(3,1)', 'qa', copies => 100);
\set VERBOSITY default
CALL test.on_qa($$ UPDATE tenant SET name = 'closed' WHERE id = 7 $$);
:task('a', 'load', '(3,1)', 'qa', new_ids => false);
:task('a', 'delete', '(3,1)', 'qa');
TABLE qa;

-- What cannot change needs an expression, which references follow.
:task('p', 'load', 1, 'qa', new_ids => true);
\set VERBOSITY terse
:task('h', 'load', '10.0.0.1', 'qa', new_ids => true);
\set VERBOSITY default
:task('h', 'load', '10.0.0.1', 'qa', copies => 3, expressions => '{"address": "address + least(copy_number, 2)"}');
SELECT * FROM test.qa_rows('SELECT address FROM hit ORDER BY id');
SELECT status, count(*) FROM lu.run_task('h', 'delete', '10.0.0.1', 'qa') GROUP BY 1;

-- The copies of a task that is rolled back stay, until they are taken over.
BEGIN;
:task('h', 'load', '10.0.0.1', 'qa', new_ids => true, expressions => '{"address": "address + 9"}');
ROLLBACK;
:task('h', 'load', '10.0.0.1', 'qa', new_ids => true, expressions => '{"address": "address + 9"}');
:task('h', 'delete', '10.0.0.10', 'qa', adopt => true);
SELECT * FROM test.qa_rows('SELECT count(*) FROM host');

-- A new id is spelled as the environment has it, also where it equals the original's.
CALL test.on_all('CREATE TABLE lot (id numeric PRIMARY KEY)');
CALL test.on_source('INSERT INTO lot VALUES (1.0)');
SELECT count(*) FROM lu.create_unit('l', 'lot', 'prod');
SELECT lu.add_environment('l', 'qa', 'qa');
:task('l', 'load', '1.0', 'qa', new_ids => true);
SELECT * FROM test.qa_rows('SELECT id FROM lot');

-- Large copies go in smaller batches, and a column that references a key must hold it.
CALL test.on_source($$ INSERT INTO file SELECT 'home', i FROM generate_series(1, 600) i; UPDATE visit SET ticket = NULL $$);
CALL test.on_qa('ALTER TABLE visit ALTER account_id TYPE smallint; INSERT INTO account VALUES (1, 32600)');
:task('a', 'load', '(3,1)', 'qa', copies => 170);
\i test/regress/teardown.psql
