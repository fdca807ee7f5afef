-- lu.suggest_masks and lu.find_leaks.
\i test/regress/setup.psql
\i test/regress/refusal.psql
CALL test.on_both($$
    CREATE DOMAIN short_code AS varchar(8) CHECK (VALUE ~ '^\d+$');
    CREATE TYPE contact AS (kind text, detail text);
    CREATE TABLE users (
        id int PRIMARY KEY, name text, email varchar(16) UNIQUE CHECK (email LIKE '%@%'), email_verified boolean,
        phone text NOT NULL CHECK (phone ~ '^\+[1-9]\d+$'), zip short_code, born_on date, last_ip inet, api_token uuid,
        password_digest text NOT NULL CHECK (password_digest LIKE '$2a$%'), salt bytea, aliases text[], reach contact,
        words tsvector NOT NULL, role text, settings jsonb,
        work_email text NOT NULL UNIQUE CHECK (work_email LIKE '%@corp.test'), skipped_email text,
        shout text GENERATED ALWAYS AS (upper(name)) STORED);
    CREATE TABLE "Odd ""one" (id int PRIMARY KEY, user_id int REFERENCES users, "c'1" text, c2 bigint, c3 text, c4 date,
        c5 text, app_version text, email text) PARTITION BY HASH (id);
    CREATE TABLE odd_0 PARTITION OF "Odd ""one" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE subscribers (email text PRIMARY KEY, login text);
    CREATE TABLE subscribers_old (fax text) INHERITS (subscribers);
    CREATE TABLE products (id int PRIMARY KEY, name text, city text, words tsvector);
    CREATE TABLE events (id int PRIMARY KEY, late text, link text) $$);
CALL test.on_source($$
    INSERT INTO users SELECT i, 'Zed Quux' || chr(96 + i), 'u' || i || '@mail.test', true, '+4930555' || 1000 + i,
        10000 + i, date '1960-01-01' + i * 500, ('10.0.0.' || i)::inet, md5(i::text)::uuid, '$2a$10$' || md5(i::text),
        'salt', ARRAY['alias' || i || '@mail.test'], ('mail', 'r' || i || '@mail.test')::contact, 'zed', 'admin',
        jsonb_build_object('theme', 'dark', 'billing', jsonb_build_object('email', 'b' || i || '@mail.test'),
            'odd key', jsonb_build_array(jsonb_build_object('k', '+1 202 555 01' || 10 + i)),
            'friends', jsonb_build_object('quux' || chr(96 + i), jsonb_build_object('ip', '10.1.1.' || i)),
            'seen', jsonb_build_object('s' || i || '@mail.test', true)),
        'w' || i || '@corp.test', 'x@mail.test'
    FROM generate_series(1, 20) i;
    INSERT INTO "Odd ""one" SELECT i, i, (ARRAY['Anna Weber', 'John Smith', 'Xi Zo'])[1 + i % 3], 4242424242424242,
        'DE89 3704 0044 0532 0130 00', date '1950-01-01' + i * 700,
        CASE i WHEN 7 THEN 'Call me on (202) 555-0143.' ELSE 'Nothing to say' END, '1.2.3.' || i, 'weekly'
    FROM generate_series(1, 20) i;
    INSERT INTO subscribers VALUES ('ada@mail.test', 'ada');
    INSERT INTO products VALUES (1, 'Garden Hose', 'Paris', 'hose');
    -- Only the newest rows of a large table have the column.
    INSERT INTO events SELECT i, CASE WHEN i > 25900 THEN i || '@mail.test' END, 'https://x.test/@u' || i
    FROM generate_series(1, 26000) i;
    ANALYZE events $$);
SELECT lu.skip_column('users', 'skipped_email');

SELECT target, "column", method, reason FROM lu.suggest_masks('prod');

-- A unit limits the tables, and its id cannot be masked.
SELECT count(*) FROM lu.create_unit('login', 'subscribers', source => 'prod', id_column => 'email');
SELECT count(*) FROM lu.create_unit('user', 'users', source => 'prod');
SELECT DISTINCT target FROM lu.suggest_masks('prod', 'User') ORDER BY 1;
SELECT test.refusal($$ lu.suggest_masks('prod', 'nobody') $$);

SELECT statement FROM lu.suggest_masks('prod') \gexec
SELECT target, inserted FROM lu.sync('user', ARRAY(SELECT generate_series(1, 20)));
SELECT settings ->> 'theme', settings -> 'seen', count(*) FROM users GROUP BY 1, 2;
SELECT count(*) FROM users AS u WHERE u::text ~* 'mail\.test|quux[a-z] |4930555';
-- What cannot be masked is all that is left.
SELECT target, "column", method FROM lu.suggest_masks('prod');
SELECT * FROM lu.find_leaks('prod');

-- The guard stops a sync at a new column, until its statement has run.
CALL test.on_both($$ ALTER TABLE users ADD mobile text, ADD theme text $$);
SELECT statement FROM lu.suggest_masks('prod', 'user') WHERE "column" <> 'work_email' \gexec
SELECT count(*) FROM lu.sync('user', 1);

-- Copies count as a whole, inside a text, in another letter case, and in arrays, JSON and materialized views.
CALL test.on_source($$ UPDATE users SET name = (ARRAY['Éva Müller', 'Al', 'Anna'])[id] WHERE id <= 3 $$);
CREATE TABLE notes (body text, list text[], doc json, number int);
INSERT INTO notes VALUES
    ('Write to U1@MAIL.TEST, or to u2@mail.test.', '{x,"ALIAS3@mail.test"}', '{"to": ["b4@mail.test"]}', 10001),
    ('u1@mail.test', NULL, '{"u5@mail.test": 1, "by": "\u00c9VA M\u00dcLLER"}', NULL),
    ('Al and Anna met uu1@mail.test at 10001', '{Al,dark}', '{"text": "see\n10.1.1.7"}', NULL),
    ('anna', NULL, NULL, NULL);
CREATE MATERIALIZED VIEW note_list AS SELECT lower(list[2]) AS second FROM notes;
UPDATE users SET settings = settings || '{"theme": "b1@mail.test"}' WHERE id = 1;
SELECT * FROM lu.find_leaks('prod') ORDER BY target::text, 2, 4;

-- More values than the memory holds are looked for in turns.
CALL test.on_source($$ UPDATE events SET late = id || '@late.test' WHERE id <= 25000 $$);
CREATE TABLE many AS SELECT format('%s@late.test or %s@late.test', i, 25001 - i) AS pair FROM generate_series(1, 12500) i;
SET maintenance_work_mem = '1MB';
SELECT * FROM lu.find_leaks('prod') WHERE target = 'many'::regclass;
RESET maintenance_work_mem;
DROP TABLE many;

-- A role sees what it may read, here and on the source.
CREATE ROLE regress_suggest_reader LOGIN PASSWORD 'secret';
GRANT USAGE ON FOREIGN SERVER prod TO regress_suggest_reader;
CREATE USER MAPPING FOR regress_suggest_reader SERVER prod OPTIONS (user :'source_user', password :'source_password',
    password_required 'false');
GRANT SELECT (list) ON notes TO regress_suggest_reader;
SET ROLE regress_suggest_reader;
SELECT * FROM lu.find_leaks('prod');
RESET ROLE;
ALTER SERVER prod OPTIONS (ADD options '-c role=regress_suggest_reader');
SELECT lu.unmask_column('users', 'name'), lu.unmask_column('events', 'late');
SELECT target, "column", method FROM lu.suggest_masks('prod') WHERE method IS NOT NULL;
SELECT test.refusal($$ lu.find_leaks('prod') $$);
\i test/regress/teardown.psql
DROP ROLE regress_suggest_reader;
