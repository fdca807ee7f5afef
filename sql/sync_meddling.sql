-- Whatever a trigger does during a call, and whatever the definitions hold, there is no crash and no internal error.
\i test/regress/setup.psql
\i test/regress/refusal.psql
SET client_min_messages = error;
CALL test.on_both($$
    CREATE DOMAIN words AS text;
    CREATE TABLE shop (id int PRIMARY KEY, name text);
    CREATE TABLE ware (id int PRIMARY KEY, name text);
    CREATE TABLE sale (id int PRIMARY KEY, shop_id int REFERENCES shop, ware_id int REFERENCES ware, note words, memo text) $$);
CALL test.on_source($$
    INSERT INTO shop VALUES (1, 'a'), (2, 'b'); INSERT INTO ware VALUES (1, 'a');
    INSERT INTO sale VALUES (1, 1, 1, 'a'), (2, 1, 1, 'a'), (3, 2, 1, 'a') $$);
SELECT count(*) FROM lu.create_unit('s', 'shop', source => 'prod');
SELECT lu.mask_column('ware', 'name', 'name'), lu.skip_column('sale', 'memo', 'id');
SELECT status FROM lu.run_task('s', 'extract', 1, version => 'v1');
CALL test.on_source($$
    UPDATE shop SET name = 'new'; UPDATE sale SET note = 'new' WHERE id = 1; UPDATE sale SET id = 4 WHERE id = 2 $$);

-- The SQLSTATE of a call after a change. Both are rolled back.
CREATE FUNCTION outcome(change text, call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    has_changed boolean := false;
BEGIN
    EXECUTE change;
    has_changed := true;
    EXECUTE call;
    RAISE SQLSTATE 'OK000';
EXCEPTION WHEN OTHERS THEN
    RETURN CASE WHEN NOT has_changed THEN NULL WHEN SQLSTATE = 'OK000' THEN 'ok'
                WHEN SQLSTATE = 'XX000' THEN SQLERRM ELSE SQLSTATE END;
END $$;

CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF pg_trigger_depth() = 1 THEN
        EXECUTE TG_ARGV[0];
    END IF;
    RETURN coalesce(NEW, OLD);
END $$;
SELECT command, string_agg(outcome(format($$
        CREATE TRIGGER meddle %s INSERT OR UPDATE OR DELETE ON shop FOR EACH ROW EXECUTE FUNCTION meddle(%L);
        ALTER TABLE shop ENABLE ALWAYS TRIGGER meddle $$, timing, command), 'SELECT ' || call), ' ' ORDER BY call, timing DESC)
FROM unnest(ARRAY[$$SELECT lu.drop_unit('s')$$, $$SELECT lu.drop_population('s', 'ware')$$,
        $$SELECT lu.mask_column('sale', 'note', 'text')$$, $$SELECT lu.unmask_column('ware', 'name')$$,
        $$SELECT lu.skip_column('sale', 'note')$$, $$SELECT lu.sync('s', 1)$$, $$SELECT lu.delete_instance('s', 1)$$,
        $$SELECT lu.load('prod', tables => '{shop,sale}', when_not_empty => 'merge', workers => 0)$$,
        'DELETE FROM sale', $$UPDATE sale SET note = 'own'$$, $$UPDATE shop SET name = 'own'$$, 'TRUNCATE sale',
        'ALTER TABLE sale ALTER note TYPE int USING 1', 'DROP TABLE sale', 'DROP FUNCTION meddle CASCADE',
        'DROP DOMAIN words CASCADE',
        'ALTER TABLE sale DROP CONSTRAINT sale_pkey', 'CREATE INDEX ON sale (note)', 'DELETE FROM lu.s_instances',
        'DROP TABLE lu.s_instances', 'DROP TABLE lu.s_tasks', 'DROP SERVER prod CASCADE', 'DROP EXTENSION lu_population'])
        WITH ORDINALITY AS commands(command, place),
    unnest(ARRAY[$$lu.sync('s', 1)$$, $$lu.delete_instance('s', 1)$$, $$lu.run_task('s', 'extract', 1, version => 'v2')$$,
        $$lu.run_task('s', 'generate', count => 1)$$]) AS call,
    unnest('{BEFORE,AFTER}'::text[]) AS timing
GROUP BY place, command ORDER BY place;

-- A decision function runs before anything is opened for writing.
CREATE FUNCTION decide(text, text, text, timestamptz) RETURNS boolean LANGUAGE plpgsql
AS $$ BEGIN EXECUTE current_setting('test.command'); RETURN false; END $$;
SELECT outcome(format($$SELECT lu.alter_unit('s', decision => 'decide'); SET LOCAL test.command = %L$$, command),
               $$SELECT lu.get('s', 1)$$)
FROM unnest(ARRAY[$$SELECT lu.drop_unit('s')$$, 'DROP TABLE sale', 'ALTER TABLE sale DROP note']) AS command;

-- A source's error need not have a message.
CALL test.on_source($$
    CREATE FUNCTION mute() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RAISE '''' USING ERRCODE = ''55000''; END' $$);
SELECT outcome($$SELECT lu.alter_population('s', 'sale', source_filter => 'mute()')$$, $$SELECT lu.sync('s', 1)$$);

-- Each column of the definitions gets odd values, and each row goes missing. Only internal errors are listed.
CREATE TEMP TABLE damage AS
WITH dumped AS (SELECT oid FROM pg_class WHERE relkind = 'r' AND pg_relation_size(oid) > 0
                AND oid IN (SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'lu_population'))
SELECT format('UPDATE %s SET %I = %L', attrelid::regclass, attname, value) AS change
FROM dumped JOIN pg_attribute ON attrelid = oid AND attnum > 0
JOIN (VALUES ('text'::regtype, 'odd'), ('text[]', '{}'), ('regclass', 'pg_am_oid_index'), ('regclass', 'ware'),
             ('bool', 't'), ('int', '-1'), ('interval', '-1 year'))
    AS odd(type, value) ON type = atttypid
UNION ALL SELECT format('DELETE FROM lu.population_definition WHERE name IN (%s)', names)
FROM unnest(ARRAY[$$'shop'$$, $$'sale'$$, $$'ware'$$, 'name']) AS names
UNION ALL SELECT format($$UPDATE lu.population_definition SET %s WHERE name = 'sale'$$, assignment)
FROM unnest(ARRAY[$$columns = '{id,shop_id}'$$, $$mode = 'delete'$$, 'local = true', 'id = 0', $$name = 'shop'$$,
                  'parent = target', $$sync_method = 'decision'$$,
                  $$columns = array_fill('id'::text, '{40}'), parent_columns = array_fill('id'::text, '{40}')$$]) AS assignment;
-- The GRANT makes the session read the definitions again.
CREATE TEMP TABLE outcomes AS
SELECT change, call, outcome(change || '; GRANT SELECT ON lu.unit_definition TO PUBLIC', call)
FROM damage, unnest(ARRAY[$$SELECT lu.get('s', 1, 'force'), lu.delete_instance('s', 1)$$,
    $$SELECT lu.run_task('s', 'generate', count => 1)$$, $$SELECT lu.diagram('s'), lu.export_unit('s')$$,
    $$SELECT lu.mask_column('sale', 'note', 'text'), lu.set_order('s', 'sale', 9)$$,
    $$ALTER TABLE sale RENAME shop_id TO other; DROP TABLE ware CASCADE; SELECT lu.drop_unit('s')$$]) AS call;
SELECT count(outcome) > 300, count(*) FILTER (WHERE outcome = '55000') > 50 FROM outcomes;
SELECT * FROM outcomes WHERE length(outcome) > 5 ORDER BY 1, 2;
-- A damaged unit says so, and can be dropped.
UPDATE lu.population_definition SET mode = 'sideways' WHERE name = 'sale';
SELECT test.refusal($$ lu.plan('s') $$);
SELECT lu.drop_unit('s');
\i test/regress/teardown.psql
