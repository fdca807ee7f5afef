# A cancel while a local query's postgres_fdw waits for a server that has frozen, and that then goes on.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $target) = start_pair();
my $other = start_node('other');
my $GATE = 4;
create_shop($source, $target);
$other->safe_psql('postgres', 'CREATE TABLE remark (id int)');
add_server($target, 'other', $other);
define_shop($target, 'prod');
$target->safe_psql('postgres', qq{
    CREATE FOREIGN TABLE remark (id int) SERVER other;
    SELECT lu.add_population('shop', 'local', 'note', 'customer', local => true, mode => 'update', exec_order => 3,
                             query => 'SELECT id, customer_id FROM note');
    CREATE FUNCTION at_gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pass($GATE); RETURN NEW; END';
    CREATE TRIGGER late AFTER UPDATE ON note FOR EACH ROW EXECUTE FUNCTION at_gate();
    ALTER TABLE note ENABLE ALWAYS TRIGGER late;
    $SYNC});

my $session = LuSession->new($target);
my @frozen;
END { kill 'CONT', @frozen }

sub freeze {
    @frozen = (slurp_file($other->data_dir . '/postmaster.pid') =~ /(\d+)/,
        split /\n/, $other->safe_psql('postgres', q{SELECT pid FROM pg_stat_activity WHERE application_name = 'postgres_fdw'}));
    return kill 'STOP', @frozen;
}

my $reads_remarks = '(SELECT count(*) FROM remark) = 0';

sub use_condition {
    return $session->value("SELECT lu.alter_population('shop', 'local', query => 'SELECT id, customer_id FROM note WHERE $_[0]')");
}

sub let_go {
    $_[0]->value('SELECT pg_advisory_unlock_all()');
    return await($target, "wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $session->pid);
}

# The sync waits at the gate while the other server freezes. Then `$go_on` gets the gate's keeper.
sub cancels {
    my ($name, $condition, $go_on) = @_;
    use_condition($condition);
    change_source($source);
    my $before = stored_state($target);
    my $keeper = close_gates($target, $GATE);
    $session->start($SYNC);
    await_waiting($target, 1);
    freeze();
    $go_on->($keeper) if $go_on;
    $target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
    kill 'CONT', splice @frozen;
    like($session->finish, qr/57014: .*user request/, "a cancel is raised after $name");
    is(stored_state($target), $before, 'the target is unchanged');
    $keeper->quit;
    ok(await($other, 'count(*) = 0 FROM pg_stat_activity WHERE state ~ \'transaction\''), 'no transaction is left');
    use_condition($reads_remarks);
    $session->value($SYNC);
    return is(contents($target), contents($source), 'the next sync is exact');
}

cancels('the rollback of a read that was complete', $reads_remarks);

# The first part opens the remote transaction, and the last then waits in it.
cancels('a query, and the request to stop it',
    "CASE WHEN NOT $reads_remarks THEN false WHEN pass($GATE) THEN NOT EXISTS (TABLE remark) END", \&let_go);

# Here the last part fails instead.
cancels('a rollback that had begun',
    "CASE WHEN NOT $reads_remarks THEN false WHEN pass($GATE) THEN 1 / (id - id) = 0 END", \&let_go);

$session->quit;

done_testing();
