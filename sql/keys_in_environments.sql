\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/outcomes.psql
CALL test.on_all($$
    CREATE DOMAIN share AS int;
    CREATE TABLE plan (id int PRIMARY KEY);
    CREATE TABLE client (id int PRIMARY KEY, plan_id int, share share);
    CREATE TABLE bill (id int PRIMARY KEY, client_id int REFERENCES client, total int) PARTITION BY RANGE (id);
    CREATE TABLE bill_low PARTITION OF bill FOR VALUES FROM (0) TO (10)$$);
CALL test.on_source($$
    INSERT INTO client VALUES (1, 9, -1), (2, NULL, 1), (3, NULL, 1); INSERT INTO bill VALUES (1, 1, -1), (2, 2, 200), (3, 3, 1)$$);
CALL test.on_all($$
    ALTER DOMAIN share ADD CONSTRAINT is_held CHECK (VALUE > 0) NOT VALID;
    ALTER TABLE client ADD CONSTRAINT has_plan FOREIGN KEY (plan_id) REFERENCES plan DEFERRABLE INITIALLY DEFERRED NOT VALID;
    ALTER TABLE bill ADD CONSTRAINT "is paid" CHECK (total > 0) NOT VALID$$);
CALL test.on_qa($$
    COMMENT ON CONSTRAINT "is paid" ON bill IS 'it''s new';
    ALTER TABLE bill ADD CONSTRAINT is_small CHECK (total < 100) NOT VALID;
    CREATE VIEW unvalidated AS
    SELECT conrelid::regclass::text, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')
    FROM pg_constraint WHERE NOT convalidated$$);
SELECT count(*) FROM lu.create_unit('client', 'client', source => 'prod');
SELECT lu.add_environment('client', 'qa', 'qa');
CREATE TABLE before AS SELECT test.qa_rows('TABLE unvalidated');

-- Rows pass what is NOT VALID on both sides, but not what only the environment has. The constraints stay as they were.
SELECT id, status, reason ~ 'is_small' FROM lu.run_task('client', 'load', ARRAY[1, 2, 3], 'qa');
SELECT test.qa_rows('SELECT * FROM client JOIN bill USING (id) ORDER BY id');

-- A deferrable key makes the environment's triggers fire, and with them its own check of the foreign key.
SELECT status FROM lu.run_task('client', 'delete', 1, 'qa');
CALL test.on_qa('ALTER TABLE client ADD UNIQUE (plan_id) DEFERRABLE');
SELECT status, triggers FROM lu.run_task('client', 'load', 1, 'qa');
SELECT count(*), count(*) FILTER (WHERE qa_rows IN (TABLE before)) FROM test.qa_rows('TABLE unvalidated');

-- A partition's valid copy of a check would not come back valid.
SELECT status FROM lu.run_task('client', 'delete', 1, 'qa');
CALL test.on_qa('CREATE TABLE bill_high PARTITION OF bill FOR VALUES FROM (10) TO (20)');
SELECT status, reason ~ 'is paid' FROM lu.run_task('client', 'load', 1, 'qa');

-- Links and unique keys compare there as they do here.
CALL test.on_all($$
    CREATE EXTENSION citext;
    CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE kind (code text PRIMARY KEY);
    CREATE TABLE part (name text COLLATE loose NOT NULL, code citext REFERENCES kind, size int);
    CREATE UNIQUE INDEX ON part (name COLLATE "C")$$);
CALL test.on_source($$ INSERT INTO kind VALUES ('a'), ('A'); INSERT INTO part VALUES ('nut', 'a', 1), ('NUT', 'A', 2) $$);
SELECT count(*) FROM lu.create_unit('kind', 'kind', source => 'prod');
SELECT lu.add_environment('kind', 'qa', 'qa');
SELECT status, reason FROM lu.run_task('kind', 'load', ARRAY['a', 'A'], 'qa');
CALL test.on_source('UPDATE part SET size = size * 10');
SELECT status, reason FROM lu.run_task('kind', 'load', ARRAY['a', 'A'], 'qa');
SELECT status, reason FROM lu.run_task('kind', 'delete', 'a', 'qa');
SELECT test.qa_rows('TABLE part');
\i test/regress/teardown.psql
