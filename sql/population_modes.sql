\i test/regress/setup.psql
\i test/regress/refusal.psql
\i test/regress/checked_sync.psql
\i test/regress/billing.psql
CALL test.on_source($$
    CREATE TABLE correction (id int, customer_id int, state text);
    CREATE TABLE void (id int, customer_id int);
    CREATE TABLE archive (LIKE invoice)$$);

-- insert adds and removes rows, and never changes one.
SELECT lu.alter_population('c', 'line', mode => 'insert');
SELECT test.checked_sync('c', 1, 2);
CALL test.on_source('UPDATE line SET amount = 0; DELETE FROM line WHERE id = 101; INSERT INTO line VALUES (102, 10, 7, 3)');
SELECT test.checked_sync('c', 1);
SELECT test.rows('line');

-- update writes its columns of existing rows. It adds none, and the rows that it does not return stay.
CALL test.on_source($$INSERT INTO correction VALUES (10, 1, 'disputed'), (12, 1, 'no such invoice')$$);
SELECT lu.add_population('c', 'correct', 'invoice', 'customer', source_table => 'correction', mode => 'update', exec_order => 5);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');
-- In the order of the population that adds the rows, it applies after that, whatever their names.
SELECT * FROM lu.set_order('c', 'correct', 2);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');
SELECT * FROM lu.set_order('c', 'correct', 5);
-- It applies to a row that the same sync adds, and does not keep one that has gone.
CALL test.on_source($$
    INSERT INTO invoice VALUES (12, 1, 'open'); DELETE FROM line WHERE invoice_id = 10; DELETE FROM invoice WHERE id = 10$$);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');
CALL test.on_source('TRUNCATE correction');
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');

-- delete removes the instance's rows, with what they own, but not another instance's.
CALL test.on_source('INSERT INTO void VALUES (11, 1), (11, 1), (20, 1), (99, 1)');
SELECT lu.add_population('c', 'void', 'invoice', 'customer', source_table => 'void', mode => 'delete', exec_order => 6);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice', 'line');
-- What only a removed row needs is not written either.
CALL test.on_source('INSERT INTO line VALUES (111, 11, 9, 1)');
SELECT test.checked_sync('c', 1);
CALL test.on_source('TRUNCATE void');
SELECT test.checked_sync('c', 1);

-- Where two populations supply a row, the later order wins, and within one order the later name.
CALL test.on_source($$INSERT INTO archive VALUES (11, 1, 'archived'), (13, 1, 'archived')$$);
SELECT lu.add_population('c', 'archive', 'invoice', 'customer', source_table => 'archive');
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');
SELECT * FROM lu.set_order('c', 'archive', 7);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');
-- A later insert changes nothing that an earlier order supplied, but brings back what one removed.
SELECT lu.alter_population('c', 'archive', mode => 'insert');
SELECT test.checked_sync('c', 1);
CALL test.on_source('INSERT INTO void VALUES (11, 1)');
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice', 'line');
CALL test.on_source('TRUNCATE void');

-- A row stays for as long as one population supplies it.
CALL test.on_source('DELETE FROM archive');
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice');

-- An update may change a link: the row that it then points at is fetched.
CALL test.on_source($$INSERT INTO product VALUES (6, 'rye')$$);
SELECT lu.add_population('c', 'swap', 'line', 'invoice', mode => 'update', exec_order => 8,
                         query => 'SELECT id, invoice_id, 6 AS product_id FROM line WHERE id = 110');
SELECT test.checked_sync('c', 1);
SELECT test.rows('line', 'product');

-- A disabled population keeps its rows and feeds its children. No row goes that it could have supplied.
SELECT lu.disable_population('c', 'invoice');
CALL test.on_source($$
    DELETE FROM invoice WHERE id = 12; UPDATE invoice SET state = 'new'; INSERT INTO invoice VALUES (14, 1, 'new');
    DELETE FROM line WHERE id = 111; INSERT INTO line VALUES (112, 11, 7, 1), (140, 14, 7, 1)$$);
SELECT test.checked_sync('c', 1);
SELECT test.rows('invoice', 'line');
SELECT lu.enable_population('c', 'invoice');
SELECT test.checked_sync('c', 1);
-- So its rows hold on to their parent.
SELECT lu.disable_population('c', 'line');
CALL test.on_source('DELETE FROM line WHERE id = 140; DELETE FROM invoice WHERE id = 14');
SELECT test.refusal($$ lu.sync('c', 1) $$);
SELECT lu.enable_population('c', 'line');
SELECT test.checked_sync('c', 1);
\i test/regress/teardown.psql
