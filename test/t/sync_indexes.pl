# The index entries that parallel workers make for a large sync are whole or gone after any fault, and block no reader.
use strict;
use warnings;

use LuGates;
use LuLoad;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair(conf => "autovacuum = off\nwal_level = minimal\nmax_wal_senders = 0");
$_->safe_psql('postgres', q{
    CREATE SCHEMA kept;
    CREATE TABLE kept.shop (id int PRIMARY KEY);
    CREATE TABLE kept.item (id int PRIMARY KEY, shop int REFERENCES kept.shop, mark int)})
  for $source, $target;
$source->safe_psql('postgres', q{
    INSERT INTO kept.shop VALUES (1);
    INSERT INTO kept.item SELECT n, 1, CASE WHEN n < 3 THEN n END FROM generate_series(1, 26000) n});
# Whoever compares two marks passes a gate.
$target->safe_psql('postgres', q{
    CREATE FUNCTION at_gate(a int, b int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
        RETURN btint4cmp(a, b);
    END $$;
    CREATE OPERATOR CLASS gated FOR TYPE int USING btree
        AS OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 at_gate(int, int);
    CREATE INDEX ON kept.item (mark gated);
    SELECT lu.create_unit('shop', 'kept.shop', source => 'prod')});

my $EMPTY = 'TRUNCATE kept.shop, kept.item';
my $WAITING = q{pg_stat_activity WHERE wait_event_type = 'Lock' AND backend_type = 'parallel worker'};
my ($session, $holder);

sub on_target { return $target->safe_psql('postgres', $_[0]) }

# Returns the worker that waits at the gate.
sub stop_sync {
    my ($before) = @_;
    $holder->value('SELECT pg_advisory_lock(1)');
    $session->start("BEGIN; $before; SAVEPOINT s; SELECT FROM lu.sync('shop', 1)");
    await($target, "count(*) = 1 FROM $WAITING");
    return on_target("SELECT pid FROM $WAITING");
}

for my $case ([ inserts => 'SELECT' ], [ builds => $EMPTY ]) {
    my ($work, $before) = @{$case};
    ($session, $holder) = map { LuSession->new($target) } 1, 2;
    for my $fault (qw(terminate cancel)) {
        my $worker = stop_sync($before);
        is(on_target('SELECT count(*) FROM kept.item'), 0, 'a reader does not wait') if $work eq 'inserts';
        on_target("SELECT pg_${fault}_backend(" . ($fault eq 'cancel' ? $session->pid : $worker) . ')');
        like($session->finish, $fault eq 'cancel' ? qr/57014/ : qr/57P01/, "$fault ends a sync while a worker $work");
        is(on_target(q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'}), 0, 'no worker is left');
        $holder->value('SELECT pg_advisory_unlock(1)');
        is($session->error(q{ROLLBACK TO s; SELECT FROM lu.sync('shop', 1); COMMIT}), '', 'the transaction can sync again');
        passes_amcheck($target, 'kept');
        on_target($EMPTY);
    }

    stop_sync($before);
    on_target('CHECKPOINT');
    $holder->quit;
    is($session->finish . $session->error('COMMIT'), '', "a checkpoint passes while a worker $work");
    $session->quit;
    $target->stop('immediate');
    $target->start;
    is(on_target(all_rows('kept')), $source->safe_psql('postgres', all_rows('kept')), 'the rows outlast a crash');
    passes_amcheck($target, 'kept');
    on_target($EMPTY);
}

done_testing();
