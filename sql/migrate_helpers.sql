\i test/regress/setup.psql
\i test/regress/outcomes.psql
\i test/regress/migration.psql
-- A function's body names a helper without its schema.
CALL test.on_source($$
    CREATE FUNCTION helper(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
    CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT helper($1)';
    CREATE TABLE filled (id int, doubled int GENERATED ALWAYS AS (twice(id)) STORED);
    CREATE TABLE empty (id int);
    INSERT INTO filled VALUES (1), (2) $$);
SELECT target, rows FROM lu.clone('prod');
TABLE filled;

-- From PostgreSQL 17 on, an index can have such a function only if it got its body afterwards, and nobody can copy it.
CALL test.on_source($$
    CREATE OR REPLACE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
    CREATE UNIQUE INDEX ON filled (twice(id));
    CREATE INDEX ON empty (twice(id));
    CREATE TABLE fresh (id int);
    CREATE INDEX ON fresh (twice(id));
    CREATE OR REPLACE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT helper($1)';
    ALTER TABLE filled ADD CHECK (twice(id) > 0), ADD more int DEFAULT twice(3) $$);
SELECT current_setting('server_version_num')::int < 170000 AS can_index \gset
SET client_min_messages = warning;
SELECT object, change, safe = (:'can_index' OR change <> 'create index') AS as_far_as_possible
FROM lu.migrate('prod') ORDER BY object COLLATE "C";
SELECT count(*) = CASE WHEN :'can_index' THEN 0 ELSE 3 END AS nothing_else_is_left FROM lu.schema_diff('prod');

DROP TABLE filled, empty, fresh;
DROP FUNCTION twice, helper;
SELECT (state($$ SELECT lu.clone('prod') $$) IS NOT DISTINCT FROM '42883') <> :'can_index' AS cloned_if_possible;
SELECT count(*) = CASE WHEN :'can_index' THEN 3 ELSE 0 END AS with_its_indexes FROM pg_indexes WHERE schemaname = 'public';
\i test/regress/teardown.psql
