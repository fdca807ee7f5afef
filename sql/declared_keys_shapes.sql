\i test/regress/setup.psql
\i test/regress/outcomes.psql
-- Inheritance children, a generated column in a filter, an indexed array of uuids, and an array that a query makes.
CALL test.on_both($$
    CREATE TABLE team (code text PRIMARY KEY, uid uuid UNIQUE, badge_type text, badge_id int);
    CREATE TABLE badge (id bigint PRIMARY KEY);
    CREATE TABLE note (id int PRIMARY KEY, about text, team varchar(9), kind text GENERATED ALWAYS AS (lower(about)) STORED);
    CREATE TABLE old_note () INHERITS (note);
    CREATE TABLE match (name text, team_uids uuid[]);
    CREATE INDEX ON match USING gin (team_uids);
    CREATE TABLE step (id int PRIMARY KEY, team text, next_ids int[])$$);
CALL test.on_source($$
    INSERT INTO badge VALUES (1), (2);
    INSERT INTO team VALUES ('a', md5('a')::uuid, 'Badge', 1), ('b', md5('b')::uuid, 'Medal', 2), ('c', NULL, NULL, 2);
    INSERT INTO note VALUES (1, 'TEAM', 'a'), (2, 'User', 'a');
    INSERT INTO old_note VALUES (3, 'Team', 'a'), (4, 'User', 'b');
    INSERT INTO match SELECT 'twin', ARRAY[md5('a')::uuid, md5('b')::uuid] FROM generate_series(1, 2);
    INSERT INTO step SELECT n, CASE n WHEN 1 THEN 'a' END, ARRAY[[n + 1], [n + 2]] FROM generate_series(1, 30) AS n$$);
SELECT count(*) FROM lu.create_unit('team', 'team', source => 'prod');
SELECT lu.declare_key('note', 'team', 'team', filter => $$kind = 'team' -- in any case$$),
       lu.declare_key('note', 'team', 'team', filter => $$kind = 'club'$$),
       lu.declare_key('team', 'badge_id', 'badge', filter => $$badge_type = 'Badge'$$),
       lu.declare_key('match', 'team_uids', 'team', 'uid'), lu.declare_key('step', 'team', 'team'),
       lu.declare_key('step', 'next_ids', 'step', owned => false);
SELECT count(*) FROM lu.discover('team');
SELECT changes($$ lu.sync('team', 'a') $$);
SELECT changes($$ lu.sync('team', ARRAY['a', 'b', 'c']) $$);
SELECT changes($$ lu.delete_instance('team', 'a') $$);
SELECT changes($$ lu.prune('team') $$);
CALL test.on_source($$ DELETE FROM match WHERE ctid = '(0,1)' $$);
SELECT changes($$ lu.refresh('team') $$);
SELECT lu.alter_population('team', 'match', query => 'SELECT name, team_uids[2:] AS team_uids FROM match');
SELECT changes($$ lu.sync('team', 'b') $$);

-- A population finds its link among the declared keys, and one that is local follows it too.
SELECT count(*) FROM lu.create_unit('bare', 'team', source => 'prod', discover => false);
TRUNCATE note, match;
SELECT lu.add_population('bare', 'note', 'note', 'team', local => true,
                         query => $$SELECT n AS id, about, 'a' AS team, lower(about) AS kind
                                    FROM unnest('{Team,User}'::text[]) WITH ORDINALITY AS a(about, n)$$),
       lu.add_population('bare', 'match', 'match', 'team', local => true,
                         query => $$SELECT code AS name, ARRAY[md5(code)::uuid] AS team_uids FROM unnest('{a,x}'::text[]) code$$);
SELECT changes($$ lu.sync('bare', 'a') $$);
-- Of those that the user added, only the one that needs the key's filter goes with it.
SELECT lu.drop_unit('team'), lu.drop_key('note', 'team'), lu.drop_key('match', 'team_uids');
SELECT population, link FROM lu.plan('bare');
DROP TABLE badge, step;
SELECT count(*) FROM lu.keys;

-- Too many links for a flight, each of which finds its own row.
SELECT format('CREATE TABLE wide (id int PRIMARY KEY, %s)', string_agg(format('k%s text', n), ', ')) AS create,
       string_agg(format('INSERT INTO wide (id, k%s) VALUES (%1$s, ''c''), (-%1$s, ''x'')', n), '; ') AS fill
FROM generate_series(1, 260) AS n \gset
CALL test.on_both(:'create');
CALL test.on_source(:'fill');
SELECT count(lu.declare_key('wide', 'k' || n, 'team')) FROM generate_series(1, 260) AS n;
SELECT count(*) FROM lu.create_unit('wide', 'team', source => 'prod');
SELECT changes($$ lu.sync('wide', 'c', adopt => true) $$);
SELECT changes($$ lu.delete_instance('wide', 'c') $$);
\i test/regress/teardown.psql
