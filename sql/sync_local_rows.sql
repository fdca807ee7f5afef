\i test/regress/setup.psql
\i test/regress/shop.psql
SELECT changes($$ lu.sync('customer', ARRAY[1, 2, 3]) $$), changes($$ lu.delete_instance('customer', 3) $$);

-- A synced row stays one through new files, edits and a sync's updates.
VACUUM FULL product;
UPDATE product SET sku = 'edited' WHERE id = 3;
SELECT changes($$ lu.prune('customer', true) $$);
CALL test.on_source('UPDATE product SET sku = upper(sku)');
SELECT changes($$ lu.sync('customer', ARRAY[1, 2, 3]) $$);
VACUUM FULL product;
SELECT changes($$ lu.delete_instance('customer', ARRAY[1, 2, 3]) $$), changes($$ lu.prune('customer', true) $$);

-- One that takes its key after a TRUNCATE is made here, also once it has been updated, rewritten or masked.
CREATE PROCEDURE remake() LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    TRUNCATE product, customer CASCADE;
    COMMIT;
    PERFORM lu.sync('customer', 3);
    COMMIT;
    PERFORM lu.delete_instance('customer', 3);
    TRUNCATE product, line;
    COMMIT;
    INSERT INTO product VALUES (3, 'mine');
    COMMIT;
    UPDATE product SET sku = 'still mine';
END $$;
CALL remake();
SELECT changes($$ lu.prune('customer') $$), count(*) FROM product;
CALL remake();
ALTER TABLE product ADD weight float DEFAULT random();
SELECT changes($$ lu.prune('customer') $$), count(*) FROM product;
CALL remake();
SELECT lu.mask_column('product', 'weight', 'null');
SELECT changes($$ lu.prune('customer') $$), count(*) FROM product;

-- Nor does it pass for a loaded row.
SELECT rows FROM lu.load('prod', tables => 'customer');
TRUNCATE customer, orders, line;
INSERT INTO customer VALUES (1, 'my login');
UPDATE customer SET name = 'still my login';
SELECT state($$ lu.sync('customer', 1) $$);
TRUNCATE customer, orders, line, product;

-- Of the rows that a deletion has to keep, only those are pruned later that a sync has seen.
SELECT changes($$ lu.sync('customer', 1) $$);
INSERT INTO orders VALUES (900, 1), (901, 1);
UPDATE orders SET note = 'edited' WHERE id = 901;
INSERT INTO customer VALUES (900, 'made here');
CALL test.on_both('CREATE TABLE gift (id int PRIMARY KEY, customer_id int REFERENCES customer, order_id int REFERENCES orders ON DELETE SET NULL)');
SELECT count(*) FROM lu.discover('customer');
INSERT INTO gift VALUES (1, 900, 10), (2, 900, 900), (3, 900, 901);
SELECT changes($$ lu.delete_instance('customer', 1) $$);
DELETE FROM gift;
SELECT changes($$ lu.prune('customer') $$);
TABLE here;
TRUNCATE customer, orders, line, product, gift;

-- A reviewer's sync brings the source's changes of another instance's rows, time and again.
CALL test.on_both($$
    CREATE TABLE plan (id int PRIMARY KEY, owner int NOT NULL REFERENCES customer, reviewer int REFERENCES customer, title text UNIQUE);
    CREATE TABLE step (id int PRIMARY KEY, plan_id int NOT NULL REFERENCES plan, title text)$$);
CALL test.on_source($$
    INSERT INTO plan VALUES (1, 1, 2, 'a'), (2, 2, NULL, 'b'), (3, 1, NULL, 'c'); INSERT INTO step VALUES (1, 1, 'a')$$);
CREATE VIEW plans AS
SELECT (SELECT string_agg(plan::text, ' ' ORDER BY id) FROM plan) AS plans, (SELECT title FROM step) AS step;
SELECT count(*) FROM lu.discover('customer');
SELECT changes($$ lu.sync('customer', ARRAY[1, 2]) $$);
CALL test.on_source($$ UPDATE plan SET title = 'a2' WHERE id = 1; UPDATE step SET title = 'a2' $$);
SELECT changes($$ lu.sync('customer', 2) $$);
CALL test.on_source($$ UPDATE plan SET title = 'a3' WHERE id = 1; UPDATE step SET title = 'a3' $$);
SELECT changes($$ lu.sync('customer', 2) $$);

-- It undoes local edits of its own rows only, also where the edit has made it the reviewer. The owner's sync undoes all.
UPDATE plan SET title = title || ' edited', reviewer = 2;
UPDATE step SET title = 'edited';
SELECT changes($$ lu.sync('customer', 2) $$), changes($$ lu.sync('customer', 2) $$);
TABLE plans;
BEGIN; SELECT changes($$ lu.sync('customer', 1) $$); TABLE plans; ROLLBACK;

-- It brings a row that is missing, which loses nothing, and leaves the edits around it.
BEGIN; DELETE FROM step; SELECT changes($$ lu.sync('customer', 2) $$); TABLE plans; ROLLBACK;

-- An edit gives way if its row holds a value that the reviewer's own needs, moves to the reviewer, or points at a row that goes.
CALL test.on_source($$ UPDATE plan SET title = 'a3 edited' WHERE id = 2 $$);
SELECT changes($$ lu.sync('customer', 2) $$);
TABLE plans;
UPDATE plan SET title = 'edited again' WHERE id = 1;
CALL test.on_source('UPDATE plan SET owner = 2, reviewer = NULL WHERE id = 1');
SELECT changes($$ lu.sync('customer', 2) $$);
TABLE plans;
CALL test.on_source('DELETE FROM step; DELETE FROM plan WHERE owner = 2; DELETE FROM orders WHERE id = 20; DELETE FROM customer WHERE id = 2');
SELECT changes($$ lu.sync('customer', 2, on_missing => 'delete') $$);
TABLE plans;

-- Neither a mask, a rewrite nor another instance's sync makes an owned row one that was made here.
CALL test.on_both($$
    CREATE TABLE person (id int PRIMARY KEY);
    CREATE TABLE post (id int PRIMARY KEY, person_id int REFERENCES person, words text, quotes int REFERENCES post ON DELETE SET NULL)$$);
CALL test.on_source($$ INSERT INTO person VALUES (1), (2); INSERT INTO post VALUES (1, 1, 'a', NULL), (2, 2, 'b', 1) $$);
SELECT count(*) FROM lu.create_unit('person', 'person', source => 'prod');
CREATE PROCEDURE left_after(change text, OUT posts bigint) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    TRUNCATE person, post;
    COMMIT;
    PERFORM lu.sync('person', ARRAY[1, 2]);
    COMMIT;
    EXECUTE change;
    COMMIT;
    SET LOCAL client_min_messages = warning;
    PERFORM lu.delete_instance('person', 1), lu.delete_instance('person', 2), lu.prune('person');
    posts := count(*) FROM post;
END $$;
CALL left_after($$ CALL test.on_source('UPDATE post SET words = upper(words)'); SELECT lu.sync('person', 2) $$, NULL);
CALL left_after($$ SELECT lu.mask_column('post', 'words', 'text') $$, NULL);
CALL left_after('ALTER TABLE post ADD weight float DEFAULT random()', NULL);

-- An instance that has only just become a row's reviewer deletes nothing below it. One that has become its owner does.
CALL test.on_both($$
    CREATE TABLE clerk (id int PRIMARY KEY);
    CREATE TABLE file (id int PRIMARY KEY, owner int NOT NULL REFERENCES clerk, reviewer int REFERENCES clerk);
    CREATE TABLE sheet (id int PRIMARY KEY, file_id int REFERENCES file)$$);
CALL test.on_source($$
    INSERT INTO clerk VALUES (1), (2); INSERT INTO file VALUES (1, 1, NULL)$$);
SELECT count(*) FROM lu.create_unit('clerk', 'clerk', source => 'prod');
SELECT changes($$ lu.sync('clerk', ARRAY[1, 2]) $$);
INSERT INTO sheet VALUES (1, 1);
CALL test.on_source('UPDATE file SET reviewer = 2');
SELECT changes($$ lu.sync('clerk', 2) $$);
CALL test.on_source('UPDATE file SET owner = 2');
SELECT changes($$ lu.sync('clerk', 2) $$);

-- Of two equal rows that another instance shares, one goes if the source has only one, however many links lead to it.
CALL test.on_source('INSERT INTO clerk VALUES (3); INSERT INTO file VALUES (3, 3, NULL)');
CALL test.on_both('CREATE TABLE stamp (clerk_id int REFERENCES clerk, file_id int REFERENCES file)');
CALL test.on_source('INSERT INTO stamp VALUES (1, 3), (1, 3)');
SELECT count(*) FROM lu.discover('clerk');
SELECT changes($$ lu.sync('clerk', ARRAY[1, 2, 3]) $$);
CALL test.on_source('UPDATE file SET owner = 2 WHERE id = 3; DELETE FROM stamp; INSERT INTO stamp VALUES (1, 3)');
SELECT changes($$ lu.sync('clerk', 3) $$);
\i test/regress/teardown.psql
