# A standby as the source.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use Test::More;

my $primary = start_node('primary', init => [ allows_streaming => 1 ], conf => 'autovacuum = off');
my $target = start_node('target');
create_shop($primary, $target);
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 0');
$standby->start;
$target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, 'replica', $standby);
define_shop($target, 'replica');

sub change_and_replay {
    change_source($primary);
    $primary->safe_psql('postgres', 'VACUUM');    # now, or else cleaning up would conflict with a later read
    return $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
}

for my $parallel (1, 3) {
    my $session = LuSession->new($target);
    change_and_replay();
    $session->value("SET lu.max_parallel_sync_same_order = $parallel; $SYNC");
    is(contents($target), contents($primary), "a standby is read at $parallel");
    is(worker_count($target), $parallel == 1 ? 0 : 3, 'by the workers that the setting gives');

    change_and_replay();
    my $keeper = close_gates($standby, $INVOICE_GATE);
    $session->start($SYNC);
    await_waiting($standby, 1);
    $primary->safe_psql('postgres', 'BEGIN; LOCK invoice; COMMIT; SELECT pg_switch_wal()');
    $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
    $keeper->quit;
    is($session->finish, '', 'a sync starts again after a replay conflict');
    is(contents($target), contents($primary), 'and is exact');
    ok(await_quiet($standby, $target), 'nothing is left running');
    $session->quit;
}

# The load waits here between two tables, while the standby ends its session there.
$target->safe_psql('postgres', q{
    CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.pass(9); RETURN NEW; END'} . join '', map {
    "; CREATE TRIGGER stop BEFORE INSERT ON $_ FOR EACH ROW EXECUTE FUNCTION stop(); ALTER TABLE $_ ENABLE ALWAYS TRIGGER stop"
} qw(customer invoice));
for my $workers (0, 2) {
    change_and_replay();
    my $keeper = close_gates($target, 9);
    my $session = LuSession->new($target);
    $session->start("SELECT count(*) FROM lu.load('replica', schema => 'public', when_not_empty => 'replace', workers => $workers)");
    await_waiting($target, 1);
    $primary->safe_psql('postgres', 'BEGIN; LOCK invoice; COMMIT; SELECT pg_switch_wal()');
    $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
    $keeper->quit;
    is($session->finish, '', "a load with $workers workers starts again too");
    is(contents($target), contents($primary), 'and is exact');
    $session->quit;
}

# A standby refuses to run SERIALIZABLE.
$primary->safe_psql('postgres', 'ALTER DATABASE postgres SET default_transaction_isolation = serializable');
change_and_replay();
is(LuSession->new($target)->error("$SYNC; SET TimeZone = 'Asia/Tokyo'; $SYNC"), '', 'its default isolation does not count');

done_testing();
