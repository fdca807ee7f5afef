# After each fault the tables hold what they held before 'replace', nothing is left running, and the next load works.
use strict;
use warnings;

use IO::Socket::UNIX;
use LuGates;
use LuLoad;
use LuRelay;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

# No wait ends by itself, so a test that passes has ended it.
my ($source, $target) = start_pair(conf => 'lu.source_lock_timeout = 0');
create_shop($source, $target);
$source->safe_psql('postgres', 'CREATE SCHEMA gated; CREATE VIEW gated.customer AS TABLE customer;' . join '',
    map { "CREATE VIEW gated.$_ AS SELECT * FROM $_ WHERE pass(gate);" } qw(address invoice note));
my $INDEX_GATE = 4;
$target->safe_psql('postgres', qq{
    ALTER SERVER prod OPTIONS (ADD connect_timeout '0');
    CREATE FUNCTION at_gate(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.pass($INDEX_GATE); END';
    CREATE INDEX ON note (at_gate(id))});

my $relay = LuRelay->new($source);
my $silent_host = PostgreSQL::Test::Utils::tempdir_short();
my $silent = IO::Socket::UNIX->new(Local => "$silent_host/.s.PGSQL." . $source->port, Listen => 64) or die "listen: $!";
my ($on_source, $on_target, $session) = map { LuSession->new($_) } $source, $target, $target;

sub load { return "SELECT FROM lu.load('prod', 'public', source_schema => 'gated', when_not_empty => 'replace', workers => $_[0])" }
sub use_host { return $on_target->value("ALTER SERVER prod OPTIONS (SET host '$_[0]')") }
sub rows_in { return $_[0]->value(all_rows('public')) }
sub await_event { return await($target, "wait_event_type = '$_[0]' FROM pg_stat_activity WHERE pid = " . $session->pid) }

sub holding {
    my ($holder, $sql) = @_;
    $holder->value("BEGIN; $sql");
    return sub { $holder->value('ROLLBACK') };
}

# $fail makes one load fail. It may return what ends its cause.
sub survives {
    my ($name, $workers, $fail) = @_;
    return subtest "$name, with $workers workers" => sub {
        my $before = contents($target);
        change_source($source);
        my $mend = $fail->(load($workers));
        ok(await_quiet($source, $target), 'nothing is left running');
        $mend->() if ref $mend;
        is(contents($target), $before, 'the target is unchanged');
        is($session->error(load($workers)), '', 'the next load works');
        is(rows_in($on_target), rows_in($on_source), 'and is exact');
    };
}

# For each phase: what makes a load stop there and returns what lets it go, and how to tell that it has stopped.
my %phases = (
    connecting => [ sub { use_host($silent_host); sub { use_host($source->host) } }, sub { await_event('Extension') } ],
    'locking the target' => [ sub { holding($on_target, 'LOCK note IN ROW SHARE MODE') }, sub { await_event('Lock') } ],
    'locking the source' => [ sub { holding($on_source, 'LOCK note') }, sub { await_waiting($source, 1) } ],
    'in mid-stream' => [ sub { holding($on_source, "SELECT pg_advisory_xact_lock($INVOICE_GATE)") }, sub { await_waiting($source, 1) } ],
    indexing => [ sub { holding($on_target, "SELECT pg_advisory_xact_lock($INDEX_GATE)") }, sub { await_event('Lock') } ],
);

# Stops a load in a phase, injects a fault there, and expects an error.
sub survives_in {
    my ($phase, $name, $workers, $inject, $expected) = @_;
    my ($block, $await_stop) = @{ $phases{$phase} };
    return survives("$name, $phase", $workers, sub {
        my $unblock = $block->();
        $session->start($_[0]);
        $await_stop->();
        $inject->();
        like($name =~ /terminate$/ ? $session->last_words : $session->finish, $expected, 'the load fails');
        $session = LuSession->new($target) if $name =~ /terminate$/;
        return $unblock;
    });
}

sub signal { my ($verb) = @_; return sub { $target->safe_psql('postgres', "SELECT pg_${verb}_backend(" . $session->pid . ')') } }

$session->value(load(2));
survives_in($_, 'cancel', 2, signal('cancel'), qr/57014: canceling statement due to user request/) for sort keys %phases;
survives_in('in mid-stream', 'cancel', 0, signal('cancel'), qr/57014/);
survives_in($_, 'terminate', 2, signal('terminate'), qr/57P01: terminating connection/) for 'in mid-stream', 'indexing';
survives_in('in mid-stream', 'a killed worker', 2,
    sub { $on_target->value("SELECT pg_terminate_backend(pid) FROM $WORKERS AND query ~ 'invoice' AND state <> 'idle'") },
    qr/57P01: terminating.*parallel worker/s);
$session->value('SET max_parallel_workers = 0');
survives_in('in mid-stream', 'a killed fetch worker', 2,
    sub { $on_target->value("SELECT pg_terminate_backend(pid) FROM $WORKERS AND query ~ 'invoice' AND state <> 'idle'") },
    qr/58000: a fetch worker exited.*table public.invoice/s);
$session->value('RESET max_parallel_workers');

for my $workers (0, 2) {
    survives_in('in mid-stream', 'a terminated source session', $workers,
        sub { $source->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'") },
        qr/57P01: terminating connection.*server "prod".*table public.invoice/s);
    survives('a connection cut in mid-stream', $workers, sub {
        use_host($relay->host);
        $relay->cut_after(100_000);
        like($session->error($_[0]), qr/08006: lost the connection.*table public.invoice/s, 'it is not the end of the rows');
        return sub { $relay->mend; use_host($source->host) };
    });
}

survives('statement_timeout in a savepoint', 2, sub {
    my $unblock = $phases{'in mid-stream'}[0]->();
    like($session->error("BEGIN; SAVEPOINT s; SET statement_timeout = '300ms'; $_[0]"), qr/57014: .*statement timeout/, 'it times out');
    is($session->error('ROLLBACK TO s; COMMIT'), '', 'and the transaction commits');
    return $unblock;
});

survives('a source crash', 2, sub {
    $phases{'in mid-stream'}[0]->();
    $session->start($_[0]);
    await_waiting($source, 1);
    $source->stop('immediate');
    $source->start;
    $on_source->quit;
    $on_source = LuSession->new($source);
    like($session->finish, qr/08006: lost the connection to server "prod"/, 'the load fails');
});

survives('a crash of the target', 2, sub {
    $phases{indexing}[0]->();
    $session->start($_[0]);
    await_event('Lock');
    $target->stop('immediate');
    $session->last_words;
    $on_target->quit;
    $target->start;
    ($session, $on_target) = map { LuSession->new($target) } 1, 2;
    passes_amcheck($target, 'public');
    return;
});

# A limit on the size of the caller's files fails a write as a full disk does. It is above the size of a WAL segment.
survives('a full disk', 2, sub {
    $on_source->value(q{INSERT INTO invoice SELECT i, 1, repeat('x', 1000) FROM generate_series(10001, 30000) AS i});
    my $limited = LuSession->new($target);
    system_or_bail('prlimit', '--pid', $limited->pid, '--fsize=' . 17 * 1024 * 1024);
    like($limited->error("SET max_parallel_workers = 0; $_[0]"), qr/could not extend file.*loading table public.invoice/s, 'the load fails');
    $limited->quit;
    return sub { $on_source->value('DELETE FROM invoice WHERE id > 10000') };
});

# The rows are more than fit in memory, both for a merge's differences and for the keys that an append has to look up.
$on_target->value('INSERT INTO customer SELECT generate_series(10001, 50000)');
for my $when_not_empty (qw(merge append)) {
    my $load = "SELECT FROM lu.load('prod', tables => 'invoice', source_schema => 'later', when_not_empty => '$when_not_empty')";
    $on_source->value(qq{
        CREATE SCHEMA IF NOT EXISTS later;
        CREATE OR REPLACE VIEW later.invoice AS SELECT i AS id, i AS customer_id, repeat('x', 150) AS body, NULL::int AS gate
        FROM generate_series(10001, 50000) AS i WHERE pass(CASE i WHEN 49000 THEN $INVOICE_GATE END)});
    subtest "a cancel and a full disk with '$when_not_empty'" => sub {
        my $before = contents($target);
        my $has_files = 'count(*) > 0 FROM pg_ls_tmpdir()';
        my $unblock = $phases{'in mid-stream'}[0]->();
        $session->start($load);
        await($target, $has_files);
        signal('cancel')->();
        like($session->finish, qr/57014: canceling statement due to user request/, 'it is cancelled');
        ok(await_quiet($source, $target), 'nothing is left running');
        $unblock->();
        like($session->error("SET temp_file_limit = '100kB'; $load"), qr/53400: .*temp_file_limit.*loading table public.invoice/s,
            'it runs out of room');
        ok(await_quiet($source, $target), 'nothing is left running');
        is($on_target->value("SELECT $has_files"), 'f', 'no file is left');
        is(contents($target), $before, 'the target is unchanged');
        is($session->error("RESET temp_file_limit; $load"), '', 'the next load works');
        is($on_target->value('WITH new AS (DELETE FROM invoice WHERE id > 10000 RETURNING 1) SELECT count(*) FROM new'),
            40000, 'and brings every row');
    };
}
# The key's check would scan the dead invoices for each customer.
$on_target->value('BEGIN; SET LOCAL session_replication_role = replica;
                   DELETE FROM invoice; DELETE FROM customer WHERE id > 10000; COMMIT');

sub loads_exactly {
    my ($workers, $name) = @_;
    change_source($source);
    is($session->error(load($workers)), '', $name);
    return is(rows_in($on_target), rows_in($on_source), 'exactly');
}

sub start_afresh {
    my ($workers) = @_;
    $session->quit;
    await($source, "count(*) = 0 FROM $SOURCE_SESSIONS");
    $session = LuSession->new($target);
    return $session->value(load($workers));
}

for my $workers (0, 2) {
    subtest "kept connections that have died, with $workers workers" => sub {
        use_host($relay->host);
        start_afresh($workers);
        $relay->cut_after(0);
        loads_exactly($workers, 'one that died unnoticed is replaced');
        ok(!$relay->mend, 'after the relay had cut it');
        is($on_source->value("SELECT bool_and(pg_terminate_backend(pid, 60000)) FROM $SOURCE_SESSIONS"), 't', 'the source closes all');
        loads_exactly($workers, 'and they are replaced');
        use_host($source->host);
    };
    subtest "a source that hangs, with $workers workers" => sub {
        start_afresh($workers);
        my $before = contents($target);
        change_source($source);
        my $unblock = $phases{'in mid-stream'}[0]->();
        $session->start(load($workers));
        await_waiting($source, 1);
        my @pids = split /\n/, $on_source->value("SELECT pid FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'");
        kill('STOP', @pids) == 1 or die "cannot stop @pids";
        signal('cancel')->();
        like($session->finish, qr/57014: canceling statement due to user request/, 'a cancel ends the load');
        is(contents($target), $before, 'the target is unchanged');
        is($session->error("SELECT FROM lu.load('prod', tables => 'invoice', when_not_empty => 'merge', workers => $workers)"),
            '', 'the next load does not use that connection');
        kill 'CONT', @pids;
        $unblock->();
        ok(await_quiet($source, $target), 'nothing is left running');
        loads_exactly($workers, 'a whole load works');
    };
}

subtest 'the source\'s timeouts and later changes do not reach a load' => sub {
    my $before = rows_in($on_source);
    my $unblock = holding($on_source, "SELECT pg_advisory_xact_lock($ADDRESS_GATE)");
    $source->safe_psql('postgres', q{
        CREATE ROLE hurried SUPERUSER LOGIN;
        ALTER ROLE hurried SET statement_timeout = '1s';
        ALTER ROLE hurried SET idle_in_transaction_session_timeout = '1s'});
    $source->safe_psql('postgres', q{ALTER ROLE hurried SET transaction_timeout = '1s'})
      if $on_source->value('SHOW server_version_num') >= 170000;
    $on_target->value(q{ALTER USER MAPPING FOR CURRENT_USER SERVER prod OPTIONS (ADD user 'hurried')});
    my $overdue = "count(*) = 1 FROM $SOURCE_SESSIONS AND query_start < now() - interval '1.5 s' AND wait_event";
    my $migration = LuSession->new($source);
    $migration->value('BEGIN; LOCK customer');
    $session->start(load(1));
    await($source, "$overdue = 'relation'");
    $migration->quit;
    await($source, "$overdue = 'advisory'");
    change_source($source);
    $unblock->();
    is($session->finish, '', 'it works');
    is(rows_in($on_target), $before, 'from one snapshot');
};

$_->quit for $on_source, $on_target, $session;
done_testing();
