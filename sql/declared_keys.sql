\i test/regress/setup.psql
\i test/regress/environment.psql
\i test/regress/outcomes.psql
CALL test.on_all($$
    CREATE TYPE kind AS ENUM ('Post', 'Article', 'Photo', 'Product');
    CREATE TABLE account (id bigint PRIMARY KEY, name text);
    CREATE TABLE tag (id bigint PRIMARY KEY);
    CREATE TABLE product (id int PRIMARY KEY);
    CREATE TABLE post (id int PRIMARY KEY, account_id int, editor_id int, tag_ids int[]) PARTITION BY HASH (id);
    CREATE TABLE post_all PARTITION OF post FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE comment (id int PRIMARY KEY, about_type varchar, about_id bigint, reply_to int);
    CREATE INDEX ON comment (about_id);
    CREATE TABLE star (account_id int, about_type kind, about_id int);
    CREATE TABLE chat (id int PRIMARY KEY, member_ids bigint[]);
    CREATE TABLE shelf (account_id int, code text, PRIMARY KEY (account_id, code));
    CREATE TABLE box (id int PRIMARY KEY, account_id bigint, shelf_codes varchar[])$$);
CALL test.on_source($$
    INSERT INTO account SELECT n, 'a' || n FROM generate_series(1, 5) AS n;
    INSERT INTO tag SELECT generate_series(1, 4);
    INSERT INTO product SELECT generate_series(1, 3);
    INSERT INTO post VALUES (1, 1, 3, '{1,2,2,NULL,99}'), (2, 2, 1, '{3}'), (3, 1, 99, NULL);
    INSERT INTO comment VALUES (1, 'Post', 1), (2, 'Article', 3), (3, 'Photo', 1), (4, 'Post', 2), (5, 'Product', 2);
    INSERT INTO comment VALUES (6, NULL, 1, 1), (7, 'Product', 3, 6);
    INSERT INTO star VALUES (1, 'Product', 1), (1, 'Photo', 2), (1, 'Product', 99);
    INSERT INTO chat VALUES (1, '{1,2}'), (2, '{4,1,1}'), (3, '{5}'), (4, '{}');
    INSERT INTO shelf VALUES (1, 'a'), (1, 'b,c'), (2, 'a');
    INSERT INTO box VALUES (1, 1, '{"b,c",x}'), (2, 2, '{a}'), (3, 1, '{x}')$$);
CREATE VIEW stored AS
SELECT concat_ws(' | ', 'account ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM account),
                 'post ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM post),
                 'tag ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM tag),
                 'comment ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM comment),
                 'product ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM product),
                 'chat ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM chat),
                 'box ' || (SELECT string_agg(id::text, ',' ORDER BY id) FROM box),
                 'stars ' || (SELECT nullif(count(*), 0) FROM star));
SELECT pg_get_viewdef('stored') AS stored \gset
DROP VIEW stored;
CREATE FUNCTION stored(query text DEFAULT rtrim(:'stored', ';'), OUT rows text) LANGUAGE plpgsql
    AS 'BEGIN EXECUTE query INTO rows; END';

SELECT lu.declare_key('post_all', 'account_id', 'account'), lu.declare_key('post', ' Account_ID ', 'account'::regclass, '{id}'),
       lu.declare_key('post', ARRAY['editor_id'], 'account', owned => false), lu.declare_key('post', 'tag_ids', 'tag'),
       lu.declare_key('comment', 'about_id', 'post', filter => $$ comment . "about_type" = 'Post' $$),
       lu.declare_key('comment', 'about_id', 'post', filter => $$about_type = 'Article'$$),
       lu.declare_key('comment', 'about_id', 'product', filter => $$about_type = 'Product'$$),
       lu.declare_key('comment', 'reply_to', 'comment'), lu.declare_key('star', 'account_id', 'account'),
       lu.declare_key('star', 'about_id', 'product', filter => $$about_type = 'Product'$$),
       lu.declare_key('chat', 'member_ids', 'account'), lu.declare_key('shelf', 'account_id', 'account'),
       lu.declare_key('box', 'account_id, shelf_codes', 'shelf');
SELECT * FROM lu.keys ORDER BY target::text, columns, filter;
SELECT population, link, owned FROM lu.create_unit('account', 'account', source => 'prod');

-- A flight and rounds bring the same rows. Values without a parent are no error.
BEGIN;
SET LOCAL lu.max_parallel_sync_same_order = 2;
SELECT changes($$ lu.sync('account', 1) $$);
SELECT stored();
ROLLBACK;
SELECT changes($$ lu.sync('account', 1) $$);
SELECT stored();
SELECT changes($$ lu.sync('account', 1) $$);
SELECT jsonb_path_query_array(lu.get('account', 1), '$.post.comment.id'),
       jsonb_path_query_array(lu.get('account', 1), '$._referenced.product.id');

-- An environment gets the same, and its rows of another type are not the entity's.
SELECT lu.add_environment('account', 'qa', 'qa');
CALL test.on_qa($$ INSERT INTO comment VALUES (100, 'Photo', 1) $$);
SELECT status, reason FROM lu.run_task('account', 'load', 1, 'qa');
SELECT test.qa_rows(rtrim(:'stored', ';'));

-- A row that changes its type or leaves an array goes, and so does a parent that the source's rows still point at.
INSERT INTO comment VALUES (100, 'Photo', 3);
CALL test.on_source($$
    UPDATE comment SET about_type = 'Photo' WHERE id = 2; UPDATE chat SET member_ids = '{4}' WHERE id = 2;
    DELETE FROM shelf WHERE code = 'b,c'; UPDATE box SET shelf_codes = '{"b,c",a}' WHERE id = 1$$);
SELECT changes($$ lu.sync('account', 1) $$);
SELECT changes($$ lu.prune('account') $$);
SELECT stored();
SELECT status, reason FROM lu.run_task('account', 'load', 1, 'qa');
SELECT test.qa_rows(rtrim(:'stored', ';'));
CALL test.on_qa($$ INSERT INTO post VALUES (100, 9, 1) $$);
SELECT status, reason FROM lu.run_task('account', 'delete', 1, 'qa');
CALL test.on_qa($$ UPDATE post SET editor_id = NULL, tag_ids = '{7,2}' WHERE id = 100 $$);
SELECT status, reason FROM lu.run_task('account', 'delete', 1, 'qa');
SELECT test.qa_rows(rtrim(:'stored', ';'));

-- A row that was made here stops a sync from taking its parent.
INSERT INTO post VALUES (100, 9, 1);
CALL test.on_source('DELETE FROM account WHERE id = 1');
SELECT refusal($$ lu.sync('account', 1, on_missing => 'delete') $$);
CALL test.on_source($$ INSERT INTO account VALUES (1, 'a1') $$);
DELETE FROM post WHERE id = 100;

-- A table of no unit protects rows from a mirror, a deletion and a pruning. Two instances share a row by its array.
CREATE TABLE flag (about_type text, about_ids int[]);
INSERT INTO flag VALUES ('Post', '{3}'), ('Product', '{1}'), ('Photo', '{1,3}');
SELECT lu.declare_key('flag', 'about_ids', 'post', filter => $$about_type = 'Post'$$),
       lu.declare_key('flag', 'about_ids', 'product', filter => $$about_type = 'Product'$$);
SELECT changes($$ lu.sync('account', 2) $$);
SELECT changes($$ lu.delete_instance('account', 1) $$);
SELECT changes($$ lu.prune('account') $$);
SELECT stored();
CALL test.on_source('DELETE FROM product WHERE id = 1');
SELECT refusal($$ lu.load('prod', tables => 'product', when_not_empty => 'mirror') $$);
DELETE FROM flag WHERE about_type = 'Product';
SELECT changes($$ lu.load('prod', tables => 'product', when_not_empty => 'mirror') $$);

-- The generator fills filters and arrays.
BEGIN;
SELECT count(*) FROM lu.create_unit('made', 'account', source => 'prod', exclude => '{flag, star, shelf}');
TRUNCATE account, post, comment, chat;
SELECT status FROM lu.run_task('made', 'generate', count => 1, seed => 1);
SELECT bool_or(about_type IN ('Post', 'Article') AND about_id IN (SELECT id FROM post)) FROM comment;
SELECT bool_and(member_ids <@ ARRAY(SELECT id FROM account)) FROM chat;
ROLLBACK;

-- Bad declarations.
SELECT refusal($$ lu.declare_key('nowhere', 'id', 'post') $$);
SELECT refusal($$ lu.declare_key('post', 'nothing', 'account') $$);
SELECT refusal($$ lu.declare_key('post', 'account_id', 'shelf') $$);
SELECT refusal($$ lu.declare_key('comment', 'about_type', 'post') $$);
SELECT refusal($$ lu.declare_key('tag', 'id', 'post', 'tag_ids') $$);
SELECT refusal($$ lu.drop_key('post', 'account_id', 'tag') $$);
SELECT state(format('lu.declare_key(%s)', arguments)), arguments FROM unnest(ARRAY[
    $$'post', NULL, 'tag'$$, $$'post', '{}', 'tag'$$, $$'post', 'id', NULL$$, $$'post', 'id', 'post'$$,
    $$'box', '{id,id}', 'shelf'$$, $$'post', 'id', 'shelf', '{account_id,code}'$$, $$'post', 'id', 'lu.keys', 'owned'$$,
    $$'post', 'id', 'tag', filter => 'nothing = 1'$$, $$'post', 'id', 'tag', filter => 'tag.id = 1'$$,
    $$'post', 'id', 'tag', filter => 'id'$$, $$'post', 'id', 'tag', filter => 'true) OR (true'$$,
    $$'post', 'id', 'tag', filter => 'id IN (SELECT 1)'$$, $$'post', 'id', 'tag', filter => 'random() < 1'$$,
    $$'post', 'id', 'tag', filter => 'post.* IS NULL'$$]) AS arguments;

-- Keys and masks exclude each other.
SELECT refusal($$ lu.mask_column('flag', 'about_type', 'null') $$);
SELECT state($$ lu.mask_column('post', 'editor_id', 'null') $$), state($$ lu.skip_column('flag', 'about_type') $$);
SELECT lu.mask_column('account', 'name', 'null');
SELECT refusal($$ lu.declare_key('shelf', 'code', 'account', 'name') $$);

-- A key takes its table's owner, and REFERENCES. Its filter runs as that owner.
CREATE ROLE regress_stranger;
CREATE TABLE theirs (post_id int);
INSERT INTO theirs VALUES (2);
ALTER TABLE theirs OWNER TO regress_stranger;
SET ROLE regress_stranger;
SELECT state($$ lu.declare_key('post', 'id', 'tag') $$), state($$ lu.drop_key('post', 'tag_ids') $$),
       state($$ lu.declare_key('theirs', 'post_id', 'post') $$), state($$ lu.declare_key('post', 'tag_ids', 'tag') $$);
RESET ROLE;
GRANT REFERENCES (id) ON post TO regress_stranger;
SET ROLE regress_stranger;
SELECT lu.declare_key('theirs', 'post_id', 'post', filter => $$current_user = 'regress_stranger'$$);
RESET ROLE;
SELECT changes($$ lu.delete_instance('account', 2) $$);
SELECT id FROM post ORDER BY id;
DROP TABLE theirs;

-- Existing units follow a filter at once, lose the populations of a dropped key, and find a new one by lu.discover.
SELECT changes($$ lu.sync('account', 1, adopt => true) $$);
SELECT lu.drop_key('comment', 'about_id', 'post', filter => $$about_type = 'Article'$$);
SELECT definition_changed FROM lu.instances;
SELECT lu.drop_key('comment', 'about_id');
SELECT lu.declare_key('chat', 'member_ids', 'account', owned => false);
SELECT string_agg(DISTINCT target::text, ',') FROM lu.plan('account');
SELECT reason FROM lu.why('account', 'chat');
SELECT lu.declare_key('comment', 'about_id', 'post', filter => $$about_type = 'Post'$$);
SELECT string_agg(DISTINCT target::text, ',') FROM lu.discover('account');

-- Keys follow DDL, and travel in the exports.
ALTER TABLE comment RENAME about_type TO "Type";
ALTER TABLE comment RENAME TO remark;
ALTER TABLE post RENAME id TO number;
SELECT * FROM lu.keys WHERE target = 'remark'::regclass ORDER BY columns;
ALTER TABLE post RENAME number TO id;
ALTER TABLE remark DROP "Type";
ALTER TABLE flag DROP about_ids;
SELECT lu.declare_key('chat', 'id', 'product');
SELECT target, columns FROM lu.keys WHERE target IN ('remark', 'flag') OR NOT EXISTS (SELECT FROM pg_class WHERE oid = target);
CREATE TABLE before AS TABLE lu.keys;
SELECT lu.export_unit('account') AS unit, lu.export_rules() AS rules \gset
SELECT lu.drop_unit('account');
SELECT count(lu.drop_key(target, columns, parent)) = count(*) FROM before;
CREATE PROCEDURE run(script text) LANGUAGE plpgsql AS 'BEGIN EXECUTE script; END';
CALL run(:'unit' || :'rules');
(TABLE lu.keys EXCEPT TABLE before) UNION ALL (TABLE before EXCEPT TABLE lu.keys);
\i test/regress/teardown.psql
DROP ROLE regress_stranger;
