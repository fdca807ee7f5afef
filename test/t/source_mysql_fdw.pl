# Servers of mysql_fdw, which are read without that wrapper.
use strict;
use warnings;

use IPC::Run;
use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

my @client = mariadb_or_skip();
extension_or_skip('mysql_fdw');
start_mariadb();
my $target = do {
    local $ENV{MYSQL_UNIX_PORT} = mariadb_socket();
    start_node('target');
};
add_mariadb_server($target);

my $tables = q{
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE orders (account_id int REFERENCES account (id), n int, code varchar(20) UNIQUE, PRIMARY KEY (account_id, n));
    CREATE TABLE item (id int PRIMARY KEY, account_id int, n int, FOREIGN KEY (account_id, n) REFERENCES orders (account_id, n));
    CREATE TABLE parcel (id int PRIMARY KEY, code varchar(20) REFERENCES orders (code));};
mariadb("CREATE DATABASE shop; USE shop; $tables" . <<'SQL');
    INSERT INTO account VALUES (1), (2), (3);
    INSERT INTO orders VALUES (1, 1, 'plain'), (2, 2, 'other'), (3, 1, 'it''s'), (3, 2, 'a,b'), (3, 3, 'back\\slash\\'),
        (3, 4, '"{q}"'), (3, 5, 'NULL'), (3, 6, ''), (3, 7, 'é😀');
    INSERT INTO item SELECT 10 * account_id + n, account_id, n FROM orders;
    INSERT INTO parcel SELECT id, code FROM item JOIN orders USING (account_id, n);
    SET foreign_key_checks = 0, time_zone = '+00:00';
    INSERT INTO item VALUES (12, 1, 2);
    CREATE DATABASE other;
    CREATE TABLE other.T_SAMPLE (id int PRIMARY KEY, OWNER int, active tinyint(1), size enum('small', 'large'), body text,
        picture longblob, seen timestamp NULL, ratio float, hidden int, KEY (OWNER));
    INSERT INTO other.T_SAMPLE VALUES (1, 1, 1, 'large', '東京', repeat('x', 9000), '2024-06-01 12:00', 1.2345678, 7),
        (2, 1, 0, 'small', 'b', '', NULL, 0, 7), (3, 2, 1, 'small', 'c', '', NULL, 0, 7);
    CREATE TABLE big (id int PRIMARY KEY, label text);
    INSERT INTO big WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199)
        SELECT 200 * a.i + b.i, concat('no. ', 200 * a.i + b.i) FROM n a, n b;
    ANALYZE TABLE big;
SQL
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE SCHEMA remote;
    CREATE SCHEMA extra;
    IMPORT FOREIGN SCHEMA shop EXCEPT (parcel) FROM SERVER maria INTO remote;
    CREATE TYPE size AS ENUM ('small', 'large');
    CREATE FOREIGN TABLE extra.sample (id int, gone int, account_id int, active smallint, size size, body text, picture bytea,
        seen timestamp, ratio real) SERVER maria OPTIONS (dbname 'other', table_name 'T_SAMPLE');
    ALTER FOREIGN TABLE extra.sample DROP gone;
    -- Only mysql_fdw 2.9 accepts this option.
    UPDATE pg_attribute SET attfdwoptions = '{column_name=OWNER}'
    WHERE attrelid = 'extra.sample'::regclass AND attname = 'account_id';
    $tables
    CREATE TABLE sample (id int PRIMARY KEY, account_id int REFERENCES account, active boolean, size text, body text,
        picture bytea, seen timestamptz, ratio real, hidden int);
    SELECT lu.create_unit('account', 'account', 'maria', source_schema => 'remote')});

my $session = LuSession->new($target);
$session->value(q{SET TimeZone = 'Asia/Tokyo'});
my $sync = q{SELECT lu.sync('account', 1)};
sub sync { return $session->value("SELECT sum(inserted + updated + deleted) FROM lu.sync('account', ARRAY[$_[0]])") }
sub ids { return $session->value("SELECT string_agg(id::text, ' ' ORDER BY id) FROM $_[0]") }

sub alter {
    my ($population, %given) = @_;
    return $session->value("SELECT lu.alter_population('account', '$population', "
          . join(', ', map { "$_ => \$\$$given{$_}\$\$" } keys %given) . ')');
}

sub reads_of {
    my ($table, $code) = @_;
    return [ map { /FROM `\w+`\.`$table` WHERE (.*?)\s*(?:;|$)/ } mariadb_queries($code) ];
}

my $values = q{SELECT active, size, body, length(picture), seen, ratio, hidden FROM sample WHERE id = 1};
my $exact = 't|large|東京|9000|2024-06-01 21:00:00+09|1.2345678|';
sync('1, 2, 3');
is($session->value($values), $exact, 'a foreign table gives the names and the columns, and the local table the types');
is(ids('item'), '11 22 31 32 33 34 35 36 37', 'composite keys match as a whole');
is(ids('parcel'), ids('item'), 'a table without a foreign table is read too, by keys with quotes and commas');

alter('sample', source_filter => q{active = 1 AND size > 'small' AND body ILIKE '%' AND sample.id::text ~ '^\d'});
$session->value('DELETE FROM sample');
sync('1, 2');
is(ids('sample'), 1, 'a filter is PostgreSQL\'s SQL on the declared types');
is($session->value($values), $exact, 'and changes no value');
alter('sample', source_filter => q{id IN (SELECT id FROM extra.sample WHERE length(picture) <> 1 AND id > 1) AND account_id IN (TABLE account)});
sync('1, 2');
is(ids('sample'), '2 3', 'it may read foreign and local tables');

alter('sample', source_filter => '', query => q{SELECT id, account_id, active = 1 AS active, size::text, body, picture,
    seen AT TIME ZONE 'UTC' AS seen, ratio FROM extra.sample});
is_deeply(reads_of('T_SAMPLE', sub { sync(1) }), ['(`OWNER`) IN (1)'], 'the keys of a query reach the source');
is($session->value($values), $exact, 'its values are exact, also those that the wrapper would lose');

alter('sample', local => 'true');
$session->value('DELETE FROM sample');
sync('1, 2');
is($session->value($values), $exact, 'so are those of a local query');
alter('sample', local => 'false');

alter('item', query => 'TABLE remote.item');
$session->value(q{CREATE FOREIGN TABLE remote.parcel (id int, code text) SERVER maria OPTIONS (dbname 'shop')});
alter('parcel', query => 'SELECT (p).* FROM (SELECT p FROM remote.parcel p OFFSET 0) s');
is(sync('1, 2'), 0, 'a query returns only whole composite keys');
alter('parcel', query => 'TABLE remote.parcel');
is(sync(3), 0, 'and takes any text as a key');

for my $query (
    'SELECT s.id, account_id, label AS body FROM extra.sample s JOIN remote.big USING (id)',
    'SELECT s.id, account_id, label AS body FROM extra.sample s LEFT JOIN remote.big b ON b.id = s.id::bigint',
    'SELECT id, account_id, (SELECT label FROM remote.big b WHERE b.id = s.id) AS body FROM extra.sample s')
{
    alter('sample', query => $query);
    $session->value('UPDATE sample SET body = NULL');
    is_deeply(reads_of('big', sub { sync(1) }), [ '(`id`) IN (1)', '(`id`) IN (2)' ], "a large table is looked up: $query");
    is($session->value('SELECT body FROM sample WHERE account_id = 1 ORDER BY id'), "no. 1\nno. 2", 'with the right rows');
}
alter('sample', query => 'SELECT id, account_id, (SELECT count(*) FROM remote.orders)::text AS body FROM extra.sample');
my @queries = mariadb_queries(sub { sync(1) });
is($session->value('SELECT body FROM sample WHERE id = 1'), 9, 'a query may use no column of a table');
is(scalar(grep { /START TRANSACTION/ } @queries), 1, 'tables and queries share one snapshot');

mariadb(q{UPDATE other.T_SAMPLE SET body = 'a\0b' WHERE id = 1});
for my $query ('SELECT id, account_id, body FROM extra.sample', '') {
    alter('sample', query => $query);
    like($session->error($sync), qr/22021: column "body" of table \w+.sample/, "a NUL is refused, with the query '$query'");
}
mariadb(q{UPDATE other.T_SAMPLE SET body = '東京' WHERE id = 1; DELETE FROM shop.item WHERE id = 12});

$session->value(q{TRUNCATE account CASCADE; SELECT lu.load('maria', 'public', source_schema => 'remote')});
is($session->value($values), $exact, 'a load');
is($session->value(q{SELECT string_agg(c::text, ' ') FILTER (WHERE NOT equal), count(*) FROM lu.compare('maria', 'public', exclude => 'big') c}), '|5', 'compares equal');

$session->value(q{
    CREATE ROLE tester;
    GRANT USAGE ON SCHEMA lu TO tester;
    GRANT USAGE ON FOREIGN SERVER maria TO tester;
    CREATE USER MAPPING FOR tester SERVER maria OPTIONS (username 'reader');
    CREATE SCHEMA mine AUTHORIZATION tester CREATE TABLE sample (id int PRIMARY KEY, body text)});

sub load_as_tester {
    $session->value("$_[0]; SET ROLE tester");
    my $error = $session->error(q{SELECT lu.load('maria', 'mine', when_not_empty => 'replace')});
    $session->value('RESET ROLE');
    return $error;
}
like(load_as_tester(''), qr/2F003/, 'a role that is not a superuser needs a password');
like(load_as_tester(q{ALTER USER MAPPING FOR tester SERVER maria OPTIONS (password 'secret')}),
    qr/42501: permission denied for schema extra/, 'the schema of the foreign table');
my $denied = qr/42501: permission denied for foreign table sample/;
like(load_as_tester('GRANT USAGE ON SCHEMA extra TO tester'), $denied, 'the table');
like(load_as_tester('GRANT SELECT (id) ON extra.sample TO tester'), $denied, 'and each column that it reads');
is(load_as_tester('GRANT SELECT (body) ON extra.sample TO tester'), '', 'but no other');
is(load_as_tester(q{ALTER SERVER maria OPTIONS (SET host 'localhost')}), '', 'it reaches localhost by TCP');

$session->value(q{ALTER SERVER maria OPTIONS (SET port '0', init_command 'DO 42', character_set 'latin1')});
alter('sample', query => 'SELECT id, account_id, body FROM extra.sample');
ok((grep { /DO 42/ } mariadb_queries(sub { $session->value(q{ALTER SERVER maria OPTIONS (SET init_command 'DO 420')}); sync(1) })),
    'a superuser reaches it by the socket, and init_command runs');
is($session->value('SELECT body FROM sample WHERE id = 1'), '東京', 'character_set does no harm');

my $commands = "LOCK TABLES other.T_SAMPLE WRITE; SELECT 'locked';\n";
my $locker = IPC::Run::start([ @client, '--unbuffered' ], '<', \$commands, '>', \my $said);
$locker->pump until ($said // '') =~ /locked/;
$session->start($sync);
await_mariadb(q{SELECT count(*) = 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'});
$target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
like($session->finish, qr/57014/, 'a query that waits for the source can be cancelled');
$locker->finish;

$session->value(q{ALTER FOREIGN TABLE extra.sample ADD absent int; ALTER TABLE sample ADD absent int});
for my $query ('SELECT id, account_id, absent FROM extra.sample', '') {
    like($session->error("BEGIN; DO \$do\$ BEGIN PERFORM lu.alter_population('account', 'sample', query => '$query');
        PERFORM lu.sync('account', 1); END \$do\$"), qr/42703: source table other.T_SAMPLE has no column "absent"/,
        "a declared column that the source lacks, with the query '$query'");
    $session->value('ROLLBACK');
}

for my $case (
    [ q{ALTER SERVER maria OPTIONS (ssl_cipher 'HIGH')}, qr/08001: .*(TLS|SSL)/s, 'a TLS option makes TLS a must' ],
    [   q{UPDATE pg_foreign_server SET srvoptions = '{mysql_default_file=my.cnf}'},
        qr/0A000: .*options from a file/, 'no option file is read' ])
{
    next if is_mysql() && $case->[2] =~ /TLS/;    # it always has TLS
    $session->value("BEGIN; $case->[0]");
    like($session->error($sync), $case->[1], $case->[2]);
    $session->value('ROLLBACK');
}

alter('account', query => 'TABLE remote.account');
alter($_, query => "TABLE remote.$_") for 'orders';
sync(1);
kill_mariadb();
like($session->error(q{SELECT lu.get('account', 1, on_source_error => 'stored')}),
    qr/WARNING: .* serving the stored copy/, 'a source that is down for a query counts as unreachable');
$session->quit;

done_testing();
