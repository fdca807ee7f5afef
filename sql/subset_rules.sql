\i test/regress/setup.psql
\i test/regress/refusal.psql
CALL test.on_both($$
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE topic (id int PRIMARY KEY);
    CREATE TABLE post (id int PRIMARY KEY, author int NOT NULL REFERENCES account, reviewer int REFERENCES account,
                       topic_id int REFERENCES topic, year int);
    CREATE TABLE image (id int PRIMARY KEY, post_id int REFERENCES post);
    CREATE TABLE pin (account_id int REFERENCES account, post_id int REFERENCES post ON DELETE SET NULL);
    CREATE TABLE event (account_id int REFERENCES account, kind text);
    CREATE TABLE old_event () INHERITS (event);
    CREATE TABLE audit_login (account_id int REFERENCES account);
    CREATE TABLE "odd*" (account_id int REFERENCES account);
    CREATE TABLE island (id int) $$);
CALL test.on_source($$
    INSERT INTO account VALUES (1), (2), (3);
    INSERT INTO topic VALUES (1), (2);
    INSERT INTO post VALUES (10, 1, NULL, 1, 2024), (11, 1, NULL, NULL, 2001), (12, 1, 3, 2, 2001),
                            (20, 2, 1, NULL, 2024), (21, 2, 1, NULL, 2001);
    INSERT INTO image SELECT id, id FROM post;
    INSERT INTO pin VALUES (1, 12);
    INSERT INTO event VALUES (1, 'buy'), (1, 'view');
    INSERT INTO old_event VALUES (1, 'buy'), (1, 'view') $$);
CREATE VIEW here AS SELECT ARRAY(SELECT id FROM account ORDER BY 1) AS accounts, ARRAY(SELECT id FROM post ORDER BY 1) AS posts,
    ARRAY(SELECT id FROM image ORDER BY 1) AS images, ARRAY(SELECT id FROM topic ORDER BY 1) AS topics;
CREATE VIEW owners AS SELECT exec_order, population, link, other_owners FROM lu.plan('a') WHERE owned AND target::text IN ('post', 'image');
CREATE VIEW written AS SELECT sum(inserted + updated + deleted) FROM lu.refresh('a');

-- Patterns exclude the tables that are made later too. What names a table is no pattern.
SELECT DISTINCT target FROM lu.create_unit('a', 'account', 'prod', exclude => '{AUDIT_*, odd*}') ORDER BY 1;
SELECT exclude, exclude_patterns FROM lu.units;
CALL test.on_both($$ CREATE TABLE audit_post (post_id int REFERENCES post) $$);
SELECT count(*) FROM lu.discover('a') WHERE target::text LIKE 'audit%';
SELECT * FROM lu.why('a', 'audit_post');
BEGIN;
SELECT lu.alter_unit('a', exclude => 'public.ev?nt');
SELECT lu.alter_unit('a', exclude => ARRAY['audit_login'::regclass::oid]);
SELECT exclude, exclude_patterns FROM lu.units;
SELECT target FROM lu.discover('a') WHERE target::text LIKE 'audit%';
ROLLBACK;

-- A filter holds for both of a post's links. The pinned post 12 arrives with what it needs, but without what it owns.
SELECT lu.filter_table('a', ' Post ', 'post.year > 2020 -- recent'), lu.filter_table('a', 'event', $$kind = 'buy'$$);
SELECT count(*) FROM lu.sync('a', 1) \; TABLE here \; TABLE written;
SELECT tableoid::regclass, kind FROM event ORDER BY 1;
CALL test.on_source($$ UPDATE post SET year = 2001 WHERE id = 10; UPDATE post SET year = 2024 WHERE id = 11; DELETE FROM pin $$);
TABLE written \; TABLE here \; TABLE written;
-- And for a link that comes later.
CALL test.on_both($$ ALTER TABLE post ADD editor int REFERENCES account $$);
CALL test.on_source($$ INSERT INTO post VALUES (30, 3, NULL, NULL, 2024, 1), (31, 3, NULL, NULL, 2001, 1) $$);
SELECT count(*) FROM lu.discover('a');
TABLE written \; TABLE here;
SELECT test.refusal($$ lu.filter_table('a', 'post', 'nothing > 1') $$);
SELECT test.refusal($$ lu.filter_table('a', 'post', 'true) OR (true') $$);
SELECT test.refusal($$ lu.filter_table('a', 'island', 'true') $$);
SELECT lu.filter_table('a', 'topic', 'false'), lu.filter_table('a', 'topic', '');
SELECT lu.filter_table('a', 'post', NULL);
TABLE written \; TABLE here;

-- One key owns. The others only reference, also those that come later.
TABLE owners;
SELECT sum(deleted) FROM lu.delete_instance('a', 1);
SELECT sum(deleted) FROM lu.prune('a');
SELECT count(*) FROM lu.choose_owner('a', 'post', 'Reviewer') \; TABLE owners;
SELECT count(*) FROM lu.sync('a', 1) \; TABLE here;
SELECT count(*) FROM lu.choose_owner('a', 'post', '{author}') \; TABLE owners;
CALL test.on_both($$ ALTER TABLE post ADD approver int REFERENCES account; ALTER TABLE post RENAME author TO writer $$);
SELECT count(*) FROM lu.discover('a') \; TABLE owners;
SELECT test.refusal($$ lu.choose_owner('a', 'post', 'topic_id') $$);
SELECT test.refusal($$ lu.choose_owner('a', 'post', 'nothing') $$);
SELECT test.refusal($$ lu.choose_owner('a', 'account', 'id') $$);

-- The rules follow DDL, and travel with the unit. Its script also removes those that it lacks.
SELECT lu.filter_table('a', 'image', 'id > 0'), lu.alter_unit('a', whole_tables => '{island, topic}');
CALL test.on_both($$ ALTER TABLE image RENAME TO picture; DROP TABLE island $$);
SELECT * FROM lu.table_rules ORDER BY target::text;
SELECT lu.export_unit('a') AS script, revision FROM lu.units \gset
SELECT substring(:'script' FROM 'table_rules =>.*?triggers');
:script
SELECT revision = :revision FROM lu.units;
SELECT lu.filter_table('a', 'pin', 'false');
:script
SELECT lu.export_unit('a') = :'script';
SELECT lu.drop_unit('a');
:script
CALL test.on_both($$ ALTER TABLE post ADD closer int REFERENCES account $$);
SELECT population FROM lu.discover('a') WHERE owned AND target = 'post'::regclass;
SELECT population FROM lu.choose_owner('a', 'post', NULL) WHERE owned AND target = 'post'::regclass;
\i test/regress/teardown.psql
