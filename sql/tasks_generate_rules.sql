-- The generator, without expressions, on schemas with checks, unusual keys, partitions and cycles. The server enforces
-- every constraint, so a table that has its rows has valid ones.
\i test/regress/setup.psql
\i test/regress/refusal.psql
-- Makes the tables in a schema of their own, and generates eight entities in two calls with one seed. Returns the
-- tables that got no row.
CREATE FUNCTION empty_after(name text, tables text, counts jsonb DEFAULT NULL) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    CALL test.on_both(format('CREATE SCHEMA %1$s; SET search_path = %1$s, public; %s', name, tables));
    PERFORM lu.create_unit(name, (name || '.root')::regclass, source => 'prod');
    PERFORM lu.run_task(name, 'generate', count => 4, seed => 7, counts => counts);
    PERFORM lu.run_task(name, 'generate', count => 4, seed => 7, counts => counts);
    RETURN ARRAY(SELECT relname FROM pg_class WHERE relnamespace = name::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
                 AND query_to_xml(format('TABLE %s', oid::regclass), false, true, '')::text = '' ORDER BY 1);
END $$;

-- Checks on one column
SELECT empty_after('single', $$
    CREATE DOMAIN postcode AS varchar(8) NOT NULL CHECK (VALUE ~ '^[A-Z]{2}\d{1,2} \d[A-Z]{2}$');
    CREATE DOMAIN share AS numeric(4, 3) CHECK (VALUE > 0) CHECK (VALUE < 1);
    CREATE FUNCTION is_link(text) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN $1 LIKE ''https://%''; END';
    CREATE TABLE root (id int PRIMARY KEY CHECK (id > 0), code smallint NOT NULL UNIQUE CHECK (code BETWEEN 100 AND 999),
        slug text NOT NULL UNIQUE CHECK (slug ~ '^[a-z0-9]+(-[a-z0-9]+)*$' AND length(slug) BETWEEN 3 AND 9),
        colour text NOT NULL CHECK (colour SIMILAR TO '#[0-9a-f]{6}'), sku text NOT NULL CHECK (sku LIKE 'S-%'),
        currency char(3) NOT NULL CHECK (currency = upper(currency)), state text NOT NULL CHECK (state IN ('deleted', 'on', 'off')),
        home postcode, part share NOT NULL, site text NOT NULL CHECK (is_link(site)), pin text NOT NULL CHECK (pin::int >= 0),
        hash bytea NOT NULL CHECK (octet_length(hash) = 32), tags text[] NOT NULL CHECK (cardinality(tags) > 0),
        steps jsonb NOT NULL CHECK (jsonb_typeof(steps) = 'array'), head jsonb NOT NULL CHECK (head ?& '{kind,size}'),
        minutes int NOT NULL CHECK (minutes % 15 = 0), debt numeric NOT NULL CHECK (debt < 0),
        due date NOT NULL CHECK (due > current_date), month date NOT NULL CHECK (extract(day FROM month) = 1)) $$);
SELECT count(*), bool_and(id > 1000000000), array_agg(DISTINCT state) FROM single.root;

-- Checks on several columns, and on generated ones
SELECT empty_after('several', $$
    CREATE TABLE card (id int PRIMARY KEY);
    CREATE TABLE bank (id int PRIMARY KEY);
    INSERT INTO card VALUES (1); INSERT INTO bank VALUES (1);
    CREATE TABLE root (id int PRIMARY KEY, ends time NOT NULL, begins time NOT NULL CHECK (begins < ends),
        low int NOT NULL, high int NOT NULL CHECK (low + high = 100 AND low < high), phone text, email text, deleted_at date,
        CHECK (deleted_at IS NOT NULL OR phone IS NOT NULL OR email IS NOT NULL));
    CREATE TABLE payment (id int PRIMARY KEY, root_id int NOT NULL REFERENCES root, method text NOT NULL,
        card_id int REFERENCES card, bank_id int REFERENCES bank, reference text,
        price numeric(8, 2) NOT NULL, units int NOT NULL, total numeric(10, 2) NOT NULL CHECK (total = price * units),
        fee int NOT NULL, net numeric GENERATED ALWAYS AS (price - fee) STORED CHECK (net >= 0),
        state text NOT NULL DEFAULT 'open', paid_at timestamptz, CHECK ((state = 'paid') = (paid_at IS NOT NULL)),
        CHECK (method = 'card' AND card_id IS NOT NULL AND bank_id IS NULL AND reference IS NULL OR
               method = 'bank' AND bank_id IS NOT NULL AND card_id IS NULL AND reference IS NOT NULL)) $$);
SELECT count(deleted_at) FROM several.root;
SELECT DISTINCT state, method FROM several.payment ORDER BY 2;

-- Partial, expression and exclusion indexes
SELECT empty_after('indexes', $$
    CREATE TABLE root (id int PRIMARY KEY, login text NOT NULL DEFAULT '', deleted_at timestamptz);
    CREATE UNIQUE INDEX ON root (lower(login)) WHERE deleted_at IS NULL;
    CREATE TABLE phone (root_id int NOT NULL REFERENCES root, is_first boolean NOT NULL DEFAULT true);
    CREATE UNIQUE INDEX ON phone (root_id) WHERE is_first;
    CREATE TABLE basket (root_id int NOT NULL REFERENCES root, deleted_at timestamptz);
    CREATE UNIQUE INDEX ON basket (root_id) WHERE deleted_at IS NULL;
    CREATE TABLE rating (root_id int NOT NULL REFERENCES root, stars int NOT NULL CHECK (stars IN (10, 20, 30)), UNIQUE (root_id, stars));
    CREATE TABLE note (root_id int NOT NULL REFERENCES root, read_on date, UNIQUE NULLS NOT DISTINCT (root_id, read_on));
    CREATE TABLE stay (root_id int NOT NULL REFERENCES root, leaves date, arrives date NOT NULL CHECK (arrives < leaves),
                       EXCLUDE USING gist (daterange(arrives, leaves) WITH &&));
    CREATE TABLE slot (root_id int NOT NULL REFERENCES root, during tstzrange NOT NULL CHECK (NOT isempty(during)),
                       EXCLUDE USING gist (during WITH &&)) $$, '{"phone": 3, "rating": 3, "note": 2}');
SELECT count(*), count(*) FILTER (WHERE is_first) FROM indexes.phone;
SELECT count(*), count(deleted_at) FROM indexes.basket;
SELECT test.refusal($$ lu.run_task('indexes', 'generate', count => 1, counts => '{"rating": 4}') $$);

-- Partitions: by a parent's key, at two levels, and with a check and a column order of their own
SELECT empty_after('parts', $$
    CREATE TABLE region (id int PRIMARY KEY);
    CREATE TABLE root (id bigint PRIMARY KEY);
    CREATE TABLE visit (root_id int NOT NULL REFERENCES root) PARTITION BY RANGE (root_id);
    CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (5000);
    CREATE TABLE sale (root_id bigint NOT NULL REFERENCES root, region_id int NOT NULL REFERENCES region) PARTITION BY LIST (region_id);
    CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1, 2);
    CREATE TABLE log (id int, root_id bigint NOT NULL REFERENCES root, size int, created_at timestamptz NOT NULL,
                      updated_at timestamptz NOT NULL, PRIMARY KEY (id, created_at)) PARTITION BY RANGE (created_at);
    CREATE TABLE log_2040 PARTITION OF log FOR VALUES FROM ('2040-01-01') TO ('2040-01-02') PARTITION BY HASH (id);
    CREATE TABLE log_a PARTITION OF log_2040 (CHECK (size > 500)) FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE log_b (updated_at timestamptz NOT NULL, size int NOT NULL, created_at timestamptz NOT NULL, root_id bigint NOT NULL, id int NOT NULL);
    ALTER TABLE log_2040 ATTACH PARTITION log_b FOR VALUES WITH (MODULUS 2, REMAINDER 1) $$);
SELECT count(*) FROM parts.log WHERE updated_at < created_at;

-- Several parents, and cycles
SELECT empty_after('cycles', $$
    CREATE TABLE topic (id int PRIMARY KEY, parent_id int REFERENCES topic);
    CREATE TABLE shop (id int PRIMARY KEY, manager_id int NOT NULL UNIQUE);
    CREATE TABLE clerk (id int PRIMARY KEY, shop_id int NOT NULL REFERENCES shop, boss_id int NOT NULL REFERENCES clerk);
    ALTER TABLE shop ADD FOREIGN KEY (manager_id) REFERENCES clerk;
    CREATE TABLE root (id uuid PRIMARY KEY, shop_id int NOT NULL REFERENCES shop, topic_id int NOT NULL REFERENCES topic);
    CREATE TABLE transfer (payer uuid NOT NULL REFERENCES root, payee uuid NOT NULL REFERENCES root, CHECK (payer <> payee));
    CREATE TABLE wiki (id int PRIMARY KEY, root_id uuid NOT NULL REFERENCES root, head int NOT NULL);
    CREATE TABLE edit (wiki_id int REFERENCES wiki, number int, PRIMARY KEY (wiki_id, number));
    ALTER TABLE wiki ADD FOREIGN KEY (id, head) REFERENCES edit;
    CREATE TABLE remark (id int PRIMARY KEY, wiki_id int NOT NULL REFERENCES wiki, reply_to int REFERENCES remark,
                         deleted_by uuid REFERENCES root);
    CREATE TABLE pet (id int PRIMARY KEY, root_id uuid NOT NULL REFERENCES root, kind text NOT NULL CHECK (kind IN ('cat', 'dog')),
                      UNIQUE (id, kind));
    CREATE TABLE cat (id int PRIMARY KEY, kind text NOT NULL CHECK (kind = 'cat'), FOREIGN KEY (id, kind) REFERENCES pet (id, kind));
    CREATE TABLE eel (id int PRIMARY KEY, kind text NOT NULL CHECK (kind = 'eel'), FOREIGN KEY (id, kind) REFERENCES pet (id, kind)) $$);
SELECT count(parent_id) FROM cycles.topic;
SELECT count(deleted_by), count(reply_to) > 0 FROM cycles.remark;
SELECT count(*) FROM cycles.remark AS reply JOIN cycles.remark ON remark.id = reply.reply_to WHERE remark.wiki_id <> reply.wiki_id;
-- A transfer's other root row is no entity, and belongs to none. So each entity can go alone.
SELECT count(*) FROM lu.instances, lu.delete_instance(unit, id) WHERE unit = 'cycles' AND target = 'cycles.root'::regclass AND deleted = 1;
SELECT (SELECT count(*) FROM cycles.root), (SELECT count(*) FROM cycles.transfer);

SELECT empty_after('numbers', $$
    CREATE TABLE root (id int PRIMARY KEY);
    CREATE TABLE friends (a int REFERENCES root, b int REFERENCES root, PRIMARY KEY (a, b), CHECK (a < b)) $$, '{"friends": 3}');
SELECT empty_after('uuids', $$
    CREATE TABLE root (id uuid PRIMARY KEY);
    CREATE TABLE friends (a uuid REFERENCES root, b uuid REFERENCES root, PRIMARY KEY (a, b), CHECK (a > b)) $$, '{"friends": 3}');

-- Types, and what names say
SELECT empty_after('kinds', $$
    CREATE TYPE stage AS ENUM ('archived', 'live');
    CREATE TYPE place AS (name text, stage stage, area box);
    CREATE TABLE root (id int PRIMARY KEY, a line NOT NULL, b lseg NOT NULL, c box NOT NULL, d path NOT NULL, e polygon NOT NULL,
        f circle NOT NULL, g jsonpath NOT NULL, h tsquery NOT NULL, i pg_lsn NOT NULL, j "char" NOT NULL, k oid NOT NULL,
        l datemultirange NOT NULL, m place NOT NULL, n xid8 NOT NULL, o money NOT NULL, p oidvector NOT NULL, outline polygon,
        stage stage NOT NULL, "isDeleted" boolean NOT NULL, active boolean NOT NULL, ban_reason text, bank text, shipped_on date,
        expires_at date NOT NULL, modified timestamp, created timestamp) $$);
SELECT DISTINCT stage, "isDeleted", active, num_nonnulls(outline, ban_reason, shipped_on), bank > '', expires_at > '2060-01-01', modified > created
FROM kinds.root;

-- A mask also applies to a value that a check has called for, and a rule follows an expression's inputs.
SELECT lu.mask_column('single.root', 'state', 'constant', 'off');
SELECT count(*) FROM lu.run_task('single', 'generate', count => 8);
SELECT DISTINCT state FROM single.root;
SELECT count(*) FROM lu.run_task('several', 'generate', count => 8, expressions => '{"payment.fee": "units * 2"}');

-- Instances whose rows a load has replaced keep their ids.
SELECT count(*) FROM lu.load('prod', schema => 'kinds', when_not_empty => 'replace');
SELECT id, status FROM lu.run_task('kinds', 'generate', count => 1, seed => 7);
\i test/regress/teardown.psql
