\i test/regress/setup.psql
\i test/regress/outcomes.psql
CALL test.on_both($$
    CREATE TABLE account (id int PRIMARY KEY, invited_by int);
    CREATE TABLE tag (id int PRIMARY KEY);
    CREATE TABLE post (id int PRIMARY KEY, account_id int, editor_id int);
    CREATE TABLE tagging (post_id int, tag_ids int[])$$);
CALL test.on_source($$
    INSERT INTO account VALUES (1, NULL), (2, 3), (3, NULL), (4, 5), (5, NULL), (6, NULL);
    INSERT INTO tag VALUES (1), (2), (3);
    INSERT INTO post VALUES (1, 1, 2), (2, 1, 4), (3, 1, 6);
    INSERT INTO tagging VALUES (1, '{1,2,3}')$$);
CREATE TABLE flag (tag_id int);

-- Drivers send parameters without a type, and a catalog query gives OIDs.
PREPARE declare_key AS SELECT lu.declare_key($1, $2, $3, $4, owned => $5);
EXECUTE declare_key('post', '{account_id}', 'account', '{id}', true);
EXECUTE declare_key('post', 'editor_id', 'Account', NULL, false);
SELECT lu.declare_key('account', 'invited_by', 'account'), lu.declare_key('tagging', 'post_id', 'post'),
       lu.declare_key('tagging', 'tag_ids', 'tag'), lu.declare_key('flag'::regclass::oid, 'tag_id', 'tag'::regclass::oid);
SELECT count(*) > 0 FROM lu.create_unit('account', 'account', source => 'prod');
SELECT changes($$ lu.sync('account', 1) $$);

-- A refresh removes the referenced rows that the source has lost, unless a row that is no copy points at them.
INSERT INTO post VALUES (100, 100, 4);
INSERT INTO flag VALUES (2);
CALL test.on_source('DELETE FROM account WHERE id BETWEEN 2 AND 5; DELETE FROM tag WHERE id < 3');
SELECT changes($$ lu.refresh('account') $$);
SELECT ARRAY(SELECT id FROM account ORDER BY id), ARRAY(SELECT id FROM tag ORDER BY id);
DELETE FROM post WHERE id = 100;
DELETE FROM flag;
SELECT changes($$ lu.refresh('account') $$);
SELECT * FROM unnest('{account, tag, post, tagging}'::text[]) AS name, test.differences('TABLE ' || name);
\i test/regress/teardown.psql
