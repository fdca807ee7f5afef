\i test/regress/setup.psql
\i test/regress/outcomes.psql
CALL test.on_both($$
    CREATE TABLE member (id int PRIMARY KEY, nick text, score int);
    CREATE TABLE badge (id int PRIMARY KEY, member_id int REFERENCES member, level int)$$);
CALL test.on_source($$ INSERT INTO member VALUES (1, 'ada', 5); INSERT INTO badge VALUES (1, 1, 3) $$);
ALTER TABLE member ADD remark text;
SELECT count(*) FROM lu.create_unit('member', 'member', source => 'prod');
CREATE FUNCTION synced() RETURNS text RETURN state($$ lu.sync('member', 1) $$);

-- A sync that is rolled back has copied nothing, and the next one makes up for that.
SELECT changes($$ lu.sync('member', 1, dry_run => true) $$);
BEGIN; SELECT synced(); ROLLBACK;
SELECT count(*) FROM lu.copied_columns;
BEGIN; SELECT synced(), synced(); COMMIT;
SELECT synced();
SELECT target, columns FROM lu.copied_columns ORDER BY target::text;

-- A renamed column is an error in any session, until it has its name here too.
CALL test.on_source('ALTER TABLE member RENAME nick TO alias');
SELECT refusal($$ lu.refresh('member') $$);
\connect
ALTER TABLE member RENAME nick TO allias;
SELECT synced();
ALTER TABLE member RENAME allias TO alias;
SELECT synced();

-- The other ways to go on.
CALL test.on_source('ALTER TABLE member DROP score');
SELECT synced();
BEGIN; SELECT lu.skip_column('member', 'score'), synced(); ROLLBACK;
BEGIN; SELECT lu.alter_population('member', 'member', query => 'SELECT id FROM member'), synced(); ROLLBACK;
ALTER TABLE member DROP score, ADD score int;
SELECT synced();

-- A link column counts, and so does one that came later. A rename here alone is no drift.
CALL test.on_source('ALTER TABLE badge RENAME member_id TO owner');
SELECT synced();
CALL test.on_source('ALTER TABLE badge RENAME owner TO member_id; ALTER TABLE member ADD remark text');
SELECT synced();
BEGIN; ALTER TABLE badge RENAME level TO rank; SELECT synced(); ROLLBACK;
CALL test.on_source('ALTER TABLE member DROP remark');
SELECT synced();

-- The record goes with its table or its unit.
DROP TABLE badge;
SELECT DISTINCT target FROM lu.copied_columns;
SELECT lu.drop_unit('member');
SELECT count(*) FROM lu.copied_columns;
\i test/regress/teardown.psql
