\i test/regress/setup.psql
\i test/regress/refusal.psql
CREATE FUNCTION mirror(names text, filters jsonb DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s: %s read, +%s ~%s -%s', target, rows, inserted, updated, deleted)
    FROM lu.load('prod', tables => string_to_array(names, ' '), when_not_empty => 'mirror', filters => filters) $$;

-- An empty table is filled under a lock that lets readers in.
CALL test.on_both($$
    CREATE TABLE shop (id int PRIMARY KEY, code text UNIQUE, land text, flagship int);
    CREATE TABLE item (id int PRIMARY KEY, shop int REFERENCES shop ON DELETE CASCADE, price numeric);
    ALTER TABLE shop ADD FOREIGN KEY (flagship) REFERENCES item $$);
CALL test.on_source($$
    INSERT INTO shop SELECT n, 's' || n, CASE WHEN n < 4 THEN 'de' ELSE 'fr' END FROM generate_series(1, 6) AS n;
    INSERT INTO item SELECT n, 1 + n % 6, 1.0 FROM generate_series(1, 3000) AS n;
    UPDATE shop SET flagship = 5 WHERE id = 6; ANALYZE $$);
SELECT target, method FROM lu.load_plan('prod', tables => '{shop, item}', when_not_empty => ' Mirror');
BEGIN;
SELECT mirror('shop item');
SELECT mode FROM pg_locks WHERE relation = 'item'::regclass AND mode LIKE '%Exclusive%' AND mode !~ 'Row|Share';
COMMIT;

-- Only the difference is written: a cycle that goes, swapped unique values, one that a new row takes over, 1.0 and 1.00.
CREATE TABLE test.before AS SELECT id, ctid AS place FROM item;
CALL test.on_source($$
    DELETE FROM shop WHERE id = 6;
    INSERT INTO shop VALUES (7, 's6', 'fr');
    UPDATE shop SET code = NULL WHERE id = 1;
    UPDATE shop SET code = 's1' WHERE id = 2;
    UPDATE shop SET code = 's2' WHERE id = 1;
    UPDATE item SET price = 1.00 WHERE id % 100 = 0;
    INSERT INTO item VALUES (0, 7, NULL) $$);
SELECT mirror('shop item');
SELECT * FROM test.differences('SELECT shop::text FROM shop UNION ALL SELECT item::text FROM item');
SELECT count(*) AS rewritten FROM item JOIN test.before USING (id) WHERE item.ctid <> place;
SELECT mirror('shop item');

-- The order of the local rows changes nothing.
CREATE INDEX scattered ON item (md5(id::text));
CLUSTER item USING scattered;
UPDATE item SET price = 2 WHERE id = 1;
SELECT mirror('shop item');

-- Nothing cascades to a table outside the load.
CALL test.on_source('DELETE FROM shop WHERE id = 7');
SELECT test.refusal($$ mirror('shop') $$);
SELECT mirror('shop item');

-- With a filter, rows that do not match stay. One that left it on the source goes, and one that entered it is updated.
CALL test.on_source($$
    DELETE FROM shop WHERE id IN (1, 5);
    DELETE FROM item WHERE shop = 2;
    UPDATE shop SET land = CASE id WHEN 2 THEN 'fr' ELSE 'de' END WHERE id IN (2, 4) $$);
SELECT mirror('shop item', $${"shop": "shop.land = 'de'",
                              "item": "shop IN (SELECT id FROM shop WHERE land = 'de') -- their items"}$$);
SELECT id, land, (SELECT count(*) FROM item WHERE shop = shop.id) FROM shop ORDER BY id;

-- The local values of masked and skipped columns cannot tell whether a row matches.
CALL test.on_both($$
    CREATE TABLE guest (id int PRIMARY KEY, name text, shout text GENERATED ALWAYS AS (upper(name)) STORED, note text);
    INSERT INTO guest VALUES (1, 'Ada'), (2, 'Bob'), (3, 'Cy') $$);
SELECT lu.mask_column('guest', 'name', 'name');
SELECT lu.skip_column('guest', 'note');
UPDATE guest SET note = 'mine';
SELECT test.refusal($$ mirror('guest', '{"guest": "name = ''Ada''"}') $$);
SELECT split_part(test.refusal(format($$ mirror('%s', %L) $$, name, jsonb_build_object(name, filter))), E'\n', 1)
FROM (VALUES ('guest', 'shout > ''A'''), ('guest', 'note IS NULL'), ('guest', 'guest IS NULL'),
             ('item', 'EXISTS (SELECT FROM guest JOIN shop USING (id) WHERE name > '''')')) AS bad(name, filter);
SELECT left(test.refusal($$ lu.load_plan('prod', tables => 'guest', when_not_empty => 'mirror',
                                         filters => '{"guest": "name > ''A''"}') $$), 5) AS also_in_the_plan;
CALL test.on_source('DELETE FROM guest WHERE id > 1');
SELECT mirror('guest', '{"guest": "id IN (SELECT id FROM guest JOIN guest AS same USING (id) WHERE id < 3)"}');
SELECT id, name <> 'Ada' AS is_masked, note FROM guest ORDER BY id;

-- Rows without a key are a multiset, and so are those whose key is NULL.
CALL test.on_both('CREATE TABLE tally (code int UNIQUE, body json); CREATE TABLE log (body text)');
CALL test.on_source($$ INSERT INTO tally VALUES (NULL, '1'), (1, '1'), (NULL, '1'), (NULL, '3');
                       INSERT INTO log VALUES ('a'), ('b'), ('b'), (NULL) $$);
INSERT INTO tally VALUES (NULL, '2'), (NULL, '1'), (NULL, '1'), (NULL, '1'), (2, '1');
INSERT INTO log VALUES (NULL), (NULL), ('b'), ('a'), ('a'), ('c');
SELECT mirror('tally log');
SELECT * FROM test.differences('SELECT tally::text FROM tally UNION ALL SELECT log::text FROM log');
CALL test.on_source('TRUNCATE log');
SELECT mirror('log');

-- After a mask has changed, such a row is updated if the source still has it, and otherwise deleted.
CALL test.on_both($$ CREATE TABLE stay (guest text, nights int);
                     INSERT INTO stay VALUES ('Ada', 1), ('Ada', 1), ('Bob', 2), ('Cy', 3) $$);
SELECT lu.mask_column('stay', 'guest', 'name');
SELECT lu.unmask_column('stay', 'guest');
CALL test.on_source($$ UPDATE stay SET nights = 4 WHERE guest = 'Cy' $$);
SELECT mirror('stay');
SELECT * FROM test.differences('TABLE stay');

-- Another wrapper's table is read whole.
CREATE EXTENSION file_fdw SCHEMA test;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE test.tally (code int, body json) SERVER files OPTIONS (program 'echo 1,2; echo ,3; echo 5,5', format 'csv');
SELECT rows, inserted, updated, deleted
FROM lu.load('files', tables => 'tally', source_schema => 'test', when_not_empty => 'mirror');
SELECT * FROM tally ORDER BY code;

-- Rows move between partitions, by the table's key or their partition's, and between a parent and its child.
CALL test.on_both($$
    CREATE TABLE sale (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
    CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
    CREATE TABLE sale_2 (year int NOT NULL, id int NOT NULL);
    ALTER TABLE sale ATTACH PARTITION sale_2 FOR VALUES IN (2);
    CREATE TABLE fee (id int, year int, note text) PARTITION BY LIST (year);
    CREATE TABLE fee_1 PARTITION OF fee (PRIMARY KEY (id)) FOR VALUES IN (1);
    CREATE TABLE fee_2 PARTITION OF fee FOR VALUES IN (2);
    CREATE TABLE town (id int PRIMARY KEY);
    CREATE TABLE capital () INHERITS (town);
    INSERT INTO sale VALUES (1, 1), (2, 1), (3, 2), (4, 2);
    INSERT INTO fee TABLE sale;
    INSERT INTO town VALUES (1), (2);
    INSERT INTO capital VALUES (3) $$);
CALL test.on_source($$
    UPDATE sale SET year = 3 - year WHERE id IN (1, 3);
    UPDATE fee SET year = 3 - year WHERE id IN (1, 3);
    UPDATE fee SET note = 'new' WHERE id = 2;
    DELETE FROM town WHERE id = 2;
    INSERT INTO capital VALUES (2) $$);
SELECT mirror('sale fee town');
SELECT * FROM test.differences('SELECT sale::text FROM sale UNION ALL SELECT fee::text FROM fee
                                UNION ALL SELECT tableoid::regclass || town::text FROM town');

-- One partition is mirrored alone. Keys still see the others.
CALL test.on_both($$
    CREATE TABLE era (year int PRIMARY KEY); INSERT INTO era VALUES (1), (2);
    ALTER TABLE sale ADD FOREIGN KEY (year) REFERENCES era $$);
CALL test.on_source('DELETE FROM sale WHERE id IN (1, 2, 4); DELETE FROM era WHERE year = 2');
SELECT mirror('sale_1');
SELECT * FROM sale ORDER BY id;
SELECT test.refusal($$ mirror('sale_1 era') $$);

-- Of a large table, only the ranges whose hashes differ are read. Many changes have it read whole.
CALL test.on_both($$
    CREATE TABLE tick AS SELECT n AS id, n % 7 AS value FROM generate_series(1, 21000) AS n;
    CREATE TABLE tock AS SELECT id / 2 AS id FROM tick;
    ALTER TABLE tick ADD PRIMARY KEY (id); ANALYZE tick, tock $$);
SELECT mirror('tick tock');
CALL test.on_source($$
    DELETE FROM tick WHERE id IN (5, 15000); UPDATE tick SET value = NULL WHERE id = 9000; INSERT INTO tick VALUES (0);
    DELETE FROM tock WHERE id = 7; INSERT INTO tock VALUES (8) $$);
SELECT mirror('tick', '{"tick": "id > 10"}');
SELECT mirror('tick tock');
CALL test.on_source('UPDATE tick SET value = -1 WHERE id % 50 = 1');
SELECT mirror('tick');
SELECT * FROM test.differences('SELECT tick::text FROM tick UNION ALL SELECT tock::text FROM tock');

-- A key that the source repeats is found, though one of its rows lies in a range that is not read.
DELETE FROM tock;
CALL test.on_source('TRUNCATE tock; ALTER TABLE tock ADD value int; INSERT INTO tock TABLE tick; ANALYZE tock');
ALTER TABLE tock ADD value int, ADD UNIQUE NULLS NOT DISTINCT (id);
INSERT INTO tock TABLE tick;
CALL test.on_source('INSERT INTO tock VALUES (7, 7)');
SELECT test.refusal($$ mirror('tock') $$);
SELECT test.refusal($$ mirror('tock', '{"tock": "id > 0"}') $$);

-- A row that is an orphan on the source too may lose its parent, under a key that is NOT VALID on both sides.
CALL test.on_both($$
    CREATE TABLE team (id int PRIMARY KEY); CREATE TABLE player (team int);
    INSERT INTO team VALUES (1); INSERT INTO player VALUES (1) $$);
CALL test.on_source('DELETE FROM team');
CALL test.on_both('ALTER TABLE player ADD FOREIGN KEY (team) REFERENCES team NOT VALID');
SELECT mirror('team player');

-- Only ENABLE ALWAYS and REPLICA triggers fire, and only for what changes.
CALL test.on_both('CREATE TABLE flag (id int PRIMARY KEY, up bool); INSERT INTO flag VALUES (1), (2), (3)');
CALL test.on_source('DELETE FROM flag WHERE id = 1; UPDATE flag SET up = true WHERE id = 2; INSERT INTO flag VALUES (4)');
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE WARNING '% % %', TG_NAME, TG_OP, coalesce(NEW.id, OLD.id); RETURN NULL; END $$;
CREATE TRIGGER plain AFTER INSERT OR UPDATE OR DELETE ON flag FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER always AFTER INSERT OR UPDATE OR DELETE ON flag FOR EACH ROW EXECUTE FUNCTION tell();
ALTER TABLE flag ENABLE ALWAYS TRIGGER always;
SELECT mirror('flag');

-- Large objects follow their rows.
CALL test.on_both('CREATE TABLE scan (id int PRIMARY KEY, image oid)');
CALL test.on_source($$ INSERT INTO scan VALUES (1, lo_from_bytea(900001, 'a')), (2, lo_from_bytea(900002, 'b')) $$);
SELECT mirror('scan');
CALL test.on_source($$ DELETE FROM scan WHERE id = 1; SELECT lo_put(900002, 0, 'c') $$);
SELECT mirror('scan');
SELECT oid, encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata;

-- A declared link protects a row as a key does, unless its filter says that it means another table.
CALL test.on_both($$
    CREATE TABLE client (id int PRIMARY KEY, name text);
    CREATE TABLE memo (id int PRIMARY KEY, kind text, about int);
    INSERT INTO client VALUES (1), (2), (3);
    INSERT INTO memo VALUES (1, 'client', 1), (2, 'shop', 2) $$);
SELECT count(*) FROM lu.create_unit('client', 'client', source => 'prod');
SELECT lu.add_population('client', 'memos', 'memo', parent => 'client', columns => '{about}', parent_columns => '{id}',
                         filter => $$ kind = 'client' $$);
SELECT mirror('client memo');

-- A sync may overwrite a row that a mirror has seen, and its instance is due once a mirror has changed its tables.
CALL test.on_source($$ UPDATE client SET name = 'Cy' WHERE id = 3 $$);
SELECT sum(updated) FROM lu.sync('client', 3);
SELECT mirror('client');
SELECT definition_changed FROM lu.instances;
CALL test.on_source('DELETE FROM client WHERE id = 2');
SELECT mirror('client');
SELECT definition_changed FROM lu.instances;
CALL test.on_source('DELETE FROM client WHERE id = 1');
SELECT test.refusal($$ mirror('client') $$);
SELECT mirror('client memo');

-- So does a link to a referenced table, also against the rows that a filter leaves.
CALL test.on_both($$ CREATE TABLE nick (name text PRIMARY KEY); INSERT INTO nick VALUES ('Cy'), ('Di') $$);
SELECT lu.add_population('client', 'nicks', 'nick', parent => 'client', columns => '{name}', parent_columns => '{name}',
                         owned => false);
CALL test.on_source('DELETE FROM nick');
SELECT test.refusal($$ mirror('nick client', '{"client": "id < 3"}') $$);
SELECT mirror('nick', '{"nick": "name = ''Di''"}');

-- It needs DELETE here, and every row of the source.
CREATE ROLE regress_mirror;
GRANT USAGE ON FOREIGN SERVER prod TO regress_mirror;
GRANT SELECT, INSERT, UPDATE ON tally TO regress_mirror;
CREATE USER MAPPING FOR regress_mirror SERVER prod OPTIONS (user :'source_user', password :'source_password', password_required 'false');
SET ROLE regress_mirror;
SELECT test.refusal($$ mirror('tally') $$);
RESET ROLE;
CALL test.on_source('ALTER TABLE tally ENABLE ROW LEVEL SECURITY; GRANT SELECT ON tally TO regress_mirror');
CREATE SERVER limited FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'source_host', port :'source_port', dbname 'lu_regress_source', options '-c role=regress_mirror');
CREATE USER MAPPING FOR CURRENT_USER SERVER limited OPTIONS (user :'source_user', password :'source_password');
SELECT test.refusal($$ lu.load('limited', tables => 'tally', when_not_empty => 'mirror') $$);

-- The other methods count too.
CREATE FUNCTION counts(choice text) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s: +%s ~%s -%s', choice, inserted, updated, deleted)
    FROM lu.load('prod', tables => 'memo', when_not_empty => choice) $$;
UPDATE memo SET id = 3 WHERE id = 1;
UPDATE memo SET kind = NULL;
SELECT counts('skip'), counts('merge'), counts('replace');
SELECT counts('replace') FROM memo WHERE id = 1;  -- row by row, since the table is being read
UPDATE memo SET id = -id;
SELECT counts('append');
\i test/regress/teardown.psql
DROP ROLE regress_mirror;
