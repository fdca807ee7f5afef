-- Made-up data whose column names say nothing. Each column's comment labels it: "personal" or "other", and what it holds.
CREATE SCHEMA unhelpful;
CREATE FUNCTION pg_temp.pick(list text, seed text) RETURNS text
RETURN (string_to_array(list, ','))[1 + abs(hashtext(list || seed)) % cardinality(string_to_array(list, ','))];
CREATE FUNCTION pg_temp.digits(count int, seed text) RETURNS text
RETURN left(translate(md5(seed), 'abcdef', '135792'), count);
CREATE FUNCTION pg_temp.with_check_digit(number text) RETURNS text
RETURN number || (SELECT (10 - sum(d * (1 + n % 2) / 10 + d * (1 + n % 2) % 10) % 10) % 10
                  FROM generate_series(1, length(number)) n, CAST(substr(reverse(number), n, 1) AS int) d);

CREATE TEMP TABLE recipe (tab text, label text, value text, place serial);
INSERT INTO recipe VALUES
    ('t1', 'personal: first names', 'given'),
    ('t1', 'personal: last names', 'family'),
    ('t1', 'personal: full names', $$given || ' ' || family$$),
    ('t1', 'personal: emails', $$lower(given) || i || '@mail.test'$$),
    ('t1', 'personal: international phones', $$'+44' || pg_temp.digits(10, s)$$),
    ('t1', 'personal: American phones', $$format('(%s) 555-%s', 200 + i, pg_temp.digits(4, s))$$),
    ('t1', 'personal: phones as bare digits', $$'2' || pg_temp.digits(9, s)$$),
    ('t1', 'personal: streets', $$i || ' ' || family || ' ' || pg_temp.pick('Street,Road,Ave,Mews', s)$$),
    ('t1', 'personal: German streets', $$family || pg_temp.pick('straße,weg,allee', s) || ' ' || i$$),
    ('t1', 'personal: postal codes', 'pg_temp.digits(5, s)'),
    ('t1', 'personal: cities', $$pg_temp.pick('Leeds,Porto,Graz,Austin,Pune', s)$$),
    ('t1', 'personal: birth dates', $$date '1950-01-01' + i * 53$$),
    ('t1', 'personal: user names', $$lower(left(given, 1) || family) || i$$),
    ('t1', 'personal: bcrypt hashes', $$'$2b$12$' || md5(s) || left(md5(s || 'x'), 21)$$),
    ('t1', 'personal: social security numbers', $$format('%s-%s-%s', 100 + i, 10 + i % 80, pg_temp.digits(4, s))$$),
    ('t1', 'other: days of joining', $$date '2019-01-01' + i * 5$$),
    ('t1', 'other: states', $$pg_temp.pick('active,blocked,new', s)$$),
    ('t1', 'other: locales', $$pg_temp.pick('en-GB,de-DE,pt-BR', s)$$),
    ('t1', 'other: UUIDs', 'md5(s)::uuid::text'),
    ('t2', 'personal: cards', $$pg_temp.with_check_digit('4' || pg_temp.digits(14, s))$$),
    ('t2', 'personal: cards as numbers', $$pg_temp.with_check_digit('51' || pg_temp.digits(13, s))::bigint$$),
    ('t2', 'personal: IBANs', $$'DE' || lpad((98 - (pg_temp.digits(18, s) || '131400')::numeric % 97)::text, 2, '0') || pg_temp.digits(18, s)$$),
    ('t2', 'personal: account numbers', 'pg_temp.digits(8, s)'),
    ('t2', 'personal: IPv4', $$'198.51.' || i % 250 || '.7'$$),
    ('t2', 'personal: IPv6', $$'2001:db8::' || to_hex(i)$$),
    ('t2', 'personal: inet', $$'203.0.113.0'::inet + i % 250$$),
    ('t2', 'personal: API keys', $$encode(decode(md5(s) || md5(s || 'x'), 'hex'), 'base64')$$),
    ('t2', 'personal: session tokens', 'md5(s)'),
    ('t2', 'personal: arrays of emails', $$ARRAY[lower(family) || '@mail.test']$$),
    ('t2', 'personal: JSON with emails', $$jsonb_build_object('a', jsonb_build_object('b', i || '@mail.test'), 'c', i)$$),
    ('t2', 'personal: notes with some phones', $$CASE WHEN i % 20 = 0 THEN 'ring 202-555-0' || 100 + i ELSE 'left at the door' END$$),
    ('t2', 'personal: notes with names', $$'spoke to ' || given || ' ' || family || ' about the refund'$$),
    ('t3', 'other: products', $$pg_temp.pick('Garden Hose,Oak Table,Victoria Sponge,Desk Lamp,Steel Rule', s)$$),
    ('t3', 'other: colours', $$pg_temp.pick('Brown,Green,White,Amber,Olive', s)$$),
    ('t3', 'other: SKUs', $$'AB-' || pg_temp.digits(6, s)$$),
    ('t3', 'other: ISBNs', $$'978-3-16-' || pg_temp.digits(6, s) || '-0'$$),
    ('t3', 'other: order numbers', $$'2024-' || pg_temp.digits(7, s)$$),
    ('t3', 'other: long ids', $$('5' || pg_temp.digits(15, s))::bigint$$),
    ('t3', 'other: checksums', $$md5(s || 'file')$$),
    ('t3', 'other: versions', $$'2.' || i % 9 || '.' || i % 4$$),
    ('t3', 'other: versions of four parts', $$'6.' || i % 9 || '.0.' || i$$),
    ('t3', 'other: prices', '(i * 1.25)::numeric'),
    ('t3', 'other: days of release', $$date '1950-01-01' + i * 53$$),
    ('t3', 'other: pictures', $$'https://cdn.example.com/p/' || i || '@2x.png'$$),
    ('t3', 'other: descriptions', $$'Holds ' || i || ' litres, and ships in 3-5 days.'$$),
    ('t3', 'other: browsers', $$'Mozilla/5.0 (X11; Linux) Chrome/' || 100 + i % 30 || '.0.0.0'$$),
    ('t3', 'other: JSON settings', $$jsonb_build_object('a', 'dark', 'b', ARRAY[i, 2], 'c', '2024-05-01')$$),
    ('t3', 'other: arrays of tags', $$ARRAY['sale', 'new']$$);

CREATE TEMP VIEW person AS
SELECT i, i::text AS s,
       pg_temp.pick('Maria,Tariq,John,Ngozi,Emma,Sunil,David,Leilani,Sofia,Bartosz,Peter,Yerin', i::text) AS given,
       pg_temp.pick('Smith,Adeyemi,Garcia,Lindqvist,Chen,Papadakis,Miller,Haddad,Kovacs,Thackeray', i::text) AS family
FROM generate_series(1, 300) i;
SELECT format('CREATE TABLE unhelpful.%s AS SELECT %s FROM person', tab, string_agg(value || ' AS c' || place, ', '))
FROM recipe GROUP BY tab \gexec
SELECT format('COMMENT ON COLUMN unhelpful.%s.c%s IS %L', tab, place, label) FROM recipe \gexec
