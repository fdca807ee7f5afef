-- uuid and text keys, with several indexes to a table: 3 million rows at scale 1.
--
--   psql -v scale=0.1 -f keys.sql

SELECT (200000 * :scale)::int AS accounts, (100000 * :scale)::int AS articles,
       (900000 * :scale)::int AS visits, (1800000 * :scale)::int AS views
\gset

CREATE TABLE account (
    account_id uuid NOT NULL,
    email      text NOT NULL,
    full_name  text NOT NULL,
    country    char(2) NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE TABLE article (
    sku      text NOT NULL,
    title    text NOT NULL,
    category text NOT NULL,
    price    numeric(10, 2) NOT NULL
);
CREATE TABLE visit (
    visit_id   uuid NOT NULL,
    account_id uuid NOT NULL,
    token      varchar(40) NOT NULL,
    started_at timestamptz NOT NULL
);
CREATE TABLE article_view (
    view_id  uuid NOT NULL,
    visit_id uuid NOT NULL,
    sku      text NOT NULL,
    seconds  integer,
    seen_at  timestamptz NOT NULL
);

-- Scattered, as random uuids are, and yet computable from the number of the row.
CREATE FUNCTION pg_temp.id(kind int, n bigint) RETURNS uuid
RETURN encode(int8send(hashint8extended(n, kind)) || int8send(hashint8extended(n, -kind)), 'hex')::uuid;
CREATE FUNCTION pg_temp.sku(n bigint) RETURNS text
RETURN 'ART-' || upper(to_hex(n * 2654435761 % 4294967296));

INSERT INTO account
SELECT pg_temp.id(1, i), to_hex(hashint8(i)) || '.' || i || '@example.com', 'Member ' || to_hex(hashint8(-i)),
       (ARRAY['US', 'DE', 'BR', 'IN', 'JP'])[1 + i % 5], timestamptz '2024-01-01 00:00+00' + i * interval '97 seconds'
FROM (SELECT generate_series(1, :accounts::bigint)) AS numbers (i);

INSERT INTO article
SELECT pg_temp.sku(i), 'Article ' || md5(i::text), 'catalog/' || i % 40 || '/' || i % 900, (100 + i * 7919 % 50000) / 100.0
FROM (SELECT generate_series(1, :articles::bigint)) AS numbers (i);

INSERT INTO visit
SELECT pg_temp.id(2, i), pg_temp.id(1, 1 + i * 7919 % :accounts), md5(i::text),
       timestamptz '2024-01-01 00:00+00' + i * interval '23 seconds'
FROM (SELECT generate_series(1, :visits::bigint)) AS numbers (i);

INSERT INTO article_view
SELECT pg_temp.id(3, i), pg_temp.id(2, 1 + i / 2 % :visits), pg_temp.sku(1 + i * 104729 % :articles), nullif(i % 300, 0),
       timestamptz '2024-01-01 00:00+00' + i * interval '11 seconds'
FROM (SELECT generate_series(1, :views::bigint)) AS numbers (i);

VACUUM (FREEZE, ANALYZE) account, article, visit, article_view;

ALTER TABLE account ADD PRIMARY KEY (account_id), ADD UNIQUE (email);
CREATE INDEX ON account (lower(full_name));
ALTER TABLE article ADD PRIMARY KEY (sku);
CREATE INDEX ON article (category, title);
ALTER TABLE visit ADD PRIMARY KEY (visit_id), ADD UNIQUE (token), ADD FOREIGN KEY (account_id) REFERENCES account;
CREATE INDEX ON visit (account_id, started_at);
ALTER TABLE article_view ADD PRIMARY KEY (view_id), ADD FOREIGN KEY (visit_id) REFERENCES visit,
                         ADD FOREIGN KEY (sku) REFERENCES article;
CREATE INDEX ON article_view (visit_id);
CREATE INDEX ON article_view (sku);
