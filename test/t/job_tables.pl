# The jobs of a role share two tables, which follow what is done to that role.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair();
create_customers($source, $target);
define_customers($target);
sql($target, qq{CREATE ROLE $_; SELECT lu.grant_unit('customer', '$_')}) for qw(ann bob cid);

sub as { return sql($target, "SET ROLE $_[0]; $_[1]") }
sub start { return as($_[0], "SELECT lu.start_batch('customer', $_[1])") }

sub tables {
    return sql($target, qq{
        SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relkind = 'r' AND relowner = '$_[0]'::regrole});
}

# Returns a job that has not begun.
sub paused {
    my ($role, $arguments) = @_;
    return as($role, qq{
        BEGIN;
        SELECT lu.start_batch('customer', $arguments) AS job \\gset
        SELECT lu.pause_job(:job) \\gset
        COMMIT;
        SELECT :job});
}

sub resumed {
    sql($target, "SELECT lu.resume_job($_[0])");
    return outcome($target, $_[0]);
}

subtest 'jobs share the tables' => sub {
    my $first = start('ann', 'ARRAY[1, 777]');
    my $relations = sql($target, 'SELECT count(*) FROM pg_class');
    my @others = map { start('ann', $_) } 'ARRAY[1, 777]', 'ARRAY[1, 2, 3]';
    is(join(' ', map { outcome($target, $_) } $first, @others), 'failed|2|1|1 failed|2|1|1 done|3|3|0', 'each has its own counts');
    is(sql($target, 'SELECT count(*) FROM pg_class'), $relations, 'only the first makes relations');
    as('ann', "SELECT lu.drop_job($first)");
    is(as('ann', "SELECT string_agg(item || ' ' || state, ', ') FROM lu.job_items"),
        '1 done, 777 failed, 1 done, 2 done, 3 done', 'dropping one leaves the others');
    is(as('ann', "SELECT count(*) FROM lu.jobs_$first; SELECT count(*) FROM lu.jobs_${first}_items"), "2\n5", 'and none of its rows');
    as('ann', 'SELECT lu.drop_job(job) FROM lu.jobs');
    is(tables('ann'), '', 'the tables go with the last');
};

subtest 'two sessions at once' => sub {
    my $session = LuSession->new($target);
    my $first = $session->value(q{SET ROLE ann; BEGIN; SELECT lu.start_batch('customer', 1)});
    my $second = start('ann', 2);
    $session->value('COMMIT');
    is(outcome($target, $_), 'done|1|1|0', 'start first jobs') for $first, $second;
    as('ann', "SELECT lu.drop_job($second)");
    is(tables('ann'), "jobs_$first jobs_${first}_items", 'and one pair of tables remains');

    my $third = $session->value(q{BEGIN; SELECT lu.start_batch('customer', 3)});
    as('ann', "SELECT lu.drop_job($first)");
    $session->value('COMMIT');
    is(outcome($target, $third), 'done|1|1|0', 'a job is started before the last one is dropped');

    $session->value("BEGIN; SELECT lu.drop_job($third)");
    my $fourth = start('ann', 4);
    $session->value('COMMIT');
    is(outcome($target, $fourth), 'done|1|1|0', 'or after');

    $session->value('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    my $newer = paused('ann', 5);
    like($session->error("SELECT lu.drop_job($newer)"), qr/40001: job $newer is newer/, 'an old snapshot cannot command a job');
    $session->value('ROLLBACK');

    my $other = LuSession->new($target);
    $session->value("BEGIN; SELECT lu.drop_job($newer)");
    $other->start("SELECT lu.drop_job($fourth)");
    $target->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted') or die 'no wait';
    $session->value('COMMIT');
    is($other->finish, '', 'a second drop waits for the first');
    is(tables('ann'), '', 'the last two jobs are dropped together');
    $_->quit for $session, $other;
};

subtest 'arguments go by name' => sub {
    my $job = paused('ann', q{777, on_missing => 'skip'});
    my $edit = sub { as('ann', "UPDATE lu.jobs_$job SET arguments = $_[0]; UPDATE lu.jobs_${job}_items SET state = 'waiting';
                                UPDATE lu.jobs_$job SET state = 'paused', done = 0, failed = 0") };
    $edit->(q{'{"a_later_one": "delete"}' || arguments});
    is(resumed($job), 'done|1|1|0', 'an unknown one changes nothing');
    $edit->(q{'{}'});
    is(resumed($job), 'failed|1|0|1', 'missing ones take their defaults');
    $edit->(q{'{"on_missing": "guess"}'});
    like(refusal($target, "SELECT lu.resume_job($job)"), qr/55000: the job's stored argument "on_missing" has been altered/,
        'a bad one is named');
    as('ann', "UPDATE lu.jobs_$job SET kind = 'other'");
    like(refusal($target, "SELECT lu.resume_job($job)"), qr/55000: the job's stored kind has been altered/, 'as is a bad kind');
    as('ann', "SELECT lu.drop_job($job)");
};

subtest 'changes to the owner' => sub {
    my ($anns, $bobs) = map { paused($_, 1) } qw(ann bob);
    sql($target, 'ALTER ROLE ann RENAME TO anna');
    my $next = paused('anna', 2);
    is(tables('anna'), "jobs_$anns jobs_${anns}_items", 'a renamed role keeps its tables');
    sql($target, 'REASSIGN OWNED BY anna TO bob');
    is(as('bob', q{SELECT string_agg(job || ' ' || owner, ', ' ORDER BY job) FROM lu.jobs}), "$anns bob, $bobs bob, $next bob",
        'REASSIGN OWNED hands the jobs over');
    is(resumed($_), 'done|1|1|0', 'and they run') for $anns, $bobs;
    my $cids = paused('cid', 1);
    sql($target, 'DROP OWNED BY bob');
    is(sql($target, 'SELECT job FROM lu.jobs'), $cids, 'DROP OWNED removes the jobs of that role');
    sql($target, q{SELECT lu.grant_unit('customer', 'bob')});
    is(outcome($target, start('bob', 1)), 'done|1|1|0', 'which can start new ones');
};

subtest 'a table of items that has been dropped' => sub {
    sql($target, q{CREATE ROLE dan; SELECT lu.grant_unit('customer', 'dan')});
    my @jobs = map { paused('dan', $_) } 1, 2;
    as('dan', "DROP TABLE lu.jobs_$jobs[0]_items");
    as('dan', "SELECT lu.drop_job($_)") for @jobs;
    is(tables('dan'), '', 'does not keep its jobs from being dropped');
};

subtest 'a session that waits for a job' => sub {
    my $gate = close_gates($source, 1);
    my $job = start('bob', 55);
    await_waiting($source, 1);
    my ($keeper, $waiter) = map { LuSession->new($target) } 1, 2;
    $keeper->value('BEGIN; LOCK pg_catalog.pg_locks');
    $waiter->start("SELECT FROM lu.wait_for_job($job)");
    await($target, "wait_event = 'Extension' FROM pg_stat_activity WHERE pid = " . $waiter->pid);
    $gate->quit;
    is($waiter->finish, '', 'does not read pg_locks');
    $_->quit for $keeper, $waiter;
};

done_testing();
