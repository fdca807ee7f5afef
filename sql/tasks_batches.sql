\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE account (tenant int, id int, PRIMARY KEY (tenant, id));
    CREATE TABLE member (id int PRIMARY KEY, dues money, fees money[]);
    CREATE TABLE visit (id int PRIMARY KEY, member_id int REFERENCES member)$$);
CALL test.on_source($$
    INSERT INTO member SELECT n FROM generate_series(1, 1400) n; INSERT INTO visit SELECT id, id FROM member$$);
SELECT count(*) FROM lu.create_unit('member', 'member', source => 'prod');
SELECT lu.add_environment('member', 'qa', 'qa');

-- Batches grow where each has to scan a table. Each is a transaction there.
SELECT count(*) FROM lu.run_task('member', 'load', lu.source_ids('member'), 'qa') WHERE status = 'done';
SELECT test.qa_rows('SELECT count(*) FROM visit GROUP BY xmin::text ORDER BY 1');
CALL test.on_qa('TRUNCATE member, visit; CREATE INDEX ON visit (member_id)');
SELECT count(*) FROM lu.run_task('member', 'load', lu.source_ids('member', 'id <= 600'), 'qa') WHERE status = 'done';
SELECT test.qa_rows('SELECT count(*) FROM visit GROUP BY xmin::text ORDER BY 1');

-- Adding to a version with the same lifetime leaves its pieces as they are. Another lifetime holds for all.
SELECT status FROM lu.run_task('member', 'extract', 1, version => 'v1', expires_in => '10 days');
SELECT ctid AS place FROM lu.member_versions WHERE id = '1' AND target = 'member'::regclass \gset
SELECT status FROM lu.run_task('member', 'extract', 2, version => 'v1', expires_in => '10 days');
SELECT bool_or(ctid = :'place') AS is_untouched, count(DISTINCT expires_at), count(expires_at) FROM lu.member_versions;
SELECT status FROM lu.run_task('member', 'extract', 3, version => 'v1', expires_in => '2 days');
SELECT DISTINCT round(extract(epoch FROM expires_at - now()) / 3600) AS hours FROM lu.member_versions;

-- Money in another locale's notation is not misread. A plain number, from before a change of type, is the amount.
SET lc_monetary = 'C';
CALL test.on_qa($$ ALTER DATABASE lu_regress_qa SET lc_monetary = 'C' $$);
ALTER SERVER qa OPTIONS (ADD application_name 'a new connection');
UPDATE lu.member_versions
SET cells = ARRAY[id] || CASE id WHEN '1' THEN ARRAY['$1,50', NULL] WHEN '2' THEN ARRAY[NULL, '{"$1,50"}'] ELSE ARRAY['1.5', '{$2.50}'] END
WHERE target = 'member'::regclass;
SELECT id, status, reason FROM lu.run_task('member', 'load', environment => 'qa', version => 'v1');
SELECT test.qa_rows('SELECT * FROM member WHERE id <= 3 ORDER BY id');

-- An extension's type there does not round either.
CALL test.on_all('CREATE EXTENSION seg; CREATE EXTENSION citext; ALTER TABLE member ADD size citext');
CALL test.on_qa('ALTER TABLE member ALTER size TYPE seg USING NULL');
CALL test.on_source($$ UPDATE member SET size = CASE id WHEN 1 THEN '1.5' ELSE '1.23456789' END WHERE id <= 2 $$);
SELECT id, status, reason FROM lu.run_task('member', 'load', ARRAY[1, 2], 'qa');

-- The generator finds the lowest value of a key's later column without reading the table.
INSERT INTO account SELECT n % 3, n FROM generate_series(1, 5000) n UNION ALL VALUES (1, -1000000500);
ANALYZE account;
SELECT count(*) FROM lu.create_unit('account', 'account', source => 'prod');
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('account'::regclass) + pg_stat_get_xact_tuples_returned('account_pkey'::regclass) AS before \gset
SELECT count(*) FROM lu.run_task('account', 'generate', count => 2, seed => 1);
SELECT pg_stat_get_xact_tuples_returned('account'::regclass) + pg_stat_get_xact_tuples_returned('account_pkey'::regclass) - :before < 100 AS reads_few;
SELECT id FROM account WHERE id < 0 ORDER BY 1;
COMMIT;
\i test/regress/teardown.psql
