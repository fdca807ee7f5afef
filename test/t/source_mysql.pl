# A MySQL or MariaDB source: addresses, names, syncs, loads, jobs, suggestions, one snapshot, and cancels.
use strict;
use warnings;

use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

my @client = mariadb_or_skip();
start_mariadb();
mariadb(<<'SQL');
    CREATE DATABASE Shop; USE Shop;
    CREATE TABLE Customer (ID int PRIMARY KEY, FirstName varchar(20), Email varchar(40), Active tinyint(1));
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, placed date, KEY (customer_id));
    CREATE TABLE address (id int PRIMARY KEY, customer_id int);
    INSERT INTO Customer VALUES (1, 'Ann', 'ann@mail.test', 1), (2, 'Bob', 'bob@mail.test', 0), (3, 'Cy', 'cy@mail.test', 1);
    INSERT INTO orders VALUES (10, 1, '2024-01-02'), (11, 1, '2024-03-04'), (20, 2, '2024-05-06');
    INSERT INTO address VALUES (1, 1);
    CREATE TABLE account (code varchar(9) CHARACTER SET latin1 PRIMARY KEY);
    CREATE TABLE note (id int PRIMARY KEY, code varchar(9) CHARACTER SET latin1);
    INSERT INTO account VALUES ('Abc'), ('é''\\'), ('?'); INSERT INTO note VALUES (1, 'Abc'), (2, 'ABC '), (3, 'É''\\'), (4, '?');
    CREATE TABLE tag (code varchar(9), word text); INSERT INTO tag VALUES ('ABC', 'new');
    CREATE TABLE reply (id int PRIMARY KEY, note_id int); INSERT INTO reply VALUES (1, 1), (2, 2);
    CREATE TABLE event (token binary(16), at timestamp(6), PRIMARY KEY (token, at));
    SET time_zone = '+00:00';
    INSERT INTO event VALUES (x'00ff5c00112233445566778899aabb00', '2024-06-01 12:00:00.5');
    CREATE TABLE ledger (id int PRIMARY KEY, amount int, day date);
    SET sql_mode = '';
    INSERT INTO ledger WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
        SELECT a.i * 100 + b.i, 1, 0 FROM n a, n b;
    ANALYZE TABLE ledger;
    CREATE VIEW slow AS SELECT 1 AS id FROM Customer WHERE SLEEP(600 + ID) = 1;
    CREATE DATABASE other; CREATE TABLE other.address (id int PRIMARY KEY);
    CREATE USER odd IDENTIFIED BY 'p@/ss?%'; GRANT SELECT ON Shop.address TO odd;
SQL
my $target = start_node('target');
my $session = LuSession->new($target);
sub value { return $session->value(@_) }
sub error { return $session->error(@_) }
value(<<"SQL");
    CREATE EXTENSION lu_population;
    SELECT lu.add_source('legacy', '@{[ mariadb_uri('Shop') ]}');
    CREATE TABLE customer (id int PRIMARY KEY, "FirstName" text, email text, active boolean);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer, placed date);
    CREATE TABLE address (id int PRIMARY KEY, customer_id int);
    CREATE TABLE account (code text PRIMARY KEY); CREATE TABLE note (id int PRIMARY KEY, code text);
    CREATE TABLE tag (code text, word text); CREATE TABLE reply (id int PRIMARY KEY, note_id int REFERENCES note);
    CREATE TABLE event (token uuid, at timestamptz, PRIMARY KEY (token, at));
    CREATE TABLE ledger (id int PRIMARY KEY, amount int, day date);
SQL

# Addresses

my $host = '127.0.0.1:' . mariadb_port();
is(error("SELECT lu.add_source('odd', ' MariaDB://odd:p\@/ss%3F%25\@$host/Shop?ssl-mode=DISABLED&charset=utf8 ')"), '',
    'a URI is read as people write it');
is(value("SELECT srvoptions FROM pg_foreign_server WHERE srvname = 'odd'"),
    "{dbname=Shop,host=127.0.0.1,port=@{[ mariadb_port() ]},sslmode=disable}", 'the server gets no part of the login');
for my $uri ("odd:hunter2/Shop", "odd:hunter?2\@$host", "$host/Shop?user=odd&password=x\@hunter2", "odd:x\@$host?hunter2=1",
    "odd:%hunter2\@$host", "odd%3Ahunter2\@$host", "odd:x\@$host?sslmode=hunter2", "$host/Shop") {
    like(error("SELECT lu.add_source('bad', 'mysql://$uri')"), qr/\A(?!.*hunter).*22023/s, "$uri is refused, and not shown");
}
like(error("SELECT lu.add_source('bad', 'mysql://odd:hunter2\@$host')"), qr/\A(?!.*hunter).*08001.*Access denied/s,
    'a wrong password is reported');
like(error("ALTER SERVER odd OPTIONS (ADD password 'x')"), qr/HV00D: invalid option/, 'a server takes no password');
like(error("SELECT lu.load('odd', tables => '{orders}')"), qr/42P01.*has no table for public.orders/, 'a table needs a privilege');

# Syncs

value(q{SELECT lu.create_unit('customer', 'customer', source => 'legacy');
        SELECT lu.add_population('customer', 'addresses', 'address', parent => 'customer',
                                 columns => '{customer_id}', parent_columns => '{id}');
        SELECT lu.mask_column('customer', 'email', 'email')});
value("SELECT lu.sync('customer', 1)");
is(value(q{SELECT "FirstName", active, email <> 'ann@mail.test', (SELECT count(*) FROM orders) FROM customer}), 'Ann|t|t|2',
    'names match in any letter case, and masks hold');
mariadb("UPDATE Shop.Customer SET FirstName = 'Anne' WHERE ID = 1; DELETE FROM Shop.orders WHERE id = 11");
mariadb("KILL $_") for split ' ', mariadb("SELECT ID FROM information_schema.PROCESSLIST WHERE USER = 'reader'");
value("SELECT lu.refresh('customer')");
is(value('SELECT "FirstName", (SELECT count(*) FROM orders) FROM customer'), 'Anne|1',
    'a refresh follows the source, also after that has closed the kept connection');
my @queries = mariadb_queries(sub { value("SELECT lu.sync('customer', ARRAY[1, 2])") });
my $logged_together = is_mysql() ? 1 : 2;    # MySQL logs each statement of a packet by itself
is(scalar(grep { /(?:`customer_id`\) IN \(1,2\).*){$logged_together}/ } @queries), 2 / $logged_together, "a level's keys take one round trip");
is(scalar(grep { /WITH CONSISTENT SNAPSHOT/ } @queries), 1, 'in one snapshot');
is(value("SELECT bool_and(equal) FROM lu.compare('legacy', unit => 'customer')"), 't', 'the unit compares equal');
is(value("SELECT lu.source_ids('customer', max_count => 2), lu.source_ids('customer', \$\$active AND \"FirstName\" ~ 'y'\$\$)"),
    '{1,2}|{3}', "ids are chosen by PostgreSQL's SQL");
like(error("SELECT lu.source_ids('customer', 'id IN (SELECT customer_id FROM orders)')"), qr/0A000.*cannot read other tables/,
    'which does not take a local table for that of the source');
like(error("SELECT lu.alter_population('customer', 'orders', filter => 'nothing > 1')"), qr/42703/, 'a filter is checked');
value(q{SELECT lu.alter_population('customer', 'orders', source_filter => $$placed < date '2024-02-01'$$);
        SELECT lu.alter_population('customer', 'addresses', query => $$SELECT id + 5 AS "id", customer_id FROM address -- all$$);
        SELECT lu.refresh('customer')});
is(value('SELECT (SELECT array_agg(id) FROM orders), (SELECT array_agg(id) FROM address)'), '{10}|{6}', 'a filter and a query apply');
value('SELECT lu.wait_for_job(' . value("SELECT lu.start_batch('customer', id_query => 'SELECT max(ID) FROM Customer')") . ')');
is(value('SELECT count(*) FROM customer'), 3, 'a batch job takes its ids from a query');

value(q{SELECT lu.create_unit('account', 'account', source => 'legacy');
        SELECT lu.add_population('account', 'notes', 'note', parent => 'account', columns => '{code}', parent_columns => '{code}');
        SELECT lu.add_population('account', 'tags', 'tag', parent => 'account', columns => '{code}', parent_columns => '{code}');
        SELECT lu.add_population('account', 'replies', 'reply', parent => 'note');
        SELECT lu.sync('account', ARRAY['Abc', 'é''\'])});
is(value('SELECT array_agg(id ORDER BY id) FROM note'), '{1,2,3}', "links match as the source's collation does");
my $linked = 'SELECT ARRAY(SELECT id FROM note ORDER BY 1), ARRAY(SELECT id FROM reply ORDER BY 1), ARRAY(SELECT word FROM tag)';
mariadb("USE Shop; INSERT INTO note VALUES (5, 'aBC'); UPDATE note SET code = 'abc' WHERE id = 1");
value("SELECT lu.refresh('account')");
is(value($linked), '{1,2,3,5}|{1,2}|{new}', 'also in a refresh, which doubles no row without a key');
mariadb('USE Shop; DELETE FROM note WHERE id < 3; DELETE FROM reply; DELETE FROM tag');
value("SELECT lu.refresh('account')");
is(value($linked), '{3,5}|{}|{}', 'and removes such rows, with those below them');
like(error("SELECT lu.sync('account', '東')"), qr/P0002/, 'a key that its character set lacks matches nothing');
value(q{SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SELECT lu.create_unit('event', 'event', source => 'legacy');
        SELECT lu.sync('event', '(00ff5c00-1122-3344-5566-778899aabb00,2024-06-01 21:00:00.5)')});
is(value('SELECT count(*) FROM event'), 1, 'bytes and instants are keys');

# Loads, jobs and suggestions

is(value("SELECT sum(inserted), sum(deleted) FROM lu.load('legacy', tables => '{orders,address}', when_not_empty => 'mirror')"),
    '2|1', 'a mirror writes the differences');
is(value(q{SELECT estimated_rows FROM lu.load_plan('legacy', tables => '{ledger}', exact_counts => true, filters => '{"ledger": "id < 7"}')}),
    7, 'rows are counted');
value('SELECT lu.wait_for_job(' . value("SELECT lu.start_load('legacy', tables => '{ledger,note,reply}', when_not_empty => 'replace')") . ')');
is(value('SELECT count(*) FROM ledger'), 10000, 'a job loads');
is(value("SELECT target, parent FROM lu.suggest_keys('legacy')"), 'address|customer', 'keys are suggested');
like(value("SELECT \"column\" FROM lu.suggest_masks('legacy')"), qr/FirstName/, 'and masks');
is(value("UPDATE note SET code = 'bob\@mail.test' WHERE id = 3; SELECT target FROM lu.find_leaks('legacy')"), 'note', 'and leaks are found');
value('CREATE SCHEMA other; CREATE TABLE other.address (id int)');
like(error("SELECT lu.load('legacy', schema => 'other')"), qr/42P09.*source_schema/s, 'a database is not guessed');
is(value("SELECT rows FROM lu.load('legacy', schema => 'other', source_schema => 'shop')"), 1, 'but named');

is(value(q{BEGIN; TRUNCATE orders, customer, address; SELECT FROM lu.drop_unit('customer');
           SELECT FROM lu.mask_column('customer', 'id', 'key'); SELECT FROM lu.create_unit('masked', 'customer', source => 'legacy');
           SELECT FROM lu.sync('masked', 1);
           SELECT lu.unmask_id('masked', customer_id), "FirstName" FROM orders JOIN customer c ON c.id = customer_id; ROLLBACK}),
    '1|Anne', 'a masked key is turned back for the source');

# One snapshot

my $load = "SELECT lu.load('legacy', tables => '{ledger}', when_not_empty => 'replace', workers => 2, slices => 4, min_slice_rows => 100)";
my $messages;
my $run_load = sub { $messages = ($target->psql('postgres', $load))[2] };
my $readers = "SELECT count(DISTINCT thread_id) FROM mysql.general_log WHERE argument LIKE 'SELECT `id`, `amount`%'";
mariadb("SET GLOBAL log_output = 'TABLE', general_log = 1");
$run_load->();
cmp_ok(mariadb("$readers AND thread_id > (SELECT min(thread_id) FROM mysql.general_log WHERE argument LIKE '%; START%')"),
    is_mysql() ? '==' : '>', 0, 'workers read a quiet MariaDB');
like($messages, qr/NULL: 10000 in public.ledger.day/, 'and their zero dates are counted');

mariadb('TRUNCATE mysql.general_log');
my $writer = IPC::Run::start([ @client, '-Nsn' ], '<', \my $input, '>', \my $output);
$input = "USE Shop; BEGIN; UPDATE ledger SET amount = 2; SELECT 'begun'; SELECT SLEEP(600);\n";
$writer->pump until ($output // '') =~ /begun/;
await_mariadb("SELECT count(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT SLEEP%'");
$run_load->();
is(mariadb($readers), 1, 'one connection reads a busy source');
is(value('SELECT count(*), sum(amount) FROM ledger'), '10000|10000', 'without waiting for its writers');
like($messages, qr/NULL: 10000 in public.ledger.day/, 'and counts the zero dates');
mariadb('KILL ' . mariadb("SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT SLEEP%'"));
$writer->kill_kill;
mariadb("SET GLOBAL general_log = 0");

value(q{CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
        CREATE TRIGGER hold BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION hold();
        ALTER TABLE ledger ENABLE ALWAYS TRIGGER hold});
my $gate = LuSession->new($target);
$gate->value('SELECT pg_advisory_lock(1)');
$session->start($load =~ s/workers => 2/workers => 1/r);
$target->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
mariadb('UPDATE Shop.ledger SET amount = 3');
$gate->value('SELECT pg_advisory_unlock(1)');
is($session->finish . value('SELECT count(*), sum(amount) FROM ledger'), '10000|10000', 'later slices do not see a later commit');

# Cancels

value('CREATE TABLE slow (id int)');
my $sleepers = "SELECT count(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `id` FROM `Shop`.`slow`%'";
for my $case ([ cancel => 0 ], [ cancel => 1 ], [ terminate => 0 ]) {
    my ($signal, $workers) = @$case;
    $session->start("SELECT lu.load('legacy', tables => '{slow}', workers => $workers)");
    await_mariadb($sleepers);
    $gate->value("SELECT pg_${signal}_backend(" . $session->pid . ')');
    like($signal eq 'cancel' ? $session->finish : $session->last_words, qr/57014|57P01/, "$signal ends a wait with $workers workers");
    ok(await_mariadb("SELECT ($sleepers) = 0"), 'and the statement at the source');
}
$gate->quit;

done_testing();
