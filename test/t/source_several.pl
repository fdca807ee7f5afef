# One entity from PostgreSQL, through both wrappers, from MariaDB and from a CSV file, with a local sum over them.
use strict;
use warnings;

use LuMariaDB;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

mariadb_or_skip();
start_mariadb();
my ($source, $target) = start_pair();
my $file = PostgreSQL::Test::Utils::tempdir() . '/refund.csv';
my $columns = 'id int PRIMARY KEY, customer_id int, amount decimal(8, 2)';

$source->safe_psql('postgres', 'CREATE DATABASE billing');
$source->safe_psql('postgres', q{CREATE TABLE customer (id int PRIMARY KEY, name text); INSERT INTO customer VALUES (1), (2)});
$source->safe_psql('billing', "CREATE TABLE invoice ($columns); INSERT INTO invoice VALUES (1, 1, 0), (2, 2, 0)");
mariadb("CREATE DATABASE till; CREATE TABLE till.sale ($columns); INSERT INTO till.sale VALUES (1, 1, 0), (2, 2, 0)");

sub write_file {
    unlink $file;
    return append_to_file($file, "id,customer_id,amount\n$_[0]");
}

# Gives every source a new value, so that customer 1's total becomes 109.5 times the number.
sub change_sources {
    my ($number) = @_;
    $source->safe_psql('postgres', "UPDATE customer SET name = 'v$number'");
    $source->safe_psql('billing', "UPDATE invoice SET amount = 100 * $number");
    mariadb("UPDATE till.sale SET amount = 10 * $number");
    return write_file("1,1,@{[ $number / 2 ]}\n2,2,7\n");
}

$target->safe_psql('postgres', 'CREATE EXTENSION dblink; CREATE EXTENSION file_fdw');
add_server($target, 'billing', $source, wrapper => 'dblink_fdw', dbname => 'billing');
$target->safe_psql('postgres', "SELECT lu.add_source('maria', '" . mariadb_uri('till') . "')");
$target->safe_psql('postgres', qq{
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.refund (id int, customer_id int, amount numeric) SERVER files
        OPTIONS (filename '$file', format 'csv', header 'match');
    CREATE TABLE customer (id int PRIMARY KEY, name text, total numeric);
    @{[ map { "CREATE TABLE $_ ($columns, FOREIGN KEY (customer_id) REFERENCES customer);" } qw(invoice sale refund) ]}
    SELECT lu.create_unit('customer', 'customer', 'prod', discover => false);
    SELECT lu.add_population('customer', name, name, 'customer', source => source)
    FROM (VALUES ('invoice', 'billing'), ('sale', 'maria'), ('refund', 'files')) AS p (name, source);
    SELECT lu.add_population('customer', 'total', 'customer', local => true, mode => 'update', exec_order => 3, query => '
        SELECT customer_id AS id, sum(amount) AS total
        FROM (TABLE invoice UNION ALL TABLE sale UNION ALL SELECT id, customer_id, -amount FROM refund) AS t GROUP BY 1')});

my $session = LuSession->new($target);
my $sync = q{SELECT sum(inserted + updated + deleted) FROM lu.sync('customer', 1)};
my $serve_stored = q{SELECT lu.get('customer', 1, on_source_error => 'stored')};
sub stored { return $session->value(q{SELECT lu.get('customer', 1, 'off'), synced_at FROM lu.instances}) }

sub allow_billing {
    return $source->safe_psql('postgres', qq{
        ALTER DATABASE billing ALLOW_CONNECTIONS $_[0];
        SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = 'billing'});
}

# A name, how to break and mend the source, the error, and whether the source counts as unreachable.
my @faults = (
    [ 'postgres_fdw', sub { $source->stop }, sub { $source->start }, qr/08001: .*"(prod|billing)"/, 1 ],
    [ 'dblink_fdw', sub { allow_billing('false') }, sub { allow_billing('true') }, qr/08001: .*"billing"/, 1 ],
    [ 'MariaDB', \&kill_mariadb, \&start_mariadb, qr/08001: .*"maria"/, 1 ],
    [ 'a missing file', sub { unlink $file }, sub { }, qr/58P01: .*population "refund"/s ],
    [ 'a bad line', sub { write_file("1,1,2\n3,1,1.2.3\n") }, sub { }, qr/22P02: .*line 3, column amount.*population "refund"/s ],
    [ 'a short line', sub { write_file("1,1,2\n3,1") }, sub { }, qr/22P04: .*line 3.*population "refund"/s ],
    [ 'too large a value', sub { write_file("1,1,1e9\n") }, sub { }, qr/22003: .*column "amount".*population "refund"/s ]);

my $number = 0;
sub syncs {
    my ($name) = @_;
    change_sources(++$number);
    $session->value($sync);
    return is($session->value('SELECT name, total FROM customer'), sprintf('v%d|%.2f', $number, 109.5 * $number), $name);
}

for my $parallel (1, 4) {
    $session->value("SET lu.max_parallel_sync_same_order = $parallel");
    syncs("four sources add up at $parallel");
    is($session->value($sync), 0, 'an unchanged sync writes nothing');
}
for my $fault (@faults) {
    my ($name, $break, $mend, $error, $is_unreachable) = @$fault;
    change_sources(++$number);
    my $before = stored();
    $break->();
    for my $parallel (1, 4) {
        $session->value("SET lu.max_parallel_sync_same_order = $parallel");
        like($session->error($sync), $error, "$name fails the sync at $parallel");
        like($session->error($serve_stored), $is_unreachable ? qr/WARNING: .* serving the stored copy/ : $error, 'on_source_error');
    }
    is(stored(), $before, 'nothing has changed');
    $mend->();
}
syncs('the sync after them works');
$session->quit;

done_testing();
