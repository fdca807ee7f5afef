# Keys and values on their way through mysql_fdw.
use strict;
use warnings;

use LuGates;
use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

mariadb_or_skip();
extension_or_skip('mysql_fdw');
start_mariadb();
my $target = start_node('target', conf => "lu.worker_idle_timeout = '1h'");
add_mariadb_server($target);

my $tables = q{
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE orders (account_id int REFERENCES account (id), n int, code varchar(20) UNIQUE, PRIMARY KEY (account_id, n));
    CREATE TABLE item (id int PRIMARY KEY, account_id int, n int, FOREIGN KEY (account_id, n) REFERENCES orders (account_id, n));
    CREATE TABLE parcel (id int PRIMARY KEY, code varchar(20) REFERENCES orders (code));};
mariadb("CREATE DATABASE shop; USE shop; $tables" . <<'SQL');
    INSERT INTO account VALUES (1), (2), (3), (4);
    INSERT INTO orders VALUES (1, 1, 'plain'), (2, 2, 'Mixed'), (3, 1, 'it''s'), (3, 2, 'a,b'), (3, 3, 'back\\slash\\'),
        (3, 4, '"{q}"'), (3, 5, 'NULL'), (3, 6, ''), (3, 7, 'é😀'), (4, 1, 'a'), (4, 2, 'b');
    INSERT INTO item SELECT 10 * account_id + n, account_id, n FROM orders;
    INSERT INTO parcel SELECT id, code FROM item JOIN orders USING (account_id, n);
    INSERT INTO parcel VALUES (99, 'MIXED');
    SET foreign_key_checks = 0;
    INSERT INTO item VALUES (12, 1, 2);
    CREATE TABLE sample (id int PRIMARY KEY, account_id int, flag boolean, day date, body text, picture blob, big bigint unsigned);
    INSERT INTO sample (id, account_id, flag) VALUES (1, 1, true), (2, 1, true), (3, 1, false);
    CREATE VIEW sample_hex AS SELECT id, account_id, hex(picture) AS picture FROM sample;
SQL
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE SCHEMA remote;
    IMPORT FOREIGN SCHEMA shop FROM SERVER maria INTO remote;
    $tables
    SELECT lu.create_unit('account', 'account', 'maria')});

my $session = LuSession->new($target);
sub sync { return $session->value("SELECT sum(inserted + updated + deleted) FROM lu.sync('account', ARRAY[$_[0]])") }
sub ids { return $session->value("SELECT string_agg(id::text, ' ' ORDER BY id) FROM $_[0]") }

# Each read comes after a count with the same condition.
sub conditions {
    my ($ids) = @_;
    my %seen;
    return [ grep { !$seen{$_}++ } map { tr/ //sr } mariadb_selects(sub { sync($ids) }) ];
}

is_deeply(
    conditions('1, 2'),
    [   'account WHERE (id IN (1,2))',
        'orders WHERE (account_id IN (1,2))',
        'item WHERE (account_id IN (1,2)) AND (n IN (1,2))',
        q{parcel WHERE (code IN ('plain', 'Mixed'))} ],
    'integer, composite and text keys reach MariaDB');
is(ids('item'), '11 22', 'a row that matches each column, but no whole key, is left out');
is(ids('parcel'), '11 22', 'so is one that matches only by MariaDB\'s collation');
is(worker_count($target), 1, 'a worker fetched them');

my @odd = grep { /^parcel/ } @{ conditions(3) };
is(scalar @odd, 1, 'keys with quotes, commas and backslashes take one statement');
like($odd[0], qr/WHERE .*\Q(code = $_)\E/, "with the key $_") for q{'it''s'}, q{'a,b'}, q{'back\\\\slash\\\\'}, q{''};
is(ids('parcel'), '11 22 31 32 33 34 35 36 37', 'and find exactly their rows');

$session->value('SET lu.max_parallel_sync_same_order = 4');
is(sync('1, 2, 3'), 0, 'an unchanged sync writes nothing');
cmp_ok(worker_count($target), '>', 1, 'the populations of one order take several workers');
mariadb(q{DELETE FROM shop.parcel WHERE id = 33; UPDATE shop.item SET n = 1 WHERE id = 32});
is(sync(3), 2, 'a delete and an update arrive');

mariadb(q{INSERT INTO shop.account SELECT seq FROM shop.seq_100_to_1300;
          INSERT INTO shop.orders SELECT id, 1, concat('no. ', id) FROM shop.account WHERE id >= 100;
          INSERT INTO shop.parcel SELECT account_id, code FROM shop.orders WHERE account_id >= 100});
is(sync(join ',', 100 .. 1300), 3 * 1201, 'more keys than one statement takes');

$session->value(q{
    CREATE EXTENSION citext;
    ALTER TABLE parcel DROP CONSTRAINT parcel_code_fkey;
    ALTER TABLE orders ALTER code TYPE citext;
    ALTER TABLE parcel ALTER code TYPE citext});
sync(2);
is(ids(q{parcel WHERE code = 'mixed'}), '22 99', 'local columns that ignore letter case take both spellings');

$session->value(q{
    ALTER FOREIGN TABLE remote.sample ALTER flag TYPE boolean;
    ALTER TABLE account ADD flag boolean;
    CREATE TABLE sample (LIKE remote.sample, PRIMARY KEY (id));
    SELECT lu.alter_population('account', 'account', query => 'SELECT id, true AS flag FROM remote.account');
    SELECT lu.add_population('account', 'samples', 'sample', 'account', '{account_id, flag}', '{id, flag}')});
sync(1);
is(ids('sample'), '1 2', 'a boolean in a key');

my $sync = q{SELECT lu.sync('account', 1)};
sub set_value { return mariadb("SET sql_mode = ''; UPDATE shop.sample SET day = NULL, big = NULL, picture = NULL, $_[0] WHERE id = 1") }
for my $reader ('a worker', 'the caller') {
    my $prefix = $reader eq 'a worker' ? '' : 'CREATE TABLE uncommitted () \;';
    for my $case (
        [ day => q{'0000-00-00'}, '22008: .*"0000-00-00"' ],
        [ big => '18446744073709551615', '22003: ' ],
        [ picture => q{repeat('x', 8193)}, 'HV000: .* stopped after 0 of 2 rows' ])
    {
        my ($column, $value, $error) = @$case;
        set_value("$column = $value");
        like($session->error("$prefix $sync"), qr/$error.*column "$column".*population "samples"/s, "$value, read by $reader");
    }
}
is(ids('sample WHERE num_nonnulls(day, big, picture) = 0'), '1 2', 'none of them changed or deleted a row');

$session->value(q{SELECT lu.alter_population('account', 'samples',
    query => $$SELECT id, account_id, true AS flag, decode(picture, 'hex') AS picture FROM remote.sample_hex$$)});
sync(1);
is($session->value("SELECT max(length(picture)) FROM sample"), 8193, 'a view gets a large BLOB across');

set_value(q{body = 'a\0b'});
$session->value(q{SELECT lu.alter_population('account', 'samples', query => '')});
sync(1);
is($session->value('SELECT body FROM sample WHERE id = 1'), $session->value('SELECT body FROM remote.sample WHERE id = 1'),
    'text with a NUL is stored as the wrapper gives it');
$session->value(q{
    ALTER FOREIGN TABLE remote.sample ALTER body TYPE bytea;
    SELECT lu.alter_population('account', 'samples',
        query => $$SELECT id, account_id, flag, convert_from(body, 'UTF8') AS body FROM remote.sample$$)});
like($session->error($sync), qr/22021: .*0x00.*column "body".*population "samples"/s, 'read as bytea, it is refused');

mariadb(q{UPDATE shop.sample SET body = 'café' WHERE id = 1});
$session->value(q{
    ALTER FOREIGN TABLE remote.sample ALTER body TYPE text;
    ALTER SERVER maria OPTIONS (SET character_set 'latin1');
    SELECT lu.alter_population('account', 'samples', query => '')});
like($session->error($sync), qr/22021: .*column "body".*population "samples"/s, 'so is text in another encoding');
$session->quit;

done_testing();
