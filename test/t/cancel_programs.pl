# A cancel while file_fdw waits for a pipe or a program, in a worker and in the caller.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use POSIX 'mkfifo';
use PostgreSQL::Test::Utils;
use Test::More;

my $target = start_node('target', conf => "lu.worker_idle_timeout = '1h'");
my $folder = PostgreSQL::Test::Utils::tempdir();
mkfifo("$folder/pipe", 0600) or die "mkfifo: $!";    # nobody ever writes to it

# Each says that it has started, by the number of the process that then waits.
my $wait = "sh -c 'echo waits as \$\$ >&2; exec cat $folder/pipe'";
my $deaf = "trap '' INT TERM PIPE";
my %programs = (
    plain => $wait,
    deaf => "$deaf; $wait; true",
    lingering => "$deaf; echo 1; exec >/dev/null; $wait; true",
    faulty => "$deaf; echo 1; yes x | head -c 200000; $wait; true",
    endless => "$deaf; seq 20000; $wait; true",
    orphaned => "$wait &",
    slow => 'sleep 0.6; echo 1',
    good => 'echo 1');
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.item (id int) SERVER files OPTIONS (filename '$folder/pipe');
    CREATE TABLE item (id int PRIMARY KEY);
    SELECT lu.create_unit('item', 'item', 'files');}
      . join '', map { "CREATE FOREIGN TABLE remote.$_ (id int) SERVER files OPTIONS (program \$p\$$programs{$_}\$p\$);" } keys %programs);

my $session = LuSession->new($target);
my $sync = q{SELECT fetched FROM lu.sync('item', 1)};
my $temporary = 'CREATE TEMP TABLE mine AS SELECT';
$session->value($temporary);

sub use_query {
    my ($tables, $is_local) = @_;
    return $session->value(
        "SELECT lu.alter_population('item', 'item', query => 'SELECT id FROM $tables', local => " . ($is_local // 'false') . ')');
}

sub stop { return $target->safe_psql('postgres', "SELECT pg_$_[0]_backend(" . $session->pid . ')') }

# Opening the pipe waits for its reader.
sub await_reader {
    local $SIG{ALRM} = sub { die 'nobody opened the pipe' };
    alarm $PostgreSQL::Test::Utils::timeout_default;
    open my $writer, '>', "$folder/pipe" or die "open: $!";
    alarm 0;
    return $writer;
}

# Returns the process that waits.
sub start_sync {
    my $log_start = -s $target->logfile;
    $session->start($sync);
    $target->wait_for_log(qr/waits as \d+\n/, $log_start);
    return slurp_file($target->logfile, $log_start) =~ /waits as (\d+)/ && $1;
}

for my $case ([ 'in a worker', '' ], [ 'beside a temporary table', ', pg_temp.mine' ], [ 'in a local query', '', 'true' ]) {
    my ($place, $beside, $is_local) = @$case;
    use_query("remote.item$beside", $is_local);
    like($session->error("SET statement_timeout = '300ms'; $sync"), qr/57014: .*statement timeout/, "a timeout ends a read of a pipe $place");
    $session->value('RESET statement_timeout');
    await($target, "count(*) = 0 FROM $WORKERS AND state <> 'idle'");
    $session->start($sync);
    my $writer = await_reader();
    stop('cancel');
    like($session->finish, qr/57014: .*user request/, 'and so does a cancel, once the wrapper has opened it');
    ok(await($target, "count(*) = 0 FROM $WORKERS AND state <> 'idle'"), 'with its worker');
    close $writer;
    for my $program (qw(plain deaf lingering faulty)) {
        use_query("remote.$program$beside", $is_local);
        my $process = start_sync();
        stop('cancel');
        like($session->finish, qr/57014: .*user request/, "a cancel ends the $program program's read");
        ok(await_exit($process), 'and the program');
    }
    ok(await($target, "count(*) = 0 FROM $WORKERS AND state <> 'idle'"), 'no worker is left at work');
    is($session->value('TABLE item'), '', 'nothing is written');
    use_query("remote.good$beside", $is_local);
    is($session->value("$sync; TABLE item; DELETE FROM item"), "1\n1", 'the next sync works');
}

use_query('remote.orphaned');
my $orphan = start_sync();
stop('cancel');
like($session->finish, qr/57014/, 'a cancel of a worker whose program has left a child behind');
ok(await_exit($orphan), 'ends the child');

$session->value(qq{
    CREATE FUNCTION tries(name text) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '10ms' AS \$\$
    BEGIN
        BEGIN
            EXECUTE 'SELECT FROM ' || name;
        EXCEPTION WHEN OTHERS THEN
            PERFORM pg_sleep(0.001);
        END;
        RETURN true;
    EXCEPTION WHEN query_canceled THEN
        RETURN true;
    END \$\$;
    CREATE FUNCTION read_slowly() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN id FROM remote.slow; END';
    CREATE TABLE locked ()});
my $locker = LuSession->new($target);
$locker->value('BEGIN; LOCK locked');
use_query(q{remote.good WHERE CASE WHEN tries(''locked'') THEN id = read_slowly() END});
is($session->value($sync), 1, 'a timeout that a function has caught does not disturb the read that follows');
$locker->quit;

# The second takes the cancel while it sleeps, and then the function's own rollback waits for the program.
for my $tables ('remote.deaf', 'remote.endless, LATERAL pg_sleep(id * 3600)') {
    use_query("remote.good WHERE tries(''$tables'')");
    my $process = start_sync();
    await($target, "wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = " . $session->pid) if $tables =~ /sleep/;
    stop('cancel');
    like($session->finish, qr/57014: .*a function caught the cancel/, 'but a cancel that it has caught still ends the sync');
    ok(await_exit($process), 'and the program');
}

# The cursor's program writes more than a pipe holds, so it is still running.
$session->value(qq{
    CREATE FOREIGN TABLE remote.long (id int) SERVER files OPTIONS (program \$p\$trap '' INT; seq 100000\$p\$)});
use_query('remote.deaf, pg_temp.mine');
$session->value('BEGIN; DECLARE other CURSOR FOR TABLE remote.long; FETCH other; SAVEPOINT before');
start_sync();
stop('cancel');
like($session->finish, qr/57014/, 'a cancel beside an open cursor');
is($session->value('ROLLBACK TO before; MOVE 99998 other; FETCH ALL other; COMMIT'), 100000, 'leaves its program alone');

my $process = start_sync();
stop('terminate');
like($session->last_words, qr/57P01/, 'the end of the session does not wait for a program');
ok(await_exit($process), 'and ends it');

SKIP: {
    skip 'transaction_timeout is new in PostgreSQL 17', 1 if $target->pg_version < 17;
    $session = LuSession->new($target);
    $session->value($temporary);
    use_query('remote.item, pg_temp.mine');
    $session->start("SET transaction_timeout = '500ms'; $sync");
    like($session->last_words, qr/25P04/, 'nor does transaction_timeout');
}

done_testing();
