-- The masks whose results an application accepts, and masks on arrays
\i test/regress/setup.psql
\i test/regress/refusal.psql
INSERT INTO lu.masking_key (key) VALUES ('fixed, so that a change of any result shows');
CREATE ROLE regress_app;
CALL test.on_both($$
    CREATE EXTENSION citext;
    CREATE DOMAIN short AS varchar(5);
    CREATE DOMAIN shorts AS short[];
    CREATE TABLE person (id int PRIMARY KEY, first text, last short, city citext, company varchar(40) UNIQUE,
                         login citext UNIQUE, site varchar(24) UNIQUE, bio varchar(60), token uuid UNIQUE, token_text text,
                         ip inet UNIQUE, ip_text varchar(39), net cidr, card char(22) UNIQUE, card_number bigint, iban text UNIQUE);
    CREATE TABLE list (id int PRIMARY KEY, mails text[], mail text, names shorts[], days date[], day date, ips inet[],
                       pins int[], fixed text[], gone text[], whole text[], parts varchar(3)[]) $$);
CALL test.on_source($$
    INSERT INTO person
    SELECT i, (ARRAY['Ada', 'Maria', 'Zoë'])[i % 3 + 1] || nullif(i / 10, 0), 'R' || i, 'Raw ' || i, 'Raw Ltd ' || i, 'raw' || i,
           'https://raw.org/' || i, repeat('raw wörds ', 1 + i % 6), md5(i::text)::uuid, upper(md5(i::text)),
           ip, abbrev(ip), network(set_masklen(ip, 22)), '4111 1111 1111 ' || 1000 + i, 5500000000000000 + i,
           (ARRAY['DE89 3704 0044 0532 01', 'GB82WEST1234569876'])[i % 2 + 1] || 1000 + i
    FROM generate_series(1, 300) AS i, LATERAL (SELECT (ARRAY['10.0.0.0', '2001:db8::']::inet[])[i % 2 + 1] + i) AS a(ip);
    UPDATE person SET first = 'Maria' WHERE first IS NULL;
    INSERT INTO person (id, first, bio, token_text, ip, ip_text, net, card, card_number, iban) VALUES
        (-1, '', 'x', 'no uuid', '10.0.0.7/22', 'unknown', '0.0.0.0/0', '**** 1234', 1234, 'raw account 7'),
        (-2, NULL, NULL, '{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}', NULL, '2001:DB8:0::1', NULL, '3782-822463-10005',
         378282246310005, 'fr14 2004 1010 0505 0001 3m02 606');
    INSERT INTO list VALUES
        (1, '[0:1][5:6]={{a@raw.org,NULL},{"NULL",""}}', 'a@raw.org', '{"{Ada,NULL}",NULL,"{}"}',
         '{2000-01-01,infinity}', '2000-01-01', '{10.0.0.2}', '{1234,-56}', '{raw}', '{raw}', '{raw,raw}', '{raw,no}'),
        (2, '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    ANALYZE $$);
-- The key is named after the owner.
ALTER TABLE person OWNER TO regress_app;
ALTER TABLE list OWNER TO regress_app;
SELECT sum(rows) FROM lu.load('prod', tables => '{person,list}');
CREATE TABLE raw AS TABLE person;

SELECT count(lu.mask_column('person', key, value)) FROM json_each_text('{
    "first": "First Name", "last": "surname", "city": "city", "company": "company", "login": "username", "site": "url",
    "bio": "lorem", "token": "uuid", "token_text": "uuid", "ip": "ip", "ip_text": "ip", "net": "ip", "card": "credit_card",
    "card_number": "card_number", "iban": "IBAN"}');
SELECT string_agg(DISTINCT method, ' ') FROM lu.masked_columns;
SELECT * FROM person WHERE id < 3 ORDER BY id;

-- Only what has nothing to hide stays, and the results vary.
SELECT id, m.key, m.value FROM person JOIN raw USING (id), jsonb_each_text(to_jsonb(person) - 'id') AS m
WHERE lower(m.value) = lower(to_jsonb(raw) ->> m.key) ORDER BY 1, 2;
SELECT count(DISTINCT first) > 50, count(DISTINCT last) > 100, count(DISTINCT city) > 150 FROM person;

CREATE FUNCTION is_card(card text) RETURNS boolean RETURN (
    SELECT sum(CASE n % 2 WHEN 1 THEN d::int ELSE d::int * 2 / 10 + d::int * 2 % 10 END) % 10 = 0
    FROM string_to_table(reverse(regexp_replace(card, '\D', '', 'g')), NULL) WITH ORDINALITY AS t(d, n));
CREATE FUNCTION is_iban(iban text) RETURNS boolean RETURN (
    SELECT string_agg(CASE WHEN c >= 'A' THEN (ascii(c) - 55)::text ELSE c END, '' ORDER BY n)::numeric % 97 = 1
    FROM string_to_table(upper(replace(substr(iban, 5) || left(iban, 4), ' ', '')), NULL) WITH ORDINALITY AS t(c, n));
SELECT is_card(card), is_card(card_number::text), is_iban(iban) FROM person WHERE id = -2;
SELECT bool_and(p.first ~ '^[A-Z][a-z]+$' AND p.last ~ '^[A-Z][a-z]+$'), bool_and(p.login::text ~ '^[a-z]+_[a-z0-9]{12}$'),
       bool_and(p.site ~ '^http://\w{12}\.test$'), bool_and(length(p.bio) <= greatest(length(r.bio), 13)),
       bool_and(p.token = p.token_text::uuid AND p.token_text ~ '^[0-9A-F]{12}4...[89AB]'),
       bool_and(p.ip = p.ip_text::inet AND family(p.ip) = family(r.ip) AND masklen(p.net) = 22),
       bool_and(is_card(p.card) AND p.card::text ~ '^4\d{3}( \d{4}){3}$' AND is_card(p.card_number::text)),
       bool_and(is_iban(p.iban) AND p.iban ~ '^(DE\d\d( \d{4}){3} \d{6}|GB\d\d[A-Z]{4}\d{14})$')
FROM person AS p JOIN raw AS r USING (id) WHERE id > 0;
SELECT a.ip <<= b.net FROM person AS a, person AS b WHERE a.id = -1 AND b.id = 2;

-- Each element is masked as a scalar is. A constant, NULL and a function of the array take it whole.
CREATE FUNCTION count_all(text[]) RETURNS text[] RETURN ARRAY[cardinality($1)::text];
CREATE FUNCTION drop_raw(text) RETURNS text RETURN nullif($1, 'raw') || ' more';
SELECT count(lu.mask_column('list', key, value)) FROM json_each_text('{
    "mails": "email", "mail": "email", "names": "first_name", "days": "date_shift", "day": "date_shift", "ips": "ip",
    "pins": "digits", "gone": "null", "whole": "count_all", "parts": "drop_raw"}');
SELECT lu.mask_column('list', 'fixed', 'constant', '{a,b}');
SELECT * FROM list ORDER BY id;
SELECT mails[0][5] = mail, days[1] = day, ips[1] = (SELECT ip FROM person WHERE id = 2) FROM list WHERE id = 1;

-- A sync and parallel workers give what the stored rows got.
SELECT count(*) FROM lu.create_unit('p', 'person', source => 'prod');
SELECT * FROM lu.sync('p', lu.source_ids('p'));
CREATE TABLE stored AS SELECT p::text FROM person AS p UNION ALL SELECT l::text FROM list AS l;
TRUNCATE person, list;
SELECT target, slices FROM lu.load('prod', tables => '{person,list}', workers => 2, slices => 2, min_slice_rows => 100) ORDER BY 1;
SELECT count(*) FROM stored WHERE p IN (SELECT p::text FROM person AS p UNION ALL SELECT l::text FROM list AS l);
SELECT bool_and(equal) FROM lu.compare('prod', tables => '{person,list}');

-- Refusals
CREATE TABLE tight (id int PRIMARY KEY, code varchar(11) UNIQUE, codes varchar(11)[] UNIQUE);
SELECT split_part(test.refusal(format($$ lu.mask_column('tight', 'code', %L) $$, method)), E'\n', 2)
FROM unnest('{city,username,lorem,url,ip,uuid}'::text[]) AS method;
SELECT test.refusal($$ lu.mask_column('tight', 'codes', 'first_name') $$);
SELECT test.refusal($$ lu.mask_column('list', 'pins', 'card') $$);
SELECT test.refusal($$ lu.mask_column('person', 'ip', 'uuid') $$);
\i test/regress/teardown.psql
DROP ROLE regress_app;
