# What parallel workers write is whole or gone after any fault, and reaches a standby and a base backup.
use strict;
use warnings;

use LuGates;
use LuLoad;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $source = start_node('source', conf => 'autovacuum = off');
my $target = PostgreSQL::Test::Cluster->new('target');
$target->init(allows_streaming => 1, extra => [qw(--encoding=UTF8 --no-locale --data-checksums)]);
# With so few buffers, pages are written out and read back during a load.
$target->append_conf('postgresql.conf', "shared_buffers = 2MB\nautovacuum = off\nrestart_after_crash = on\nwal_keep_size = 1GB");
$target->start;
$target->safe_psql('postgres', join ';', map { "CREATE EXTENSION $_" } qw(lu_population postgres_fdw pg_visibility));
add_server($target, 'prod', $source);

my $TABLES = q{
    CREATE SCHEMA kept;
    CREATE TABLE kept.item (id int PRIMARY KEY, kind text, tags int[], body text);
    CREATE INDEX ON kept.item USING gin (tags);
    CREATE TABLE kept.event (id int PRIMARY KEY, item int REFERENCES kept.item, body text) PARTITION BY HASH (id);
    CREATE TABLE kept.event_0 PARTITION OF kept.event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE kept.event_1 PARTITION OF kept.event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE SCHEMA loose;
    CREATE UNLOGGED TABLE loose.scratch (id int PRIMARY KEY)};
$_->safe_psql('postgres', $TABLES) for $source, $target;
$source->safe_psql('postgres', q{
    INSERT INTO kept.item
    SELECT n, 'plain', ARRAY[n % 7], CASE n % 100 WHEN 0 THEN (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 200) i)
                                                  WHEN 1 THEN repeat('ab', 5000) ELSE repeat('x', 500) END
    FROM generate_series(1, 4000) n;
    INSERT INTO kept.event SELECT n, n, 'new' FROM generate_series(1, 3000) n;
    INSERT INTO loose.scratch SELECT generate_series(1, 1500);
    ANALYZE});
$target->safe_psql('postgres', q{
    CREATE FUNCTION at_gate(id int, gate int) RETURNS boolean IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
    BEGIN
        IF id = 3500 THEN PERFORM pg_advisory_lock_shared(gate), pg_advisory_unlock_shared(gate); END IF;
        RETURN true;
    END $$;
    CREATE TABLE kind (name text PRIMARY KEY);
    INSERT INTO kind VALUES ('plain');
    ALTER TABLE kept.item ADD CHECK (at_gate(id, 1)), ADD FOREIGN KEY (kind) REFERENCES kind;
    CREATE INDEX ON kept.item (at_gate(id, 2));
    CREATE STATISTICS gated ON (at_gate(id, 3)) FROM kept.item});

my $ARGUMENTS = q{'prod', schemas => '{kept, loose}', when_not_empty => 'replace', workers => 2, min_slice_rows => 1000};
my $LOAD = "SELECT FROM lu.load($ARGUMENTS)";
my $WAITING = q{pg_stat_activity WHERE wait_event_type = 'Lock'};

# For each phase: what another transaction does to stop a load there, and who then waits.
my %phases = (
    writing => [ 'SELECT pg_advisory_xact_lock(1)', 'parallel worker' ],
    indexing => [ 'SELECT pg_advisory_xact_lock(2)', 'parallel worker' ],
    analyzing => [ 'SELECT pg_advisory_xact_lock(3)', 'client backend' ],
    'checking keys' => [ 'LOCK kind', 'client backend' ],
);

sub on_target { return $target->safe_psql('postgres', $_[0]) }
sub rows_in { return $_[0]->safe_psql('postgres', all_rows('kept')) }

sub is_sound {
    my ($node, $rows, $name) = @_;
    is(rows_in($node), $rows, $name);
    is($node->safe_psql('postgres', q{
        SELECT count(*), bool_and(all_frozen = pg_relation_size(oid) / 8192 AND NOT EXISTS (SELECT pg_check_frozen(oid))
                                  AND NOT EXISTS (SELECT FROM pg_index WHERE NOT (indisvalid AND indisready)))
        FROM pg_class, pg_visibility_map_summary(oid) WHERE relnamespace = 'kept'::regnamespace AND relkind = 'r'}),
        '3|t', 'every page is frozen, and every index valid');
    return passes_amcheck($node, 'kept');
}

# Returns the session that runs a load of changed rows, the one that holds it up, and a process that waits.
sub stop_in {
    my ($phase, $before) = @_;
    my ($hold, $waiter) = @{ $phases{$phase} };
    $source->safe_psql('postgres', q{UPDATE kept.event SET body = md5(body) WHERE id < 10; UPDATE kept.item SET tags = tags || 1 WHERE id = 1});
    my ($session, $holder) = map { LuSession->new($target) } 1, 2;
    $holder->value("BEGIN; $hold");
    $session->start(($before // '') . $LOAD);
    await($target, "count(*) > 0 FROM $WAITING AND backend_type = '$waiter'");
    return ($session, $holder, on_target("SELECT min(pid) FROM $WAITING AND backend_type = '$waiter'"));
}

sub crash {
    $target->stop('immediate');
    return $target->start;
}

sub completes {
    my ($session, $holder) = @_;
    $holder->quit;
    is($session->finish, '', 'the load works');
    return $session->quit;
}

sub crashes_in {
    my ($phase) = @_;
    subtest "a checkpoint while $phase, and a crash after the commit" => sub {
        my ($session, $holder) = stop_in($phase);
        on_target('CHECKPOINT');
        completes($session, $holder);
        crash();
        is_sound($target, rows_in($source), 'the new rows are there');
    };
    return subtest "a crash while $phase" => sub {
        my $before = rows_in($target);
        my ($session, $holder) = stop_in($phase);
        on_target('CHECKPOINT');
        crash();
        $session->last_words;
        $holder->quit;
        is_sound($target, $before, 'the old rows are there');
    };
}

is(on_target("SELECT count(*), count(reason) FROM lu.load_plan($ARGUMENTS)"), '3|0', 'workers write every table');
on_target($LOAD);
is_sound($target, rows_in($source), 'exactly');
is(on_target('SELECT count(*) FROM loose.scratch'), 1500, 'the unlogged one too');
passes_amcheck($target, 'loose');

crashes_in($_) for sort keys %phases;
is(on_target('INSERT INTO loose.scratch VALUES (1); SELECT count(*) FROM loose.scratch'), 1, 'a crash empties an unlogged table');
passes_amcheck($target, 'loose');

my %faults = (
    'a terminated worker' => [ sub { on_target("SELECT pg_terminate_backend($_[0])") }, qr/57P01: terminating.*parallel worker/s ],
    'a cancel' => [ sub { on_target("SELECT pg_cancel_backend($_[1])") }, qr/57014/ ],
);
for my $phase (qw(writing indexing)) {
    for my $fault (sort keys %faults) {
        subtest "$fault while $phase, in a savepoint" => sub {
            my $before = rows_in($target);
            my ($session, $holder, $worker) = stop_in($phase, 'BEGIN; SAVEPOINT s; ');
            $faults{$fault}[0]->($worker, $session->pid);
            like($session->finish, $faults{$fault}[1], 'the load fails');
            is(on_target(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'}), 0, 'no worker is left');
            is($session->error('ROLLBACK TO s; COMMIT'), '', 'the transaction commits');
            $_->quit for $session, $holder;
            is_sound($target, $before, 'the old rows are there');
        };
    }
}

subtest 'a worker that is killed outright' => sub {
    my $before = rows_in($target);
    my ($session, $holder, $worker) = stop_in('writing');
    my $start = -s $target->logfile;
    kill 'KILL', $worker;
    $session->last_words;
    $target->wait_for_log(qr/ready to accept connections/, $start);
    $holder->quit;
    is_sound($target, $before, 'the old rows are there');
};

subtest 'a rollback to a savepoint after a load' => sub {
    my $before = rows_in($target);
    on_target("BEGIN; SAVEPOINT s; $LOAD; ROLLBACK TO s; COMMIT");
    is_sound($target, $before, 'the old rows are there');
    on_target("BEGIN ISOLATION LEVEL SERIALIZABLE; $LOAD; SAVEPOINT s; $LOAD; ROLLBACK TO s; COMMIT");
    crash();
    is_sound($target, rows_in($source), 'and so are those of an earlier load in the transaction');
};

subtest 'base backups taken meanwhile, and standbys that replay the rest' => sub {
    on_target(q{ALTER SYSTEM SET wal_consistency_checking = 'heap, heap2'; SELECT pg_reload_conf()});
    for my $phase (qw(writing indexing)) {
        my $before = rows_in($target);
        my ($session, $holder) = stop_in($phase);
        $target->backup($phase);    # which verifies the checksums
        my ($restored, $standby) = map { PostgreSQL::Test::Cluster->new("${_}_$phase") } qw(restored standby);
        $standby->init_from_backup($target, $phase, has_streaming => 1);
        $standby->start;
        completes($session, $holder);
        $target->wait_for_catchup($standby);
        $standby->promote;
        is_sound($standby, rows_in($source), "a standby made while $phase has the new rows");
        $standby->stop;
        $restored->init_from_backup($target, $phase);
        $restored->start;
        is_sound($restored, $before, 'and the backup alone has the old ones');
        $restored->stop;
    }
    on_target('ALTER SYSTEM RESET wal_consistency_checking');
};

subtest 'a source that refuses the workers' => sub {
    $source->safe_psql('postgres', 'CREATE ROLE scarce LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data; UPDATE kept.event SET body = id');
    on_target(q{ALTER USER MAPPING FOR CURRENT_USER SERVER prod OPTIONS (ADD user 'scarce')});
    on_target($LOAD);
    is_sound($target, rows_in($source), 'the caller does their work');
    on_target(q{ALTER USER MAPPING FOR CURRENT_USER SERVER prod OPTIONS (DROP user)});
};

$target->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0\nwal_skip_threshold = 0");
$target->restart;
crashes_in($_) for qw(writing indexing);

subtest 'tables of this transaction, which are not logged' => sub {
    my $start = on_target('DROP SCHEMA kept, loose CASCADE; SELECT pg_current_wal_insert_lsn()');
    on_target("BEGIN; $TABLES; $LOAD; COMMIT");
    cmp_ok(on_target("SELECT pg_current_wal_insert_lsn() - '$start'"), '<', on_target(q{SELECT pg_relation_size('kept.item')}),
        'the log is shorter than a table');
    crash();
    is_sound($target, rows_in($source), 'the rows survive a crash');
};

# A limit on the size of files fails a write as a full disk does. It is above the size of a WAL segment.
subtest 'a full disk' => sub {
    my $before = rows_in($target);
    $source->safe_psql('postgres', q{
        INSERT INTO kept.item SELECT n, 'plain', NULL, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 30) i)
        FROM generate_series(10001, 30000) n});
    my ($postmaster) = slurp_file($target->data_dir . '/postmaster.pid') =~ /^(\d+)/;
    system_or_bail('prlimit', '--pid', $postmaster, '--fsize=' . 17 * 1024 * 1024 . ':');
    my $session = LuSession->new($target);
    like($session->error($LOAD), qr/could not extend file.*loading table kept.item.*parallel worker/s, 'a worker cannot write a page');
    $source->safe_psql('postgres', 'DELETE FROM kept.item WHERE id > 19000');
    like($session->error("BEGIN; CREATE INDEX ON kept.item (id, left(body, 900)) WITH (fillfactor = 10) WHERE id > 10000; $LOAD"),
        qr/could not (extend|write).*parallel worker/s, 'or an index');
    $session->quit;
    is_sound($target, $before, 'the old rows are there');
};

done_testing();
