# A cancel while file_fdw is blocked on a pipe or a program, in a worker and in the caller.
use strict;
use warnings;

use IO::Select;
use LuGates;
use LuSession;
use LuTest;
use POSIX 'mkfifo';
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $target = start_node('target', conf => "lu.worker_idle_timeout = '1h'");
my $pipe = PostgreSQL::Test::Utils::tempdir() . '/pipe';
mkfifo($pipe, 0600) or die "mkfifo: $!";
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.item (id int) SERVER files OPTIONS (filename '$pipe');
    CREATE FOREIGN TABLE remote.program (id int) SERVER files OPTIONS (program 'exec cat $pipe');
    CREATE FOREIGN TABLE remote.good (id int) SERVER files OPTIONS (program 'echo 1');
    CREATE TABLE item (id int PRIMARY KEY);
    SELECT lu.create_unit('item', 'item', 'files')});

my $session;
my $sync = q{SELECT fetched FROM lu.sync('item', 1)};
my $busy_workers = "$WORKERS AND state <> 'idle'";

sub new_session {
    $session = LuSession->new($target);
    return $session->value('CREATE TEMP TABLE mine AS SELECT');
}

sub use_query {
    my ($tables, $is_local) = @_;
    return $session->value(
        "SELECT lu.alter_population('item', 'item', query => 'SELECT id FROM $tables', local => " . ($is_local // 'false') . ')');
}

sub stop { return $target->safe_psql('postgres', "SELECT pg_$_[0]_backend(" . $session->pid . ')') }

# Starts a sync, and returns the pipe once $line has been taken from it. The read then blocks until the pipe is closed.
sub start_blocked_sync {
    my ($line) = @_;
    open my $writer, '+<', $pipe or die "open: $!";
    syswrite $writer, "$line\n";
    $session->start($sync);
    for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default) {
        return $writer unless IO::Select->new($writer)->can_read(0);
        usleep(10_000);
    }
    die 'nobody read the pipe';
}

sub recovers {
    my ($beside, $is_local) = @_;
    is($session->value('TABLE item'), '', 'nothing is written');
    use_query("remote.good$beside", $is_local);
    return is($session->value("$sync; TABLE item; DELETE FROM item"), "1\n1", 'the next sync works');
}

new_session();
for my $table (qw(item program)) {
    subtest "a worker that is blocked on remote.$table" => sub {
        use_query("remote.$table");
        my $writer = start_blocked_sync(1);
        my $worker = $target->safe_psql('postgres', "SELECT pid FROM $busy_workers");
        stop('cancel');
        like($session->finish, qr/57014: .*user request/, 'does not hold up a cancel');
        recovers('');
        is($target->safe_psql('postgres', "SELECT pid FROM $busy_workers"), $worker, 'while it is still blocked');
        close $writer;
        ok(await_exit($worker), 'it exits when the read returns');
    };
}

subtest 'a blocked worker whose session is terminated' => sub {
    use_query('remote.item');
    my $writer = start_blocked_sync(1);
    my $worker = $target->safe_psql('postgres', "SELECT pid FROM $busy_workers");
    stop('terminate');
    like($session->last_words, qr/57P01/, 'does not hold up the session');
    ok(await_exit($session->pid), 'nor its exit');
    close $writer;
    ok(await_exit($worker), 'and exits when the read returns');
    new_session();
    recovers('');
};

for my $case ([ 'beside a temporary table', ', pg_temp.mine' ], [ 'in a local query', '', 'true' ]) {
    my ($place, $beside, $is_local) = @$case;
    subtest "the caller is blocked $place" => sub {
        for my $line (1, 'no number') {
            use_query("remote.item$beside", $is_local);
            my $writer = start_blocked_sync($line);
            is($target->safe_psql('postgres', "SELECT count(*) FROM $busy_workers"), 0, 'with no worker');
            stop('cancel');
            close $writer;
            like($session->finish, qr/57014: .*user request/, "the cancel is raised when the read returns \"$line\"");
            recovers($beside, $is_local);
        }

        # The server passes a cancel on to the session's programs.
        use_query("remote.program$beside", $is_local);
        my $writer = start_blocked_sync(1);
        stop('cancel');
        like($session->finish, qr/57014: .*user request/, 'and in place of the failure of a program that it has ended');
        close $writer;
        recovers($beside, $is_local);
    };
}

subtest 'a blocked caller that is terminated' => sub {
    use_query('remote.item, pg_temp.mine');
    my $writer = start_blocked_sync(1);
    stop('terminate');
    close $writer;
    like($session->last_words, qr/57P01/, 'ends when the read returns');
    new_session();
    recovers('');
};
$session->quit;

done_testing();
