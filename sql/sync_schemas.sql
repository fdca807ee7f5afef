\i test/regress/setup.psql
\i test/regress/outcomes.psql

-- Keys that point at a unique column, self references and interlocking cycles, all NOT NULL where they can be.
CALL test.on_both($$
    CREATE TABLE firm (id int PRIMARY KEY, code text NOT NULL UNIQUE, boss int NOT NULL, parent int REFERENCES firm);
    CREATE TABLE team (id int PRIMARY KEY, firm text NOT NULL REFERENCES firm (code), lead int NOT NULL);
    CREATE TABLE staff (id int PRIMARY KEY, team int NOT NULL REFERENCES team, mentor int REFERENCES staff)$$);
CALL test.on_source($$
    INSERT INTO firm VALUES (1, 'a', 1, 2), (2, 'b', 4, 1), (3, 'c', 6, NULL);
    INSERT INTO team VALUES (1, 'a', 2), (2, 'b', 4), (3, 'c', 6), (4, 'b', 7);
    INSERT INTO staff VALUES (1, 1, 2), (2, 1, 1), (3, 2, 2), (4, 2, NULL), (5, 2, 3), (6, 3, 6), (7, 4, NULL)$$);
ALTER TABLE firm ADD FOREIGN KEY (boss) REFERENCES staff;
ALTER TABLE team ADD FOREIGN KEY (lead) REFERENCES staff ON DELETE SET DEFAULT;
SELECT count(*) FROM lu.create_unit('firm', 'firm', source => 'prod');
SELECT changes($$ lu.sync('firm', 1) $$);
SELECT ARRAY(SELECT id FROM firm ORDER BY 1), ARRAY(SELECT id FROM team ORDER BY 1), ARRAY(SELECT id FROM staff ORDER BY 1);
CALL test.on_source($$
    WITH renamed AS (UPDATE firm SET code = 'z' WHERE id = 1) UPDATE team SET firm = 'z' WHERE id = 1$$);
SELECT changes($$ lu.sync('firm', ARRAY[1, 3]) $$);
SELECT changes($$ lu.delete_instance('firm', 3) $$);

-- Partitions on one side or on both, with their own column order. Rows change partition and instance,
-- which is a new row where the partition's column is part of the key.
CALL test.on_both('CREATE TABLE account (id int PRIMARY KEY)');
CALL test.on_source($$
    CREATE TABLE here_only (id int, kind int, account int, PRIMARY KEY (id, kind));
    CREATE TABLE there_only (id int, kind int, account int) PARTITION BY LIST (kind);
    CREATE TABLE there_1 PARTITION OF there_only FOR VALUES IN (1);
    CREATE TABLE there_2 PARTITION OF there_only DEFAULT;
    CREATE TABLE by_account (LIKE there_only) PARTITION BY HASH (id);
    CREATE TABLE by_account_all PARTITION OF by_account FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO account VALUES (1), (2);
    INSERT INTO here_only VALUES (1, 1, 1), (2, 2, 1), (3, 1, 1);
    INSERT INTO there_only TABLE here_only;
    INSERT INTO by_account TABLE here_only$$);
CREATE TABLE here_only (id int PRIMARY KEY, kind int, account int REFERENCES account) PARTITION BY RANGE (id);
CREATE TABLE here_1 (dropped int, account int, kind int, id int NOT NULL);
ALTER TABLE here_1 DROP dropped;
ALTER TABLE here_only ATTACH PARTITION here_1 FOR VALUES FROM (1) TO (3);
CREATE TABLE here_2 PARTITION OF here_only FOR VALUES FROM (3) TO (9) PARTITION BY RANGE (id);
CREATE TABLE here_2a PARTITION OF here_2 FOR VALUES FROM (3) TO (4);
CREATE TABLE there_only (id int PRIMARY KEY, kind int, account int REFERENCES account);
CREATE TABLE by_account (id int, kind int, account int REFERENCES account, PRIMARY KEY (id, kind)) PARTITION BY LIST (kind);
CREATE TABLE by_account_1 PARTITION OF by_account FOR VALUES IN (1);
CREATE TABLE by_account_2 PARTITION OF by_account FOR VALUES IN (2);
SELECT count(*) FROM lu.create_unit('account', 'account', source => 'prod');
SELECT changes($$ lu.sync('account', 1) $$);
CALL test.on_source($$
    UPDATE here_only SET kind = 3 - kind, account = id WHERE id < 3;
    UPDATE there_only SET kind = 3 - kind, account = id WHERE id < 3;
    UPDATE by_account SET kind = 3 - kind, account = id WHERE id < 3$$);
SELECT changes($$ lu.sync('account', 2) $$);
SELECT changes($$ lu.sync('account', 1) $$);
SELECT * FROM unnest('{here_only,there_only,by_account}'::text[]) AS name, test.differences('TABLE ' || name);

-- A row with no partition is an error, until one is added, at any level.
CALL test.on_source('INSERT INTO here_only VALUES (4, 1, 1)');
SELECT refusal($$ lu.sync('account', 1) $$);
CREATE TABLE here_2b PARTITION OF here_2 DEFAULT;
SELECT changes($$ lu.sync('account', 1) $$);

-- Odd names, dropped columns, and tables that are all key or all generated.
CALL test.on_both($$
    CREATE SCHEMA "My ""App""";
    CREATE TABLE "My ""App"""."Order; --" (gone int, "Id" int PRIMARY KEY, "select" text, "a.b $1 %s" text, "lu keys" int);
    ALTER TABLE "My ""App"""."Order; --" DROP gone;
    CREATE TABLE "My ""App""".a_name_of_sixty_three_bytes_which_is_the_most_that_a_name_holds (
        a_name_of_sixty_three_bytes_which_is_the_most_that_a_name_holds int REFERENCES "My ""App"""."Order; --",
        "it's" int, PRIMARY KEY (a_name_of_sixty_three_bytes_which_is_the_most_that_a_name_holds, "it's"));
    CREATE TABLE constant ("Id" int GENERATED ALWAYS AS (1) STORED REFERENCES "My ""App"""."Order; --",
                           two int GENERATED ALWAYS AS (2) STORED);
    CREATE TABLE derived (raw text, id int GENERATED ALWAYS AS (length(raw)) STORED PRIMARY KEY,
                          "Id" int GENERATED ALWAYS AS (left(raw, 1)::int) STORED REFERENCES "My ""App"""."Order; --")$$);
CALL test.on_source($$
    INSERT INTO "My ""App"""."Order; --" VALUES (1, 'x', 'y', 3);
    INSERT INTO "My ""App""".a_name_of_sixty_three_bytes_which_is_the_most_that_a_name_holds VALUES (1, 1), (1, 2);
    INSERT INTO constant SELECT FROM generate_series(1, 2);
    INSERT INTO derived VALUES ('1a'), ('1bb')$$);
SELECT count(*) FROM lu.create_unit('Odd "one"', '"My ""App"""."Order; --"', source => 'prod');
SELECT changes($$ lu.sync('Odd "one"', 1) $$);
SELECT changes($$ lu.sync('Odd "one"', 1) $$);
CALL test.on_source($$
    UPDATE "My ""App""".a_name_of_sixty_three_bytes_which_is_the_most_that_a_name_holds SET "it's" = 3 WHERE "it's" = 2;
    DELETE FROM constant WHERE ctid = '(0,1)';
    UPDATE derived SET raw = '1c' WHERE id = 2$$);
SELECT changes($$ lu.sync('Odd "one"', 1) $$);
SELECT * FROM lu.plan('Odd "one"'), test.differences('TABLE ' || target);

-- A unit of 400 tables and 800 keys.
CALL test.on_both($$ DO $do$ BEGIN
    CREATE SCHEMA big;
    CREATE TABLE big.t0 (id int PRIMARY KEY, up int REFERENCES big.t0, aside int REFERENCES big.t0);
    FOR i IN 1..399 LOOP
        EXECUTE format('CREATE TABLE big.t%s (id int PRIMARY KEY, up int REFERENCES big.t%s,
                                              aside int REFERENCES big.t%s ON DELETE SET NULL)', i, i / 3, i - 1);
    END LOOP;
END $do$ $$);
CALL test.on_source($$ DO $do$ BEGIN
    FOR i IN 0..399 LOOP
        EXECUTE format('INSERT INTO big.t%s VALUES (1, 1, 1), (2, 2, 2)', i);
    END LOOP;
END $do$ $$);
SELECT count(DISTINCT target) FROM lu.create_unit('big', 'big.t0', source => 'prod');
SELECT min(inserted), max(inserted), count(*) FROM lu.sync('big', 1);
SELECT changes($$ lu.sync('big', 1) $$);

-- A chain is followed for as many rounds as the limit allows.
-- In a new session: a source with assertions would check every statement prepared above after each round.
\connect
CALL test.on_both('CREATE TABLE version (id int PRIMARY KEY, previous int)');
CALL test.on_source('INSERT INTO version SELECT i, nullif(i - 1, 0) FROM generate_series(1, 100100) AS i; ANALYZE version');
ALTER TABLE version ADD FOREIGN KEY (previous) REFERENCES version;
SELECT count(*) FROM lu.create_unit('version', 'version', source => 'prod');
SELECT changes($$ lu.sync('version', 1000) $$);
SELECT refusal($$ lu.sync('version', 100100) $$);
\i test/regress/teardown.psql
