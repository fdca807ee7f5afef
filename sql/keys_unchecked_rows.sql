\i test/regress/setup.psql
\i test/regress/outcomes.psql
CALL test.on_both($$
    CREATE TABLE client (id int PRIMARY KEY, name text);
    CREATE TABLE bill (id int PRIMARY KEY, client_id int REFERENCES client, plan_id int, total int) PARTITION BY RANGE (id);
    CREATE TABLE bill_low PARTITION OF bill FOR VALUES FROM (0) TO (10);
    CREATE TABLE plan (id int PRIMARY KEY, quota int)$$);
CALL test.on_source($$
    INSERT INTO client VALUES (1), (2); INSERT INTO plan VALUES (1, 5);
    INSERT INTO bill VALUES (1, 1, 1, -1), (2, 2, 9, 1)$$);

-- What is NOT VALID here only guards the copied rows too.
ALTER TABLE bill ADD CONSTRAINT is_paid CHECK (total > 0) NOT VALID;
ALTER TABLE bill_low ADD FOREIGN KEY (plan_id) REFERENCES plan NOT VALID;
SELECT count(*) FROM lu.create_unit('client', 'client', source => 'prod');
SELECT state($$ lu.sync('client', 1) $$), state($$ lu.sync('client', 2) $$), state($$ lu.load('prod', 'public') $$);

-- On both sides, under whatever name, it lets them pass, although this session has described the source before.
CALL test.on_source('ALTER TABLE bill ADD CHECK (total > 0) NOT VALID');
SELECT changes($$ lu.sync('client', 1) $$), state($$ lu.sync('client', 2) $$);
CALL test.on_source('ALTER TABLE bill_low ADD CONSTRAINT other FOREIGN KEY (plan_id) REFERENCES plan NOT VALID');
SELECT changes($$ lu.sync('client', 2) $$);
UPDATE bill SET total = 7 WHERE id = 1;
SELECT changes($$ lu.refresh('client') $$);
SELECT state('INSERT INTO bill VALUES (3, 1, 1, 0)'), state('INSERT INTO bill VALUES (3, 1, 9, 1)');
SELECT rows FROM lu.load('prod', 'public', when_not_empty => 'replace') WHERE target = 'bill'::regclass;
UPDATE bill SET total = 7, plan_id = 1;
SELECT rows FROM lu.load('prod', tables => 'bill', when_not_empty => 'merge');
SELECT * FROM test.differences('TABLE bill');

-- The table's other checks hold, and so does the key for rows that were not copied.
ALTER TABLE bill ADD CONSTRAINT is_small CHECK (total < 100);
CALL test.on_source('UPDATE bill SET total = 100 WHERE id = 2');
SELECT state($$ lu.sync('client', 2) $$), state($$ lu.load('prod', 'public', when_not_empty => 'replace') $$);
INSERT INTO plan VALUES (2, 0);
INSERT INTO bill VALUES (3, NULL, 2, 1);
SELECT state($$ lu.load('prod', tables => 'plan', when_not_empty => 'replace') $$);

-- A parent may go that the source's own row does without.
CALL test.on_both($$
    CREATE TABLE card (id int PRIMARY KEY, client_id int REFERENCES client);
    CREATE TABLE swipe (id int PRIMARY KEY, client_id int REFERENCES client, card_id int)$$);
CALL test.on_source('INSERT INTO card VALUES (1, 1); INSERT INTO swipe VALUES (1, 1, 1)');
SELECT count(*) FROM lu.discover('client');
SELECT changes($$ lu.sync('client', 1) $$);
CALL test.on_source('DELETE FROM card');
CALL test.on_both('ALTER TABLE swipe ADD FOREIGN KEY (card_id) REFERENCES card NOT VALID');
SELECT changes($$ lu.sync('client', 1) $$);

-- For a table that only a query fills, the source's table of its name counts.
CALL test.on_both('CREATE TABLE fee (id int PRIMARY KEY, cents int)');
CALL test.on_source('INSERT INTO fee VALUES (1, -1)');
ALTER TABLE fee ADD CHECK (cents > 0) NOT VALID;
SELECT count(*) FROM lu.create_unit('fee', 'fee', source => 'prod');
SELECT lu.alter_population('fee', 'fee', query => 'SELECT id, cents * 2 AS cents FROM fee');
SELECT state($$ lu.sync('fee', 1) $$);
CALL test.on_source('ALTER TABLE fee ADD CHECK (cents > 0) NOT VALID');
SELECT changes($$ lu.sync('fee', 1) $$);

-- So it is with a domain's checks, also below another domain, and where the value is converted.
CALL test.on_both($$
    CREATE DOMAIN share AS numeric(4, 1) NOT NULL CHECK (VALUE < 100); CREATE DOMAIN stake AS share;
    CREATE TABLE holder (id int PRIMARY KEY, stake stake)$$);
CALL test.on_source($$
    ALTER TABLE holder ADD share int; INSERT INTO holder VALUES (1, -1.5, -2), (2, 1, 100), (3, 1, NULL)$$);
ALTER TABLE holder ADD share share;
ALTER DOMAIN share ADD CONSTRAINT is_held CHECK (VALUE > 0) NOT VALID;
SELECT state($$ lu.load('prod', tables => 'holder') $$);
CALL test.on_source('ALTER DOMAIN share ADD CONSTRAINT is_held CHECK (VALUE > 0) NOT VALID');
SELECT count(*) FROM lu.create_unit('holder', 'holder', source => 'prod');
SELECT changes($$ lu.sync('holder', 1) $$), state($$ lu.sync('holder', 2) $$), state($$ lu.sync('holder', 3) $$);
CALL test.on_source('DELETE FROM holder WHERE id > 1');
SELECT rows FROM lu.load('prod', tables => 'holder', when_not_empty => 'replace');
TABLE holder;
DELETE FROM holder;
ALTER DOMAIN share VALIDATE CONSTRAINT is_held;
SELECT state($$ lu.sync('holder', 1) $$);

-- A check that the caller has deferred is not lost when its row is written again.
ALTER TABLE client ADD friend int REFERENCES client DEFERRABLE INITIALLY DEFERRED;
BEGIN;
UPDATE client SET friend = 9, name = 'x' WHERE id = 1;
SELECT state($$ lu.sync('client', 1) $$), state($$ lu.load('prod', tables => 'client', when_not_empty => 'merge') $$);
INSERT INTO client VALUES (9);
SELECT changes($$ lu.sync('client', 1) $$);
COMMIT;

-- A CHECK may read the row that its row references, whichever table is older.
CALL test.on_both($$
    CREATE TABLE booking (id int PRIMARY KEY, room_id int, guests int);
    CREATE TABLE room (id int PRIMARY KEY, beds int);
    CREATE FUNCTION beds(int) RETURNS int STABLE RETURN coalesce((SELECT beds FROM room WHERE id = $1), 0);
    ALTER TABLE booking ADD FOREIGN KEY (room_id) REFERENCES room$$);
ALTER TABLE booking ADD CHECK (guests <= beds(room_id));
CALL test.on_source('INSERT INTO room VALUES (1, 2), (2, 2); INSERT INTO booking VALUES (1, 1, 2), (2, 2, 3)');
SELECT count(*) FROM lu.create_unit('booking', 'booking', source => 'prod');
SELECT changes($$ lu.sync('booking', 1) $$), state($$ lu.sync('booking', 2) $$);

-- A parent may go while rows without a key point at it, if the source has the same orphans: new ones, or another instance's.
CALL test.on_both($$
    CREATE TABLE ship (id int PRIMARY KEY);
    CREATE TABLE signal (sender int REFERENCES ship, receiver int, words text)$$);
CREATE PROCEDURE unchecked(change text) LANGUAGE plpgsql AS $$
BEGIN
    CALL test.on_source('ALTER TABLE signal DROP CONSTRAINT IF EXISTS heard; ' || change ||
        '; ALTER TABLE signal ADD CONSTRAINT heard FOREIGN KEY (receiver) REFERENCES ship ON DELETE SET NULL NOT VALID');
END $$;
CALL unchecked($$ INSERT INTO ship VALUES (1), (2), (3), (4); INSERT INTO signal VALUES (1, 2, 'old'), (1, 4, 'old') $$);
ALTER TABLE signal ADD CONSTRAINT heard FOREIGN KEY (receiver) REFERENCES ship ON DELETE SET NULL NOT VALID;
SELECT count(*) > 0 FROM lu.create_unit('ship', 'ship', source => 'prod');
SELECT changes($$ lu.sync('ship', ARRAY[1, 2, 3, 4]) $$);
CALL unchecked('DELETE FROM ship WHERE id = 2');
SELECT changes($$ lu.sync('ship', 2, on_missing => 'delete') $$);
CALL unchecked($$ DELETE FROM ship WHERE id = 3; INSERT INTO signal VALUES (1, 3, 'new') $$);
SELECT changes($$ lu.sync('ship', ARRAY[1, 3], on_missing => 'delete') $$);
INSERT INTO signal VALUES (NULL, 4, 'mine');
CALL unchecked('DELETE FROM ship WHERE id = 4');
SELECT state($$ lu.sync('ship', 4, on_missing => 'delete') $$);
\i test/regress/teardown.psql
