\i test/regress/setup.psql
\i test/regress/outcomes.psql
\i test/regress/environment.psql
SET client_min_messages = warning;
CALL test.on_both($$
    CREATE EXTENSION citext;
    CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)$$);
CREATE PROCEDURE start_over(parent_type text, child_type text, parents text, children text) LANGUAGE plpgsql AS $$
BEGIN
    CALL test.on_both(format('DROP TABLE IF EXISTS part, kind; CREATE TABLE kind (code %s PRIMARY KEY);
                              CREATE TABLE part (id serial PRIMARY KEY, code %s REFERENCES kind); CREATE INDEX ON part (code)',
                             parent_type, child_type));
    CALL test.on_source(format('INSERT INTO kind VALUES %s; INSERT INTO part (code) VALUES %s', parents, children));
    PERFORM lu.create_unit('kind', 'kind', source => 'prod'), lu.create_unit('part', 'part', source => 'prod');
END $$;

-- Text that references char(n) matches whatever its padding, by a flight or in rounds.
CALL start_over('char(3)', 'text', $$('a'), ('b')$$, $$('a'), ('a '), ('b     ')$$);
SELECT changes($$ lu.sync('kind', 'a') $$);
SET lu.max_parallel_sync_same_order = 2;
SELECT changes($$ lu.sync('kind', 'b') $$);
RESET lu.max_parallel_sync_same_order;
SELECT changes($$ lu.delete_instance('kind', 'a') $$);
CREATE TABLE outsider (code varchar REFERENCES kind);
INSERT INTO outsider VALUES ('b ');
SELECT state($$ lu.delete_instance('kind', 'b') $$);
DROP TABLE outsider;
SELECT changes($$ lu.sync('part', ARRAY[1, 2]) $$);

-- The other way round, the padding goes, so the text with a space has no children.
CALL start_over('text', 'char(3)', $$('a'), ('a ')$$, $$('a')$$);
SELECT changes($$ lu.sync('kind', 'a ') $$), changes($$ lu.sync('kind', 'a') $$);
SELECT changes($$ lu.delete_instance('kind', 'a ') $$);

-- citext that references text minds letter case.
CALL start_over('text', 'citext', $$('a'), ('A')$$, $$('a'), ('A'), ('A')$$);
SELECT changes($$ lu.sync('kind', 'a') $$);
SELECT state($$ lu.load('prod', tables => 'part', when_not_empty => 'merge') $$);
SELECT changes($$ lu.sync('part', 2) $$), changes($$ lu.sync('kind', 'A') $$);
SELECT changes($$ lu.delete_instance('kind', 'a') $$);

-- A parent's value may be beyond the child's type.
CALL start_over('numeric', 'smallint', $$(1), (1.5), (32767.6), (-40000), ('NaN')$$, '(1)');
SELECT changes($$ lu.sync('kind', lu.source_ids('kind')) $$), changes($$ lu.delete_instance('kind', lu.source_ids('kind')) $$);
CALL start_over('float8', 'real', '(1), (1e300), (1e-300)', '(1)');
SELECT changes($$ lu.sync('kind', lu.source_ids('kind')) $$);

-- A unique index matches rows by its own collation and operator class.
CALL test.on_both($$
    CREATE TABLE strict (word text COLLATE loose NOT NULL, n int); CREATE UNIQUE INDEX ON strict (word COLLATE "C");
    CREATE TABLE lax (word text NOT NULL, n int); CREATE UNIQUE INDEX ON lax (word COLLATE loose);
    CREATE TABLE cased (word citext NOT NULL, n int); CREATE UNIQUE INDEX ON cased (word text_ops)$$);
CALL test.on_source($$
    INSERT INTO strict VALUES ('may', 1), ('MAY', 2); INSERT INTO cased TABLE strict; INSERT INTO lax VALUES ('may', 1)$$);
INSERT INTO strict VALUES ('May', 0), ('may', 0);
INSERT INTO cased TABLE strict;
INSERT INTO lax VALUES ('May', 0);
SELECT count(*) FROM lu.load('prod', tables => '{strict,lax,cased}', when_not_empty => 'merge');
SELECT ARRAY(SELECT t FROM strict t ORDER BY n), ARRAY(SELECT t FROM cased t ORDER BY n), ARRAY(SELECT t FROM lax t);

-- A key with an equality of its own is left to the server's join, or refused.
CALL test.on_both($$
    CREATE TYPE amount AS (n numeric);
    CREATE TABLE price (id int PRIMARY KEY, amount amount); CREATE UNIQUE INDEX ON price (amount record_image_ops);
    CREATE TABLE tag (id int PRIMARY KEY, amount amount REFERENCES price (amount))$$);
CALL test.on_source($$ INSERT INTO price VALUES (1, ROW(1.0)), (2, ROW(1.00)); INSERT INTO tag TABLE price $$);
SELECT count(*) FROM lu.load('prod', tables => '{price,tag}');
SELECT count(*) FROM lu.create_unit('price', 'price', source => 'prod');
SELECT refusal($$ lu.sync('price', 1) $$);
DELETE FROM tag WHERE id = 2;
SELECT refusal($$ lu.load('prod', tables => 'tag', when_not_empty => 'merge') $$);

-- The link of an inheritance child compares as its parent's key does, here and in an environment.
CALL test.on_qa('CREATE EXTENSION citext');
CALL test.on_all($$
    CREATE TABLE shelf (code char(3) PRIMARY KEY, label text UNIQUE);
    CREATE TABLE box (code varchar REFERENCES shelf, label citext REFERENCES shelf (label));
    CREATE TABLE old_box () INHERITS (box)$$);
CALL test.on_source($$
    INSERT INTO shelf VALUES ('a', 'x'), ('b', 'X');
    INSERT INTO old_box VALUES ('a ', NULL), (NULL, 'x'), ('b ', NULL), (NULL, 'X')$$);
SELECT count(*) FROM lu.create_unit('shelf', 'shelf', source => 'prod');
SELECT lu.add_environment('shelf', 'qa', 'qa');
SELECT changes($$ lu.sync('shelf', 'a') $$);
SELECT status, reason FROM lu.run_task('shelf', 'load', ARRAY['a', 'b'], 'qa');
SELECT status, reason FROM lu.run_task('shelf', 'delete', 'a', 'qa');
SELECT changes($$ lu.delete_instance('shelf', 'a') $$);
SELECT ARRAY(SELECT b FROM old_box b ORDER BY 1), ARRAY(SELECT test.qa_rows('TABLE old_box ORDER BY 1'));
\i test/regress/teardown.psql
