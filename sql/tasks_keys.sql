\i test/regress/setup.psql
\i test/regress/environment.psql
CALL test.on_all($$
    CREATE TABLE team (id int PRIMARY KEY, region int, office int);
    CREATE TABLE player (id int PRIMARY KEY, team_id int NOT NULL REFERENCES team, shirt int NOT NULL CHECK (shirt > 0),
                         nick varchar(3) NOT NULL UNIQUE, is_captain bool NOT NULL, UNIQUE (team_id, shirt));
    CREATE UNIQUE INDEX ON player (team_id) WHERE is_captain;
    CREATE TABLE seat (id int PRIMARY KEY, team_id int REFERENCES team, side int NOT NULL UNIQUE CHECK (side IN (1, 2)),
                       turn int GENERATED ALWAYS AS IDENTITY) $$);
CALL test.on_source($$
    INSERT INTO team VALUES (1, 7, 1), (2, 7, 2), (3, 7, NULL);
    INSERT INTO player VALUES (1, 1, 1, 'ann', true), (2, 1, 2, 'bob', false), (3, 1, 3, 'cy', false);
    INSERT INTO seat VALUES (1, 1, 1), (2, 1, 2) $$);
SELECT count(*) FROM lu.create_unit('t', 'team', source => 'prod');
SELECT lu.add_environment('t', 'qa', 'qa');
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION task(action text, ids int[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', id, status, triggers, reason) FROM lu.run_task('t', action, ids, 'qa') $$;
CREATE VIEW qa AS SELECT test.qa_rows($$
    SELECT concat_ws(' ', (SELECT string_agg(p::text, '' ORDER BY id) FROM player p),
                     (SELECT string_agg(s::text, '' ORDER BY id) FROM seat s), (SELECT count(*) FROM fan)) $$);
-- The environment's own keys and columns
CALL test.on_qa($$
    CREATE TABLE office (region int, number int, PRIMARY KEY (region, number));
    INSERT INTO office VALUES (7, 1), (8, 2);
    ALTER TABLE team ADD FOREIGN KEY (region, office) REFERENCES office;
    ALTER TABLE seat ADD remark text;
    CREATE TABLE fan (player_id int REFERENCES player ON DELETE CASCADE) $$);

-- A composite key needs all of its parts in one parent row, unless a part is NULL.
SELECT task('load', '{1,2,3}');

-- Unique values change places, and rows that hang on their rows stay. So does a column that only the environment has.
CALL test.on_qa($$ INSERT INTO fan VALUES (1), (2), (3); UPDATE seat SET remark = 'r' || id $$);
CREATE PROCEDURE shuffle() LANGUAGE sql AS $p$ CALL test.on_source($$
    CREATE TEMP TABLE p AS TABLE player; DELETE FROM player;
    INSERT INTO player SELECT id % 3 + 1, team_id, shirt, nick, is_captain FROM p;
    CREATE TEMP TABLE s AS TABLE seat; DELETE FROM seat;
    INSERT INTO seat OVERRIDING SYSTEM VALUE SELECT id, team_id, 3 - side, turn FROM s $$) $p$;
CALL shuffle();
SELECT task('load', '{1}');
TABLE qa;
-- An identity value that differs arrives too.
CALL test.on_source('UPDATE seat SET turn = DEFAULT WHERE id = 1');
SELECT task('load', '{1}');
TABLE qa;

-- SET NULL and SET DEFAULT act on rows outside the entity, and a default must have its parent.
CALL test.on_qa($$
    INSERT INTO team VALUES (9); INSERT INTO player VALUES (9, 9, 9, 'sub', false), (4, 1, 4, 'new', false);
    CREATE TABLE poster (team_id int, shirt int, player_id int DEFAULT 8 REFERENCES player ON DELETE SET DEFAULT,
                         nick text REFERENCES player (nick) ON UPDATE SET NULL,
                         FOREIGN KEY (team_id, shirt) REFERENCES player (team_id, shirt) ON DELETE SET NULL (shirt));
    UPDATE player SET nick = 'odd' WHERE id = 1;
    INSERT INTO poster VALUES (1, 4, 4, 'odd') $$);
SELECT task('load', '{1}');
CALL test.on_qa('ALTER TABLE poster ALTER player_id SET DEFAULT 9');
SELECT task('load', '{1}');
SELECT test.qa_rows('TABLE poster');
CALL test.on_qa('DROP TABLE poster; DELETE FROM player WHERE id = 9');

-- The same swaps where the triggers fire, which a deferrable constraint brings about.
CALL test.on_qa('ALTER TABLE team ADD UNIQUE (id, region) DEFERRABLE');
CALL shuffle();
SELECT task('load', '{1}');
TABLE qa;
-- Rows that can take no other value, and that an action hangs on, cannot change places there. Nothing is left half done.
CALL test.on_qa('CREATE TABLE cushion (seat_id int REFERENCES seat ON DELETE CASCADE)');
CALL shuffle();
SELECT task('load', '{1}');
TABLE qa;
CALL test.on_source('UPDATE seat SET turn = DEFAULT WHERE id = 1');
SELECT task('load', '{1}');

-- Periods change places under an exclusion constraint.
CALL test.on_all($$
    CREATE TABLE pitch (id int PRIMARY KEY, is_open bool);
    CREATE TABLE slot (id int PRIMARY KEY, pitch_id int REFERENCES pitch, starts int NOT NULL, ends int NOT NULL,
                       CHECK (starts < ends), EXCLUDE USING gist (int4range(starts, ends) WITH &&)) $$);
CALL test.on_source('INSERT INTO pitch VALUES (1); INSERT INTO slot VALUES (1, 1, 1, 5), (2, 1, 5, 9)');
CALL test.on_qa($$
    ALTER TABLE pitch ADD UNIQUE (is_open) DEFERRABLE; CREATE TABLE ball (slot_id int REFERENCES slot ON DELETE CASCADE);
    INSERT INTO pitch VALUES (1); INSERT INTO slot VALUES (2, 1, 1, 5), (1, 1, 5, 9); INSERT INTO ball VALUES (1), (2) $$);
SELECT count(*) FROM lu.create_unit('pitch', 'pitch', source => 'prod');
SELECT lu.add_environment('pitch', 'qa', 'qa');
SELECT status, triggers, reason FROM lu.run_task('pitch', 'load', 1, 'qa', adopt => true);
SELECT test.qa_rows('SELECT id, starts, ends FROM slot JOIN ball ON id = slot_id ORDER BY id');

-- Columns that take few values find a stand-in among those, and hand it on to the next pair.
CALL test.on_all($$
    CREATE TYPE kit AS ENUM ('red', 'blue', 'green', 'white', 'spare');
    CREATE TABLE locker (id int PRIMARY KEY); INSERT INTO locker VALUES (100), (200), (300), (400), (500);
    CREATE TABLE coach (id int PRIMARY KEY, pitch_id int REFERENCES pitch, kit kit NOT NULL UNIQUE,
                        locker int NOT NULL UNIQUE REFERENCES locker, rank int NOT NULL UNIQUE CHECK (rank BETWEEN 1 AND 5),
                        code text NOT NULL UNIQUE CHECK (code ~ '^[A-Z]{2}$'),
                        side text NOT NULL UNIQUE CHECK (side IN ('n', 'e', 's', 'w', 'middle'))) $$);
CALL test.on_source($$
    INSERT INTO coach VALUES (1, 1, 'red', 100, 1, 'AA', 'n'), (2, 1, 'blue', 200, 2, 'BB', 'e'),
                             (3, 1, 'green', 300, 4, 'CC', 's'), (4, 1, 'white', 400, 5, 'DD', 'w') $$);
SELECT count(*) FROM lu.discover('pitch');
SELECT status, triggers, reason FROM lu.run_task('pitch', 'load', 1, 'qa');
CALL test.on_qa('CREATE TABLE whistle (coach_id int REFERENCES coach ON DELETE CASCADE); INSERT INTO whistle SELECT id FROM coach');
CALL test.on_source('UPDATE coach SET id = -id; UPDATE coach SET id = 5 + id');
SELECT status, triggers, reason FROM lu.run_task('pitch', 'load', 1, 'qa');
SELECT test.qa_rows('SELECT coach.* FROM coach JOIN whistle ON id = coach_id ORDER BY id');

-- Keys compare with their own operator, and ids of a version as their column does.
CALL test.on_all($$
    CREATE SCHEMA extra; CREATE EXTENSION citext SCHEMA extra;
    CREATE TABLE club (name extra.citext PRIMARY KEY);
    CREATE TABLE due (club extra.citext, year int) PARTITION BY LIST (year);
    CREATE TABLE due_1 PARTITION OF due FOR VALUES IN (1);
    ALTER TABLE due_1 ADD FOREIGN KEY (club) REFERENCES club ON DELETE CASCADE $$);
CALL test.on_source($$ INSERT INTO club VALUES ('oslo'); INSERT INTO due VALUES ('Oslo', 1) $$);
SELECT count(*) FROM lu.create_unit('club', 'club', source => 'prod');
SELECT lu.add_environment('club', 'qa', 'qa');
SELECT id, status FROM lu.run_task('club', 'extract', 'oslo', version => 'v');
SELECT id, status FROM lu.run_task('club', 'extract', 'OSLO', version => 'v');
SELECT id, status FROM lu.run_task('club', 'load', 'OSLO', 'qa', version => 'v');
CALL test.on_qa($$ CREATE TABLE flag (club extra.citext REFERENCES club); INSERT INTO flag VALUES ('oSLO') $$);
SELECT status, reason FROM lu.run_task('club', 'delete', 'oslo', 'qa');
-- A role that may read a partitioned table reads its partitions through it.
CREATE ROLE regress_loader;
CALL test.on_qa('DROP TABLE flag; GRANT USAGE ON SCHEMA extra TO PUBLIC; GRANT ALL ON club, due TO regress_loader');
ALTER SERVER qa OPTIONS (ADD options '-c role=regress_loader');
SELECT status, triggers, reason FROM lu.run_task('club', 'delete', 'oslo', 'qa');
SELECT test.qa_rows('SELECT count(*) FROM due');
\i test/regress/teardown.psql
DROP ROLE regress_loader;
