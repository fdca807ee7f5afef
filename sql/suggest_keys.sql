-- lu.suggest_keys: names propose a key, and types and values confirm it.
\i test/regress/setup.psql
\i test/regress/refusal.psql
SELECT test.refusal($$ lu.suggest_keys('prod') $$);
SELECT test.refusal($$ lu.suggest_keys('nowhere') $$);

CALL test.on_both($$
    -- Rails
    CREATE TABLE users (id bigint PRIMARY KEY, type text, uuid uuid UNIQUE);
    CREATE TABLE people (id int PRIMARY KEY);
    CREATE TABLE categories (id int PRIMARY KEY, parent_id int);
    CREATE TABLE tags (id int PRIMARY KEY);
    CREATE TABLE ci_builds (id int, part int, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
    CREATE TABLE ci_builds_1 PARTITION OF ci_builds DEFAULT;
    CREATE TABLE statuses (id int PRIMARY KEY, user_id int, target_user_id int, user_uuid uuid, author_id int,
        in_reply_to_id int, person_id int, category_id int REFERENCES categories, tag_ids bigint[], ci_build_id int);
    CREATE TABLE comments (id int PRIMARY KEY, commentable_type text, commentable_id int, status_id int);
    CREATE TABLE decoys (id int PRIMARY KEY, external_id int, external_user_id int, user_id text, tag_id int,
        person_id int, person_type text);
    CREATE TABLE unused (user_id int, reviewer_id int);
    CREATE TABLE unused_child () INHERITS (unused);
    -- Django
    CREATE TABLE shop_orderline (id int PRIMARY KEY);
    CREATE TABLE shop_refund (id int PRIMARY KEY, order_line_id int);
    -- Prisma
    CREATE SCHEMA "it's";
    CREATE TABLE "it's"."Post" (id text PRIMARY KEY);
    CREATE TABLE "it's"."Label" (id int PRIMARY KEY, "postId" varchar(30), "{pinned, ""post"" id" text);
    CREATE TABLE "it's"."_LabelToPost" ("A" int, "B" text) $$);
CALL test.on_source($$
    INSERT INTO users SELECT i, CASE WHEN i > 40 THEN 'Moderator' END, md5(i::text)::uuid FROM generate_series(1, 50) i;
    INSERT INTO people SELECT generate_series(101, 150);
    INSERT INTO categories SELECT i, nullif(i / 2, 0) FROM generate_series(1, 9) i;
    INSERT INTO tags SELECT generate_series(1, 5);
    INSERT INTO ci_builds SELECT i, 1 FROM generate_series(201, 205) i;
    INSERT INTO statuses SELECT i, 1 + i % 50, CASE WHEN i > 95 THEN 999 ELSE 7 END, md5((1 + i % 50)::text)::uuid,
        1 + i % 9, nullif(i - 1, 0), 101 + i % 50, 1, ARRAY[1, NULL, 1 + i % 5], 201 FROM generate_series(1, 100) i;
    INSERT INTO comments SELECT i, 'Status', 1 + i % 100, 1 FROM generate_series(1, 40000) i;
    INSERT INTO comments VALUES (40001, 'Ci::Build', 201), (40002, 'Moderator', 45), (40003, 'Gone', 1),
        (40004, 'Person', 999), (40005, NULL, 1);
    INSERT INTO decoys SELECT i, i, i, 'u' || i, 100 + i, 100 + i, 'premium' FROM generate_series(1, 20) i;
    INSERT INTO shop_orderline VALUES (1);
    INSERT INTO shop_refund VALUES (1, 1);
    INSERT INTO "it's"."Post" VALUES ('a"b');
    INSERT INTO "it's"."Label" VALUES (1, 'a"b', 'a"b');
    INSERT INTO "it's"."_LabelToPost" VALUES (1, 'a"b') $$);
CREATE TABLE only_here (user_id int);
SELECT lu.declare_key('comments', 'status_id', 'statuses');

SELECT target, columns, parent, filter, confidence FROM lu.suggest_keys(' Prod ');
SELECT statement FROM lu.suggest_keys('prod') \gexec
SELECT count(*) FROM lu.keys;
SELECT count(*) AS left_over FROM lu.suggest_keys('prod');

-- Another wrapper's tables serve as well.
SELECT lu.drop_key('statuses', 'user_id'), lu.drop_key('statuses', 'tag_ids');
CREATE EXTENSION file_fdw SCHEMA test;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE SCHEMA files;
CREATE FOREIGN TABLE files.users (id bigint) SERVER files OPTIONS (program 'seq 3');
CREATE FOREIGN TABLE files.statuses (user_id int) SERVER files OPTIONS (program 'seq 4');
SELECT target, columns, parent, confidence FROM lu.suggest_keys('files');
-- No error shows a value.
ALTER FOREIGN TABLE files.statuses OPTIONS (SET program 'echo secret');
SELECT test.refusal($$ lu.suggest_keys('files') $$);
\i test/regress/teardown.psql
