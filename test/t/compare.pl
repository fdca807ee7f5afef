# lu.compare: how many rows it reads, in other encodings, beside writers, and on a standby.
use strict;
use warnings;

use LuSession;
use LuTest;
use Test::More;

my $node = start_node('main', init => [ allows_streaming => 1 ], conf => 'shared_preload_libraries = pg_stat_statements');
$node->safe_psql('postgres', q{
    CREATE DATABASE shop;
    CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1';
    CREATE EXTENSION lu_population;
    CREATE EXTENSION postgres_fdw;
    CREATE EXTENSION pg_stat_statements});
add_server($node, 'prod', $node, dbname => 'shop');
add_server($node, 'latin', $node, dbname => 'latin');
$node->safe_psql($_, q{
    CREATE TABLE numbered (id bigint PRIMARY KEY, at timestamptz, v jsonb);
    INSERT INTO numbered SELECT n, to_timestamp(n), to_jsonb(n) FROM generate_series(1, 20000) AS n;
    CREATE TABLE named (id text PRIMARY KEY, at timestamptz, v jsonb);
    INSERT INTO named TABLE numbered;
    CREATE TABLE heap AS TABLE numbered;
    ANALYZE}) for qw(postgres shop);

my $COUNTS = q{SELECT bool_and(equal), sum(source_rows), sum(missing), sum(extra), sum(different)};

# The result, and how many rows of its tables the source has sent.
sub compare {
    my ($arguments) = @_;
    return split /\n/, $node->safe_psql('postgres', qq{
        SELECT FROM pg_stat_statements_reset() \\g /dev/null
        $COUNTS FROM lu.compare($arguments);
        SELECT coalesce(sum(rows), 0) FROM pg_stat_statements JOIN pg_database AS d ON d.oid = dbid
        WHERE datname <> 'postgres' AND query ~ '^(COPY .)?SELECT "'});
}

is_deeply([ compare(q{'prod'}) ], [ 't|60000|0|0|0', 0 ], 'equal tables send no row');
$node->safe_psql('shop', "UPDATE $_ SET v = '0' WHERE id = '12345'") for qw(numbered named heap);
my ($counts, $sent) = compare(q{'prod'});
is($counts, 'f|60000|1|1|2', 'a changed row is found in each table');
ok($sent >= 3 && $sent < 600, 'only its range is read') or diag($sent);

$node->safe_psql('postgres', q{
    CREATE SCHEMA folded;
    CREATE EXTENSION citext;
    CREATE TABLE folded.word (id citext PRIMARY KEY, v citext);
    INSERT INTO folded.word VALUES ('a', 'a'), ('b', 'b'), ('c', 'c')});
$node->safe_psql('shop', q{
    CREATE SCHEMA folded;
    CREATE EXTENSION citext;
    CREATE TABLE folded.word (id citext PRIMARY KEY, v citext);
    INSERT INTO folded.word VALUES ('a', 'A'), ('B', 'b'), ('c', 'c')});
is((compare(q{'prod', 'folded'}))[0], 'f|3|0|0|2', 'letter case counts, and keys still pair by their equality');
$node->safe_psql($_, 'DROP SCHEMA folded CASCADE') for qw(postgres shop);

# The bytes of the local "é" are "Ã©" in LATIN1.
$node->safe_psql($_, q{
    CREATE SCHEMA words;
    CREATE TABLE words.word (t text, a text[], j jsonb);
    INSERT INTO words.word SELECT t, ARRAY[t], to_jsonb(t) FROM chr(233) AS t}) for qw(postgres latin);
is_deeply([ compare(q{'latin', 'words'}) ], [ 't|1|0|0|0', 0 ], 'equal text in another encoding is not read');
$node->safe_psql('latin', 'UPDATE words.word SET t = chr(195) || chr(169)');
is((compare(q{'latin', 'words'}))[0], 'f|1|1|1|0', 'equal bytes in another encoding are not equal');
$node->safe_psql('postgres', 'DROP SCHEMA words CASCADE');

my ($here, $there) = (LuSession->new($node), LuSession->new($node));
$there->error('\connect shop');
my $snapshot = $there->value('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
$node->safe_psql('shop', 'INSERT INTO heap VALUES (0)');
is((compare("'prod', snapshot => '$snapshot'"))[0], 'f|60000|1|1|2', 'an exported snapshot');
$there->value('COMMIT; DELETE FROM heap WHERE id = 0');

$_->error(q{BEGIN; UPDATE numbered SET v = '1' WHERE id = 12345}) for $here, $there;
is((compare(q{'prod'}))[0], 'f|60000|1|1|2', 'it neither waits for writers nor sees their rows');
$_->quit for $here, $there;

$node->safe_psql('shop', q{
    CREATE ROLE tenant LOGIN IN ROLE pg_read_all_data;
    ALTER TABLE named ENABLE ROW LEVEL SECURITY;
    CREATE POLICY some_rows ON named USING (id <> '12345')});
add_server($node, 'hiding', $node, dbname => 'shop');
$node->safe_psql('postgres', q{ALTER USER MAPPING FOR CURRENT_USER SERVER hiding OPTIONS (user 'tenant')});
like(($node->psql('postgres', q{SELECT lu.compare('hiding')}))[2], qr/row-level security/, 'hidden source rows are an error');

$node->safe_psql('postgres', q{
    SELECT lu.create_unit('numbered', 'numbered', 'prod');
    SELECT lu.sync('numbered', ARRAY[1, 2], adopt => true);
    DELETE FROM numbered WHERE id = 2;
    CREATE SCHEMA lost CREATE UNLOGGED TABLE numbered ();
    CREATE SCHEMA split;
    CREATE TABLE split.numbered (LIKE numbered INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE split.part PARTITION OF split.numbered FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO split.numbered TABLE numbered});
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is($standby->safe_psql('postgres', "$COUNTS FROM lu.compare('prod', 'public')"), 'f|60000|2|1|2', 'tables on a standby');
is($standby->safe_psql('postgres', "$COUNTS FROM lu.compare('prod', 'split', source_schema => 'public')"),
    'f|20000|1|0|1', 'partitions on a standby');
is($standby->safe_psql('postgres', "$COUNTS FROM lu.compare('prod', unit => 'numbered')"), 'f|2|1|0|0', 'a unit on a standby');
like(($standby->psql('postgres', q{SELECT lu.compare('prod')}))[2], qr/unlogged table lost.numbered/, 'an unlogged table');

done_testing();
