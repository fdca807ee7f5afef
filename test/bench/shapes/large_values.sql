-- Large jsonb and text values: about 500 MB at scale 1, before compression. Some stay in their row once they are
-- compressed, most go out of line, and the attachments do not compress.
--
--   psql -v scale=0.1 -f large_values.sql

SELECT (20000 * :scale)::int AS documents, (4000 * :scale)::int AS attachments
\gset

CREATE TABLE document (
    document_id bigint PRIMARY KEY,
    title       text NOT NULL,
    content     jsonb NOT NULL,
    body        text NOT NULL,
    updated_at  timestamptz NOT NULL
);
CREATE TABLE attachment (
    attachment_id bigint PRIMARY KEY,
    document_id   bigint NOT NULL REFERENCES document,
    file_name     text NOT NULL,
    encoded       text NOT NULL
);
CREATE INDEX ON attachment (document_id);

-- Rows repeat these 200 samples. A stored value is copied as it is, so each is built and compressed only once.
CREATE TEMP TABLE sample AS
SELECT n,
       (SELECT jsonb_build_object('revision', n, 'lines', jsonb_agg(jsonb_build_object(
                   'position', line, 'reference', left(md5(n || '/' || line), 12), 'amount', n * line % 9973 / 100.0::float8,
                   'state', (ARRAY['open', 'billed', 'returned'])[1 + line * n % 3], 'tags', ARRAY['retail', 'zone ' || line % 9])))
        FROM generate_series(1, 10 + n * 7 % 160) AS line) AS content,
       (SELECT string_agg(CASE WHEN pick % 3 = 0 THEN left(md5((pick % 3000)::text), 3 + pick % 7)
                               ELSE (string_to_array('the of and to in is that for with order customer delivery invoice '
                                                     'please because however contract payment received about', ' '))[1 + pick % 20]
                          END, ' ')
        FROM generate_series(1, 100 + n * 131 % 3200) AS word, abs(hashint4(n * 10000 + word) / 2) AS pick) AS body,
       (SELECT encode(string_agg(sha512(int4send(n * 10000 + block)), ''), 'base64')
        FROM generate_series(1, 50 + n * 37 % 450) AS block) AS encoded
FROM generate_series(0, 199) AS n;
CREATE UNIQUE INDEX ON sample (n);

INSERT INTO document
SELECT i, 'Document ' || md5(i::text), (SELECT content FROM sample WHERE n = i % 200),
       (SELECT body FROM sample WHERE n = i * 7 % 199), timestamptz '2024-01-01 00:00+00' + i * interval '11 minutes'
FROM generate_series(1, :documents) AS i;

INSERT INTO attachment
SELECT i, 5 * i, 'scan-' || i || '.png', (SELECT encoded FROM sample WHERE n = i % 200)
FROM generate_series(1, least(:attachments, :documents / 5)) AS i;

VACUUM (FREEZE, ANALYZE) document, attachment;
