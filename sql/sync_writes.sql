\i test/regress/setup.psql
\i test/regress/shop.psql

-- All or nothing, in the caller's transaction.
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); ROLLBACK;
ALTER TABLE line ADD CONSTRAINT short CHECK (n < 2);
SELECT state($$ lu.sync('customer', ARRAY[1, 2]) $$);
ALTER TABLE line DROP CONSTRAINT short;
TABLE here;

-- A source is only read.
CALL test.on_source('CREATE SEQUENCE reads');
SELECT state($$ lu.source_ids('customer', 'nextval(''reads'') > 0') $$);

-- Local edits of the instance are undone, and no other row is written.
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
UPDATE product SET sku = 'edited' WHERE id = 1;
UPDATE orders SET note = 'edited' WHERE id IN (10, 20);
DELETE FROM orders WHERE id = 11;
INSERT INTO line VALUES (10, 9, 1);
BEGIN;
CREATE TEMP TABLE versions AS SELECT order_id, n, ctid AS place FROM line;
SELECT changes($$ lu.sync('customer', 1) $$);
SELECT order_id, n FROM line JOIN versions USING (order_id, n) WHERE place = line.ctid ORDER BY 1, 2;
COMMIT;
TABLE drift;

-- Columns that the source lacks get their default, and then keep their value.
ALTER TABLE customer ADD seen int DEFAULT 7;
UPDATE customer SET seen = 1 WHERE id = 1;
CALL test.on_source($$ UPDATE customer SET name = 'Anna' WHERE id = 1 $$);
SELECT changes($$ lu.sync('customer', ARRAY[1, 3]) $$);
SELECT * FROM customer ORDER BY id;
ALTER TABLE customer DROP seen;

-- No referential action runs, whichever it is.
CREATE TABLE review (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE);
CREATE TABLE tag (sku text REFERENCES product (sku) ON UPDATE CASCADE ON DELETE SET NULL);
INSERT INTO review VALUES (5, 11);
INSERT INTO tag VALUES ('cheese');
CALL test.on_source($$ DELETE FROM orders WHERE id = 11; UPDATE product SET sku = 'curd' WHERE id = 3 $$);
SELECT refusal($$ lu.sync('customer', 1) $$);
SELECT state($$ lu.delete_instance('customer', 1) $$);
SELECT refusal($$ lu.sync('customer', 3) $$);
DROP TABLE tag;
DELETE FROM review;

-- Unique values swap, and the rows that point at theirs stay.
INSERT INTO review VALUES (6, 10);
CREATE UNIQUE INDEX ON orders (lower(note));
CALL test.on_source($$ UPDATE orders SET note = 'n' || id $$);
SELECT changes($$ lu.refresh('customer') $$);
CALL test.on_source($$ UPDATE orders SET note = 'N' || 30 - id WHERE id IN (10, 20) $$);
SELECT changes($$ lu.refresh('customer') $$);
TABLE review;
TABLE drift;
DROP TABLE review;
DROP INDEX orders_lower_idx;

-- A deferrable unique constraint is still checked.
ALTER TABLE orders ADD CONSTRAINT one_note UNIQUE (note) DEFERRABLE;
CALL test.on_source($$ UPDATE orders SET note = 'N' || id WHERE id IN (10, 20) $$);
SELECT changes($$ lu.refresh('customer') $$);
CALL test.on_source($$ UPDATE orders SET note = 'same' $$);
SELECT state($$ lu.refresh('customer') $$);
ALTER TABLE orders DROP CONSTRAINT one_note;

-- Rules neither stop an update or a delete, nor add to it.
CALL test.on_source($$ UPDATE orders SET note = NULL; UPDATE orders SET note = 'ruled' WHERE id = 10;
                       DELETE FROM line WHERE (order_id, n) = (10, 2) $$);
BEGIN;
CREATE TABLE ruled (id int);
CREATE RULE no_update AS ON UPDATE TO orders DO INSTEAD NOTHING;
CREATE RULE log_update AS ON UPDATE TO orders DO ALSO INSERT INTO ruled VALUES (OLD.id);
CREATE RULE soft_delete AS ON DELETE TO line DO INSTEAD INSERT INTO ruled VALUES (OLD.order_id);
ALTER TABLE line ENABLE ALWAYS RULE soft_delete;
SELECT lu.alter_unit('customer', triggers => 'fire');
SELECT changes($$ lu.refresh('customer') $$);
TABLE drift;
SELECT changes($$ lu.delete_instance('customer', 1) $$);
SELECT count(*), (SELECT count(*) FROM line WHERE order_id = 10) FROM ruled;
ROLLBACK;

-- Triggers fire as in logical replication, unless the unit says otherwise. Rules never apply.
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % %', TG_NAME, TG_OP, TG_LEVEL;
    RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER plain BEFORE INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER plain_statement AFTER UPDATE ON orders EXECUTE FUNCTION tell();
CREATE TRIGGER always AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER replica BEFORE INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell();
ALTER TABLE orders ENABLE ALWAYS TRIGGER always, ENABLE REPLICA TRIGGER replica;
CREATE RULE never AS ON INSERT TO orders DO INSTEAD NOTHING;
CALL test.on_source($$ DELETE FROM orders WHERE id = 20; INSERT INTO orders VALUES (21, 2) $$);
BEGIN; SELECT changes($$ lu.sync('customer', ARRAY[2, 3]) $$); ROLLBACK;
SELECT lu.alter_unit('customer', triggers => 'fire');
SELECT changes($$ lu.sync('customer', ARRAY[2, 3]) $$);
TABLE here;

-- A trigger that skips a parent cannot leave its children orphaned.
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER a_skip BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION skip();
CALL test.on_source($$ INSERT INTO orders VALUES (22, 2); INSERT INTO line VALUES (22, 1, 1) $$);
SELECT refusal($$ lu.sync('customer', 2) $$);

-- One with a transition table cannot be fired.
CREATE TRIGGER batch AFTER INSERT ON line REFERENCING NEW TABLE AS added EXECUTE FUNCTION skip();
ALTER TABLE orders DISABLE TRIGGER USER;
SELECT refusal($$ lu.sync('customer', 2) $$);

-- Sequences move past the written values, on their stride, and never back.
CALL test.on_both($$
    CREATE SEQUENCE down INCREMENT -5 START -1;
    CREATE SEQUENCE ahead START 9000;
    CREATE TABLE ticket (id int GENERATED ALWAYS AS IDENTITY (START 3 INCREMENT 10) PRIMARY KEY, far bigserial,
                         down numeric DEFAULT nextval('down'), ahead int DEFAULT nextval('ahead'))$$);
CALL test.on_source($$ INSERT INTO ticket OVERRIDING SYSTEM VALUE VALUES (57, 5000000000, -12, 4) $$);
SELECT count(*) FROM lu.create_unit('ticket', 'ticket', source => 'prod');
SELECT changes($$ lu.sync('ticket', 57, dry_run => true) $$);
INSERT INTO ticket DEFAULT VALUES RETURNING *;
SELECT changes($$ lu.sync('ticket', 57) $$);
INSERT INTO ticket DEFAULT VALUES RETURNING *;

-- A table with no key is a multiset, also where two instances share its rows.
CALL test.on_both($$
    CREATE TABLE person (id int PRIMARY KEY);
    CREATE TABLE call (caller int REFERENCES person, callee int REFERENCES person, body json)$$);
CALL test.on_source($$
    INSERT INTO person VALUES (1), (2), (3);
    INSERT INTO call VALUES (1, 2, '{}'), (1, 2, '{}'), (1, 2, '{}'), (1, 1, '{ }'), (1, NULL, NULL)$$);
SELECT count(*) FROM lu.create_unit('person', 'person', source => 'prod');
SELECT changes($$ lu.sync('person', 1) $$);
SELECT changes($$ lu.sync('person', 2) $$);
CALL test.on_source($$
    DELETE FROM call WHERE ctid = (SELECT min(ctid) FROM call WHERE callee = 2);
    UPDATE call SET body = '{}' WHERE callee = 1;
    INSERT INTO call VALUES (1, NULL, NULL)$$);
SELECT changes($$ lu.sync('person', 1) $$);
SELECT * FROM test.differences('TABLE call');
\i test/regress/teardown.psql
