\i test/regress/setup.psql
\i test/regress/outcomes.psql
\set length 300
-- Each entry references the one before it, and no population follows that key.
CALL test.on_both($$
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE entry (id int PRIMARY KEY, account_id int REFERENCES account, previous int REFERENCES entry);
    CREATE INDEX ON entry (account_id);
    CREATE INDEX ON entry (previous)$$);
CALL test.on_source(format($$
    INSERT INTO account VALUES (1), (2), (3);
    INSERT INTO entry SELECT i, 1, nullif(i - 1, 0) FROM generate_series(1, %1$s) AS i;
    INSERT INTO entry VALUES (0, 2, %1$s - 10)$$, :length));
SELECT count(*) FROM lu.create_unit('account', 'account', source => 'prod', discover => false);
SELECT lu.add_population('account', 'entry', 'entry', 'account');
SELECT changes($$ lu.sync('account', ARRAY[1, 2]) $$);
CREATE FUNCTION scans() RETURNS bigint RETURN
    (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = 'entry'::regclass)
    + pg_stat_get_xact_tuples_returned('entry'::regclass);

-- A deletion keeps all that the other account's entry leads to, and looks at each entry only a few times.
BEGIN;
SELECT scans() AS before \gset
SELECT changes($$ lu.delete_instance('account', 1) $$);
SELECT scans() - :before < 20 * :length;
ROLLBACK;

-- So does a sync that the entries have left. It follows the source's version of each, which here skips ten.
CALL test.on_source('UPDATE entry SET account_id = 3, previous = CASE id WHEN 50 THEN 39 ELSE previous END WHERE id > 0');
BEGIN;
SELECT scans() AS before \gset
SELECT changes($$ lu.sync('account', 1) $$);
SELECT scans() - :before < 20 * :length;
COMMIT;
SELECT * FROM test.differences(format('SELECT * FROM entry WHERE id NOT BETWEEN 40 AND 49 AND id <= %s', :length - 10));
\i test/regress/teardown.psql
