# After each fault the target is unchanged, nothing is left running, and the next sync works.
use strict;
use warnings;

use IO::Socket::UNIX;
use LuGates;
use LuRelay;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

# No wait ends by itself, so a test that passes has ended it.
my ($source, $target) = start_pair(conf => "lu.source_lock_timeout = 0\nmax_prepared_transactions = 1");
create_shop($source, $target);
define_shop($target, 'prod');
my ($WRITE_GATE, $AFTER_GATE, $LOCAL_GATE) = (4, 5, 6);
$target->safe_psql('postgres', qq{
    ALTER SERVER prod OPTIONS (ADD connect_timeout '0');
    CREATE FUNCTION at_gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pass(TG_ARGV[0]::int); RETURN NEW; END';
    CREATE TRIGGER early BEFORE UPDATE ON note FOR EACH ROW EXECUTE FUNCTION at_gate($WRITE_GATE);
    CREATE TRIGGER late AFTER UPDATE ON note FOR EACH ROW EXECUTE FUNCTION at_gate($AFTER_GATE);
    ALTER TABLE note ENABLE ALWAYS TRIGGER early, ENABLE ALWAYS TRIGGER late;
    $SYNC});

my $relay = LuRelay->new($source);
my $silent_host = PostgreSQL::Test::Utils::tempdir_short();
my $silent = IO::Socket::UNIX->new(Local => "$silent_host/.s.PGSQL." . $source->port, Listen => 64) or die "listen: $!";

sub use_host { return $target->safe_psql('postgres', "ALTER SERVER prod OPTIONS (SET host '$_[0]')") }

sub session_at {
    my $session = LuSession->new($target);
    $session->value("SET lu.max_parallel_sync_same_order = $_[0]; $SYNC");
    change_source($source);
    return $session;
}

sub recovers {
    my ($session) = @_;
    is($session->error($SYNC), '', 'the next sync works');
    is(contents($target), contents($source), 'and is exact');
    $session->quit;
    return await($source, "count(*) = 0 FROM $SOURCE_SESSIONS");
}

# A stop is a node, and a condition that holds there while the session's sync is held up.
sub waits_for {
    my ($type) = @_;
    return sub { ($target, "wait_event_type = '$type' FROM pg_stat_activity WHERE pid = " . $_[0]->pid) };
}

sub waits_on_source { return ($source, "count(*) = 1 FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'") }

sub workers_wait {
    return ($target, "count(*) = 3 FROM $WORKERS AND state = 'active' AND wait_event_type = 'Extension'");
}

sub waits_in_key_checks {
    return ($target, "a.wait_event_type = 'Lock' AND p.phase = 'checking keys'
                      FROM pg_stat_activity a JOIN lu.progress p USING (pid) WHERE pid = " . $_[0]->pid);
}

sub holds { return $_[0]->safe_psql('postgres', "SELECT $_[1]") eq 't' }

sub holding {
    my ($node, $sql) = @_;
    my $holder = LuSession->new($node);
    $holder->value($sql);
    return sub { $holder->quit };
}

sub closing { return holding($_[0], "SELECT pg_advisory_lock($_[1])") }

sub ignore_workers {
    $relay->serve_only_one;
    use_host($relay->host);
    return sub { $relay->serve_all; use_host($source->host) };
}

# The customer is unchanged, so only the check of the new note's key locks it.
sub hold_parent_of_new_row {
    my $body = $target->safe_psql('postgres', 'SELECT body FROM customer');
    $source->safe_psql('postgres', "UPDATE customer SET body = '$body'; INSERT INTO note SELECT max(id) + 1, 1 FROM note");
    return holding($target, 'BEGIN; SELECT FROM customer FOR UPDATE');
}

sub hold_local_population {
    $target->safe_psql('postgres', qq{
        SELECT lu.add_population('shop', 'local', 'note', 'customer', local => true, mode => 'update', exec_order => 3,
                                 query => 'SELECT id, customer_id FROM note WHERE pass($LOCAL_GATE)')});
    my $open = closing($target, $LOCAL_GATE);
    return sub { $open->(); $target->safe_psql('postgres', q{SELECT lu.drop_population('shop', 'local')}) };
}

# For each phase: what makes a sync stop there and returns what lets it go, the stop, and the parallel settings to try.
my %phases = (
    'connecting' => [ sub { use_host($silent_host); sub { use_host($source->host) } }, waits_for('Extension'), 1, 3 ],
    'connecting in workers' => [ \&ignore_workers, \&workers_wait, 3 ],
    'locking the source' => [ sub { holding($source, 'BEGIN; LOCK note') }, \&waits_on_source, 1, 3 ],
    'in mid-stream' => [ sub { closing($source, $INVOICE_GATE) }, \&waits_on_source, 1, 3 ],
    'in a local population' => [ \&hold_local_population, waits_for('Lock'), 1 ],
    'writing' => [ sub { closing($target, $WRITE_GATE) }, waits_for('Lock'), 1, 3 ],
    'checking keys' => [ \&hold_parent_of_new_row, \&waits_in_key_checks, 1 ],
    'in an AFTER trigger' => [ sub { closing($target, $AFTER_GATE) }, waits_for('Lock'), 1 ],
    'waiting for the instance' => [ sub { holding($target, "BEGIN; $SYNC") }, waits_for('Lock'), 1 ],
);

# Returns the error if the sync was seen at the stop before its time ran out.
sub time_out_at {
    my ($session, $stop, $milliseconds) = @_;
    my $is_over = "state = 'idle' AND query ~ 'lu.sync' FROM pg_stat_activity WHERE pid = " . $session->pid;
    $session->value("SET statement_timeout = $milliseconds");
    $session->start($SYNC);
    my $has_stopped;
    1 until ($has_stopped = holds($stop->($session))) || holds($target, $is_over);
    my $error = $session->finish;
    $session->value('RESET statement_timeout');
    await_quiet($source, $target);
    return $has_stopped ? $error : undef;
}

# Each stops the sync, and returns the session to go on with.
my %interruptions = (
    cancel => sub {
        my ($session, $stop) = @_;
        $session->start($SYNC);
        await($stop->($session));
        $target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
        like($session->finish, qr/57014: canceling statement due to user request/, 'it is cancelled');
        return $session;
    },
    statement_timeout => sub {
        my ($session, $stop) = @_;
        my $error;
        $error //= time_out_at($session, $stop, 250 * 2**$_) for 0 .. 7;
        like($error, qr/57014: .*statement timeout/, 'it times out there');
        return $session;
    },
    terminate => sub {
        my ($session, $stop) = @_;
        $session->start($SYNC);
        await($stop->($session));
        $target->safe_psql('postgres', 'SELECT pg_terminate_backend(' . $session->pid . ')');
        like($session->last_words, qr/57P01: terminating connection/, 'it is terminated');
        ok(await($target, "count(*) = 0 FROM $WORKERS AND application_name LIKE '% " . $session->pid . "'"), 'with its workers');
        return LuSession->new($target);
    },
);

for my $phase (sort keys %phases) {
    my ($block, $stop, @settings) = @{ $phases{$phase} };
    for my $parallel (@settings) {
        subtest "$_, $phase, at $parallel" => sub {
            my ($interrupt) = @_;
            my $session = session_at($parallel);
            my $unblock = $block->();
            my $before = stored_state($target);
            $session = $interrupt->($session, $stop);
            ok(await_quiet($source, $target), 'nothing is left running');
            is(stored_state($target), $before, 'the target is unchanged');
            $unblock->();
            recovers($session);
        }, $interruptions{$_} for sort keys %interruptions;
    }
}

# Injects a fault while the invoices are on their way.
sub in_mid_stream {
    my ($parallel, $inject, $expected) = @_;
    my $session = session_at($parallel);
    my $before = stored_state($target);
    # A session's lock would go early in a shutdown, and let the read finish.
    $source->safe_psql('postgres', "BEGIN; SELECT pg_advisory_xact_lock($INVOICE_GATE); PREPARE TRANSACTION 'gate'");
    $session->start($SYNC);
    await_waiting($source, 1);
    $inject->();
    like($session->finish, $expected, 'the sync fails');
    ok(await_quiet($source, $target), 'nothing is left running');
    is(stored_state($target), $before, 'the target is unchanged');
    $source->safe_psql('postgres', q{ROLLBACK PREPARED 'gate'});
    return recovers($session);
}

subtest 'a killed worker' => sub {
    my $kill = sub { $target->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM $WORKERS AND query ~ 'invoice'") };
    in_mid_stream(3, $kill, qr/58000: a fetch worker exited.*population "invoice"/s);
};

for my $parallel (1, 3) {
    subtest "a terminated source session, at $parallel" => sub {
        my $kill = sub { $source->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'") };
        in_mid_stream($parallel, $kill, qr/57P01: terminating connection.*server "prod".*population "invoice"/s);
    };
    subtest "a source restart, at $parallel" => sub {
        in_mid_stream($parallel, sub { $source->restart }, qr/57P01: terminating connection/);
    };
    subtest "a source crash, at $parallel" => sub {
        in_mid_stream($parallel, sub { $source->stop('immediate'); $source->start }, qr/08006: lost the connection to server "prod"/);
    };
    subtest "a connection cut in mid-stream, at $parallel" => sub {
        use_host($relay->host);
        my $session = session_at($parallel);
        my $before = stored_state($target);
        $relay->cut_after(100_000);
        like($session->error($SYNC), qr/08006: lost the connection.*population "invoice"/s, 'it is not the end of the rows');
        ok(await_quiet($source, $target), 'nothing is left running');
        is(stored_state($target), $before, 'the target is unchanged');
        $relay->mend;
        recovers($session);
        use_host($source->host);
    };
    subtest "kept connections that the source has closed, at $parallel" => sub {
        my $session = session_at($parallel);
        $source->restart;
        recovers($session);
    };
    subtest "a failure in a savepoint or an exception block, at $parallel" => sub {
        my $session = session_at($parallel);
        my $keeper = close_gates($source, $INVOICE_GATE);
        my $cancel_on_source = sub {
            await_waiting($source, 1);
            $source->safe_psql('postgres', "SELECT pg_cancel_backend(pid) FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'");
        };
        $session->start("BEGIN; SAVEPOINT s; $SYNC");
        $cancel_on_source->();
        like($session->finish, qr/57014.*server "prod"/s, 'the source\'s error ends the savepoint');
        $session->start(qq{ROLLBACK TO s; DO \$\$ BEGIN PERFORM lu.sync('shop', 1);
            EXCEPTION WHEN query_canceled THEN RAISE WARNING 'caught'; END \$\$});
        $cancel_on_source->();
        like($session->finish, qr/\A[^\n]*WARNING:  01000: caught\nLOCATION[^\n]*\n?\z/, 'and can be caught, with no leak reported');
        ok(await_quiet($source, $target), 'nothing is left running');
        $keeper->quit;
        is($session->error("$SYNC; COMMIT"), '', 'a sync in the same transaction works');
        is(contents($target), contents($source), 'and is exact');
        $session->quit;
    };
    subtest "the same after rows were written, at $parallel" => sub {
        my $session = session_at($parallel);
        my $before = stored_state($session);
        my $open = closing($target, $WRITE_GATE);
        my $fail_at_gate = sub {
            my ($sql) = @_;
            my $written = q{SELECT pg_stat_get_xact_tuples_updated('invoice'::regclass)};
            my $earlier = $session->value($written);
            $session->start($sql);
            await(waits_for('Lock')->($session));
            $target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
            my $messages = $session->finish;
            $session->value('ROLLBACK TO s') if $messages =~ /ERROR/;
            is($session->value($written) - $earlier, 5000, 'the invoices had been written');
            is(stored_state($session), $before, 'and the session sees none of that');
            return $messages;
        };
        $session->value('BEGIN; SAVEPOINT s');
        like($fail_at_gate->($SYNC), qr/57014/, 'in a savepoint');
        like($fail_at_gate->(q{DO $$ BEGIN PERFORM lu.sync('shop', 1); EXCEPTION WHEN query_canceled THEN RAISE WARNING 'caught'; END $$}),
            qr/\A[^\n]*WARNING:  01000: caught\nLOCATION[^\n]*\n?\z/, 'in an exception block, with no leak reported');
        $open->();
        is($session->error("$SYNC; COMMIT"), '', 'a sync in the same transaction commits');
        is(contents($target), contents($source), 'and is exact');
        $session->quit;
    };
}

subtest 'a kept connection that died unnoticed' => sub {
    use_host($relay->host);
    my $session = session_at(1);
    $relay->cut_after(0);
    recovers($session);
    ok(!$relay->mend, 'after the relay had cut it');
    use_host($source->host);
};

for my $parallel (1, 3) {
    subtest "a source that hangs, at $parallel" => sub {
        my $session = session_at($parallel);
        $session->value("SET lu.worker_idle_timeout = '1h'; $SYNC");
        change_source($source);
        await_quiet($source, $target);
        my $before = stored_state($target);
        my @pids = split /\n/, $source->safe_psql('postgres', "SELECT pid FROM $SOURCE_SESSIONS ORDER BY backend_start");
        shift @pids if $parallel > 1;    # the caller's own, so that only workers wait
        @pids && kill('STOP', @pids) == @pids or die "cannot stop @pids";
        $interruptions{cancel}->($session, $parallel > 1 ? \&workers_wait : waits_for('Extension'));
        ok(await_quiet($source, $target), 'nothing is left running');
        is(stored_state($target), $before, 'the target is unchanged');
        is($session->error($SYNC), '', 'the next sync does not use those connections');
        kill 'CONT', @pids;
        recovers($session);
    };
}

subtest 'the timeouts' => sub {
    my $session = session_at(1);
    my $before = stored_state($target);
    my $unblock = holding($source, 'BEGIN; LOCK note');
    like($session->error("SET lu.source_lock_timeout = '10ms'; $SYNC"), qr/55P03.*server "prod"/s, 'of a lock on the source');
    $unblock->();
    use_host($silent_host);
    $target->safe_psql('postgres', q{ALTER SERVER prod OPTIONS (SET connect_timeout '1')});
    like($session->error($SYNC), qr/08001: could not connect to server "prod".*connect_timeout/s, 'of connecting');
    is(stored_state($target), $before, 'the target is unchanged');
    # A new session connects before it knows that it needs to.
    $target->safe_psql('postgres', q{ALTER SERVER prod OPTIONS (SET connect_timeout '4')});
    my $soon = q{SET statement_timeout = '7900ms'};
    like(($target->psql('postgres', "$soon; $SYNC"))[2], qr/could not connect.*connect_timeout/s, 'a first sync waits once');
    $target->safe_psql('postgres', q{ALTER SERVER prod OPTIONS (SET connect_timeout '0')});
    is($target->psql('postgres', "$soon; SELECT FROM lu.sync('shop', $_)"), 0, "and not at all for $_") for q{'{}'}, 'ARRAY[]::int[]';
    $target->safe_psql('postgres', q{ALTER SERVER prod OPTIONS (DROP connect_timeout)});
    use_host($source->host);
    recovers($session);
};

subtest 'a crash of the target' => sub {
    my $session = session_at(3);
    my $before = stored_state($target);
    my $keeper = close_gates($target, $WRITE_GATE);
    $session->start($SYNC);
    await(waits_for('Lock')->($session));
    $target->stop('immediate');
    $_->last_words for $session, $keeper;
    $target->start;
    ok(await($source, "count(*) = 0 FROM $SOURCE_SESSIONS"), 'no connection is left');
    is(stored_state($target), $before, 'the target is unchanged');
    recovers(LuSession->new($target));
};

done_testing();
