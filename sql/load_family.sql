\i test/regress/setup.psql
\set VERBOSITY default

-- The descendants of a child that has a local table arrive there, and not through the grandparent as well.
CALL test.on_source($$
    CREATE TABLE vehicle (id int);
    CREATE TABLE car () INHERITS (vehicle);
    CREATE TABLE racer () INHERITS (car);
    CREATE TABLE boat () INHERITS (vehicle);
    INSERT INTO vehicle VALUES (1);
    INSERT INTO car VALUES (2);
    INSERT INTO racer VALUES (3);
    INSERT INTO boat VALUES (4);
    CREATE TABLE event (id int) PARTITION BY RANGE (id);
    CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
    CREATE TABLE event_oldest PARTITION OF event_old DEFAULT;
    CREATE TABLE event_new PARTITION OF event DEFAULT;
    INSERT INTO event VALUES (1), (11) $$);
CREATE TABLE vehicle (id int);
CREATE TABLE car (id int);
CREATE TABLE event (id int);
CREATE TABLE event_old (id int);
CREATE VIEW test.arrived AS
    SELECT tableoid::regclass::text AS target, array_agg(id ORDER BY id) AS ids
    FROM (SELECT tableoid, id FROM ONLY vehicle UNION ALL SELECT tableoid, id FROM car
          UNION ALL SELECT tableoid, id FROM event UNION ALL SELECT tableoid, id FROM event_old) AS t
    GROUP BY 1 ORDER BY 1;
SELECT sum(rows) FROM lu.load('prod', 'public');
TABLE test.arrived;

-- They are excluded with it.
TRUNCATE vehicle, car, event, event_old;
SELECT sum(rows) FROM lu.load('prod', tables => '{vehicle, event}', exclude => '{car, event_old}');
TABLE test.arrived;

-- A local parent that has children takes only its own rows. The notice names the child that is left out, once.
TRUNCATE vehicle, event;
ALTER TABLE car INHERIT vehicle;
SELECT sum(rows) FROM lu.load('prod', tables => 'vehicle');
TABLE test.arrived;
SELECT count(*) FROM lu.load_plan('prod', 'public');

-- A child that has a local table stays out of its parent even if it is not loaded now. A view or a partition is no such table.
ALTER TABLE car NO INHERIT vehicle;
TRUNCATE vehicle, car;
CREATE VIEW boat AS SELECT 0 AS id;
SELECT rows FROM lu.load('prod', tables => 'vehicle');
SELECT rows FROM lu.load('prod', tables => 'car');
TABLE test.arrived;
CREATE SCHEMA parted;
CREATE TABLE parted.vehicle (id int) PARTITION BY LIST (id);
CREATE TABLE parted.car PARTITION OF parted.vehicle DEFAULT;
SELECT rows FROM lu.load('prod', tables => 'parted.vehicle', source_schema => 'public');

-- A child of several tables arrives in the first of the nearest by name, whether they are loaded together or apart.
CALL test.on_both('CREATE SCHEMA zoo; CREATE TABLE zoo.swimmer (id int); CREATE TABLE zoo.flyer (id int)');
CALL test.on_source($$
    CREATE TABLE zoo.diver () INHERITS (zoo.swimmer);
    CREATE TABLE zoo.bird () INHERITS (zoo.flyer);
    CREATE TABLE zoo.duck () INHERITS (zoo.diver, zoo.bird);
    CREATE TABLE zoo.eider () INHERITS (zoo.duck);
    CREATE TABLE zoo.climber (id int);
    CREATE TABLE zoo.crab () INHERITS (zoo.climber, zoo.swimmer);
    INSERT INTO zoo.duck VALUES (1);
    INSERT INTO zoo.eider VALUES (2);
    INSERT INTO zoo.crab VALUES (3) $$);
CREATE VIEW test.animals AS
    SELECT ARRAY(SELECT id FROM ONLY zoo.flyer ORDER BY 1) AS flyer, ARRAY(TABLE zoo.swimmer ORDER BY 1) AS swimmer;
SET client_min_messages = warning;
SELECT sum(rows) FROM lu.load('prod', 'zoo');
TABLE test.animals;
TRUNCATE zoo.flyer, zoo.swimmer;
SELECT rows FROM lu.load('prod', tables => 'zoo.swimmer');
SELECT rows FROM lu.load('prod', tables => 'zoo.flyer');
TABLE test.animals;

-- A table that takes only its own rows leaves the child to the other.
CREATE TABLE zoo.bat () INHERITS (zoo.flyer);
SELECT sum(rows) FROM lu.load('prod', 'zoo', exclude => 'bat', when_not_empty => 'replace');
TABLE test.animals;
DROP TABLE zoo.bat;
CREATE TABLE zoo.diver (id int);
CREATE TABLE zoo.bird (id int);
SELECT target, rows FROM lu.load('prod', 'zoo', when_not_empty => 'replace');

\i test/regress/teardown.psql
