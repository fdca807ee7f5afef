\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/refusal.psql
-- Every raw key has 90817 or "secret" in it, so that one search finds any of them.
CALL test.on_all($$
    CREATE TABLE person (ssn varchar(11) PRIMARY KEY, name text, spouse char(12) REFERENCES person ON DELETE SET NULL,
                         email varchar(40) UNIQUE, profile jsonb);
    CREATE TABLE doctor (id uuid PRIMARY KEY, name text);
    CREATE TABLE account (no int PRIMARY KEY, ssn text NOT NULL REFERENCES person, doctor uuid REFERENCES doctor);
    CREATE TABLE entry (account bigint REFERENCES account, line int, amount int, PRIMARY KEY (account, line))
        PARTITION BY HASH (account);
    CREATE TABLE entry_0 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE entry_1 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE note (id int PRIMARY KEY, about text, accounts int[]);
    CREATE TABLE mail (id int PRIMARY KEY, address text) $$);
CALL test.on_source($$
    INSERT INTO person
    SELECT format('AB-90817-%s', n), 'person ' || n, CASE n WHEN 11 THEN 'AB-90817-12' END, format('secret%s@example.com', n),
           jsonb_build_object('ssn', format('AB-90817-%s', n), 'account', 908170000 + n)
    FROM generate_series(11, 80) AS n;
    INSERT INTO doctor VALUES ('a0e90817-9c0b-4ef8-bb6d-6bb9bd380a11', 'Who'), ('b0e90817-9c0b-4ef8-bb6d-6bb9bd380a11', 'No');
    INSERT INTO account SELECT 908170000 + n, format('AB-90817-%s', n), (SELECT id FROM doctor ORDER BY id OFFSET n % 2 LIMIT 1)
    FROM generate_series(11, 80) AS n;
    INSERT INTO entry SELECT no, line, no % 100 * line FROM account, generate_series(1, 2) AS line;
    INSERT INTO note VALUES (1, 'AB-90817-11', '{908170011,NULL,908170013}');
    INSERT INTO mail VALUES (1, 'secret11@example.com') $$);
SELECT lu.set_masking_key('for a test');
SELECT lu.declare_key('note', 'about', 'person'), lu.declare_key('note', 'accounts', 'account', owned => false);
SELECT count(*) > 0 FROM lu.create_unit('person', 'person', source => 'prod');
SELECT lu.add_population('person', 'mail', 'mail', parent => 'person', columns => '{address}', parent_columns => '{email}');
SELECT lu.add_environment('person', 'qa', 'qa');
SELECT lu.source_ids('person', percent => 10, seed => 1) AS sample \gset

-- Any column of a key will do: foreign keys, declared keys and a unit's links lead to the others.
SELECT lu.mask_column('account', 'ssn', ' Key '), lu.mask_column('account', 'no', 'key'), lu.mask_column('doctor', 'id', 'key'),
       lu.mask_column('person', 'email', 'key'), lu.mask_column('person', 'profile', 'key', path => '$.*');
SELECT target, string_agg(column_name, ', ' ORDER BY column_name) FROM lu.masked_columns GROUP BY 1 ORDER BY target::text;

CREATE VIEW test.story AS
SELECT p.name, s.name AS spouse, d.name AS doctor, (SELECT sum(amount) FROM entry WHERE account = no),
       (SELECT count(*) FROM note WHERE about = p.ssn AND no = ANY (accounts)) AS notes,
       (SELECT count(*) FROM mail WHERE address = p.email) AS mails,
       p.profile = jsonb_build_object('ssn', p.ssn, 'account', no) AS profile_matches
FROM person p LEFT JOIN person s ON s.ssn = p.spouse JOIN account a ON a.ssn = p.ssn JOIN doctor d ON d.id = doctor
WHERE EXISTS (SELECT FROM entry WHERE account = no) ORDER BY 1;
CREATE FUNCTION test.tables_with_raw_keys() RETURNS text BEGIN ATOMIC
    SELECT coalesce(string_agg(oid::regclass::text, ', '), 'none') FROM pg_class
    WHERE relnamespace IN ('lu'::regnamespace, 'public'::regnamespace) AND relkind IN ('r', 'v')
      AND query_to_xml(format('SELECT t::text FROM %s AS t', oid::regclass), false, false, '')::text
          ~ '(-|e)90817-|9081700[0-9]{2}\M|secret[0-9]';
END;

-- Ids are given as the source has them.
SELECT target, fetched, inserted FROM lu.sync('person', 'AB-90817-11') ORDER BY target::text;
TABLE test.story;
SELECT ssn, spouse, email, profile FROM person WHERE name = 'person 11';
SELECT lu.get('person', 'AB-90817-11', mode => 'off') ->> 'ssn' = lu.mask_id('person', 'AB-90817-11');
SELECT id, lu.unmask_id(unit, id) FROM lu.instances;
SELECT lu.source_ids('person', $$ssn > 'AB-90817-2'$$, max_count => 3), lu.source_ids('person', percent => 10, seed => 1), :'sample';
SELECT id FROM lu.hash_ids('person', 'AB-90817-11'::text);

-- Many ids take rounds, and so do workers.
SET lu.max_parallel_sync_same_order = 2;
SELECT sum(inserted), sum(updated) FROM lu.sync('person', lu.source_ids('person', max_count => 60));
RESET lu.max_parallel_sync_same_order;
SELECT sum(inserted + updated + deleted) FROM lu.refresh('person');
SELECT sum(deleted) FROM lu.delete_instance('person', lu.source_ids('person', $$ssn > 'AB-90817-14'$$, 56));

-- A row that moves is read again by its key, and one that has gone goes here too.
CALL test.on_source($$
    UPDATE account SET ssn = 'AB-90817-80' WHERE no = 908170013;
    UPDATE entry SET amount = 0 WHERE account = 908170011 AND line = 1;
    UPDATE doctor SET name = 'Strange' WHERE name = 'No';
    DELETE FROM entry WHERE account = 908170014; DELETE FROM account WHERE no = 908170014;
    DELETE FROM person WHERE ssn = 'AB-90817-14' $$);
SELECT target, missing, extra, different, examples FROM lu.compare('prod', unit => 'person') WHERE NOT equal ORDER BY target::text;
SELECT test.refusal($$ lu.refresh('person') $$);
SELECT target, inserted, updated, deleted FROM lu.refresh('person', on_missing => 'delete')
WHERE inserted + updated + deleted > 0 ORDER BY target::text;
SELECT bool_and(equal) FROM lu.compare('prod', unit => 'person');
TABLE test.story;

-- Jobs and tasks keep masked ids, and a task returns the source's.
SELECT lu.start_batch('person', '{AB-90817-20,AB-90817-99}'::text[], workers => 1) AS job \gset
SELECT done, failed FROM lu.wait_for_job(:job);
SELECT lu.unmask_id('person', item), state, error FROM lu.job_items WHERE job = :job ORDER BY 1;
SELECT lu.start_batch('person', id_query => $$SELECT ssn FROM person WHERE name = 'person 21'$$, workers => 1) AS job \gset
SELECT done, failed FROM lu.wait_for_job(:job);
SELECT id, status, reason FROM lu.run_task('person', 'extract', '{AB-90817-20,AB-90817-99}'::text[], version => 'v1');
SELECT id, status FROM lu.run_task('person', 'load', environment => 'qa', version => 'v1');
SELECT id, status FROM lu.run_task('person', 'load', environment => 'qa', count => 1, condition => $$name = 'person 22'$$);
SELECT id, status FROM lu.run_task('person', 'reserve', 'AB-90817-22', 'qa');
SELECT id, status FROM lu.release_reservation('person', 'AB-90817-22', 'qa');
SELECT id, status FROM lu.run_task('person', 'delete', 'AB-90817-20', 'qa');
SELECT *, lu.mask_id('person', 'AB-90817-22') FROM test.qa_rows('SELECT ssn, name FROM person');
SELECT id AS made_up, status FROM lu.run_task('person', 'generate', count => 1, seed => 1, counts => '{"account": 2}') \gset
SELECT :'status', count(*) FROM account WHERE ssn = lu.mask_id('person', :'made_up');
SELECT sum(deleted) > 0 FROM lu.delete_instance('person', :'made_up');
SELECT test.tables_with_raw_keys();

-- What is stored cannot change its meaning.
SELECT test.refusal($$ lu.unmask_column('entry', 'account') $$);
SELECT test.refusal($$ lu.mask_column('note', 'id', 'key') $$);
SELECT test.refusal($$ lu.mask_column('person', 'ssn', 'text') $$);
SELECT lu.mask_column('person', 'ssn', 'key');
TRUNCATE person, account, entry, note, mail, doctor;
SELECT lu.drop_version('person', 'v1');
SELECT test.refusal($$ lu.unmask_column('person', 'ssn') $$);
SELECT test.refusal($$ lu.set_masking_key('another') $$);

-- A load gives the same keys, and a mirror finds its rows by them.
SELECT sum(inserted) FROM lu.load('prod', 'public', workers => 2);
SELECT * FROM test.story LIMIT 1;
SELECT sum(inserted + updated + deleted) FROM lu.refresh('person');
CALL test.on_source($$ DELETE FROM entry WHERE account = 908170030; UPDATE person SET name = 'new' WHERE ssn = 'AB-90817-30' $$);
SELECT target, missing, extra, different FROM lu.compare('prod') WHERE NOT equal ORDER BY target::text;
SELECT sum(inserted), sum(updated), sum(deleted) FROM lu.load('prod', 'public', when_not_empty => 'mirror');
SELECT test.tables_with_raw_keys();

-- A later key or link has to join columns that are masked alike.
CALL test.on_both($$ CREATE TABLE visit (id int PRIMARY KEY, ssn text REFERENCES person, account int) $$);
CALL test.on_source($$ INSERT INTO visit VALUES (1, 'AB-90817-11', 908170011) $$);
SELECT test.refusal($$ lu.load('prod', tables => 'visit') $$);
SELECT test.refusal($$ lu.discover('person') $$);
SELECT lu.mask_column('visit', 'ssn', 'key'), lu.declare_key('visit', 'account', 'account');
SELECT count(*) > 0 FROM lu.discover('person');
SELECT inserted FROM lu.sync('person', 'AB-90817-11') WHERE target = 'visit'::regclass;
SELECT count(*) FROM visit JOIN account a ON (a.ssn, a.no) = (visit.ssn, visit.account);
SELECT test.refusal($$ lu.alter_population('person', 'mail', filter => $f$address LIKE 's%'$f$) $$);

-- A local population reads keys that are masked already.
CREATE TABLE total (ssn text PRIMARY KEY, amount bigint);
SELECT lu.mask_column('total', 'ssn', 'key');
SELECT lu.add_population('person', 'total', 'total', parent => 'person', columns => '{ssn}', parent_columns => '{ssn}',
    local => true, exec_order => 50,
    query => 'SELECT ssn::text, sum(amount) AS amount FROM account JOIN entry ON account = no GROUP BY 1');
SELECT inserted FROM lu.sync('person', 'AB-90817-11') WHERE target = 'total'::regclass;
SELECT name, amount FROM total JOIN person USING (ssn);

-- Another wrapper is asked by constants, and composite ids are masked part by part.
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE SCHEMA files;
CREATE FOREIGN TABLE files.seat (club int, member numeric, place text) SERVER files
    OPTIONS (program 'echo 7,908170011.0,a; echo 8,908170011,b', format 'csv');
CREATE TABLE seat (club int, member numeric, place text, PRIMARY KEY (club, member));
SELECT lu.mask_column('seat', 'member', 'key');
SELECT count(*) FROM lu.create_unit('seat', 'seat', source => 'files');
SELECT inserted FROM lu.sync('seat', '(7,908170011)');
SELECT *, member = (SELECT account FROM visit), lu.unmask_id('seat', ROW(club, member)) FROM seat;
SELECT test.refusal($$ lu.sync('seat', '(7,90817oo11)') $$);
SELECT test.refusal($$ lu.sync('person', repeat('a', 5000)) $$);

-- A local query that reads no masked keys is a source like any other. Its SQL has raw keys, and stays out of errors.
CREATE FOREIGN TABLE files.account (no int) SERVER prod OPTIONS (schema_name 'public');
CREATE TABLE payer (no int PRIMARY KEY);
SELECT lu.mask_column('payer', 'no', 'key');
SELECT lu.add_population('seat', 'payer', 'payer', parent => 'seat', columns => '{no}', parent_columns => '{member}',
    local => true, query => 'TABLE files.account');
SELECT sum(inserted) FROM lu.sync('seat', '(7,908170011)');
SELECT no = (SELECT account FROM visit) FROM payer;
ALTER FOREIGN TABLE files.account OPTIONS (ADD table_name 'missing');
SELECT lu.sync('seat', '(7,908170011)');

-- An exported unit masks the same columns, and a mask goes from all of them at once.
SELECT lu.export_unit('person') AS script, (SELECT count(*) FROM lu.masked_columns) AS masks \gset
SELECT count(lu.drop_job(job)), lu.drop_unit('person') FROM lu.jobs;
TRUNCATE person, account, entry, note, mail, doctor, visit, total;
SELECT lu.unmask_column('note', 'about');
SELECT :masks - count(*) FROM lu.masked_columns;
\set ECHO none
SELECT :'script' \gexec
\set ECHO all
SELECT :masks - count(*) FROM lu.masked_columns;
\i test/regress/teardown.psql
