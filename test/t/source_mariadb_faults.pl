# Faults in a wrapper whose calls block.
use strict;
use warnings;

use IPC::Run;
use LuGates;
use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

my @client = mariadb_or_skip();
extension_or_skip('mysql_fdw');
start_mariadb();
mariadb(q{CREATE DATABASE shop; CREATE TABLE shop.item (id int PRIMARY KEY, body text); INSERT INTO shop.item VALUES (1, 'a')});
my $target = start_node('target', conf => "lu.worker_idle_timeout = '1h'");
add_mariadb_server($target);
$target->safe_psql('postgres', q{
    CREATE EXTENSION lu_population;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.item (id int, body text) SERVER maria OPTIONS (dbname 'shop', table_name 'item');
    CREATE TABLE item (id int PRIMARY KEY, body text);
    SELECT lu.create_unit('item', 'item', 'maria')});

my $session = LuSession->new($target);
my $sync = q{SELECT FROM lu.sync('item', 1)};

sub syncs {
    my ($body, $name) = @_;
    mariadb("UPDATE shop.item SET body = '$body'");
    return is($session->value("$sync; SELECT body FROM item"), $body, $name);
}

syncs('b', 'MariaDB is read');

# Calls `$stop` on a sync that waits for a lock on the source, after `$before` has run in its transaction. The lock is
# released at once if the caller reads, and after the sync has ended if a worker does.
sub stops_blocked_sync {
    my ($case, $before, $stop, $after) = @_;
    my $stored = $session->value('TABLE item');
    mariadb("UPDATE shop.item SET body = 'unread'");
    my $commands = "LOCK TABLES shop.item WRITE; SELECT 'locked';\n";
    my $locker = IPC::Run::start([ @client, '--unbuffered' ], '<', \$commands, '>', \my $said);
    $locker->pump until ($said // '') =~ /locked/;
    my $waiting = q{FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'};
    $session->value("BEGIN; $before");
    $session->start($sync);
    await_mariadb("SELECT count(*) = 1 $waiting");
    my $busy_workers = "$WORKERS AND state <> 'idle'";
    my $is_in_worker = $case eq 'in the pool' ? 1 : 0;
    is($target->safe_psql('postgres', "SELECT count(*) FROM $busy_workers"), $is_in_worker, "$case: $is_in_worker workers read");
    $target->safe_psql('postgres', "SELECT $stop(" . $session->pid . ')');
    $locker->finish unless $is_in_worker;
    if ($stop eq 'pg_cancel_backend') {
        like($session->finish, qr/57014/, 'the cancel is raised');
        $session->value($after // 'ROLLBACK');
    }
    else {
        like($session->last_words, qr/57P01/, 'the session ends');
        $session = LuSession->new($target);
    }
    $locker->finish if $is_in_worker;
    ok(await($target, "count(*) = 0 FROM $busy_workers"), 'no worker is left at work');
    is($session->value('TABLE item'), $stored, 'the target is unchanged');
    return syncs($case, 'the next sync works');
}

my $ddl = 'ALTER FOREIGN TABLE remote.item ADD unused int; ALTER FOREIGN TABLE remote.item DROP unused';
stops_blocked_sync('in the pool', '', 'pg_cancel_backend');
stops_blocked_sync('after DDL', $ddl, $_) for 'pg_cancel_backend', 'pg_terminate_backend';
stops_blocked_sync('with a local table', <<~'SQL', 'pg_cancel_backend');
    SELECT lu.alter_population('item', 'item', query => 'SELECT r.* FROM remote.item r LEFT JOIN item USING (id)')
    SQL

# The session's other connections, each with something that a new one would lack.
my $other = start_node('other');
$other->safe_psql('postgres', 'CREATE TABLE note (id int)');
$target->safe_psql('postgres', 'CREATE EXTENSION postgres_fdw; CREATE EXTENSION dblink');
add_server($target, 'other', $other);
mariadb('CREATE VIEW shop.who AS SELECT connection_id() AS id');
$session->value(q{
    CREATE SERVER maria2 FOREIGN DATA WRAPPER mysql_fdw OPTIONS (port '} . mariadb_port() . q{');
    CREATE USER MAPPING FOR CURRENT_USER SERVER maria2 OPTIONS (username 'reader', password 'secret');
    CREATE FOREIGN TABLE who (id int) SERVER maria2 OPTIONS (dbname 'shop');
    CREATE FOREIGN TABLE note (id int) SERVER other;
    SELECT dblink_connect('mine', 'other');
    CREATE TEMP TABLE mine AS SELECT FROM remote.item;
    SELECT lu.alter_population('item', 'item', local => true,
        query => 'SELECT * FROM remote.item, pg_temp.mine WHERE (SELECT count(*) FROM note) >= 0')});
my $others = q{TABLE who; SELECT * FROM dblink('mine', 'SELECT pg_backend_pid()') AS d (pid int)};
my $connections = $session->value($others);
stops_blocked_sync('with a temporary table', 'INSERT INTO note VALUES (1); SAVEPOINT before',
    'pg_cancel_backend', 'ROLLBACK TO before; COMMIT');
is($session->value($others), $connections, 'the session keeps its other connections');
is($other->safe_psql('postgres', 'TABLE note'), 1, 'and its remote transaction');

$session->value(q{SELECT lu.alter_population('item', 'item', local => false, query => 'SELECT * FROM remote.item, pg_temp.mine')});
kill_mariadb();
start_mariadb();
syncs('c', 'a connection that the wrapper kept in the caller across a restart is replaced');
$session->value(q{SELECT lu.alter_population('item', 'item', query => 'TABLE remote.item')});
syncs('e', 'a worker reads again');

kill_mariadb();
start_mariadb();
syncs('d', 'and the connection that it kept is replaced too');

kill_mariadb();
like($session->error($sync), qr/HV00N: .*server "maria".*population "item"/s, 'a source that is down');
is($session->value('SELECT body FROM item'), 'd', 'changes nothing');
$session->quit;

done_testing();
