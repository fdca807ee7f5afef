-- Enums, domains and arrays in a table of 48 monthly partitions: 3 million rows at scale 1.
--
--   psql -v scale=0.1 -f partitions.sql

SELECT (20000 * :scale)::int AS devices, (2980000 * :scale)::int AS readings
\gset

CREATE TYPE device_kind AS ENUM ('meter', 'thermostat', 'camera', 'gateway');
CREATE TYPE severity AS ENUM ('debug', 'info', 'warning', 'error', 'fatal');
CREATE DOMAIN percent AS numeric(5, 2) CHECK (VALUE BETWEEN 0 AND 100);
CREATE DOMAIN site_code AS text NOT NULL CHECK (length(VALUE) BETWEEN 3 AND 12);

CREATE TABLE device (
    device_id integer PRIMARY KEY,
    kind      device_kind NOT NULL,
    site      site_code,
    alerts_on severity[] NOT NULL
);
CREATE TABLE reading (
    reading_id bigint NOT NULL,
    taken_at   timestamptz NOT NULL,
    device_id  integer NOT NULL,
    level      severity NOT NULL,
    battery    percent,
    site       site_code,
    samples    integer[] NOT NULL,
    tags       text[]
) PARTITION BY RANGE (taken_at);

SET timezone = 'UTC';
SELECT format('CREATE TABLE reading_%s PARTITION OF reading FOR VALUES FROM (%L) TO (%L)',
              to_char(month, 'YYYY_MM'), month, month + interval '1 month')
FROM generate_series(timestamptz '2021-01-01', '2024-12-01', '1 month') AS month
\gexec

INSERT INTO device
SELECT i, (enum_range(NULL::device_kind))[1 + i % 4], 'site-' || i % 500, (enum_range(NULL::severity))[1 + i % 5:]
FROM generate_series(1, :devices) AS i;

INSERT INTO reading
SELECT i, timestamptz '2021-01-01' + (i - 1) * (interval '35064 hours' / (:readings + 1)), 1 + i * 7919 % :devices,
       ('{info,info,debug,info,warning,info,error}'::severity[])[1 + i % 7], (i * 31 % 10000) * 0.01, 'site-' || i % 500,
       (ARRAY[i % 1000, i % 977, i % 89, i % 4093, i % 13, i % 50021]::integer[])[:2 + i % 5],
       CASE WHEN i % 4 <> 0 THEN ('{indoor,calibrated,battery,roaming}'::text[])[i % 4:] END
FROM (SELECT generate_series(1, :readings::bigint)) AS numbers (i);

VACUUM (FREEZE, ANALYZE) device, reading;

ALTER TABLE reading ADD PRIMARY KEY (reading_id, taken_at), ADD FOREIGN KEY (device_id) REFERENCES device;
CREATE INDEX ON reading (device_id, taken_at);
