\i test/regress/setup.psql
\set VERBOSITY default
\set SHOW_CONTEXT never
CALL test.on_both($$
    CREATE SCHEMA sales; CREATE SCHEMA "Stock";
    CREATE TABLE "Stock".item (id serial PRIMARY KEY);
    CREATE TABLE sales.line (item int REFERENCES "Stock".item);
    CREATE TABLE sales.audit_a (id int); CREATE TABLE "Stock".audit_a (id int); CREATE TABLE sales."Audit_B" (id int);
    CREATE TABLE sales.auditor (id int);
    CREATE SEQUENCE sales.ticket; CREATE SEQUENCE "Stock".ticket $$);
CALL test.on_source($$
    INSERT INTO "Stock".item VALUES (DEFAULT), (DEFAULT); INSERT INTO sales.line VALUES (2);
    SELECT setval('sales.ticket', 10), setval('"Stock".ticket', 20), lo_from_bytea(7001, 'x');
    CREATE TABLE "Stock".line (id int); CREATE SEQUENCE sales.spare;
    CREATE SCHEMA other; CREATE TABLE other.thing (id int) $$);

-- Several schemas, with their sequences, the large objects and one notice.
SELECT target, wave, rows FROM lu.load('prod', schemas => '{" SALES ", Stock, sales}');
SELECT nextval('sales.ticket'), nextval('"Stock".ticket'), nextval('"Stock".item_id_seq'), lo_get(7001);
-- Only '*' looks at the source's other schemas.
SELECT count(*) FROM lu.load_plan('prod', schemas => '*');
CALL test.on_source($$ DROP TABLE "Stock".line, other.thing; DROP SEQUENCE sales.spare; SELECT lo_unlink(7001) $$);
SELECT count(*) FROM lu.load_plan('prod', schemas => 'Stock');
SELECT count(*) FROM lu.load_plan('prod', schemas => ARRAY['sales'::regnamespace, 'public']);
SELECT count(*) FROM lu.load('prod', schemas => '{}');

-- Names and patterns to exclude.
CREATE FUNCTION test.without(VARIADIC text[]) RETURNS text LANGUAGE sql
    AS $$ SELECT string_agg(target::text, ' ') FROM lu.load_plan('prod', schemas => '*', exclude => $1) $$;
SELECT test.without('audit_*');
SELECT test.without('audit_a');
SELECT test.without('Audit_?');
SELECT test.without('"Audit"*');
SELECT test.without(' Sales . * ');
SELECT test.without('*.audit*', 'nothing*');
CALL test.on_both($$ CREATE TABLE sales."audit*" (id int) $$);
SELECT test.without('audit*');
SELECT test.without('sales.audit*');
SELECT test.without('"nothing*"');

-- A schema that the role may not use has to be left out.
CREATE ROLE regress_loader;
GRANT USAGE ON FOREIGN SERVER prod TO regress_loader;
GRANT USAGE ON SCHEMA lu, "Stock" TO regress_loader;
GRANT ALL ON ALL TABLES IN SCHEMA sales, "Stock" TO regress_loader;
GRANT ALL ON ALL SEQUENCES IN SCHEMA sales, "Stock" TO regress_loader;
CREATE USER MAPPING FOR regress_loader SERVER prod
    OPTIONS (user :'source_user', password :'source_password', password_required 'false');
SET ROLE regress_loader;
SELECT test.without('*.audit_*');
SELECT test.without('sales.*');
RESET ROLE;

SELECT lu.load('prod');
SELECT lu.load('prod', 'sales', schemas => '*');
SELECT lu.load('prod', schemas => '{sales, nowhere}');
SELECT lu.load('prod', schemas => '{sales, NULL}');
SELECT lu.load('prod', schemas => '{public, test}');
SELECT lu.load('prod', schemas => '{sales, Stock}', source_schema => 'other');

-- A snapshot that the user has exported, read by the caller and by workers.
CALL test.on_source($$ INSERT INTO sales.auditor SELECT generate_series(1, 3000); ANALYZE sales.auditor $$);
SELECT test.dblink_connect('exporter', test.source());
SELECT name AS snapshot
FROM test.dblink('exporter', 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()') AS s(name text) \gset
CALL test.on_source($$ DELETE FROM sales.auditor WHERE id > 5; INSERT INTO sales.line VALUES (1) $$);
SELECT estimated_rows FROM lu.load_plan('prod', tables => 'sales.line', exact_counts => true, snapshot => :'snapshot');
SELECT target, slices, rows FROM lu.load('prod', tables => '{sales.auditor, sales.line}', when_not_empty => 'replace',
                                         workers => 2, min_slice_rows => 1000, snapshot => lower(:'snapshot') || ' ');
CALL test.on_source($$ TRUNCATE sales.line; DROP TABLE sales.audit_a; CREATE TABLE sales.audit_a (id int) $$);
CREATE FUNCTION test.refusal(target text, snapshot text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lu.load('prod', tables => target, when_not_empty => 'replace', snapshot => snapshot);
    RETURN 'none';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ': ' || regexp_replace(SQLERRM, '[0-9A-F]{8}-[0-9A-F-]+', 'S');
END $$;
SELECT test.refusal(target, :'snapshot') FROM unnest('{sales.line, sales.audit_a, sales.auditor}'::text[]) AS target;
SELECT test.dblink_exec('exporter', 'COMMIT'), test.dblink_disconnect('exporter');
SELECT test.refusal('sales.line', name) FROM unnest(ARRAY[:'snapshot', $$'; --$$, '']) AS name;
SELECT count(*) FROM sales.line;
\i test/regress/teardown.psql
DROP ROLE regress_loader;
