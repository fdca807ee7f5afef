# Syncs, loads and their cancels leave a backend's signal handlers and descriptors as they were, and start no process.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
my @includes = map { '-I' . (run_command([ 'pg_config', $_ ]))[0] } qw(--includedir-server --includedir);
system_or_bail(program_or_skip('gcc'), qw(-shared -fPIC test/t/lib/signal_handlers.c -o), "$folder/handlers.so", @includes);
append_to_file("$folder/items", "1\n");

my $source = start_node('source', conf => "listen_addresses = '127.0.0.1'");
my $target = start_node('target', conf => 'lu.source_lock_timeout = 0');
$target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, 'prod', $source, host => 'localhost');
create_shop($source, $target);
define_shop($target, 'prod');
$target->safe_psql('postgres', qq{
    CREATE FUNCTION signal_handlers() RETURNS cstring LANGUAGE c AS '$folder/handlers.so';
    CREATE FUNCTION take_cancel_signal() RETURNS void LANGUAGE c AS '$folder/handlers.so';
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.item (id int) SERVER files OPTIONS (filename '$folder/items');
    CREATE FOREIGN TABLE remote.customer (id int) SERVER prod OPTIONS (schema_name 'public');
    CREATE TABLE item (id int PRIMARY KEY);
    SELECT lu.create_unit('item', 'item', 'files');
    SELECT lu.alter_population('item', 'item', local => true, query => 'TABLE remote.item')});

my $session = LuSession->new($target);
my $process = '/proc/' . $session->pid;

sub handlers { return [ split /\n/, $session->value('SELECT signal_handlers()') ] }

# What each descriptor is open on. The server opens and closes its own files as it likes, so those are left out.
sub descriptors {
    my %open = map { s{.*/}{}r => readlink } glob "$process/fd/*";
    return { map { $_ => $open{$_} } grep { index($open{$_}, $target->data_dir) != 0 } keys %open };
}

# The page faults of the children that the backend has collected. No process runs without one.
sub children_faults { return (split ' ', slurp_file("$process/stat") =~ s/.*\) //sr)[8] }

sub work {
    my $load = q{SELECT sum(rows) FROM lu.load('prod', 'public', exclude => '{item}')};
    for my $parallel (1, 4) {
        $session->value("SET lu.max_parallel_sync_same_order = $parallel; TRUNCATE customer, item CASCADE");
        is($session->value($load), 5005, "a load at $parallel");
        is($session->value(q{SELECT inserted FROM lu.sync('item', 1)}), 1, 'a sync through a wrapper');
        change_source($source);
        my $keeper = close_gates($source, $NOTE_GATE);
        $session->start($SYNC);
        await_waiting($source, 1);
        $target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
        like($session->finish, qr/57014/, 'a cancel');
        await_quiet($source, $target);
        $keeper->quit;
        $session->value($SYNC);
        is(contents($target), contents($source), 'a sync');
    }
    return;
}

# postgres_fdw keeps this connection, which stands for the session's other sockets.
$session->value('TABLE remote.customer');
unlike(slurp_file("$process/maps"), qr/lu_population\.so/, 'the library is not loaded yet');
my ($handlers, $descriptors) = (handlers(), descriptors());
cmp_ok(scalar(grep { /^socket:/ } values %$descriptors), '>=', 2, 'the session has a client and another connection');

work();
is_deeply(handlers(), $handlers, 'the signal handlers are the same');
my $later = descriptors();
is_deeply({ %$later{ keys %$descriptors } }, $descriptors, 'each descriptor is open on what it was');
is(children_faults(), 0, 'no process was started');

work();
is(scalar keys %{ descriptors() }, scalar keys %$later, 'more work keeps no more descriptors');

$session->value(q{SELECT take_cancel_signal(); COPY item TO PROGRAM 'cat >/dev/null'});
isnt("@{ handlers() }", "@$handlers", 'this test would see a replaced handler');
cmp_ok(children_faults(), '>', 0, 'and a process');
$session->quit;

done_testing();
