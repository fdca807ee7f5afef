# Batches: their items, bad instances, control, and faults.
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

sub start_all {
    sql($target, q{SELECT lu.delete_instance('customer', array_agg(id)) FROM lu.instances HAVING count(*) > 0});
    return sql($target, q{SELECT lu.start_batch('customer', id_query => 'SELECT id FROM customer', chunk_size => 10)});
}

# Returns a job that has done all but the chunk of customer 55, and the session that holds that chunk up.
sub start_held {
    my $gate = close_gates($source, 1);
    my $job = start_all();
    await_job($target, $job, 'done = 90');
    await_waiting($source, 1);
    return ($job, $gate);
}

sub ends_exactly {
    my ($job, $name) = @_;
    is(outcome($target, $job), 'done|100|100|0', "$name: every item is counted once");
    is(customers($target), customers($source), "$name: the target is exact");
    return;
}

sub items { return sql($target, "SELECT string_agg(item, ' ' ORDER BY item::int) FROM lu.job_items WHERE job = $_[0]") }

subtest 'items' => sub {
    for my $case ([ q{ARRAY[3, 1, 3]}, '1 3' ], [ q{'042'}, 42 ], [ q{'{7, 8}'}, '7 8' ], [ '', '1 3 7 8 42' ],
        [ q{id_query => $$VALUES ('5'), ('05'), (NULL), ('4')$$}, '4 5' ],
        [ q{id_query => 'SELECT * FROM customer WHERE id < 3;'}, '1 2' ], [ q{'{}'::int[]}, '' ])
    {
        my ($arguments, $expected) = @$case;
        my $job = sql($target, "SELECT lu.start_batch(" . join(', ', q{'customer'}, $arguments || ()) . ')');
        like(outcome($target, $job), qr/^done/, "($arguments) is done");
        is(items($job), $expected, 'with each id once');
    }
    my $job = sql($target, q{SELECT lu.start_batch('customer', id_query => 'SELECT 1 / (id - 9) FROM customer')});
    is(sql($target, "SELECT state, sqlstate FROM lu.wait_for_job($job)"), 'failed|22012', 'a failing query says why');
};

subtest 'a batch of the stored instances' => sub {
    sql($_, 'CREATE TABLE town (id int PRIMARY KEY); CREATE TABLE inn (id int PRIMARY KEY, town_id int REFERENCES town)')
      for $source, $target;
    sql($source, 'INSERT INTO town VALUES (1), (2); INSERT INTO inn VALUES (1, 1)');
    sql($target, q{SELECT lu.create_unit('inn', 'inn', 'prod'); SELECT lu.sync('inn', 1)});
    sql($source, 'UPDATE inn SET town_id = 2; DELETE FROM town WHERE id = 1');
    is(outcome($target, sql($target, q{SELECT lu.start_batch('inn')})), 'done|1|1|0', 'is done');
    is(sql($target, 'TABLE town'), 2, 'and has removed the referenced row that the source deleted');
    sql($target, q{SELECT lu.drop_unit('inn')});
};

subtest 'bad calls' => sub {
    my $before = sql($target, 'SELECT count(*) FROM lu.jobs');
    like(refusal($target, "SELECT lu.$_->[0]"), $_->[1], $_->[0]) for (
        [ q{start_batch('nobody')}, qr/42704/ ],
        [ q{start_batch('customer', 'x')}, qr/22P02: invalid id/ ],
        [ q{start_batch('customer', 1, 'SELECT 1')}, qr/22023: a batch cannot take both/ ],
        [ q{start_batch('customer', (SELECT array_agg(1) WHERE false))}, qr/22004/ ],
        [ q{start_batch('customer', NULL)}, qr/22004/ ],
        [ q{start_batch('customer', NULL::lu.no_ids)}, qr/22004/ ],
        [ q{start_batch('customer', id_query => NULL)}, qr/22004/ ],
        [ q{start_batch('customer', id_query => '')}, qr/ERROR/ ],
        [ q{start_batch('customer', id_query => 'SELECT 1 AS a, 2 AS b')}, qr/22023.*returns 2 columns/ ],
        [ q{start_batch('customer', id_query => 'TABLE nowhere')}, qr/42P01/ ],
        [ q{start_batch('customer', workers => 0)}, qr/22023: invalid value 0 for workers/ ],
        [ q{wait_for_job(lu.start_batch('customer', 99))}, qr/55000: job \d+ will not run until/ ],
        [ q{pause_job(9999)}, qr/42704: job 9999 does not exist/ ]);
    like(refusal($target, $_), qr/22004: argument "ids" is NULL/, $_) for
      q{DO $$ DECLARE ids int[]; BEGIN PERFORM lu.start_batch('customer', ids, on_missing => 'delete'); END $$},
      q{PREPARE batch(text[]) AS SELECT lu.start_batch('customer', $1); EXECUTE batch(NULL)};
    is(sql($target, 'SELECT count(*) FROM lu.jobs'), $before, 'none leaves a job');
    is(sql($target, 'SELECT count(*) FROM customer WHERE id = 99'), 0, 'the one that was rolled back never ran');
};

subtest 'bad instances fail alone, and are retried' => sub {
    sql($target, q{
        ALTER TABLE orders ADD CONSTRAINT small CHECK (amount <> 16);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not at commit'; END $$;
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON customer INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id = 80)
            EXECUTE FUNCTION refuse();
        ALTER TABLE customer ENABLE ALWAYS TRIGGER late});
    my $job = sql($target, q{SELECT lu.start_batch('customer', ARRAY(SELECT generate_series(1, 101)), chunk_size => 60)});
    is(outcome($target, $job), 'failed|101|98|3', 'the rest is done');
    is(sql($target, "SELECT item, sqlstate FROM lu.job_items WHERE job = $job AND state = 'failed' ORDER BY item::int"),
        "17|23514\n80|P0001\n101|P0002", 'each has its own error');
    like(refusal($target, "SELECT lu.resume_job($job)"), qr/55000.*lu\.retry_job/s, 'it cannot be resumed');

    sql($target, 'ALTER TABLE orders DROP CONSTRAINT small; DROP TRIGGER late ON customer');
    my $since = sql($target, 'SELECT now()');
    sql($target, "SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'failed|101|100|1', 'a retry leaves the one that is still bad');
    is(sql($target, "SELECT id FROM lu.instances WHERE synced_at > '$since' ORDER BY 1"), "17\n80", 'and redoes no other');
    is(customers($target), customers($source), 'the target is exact');
    sql($target, "SELECT lu.drop_job($job)");
    is(items($job), '', 'a dropped job has gone');
    is(outcome($target, sql($target, q{SELECT lu.start_batch('customer', 101, on_missing => 'skip')})),
        'done|1|1|0', 'a missing id may be skipped');
};

subtest 'no raw value of a masked column is logged or kept' => sub {
    # Each row fails in another place: a conversion, the mask, a check, and the source's own query.
    sql($source, q{
        CREATE TABLE patient (id int PRIMARY KEY, pin text, name text);
        INSERT INTO patient VALUES (1, 'hush-1', 'a'), (2, '2', 'hush-2'), (3, '3', 'hush-3'), (4, '4', 'hush-4')});
    sql($target, q{
        CREATE TABLE patient (id int PRIMARY KEY CHECK (id <> 3), pin int, name text);
        CREATE FUNCTION fussy(name text) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN
            IF name LIKE '%2' THEN RAISE 'not %', name USING DETAIL = name, HINT = name; END IF;
            RETURN 'masked';
        END $$;
        SELECT lu.mask_column('patient', 'pin', 'digits'), lu.mask_column('patient', 'name', 'fussy');
        SELECT lu.create_unit('patient', 'patient', source => 'prod');
        SELECT lu.alter_population('patient', 'patient', source_filter => 'CASE id WHEN 4 THEN name::int > 0 ELSE true END')});
    my $log_size = -s $target->logfile;
    my @jobs = sql($target, q{SELECT lu.start_batch('patient', ARRAY[1, 2, 3, 4])});
    is(outcome($target, $jobs[-1]), 'failed|4|0|4', 'a batch fails on each row');
    for my $filter ((map { "id = $_" } 1 .. 3), 'id = 4 AND name::int > 0') {
        push @jobs, sql($target, qq{SELECT lu.start_load('prod', tables => 'patient', filters => '{"patient": "$filter"}')});
        is(outcome($target, $jobs[-1]), 'failed|1|0|1', "and so does a load where $filter");
    }
    my $log = PostgreSQL::Test::Utils::slurp_file($target->logfile, $log_size);
    like($log, qr/job $_ failed on /, "job $_ logs its failures") for @jobs;
    unlike($log, qr/hush/, 'without a raw value');
    unlike(sql($target, 'TABLE lu.jobs; TABLE lu.job_items'), qr/hush/, 'and keeps none');
    sql($target, "SELECT lu.drop_job($_)") for @jobs;
    sql($target, 'DROP TABLE patient');
};

subtest 'a conflict is retried' => sub {
    sql($target, q{
        CREATE SEQUENCE tries;
        CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF nextval('public.tries') < 3 THEN RAISE serialization_failure; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER conflict BEFORE UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION conflict();
        ALTER TABLE customer ENABLE ALWAYS TRIGGER conflict});
    sql($source, q{UPDATE customer SET name = 'new' WHERE id = 1});
    is(outcome($target, sql($target, q{SELECT lu.start_batch('customer', 1)})), 'done|1|1|0', 'until it passes');
    is(sql($target, 'DROP TRIGGER conflict ON customer; SELECT last_value FROM tries'), 3, 'on the third try');
};

subtest 'a deadlock is retried' => sub {
    sql($target, q{
        ALTER SEQUENCE tries RESTART;
        CREATE FUNCTION take_locks() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM nextval('public.tries'), pg_advisory_xact_lock(1), pg_advisory_xact_lock(2), pg_advisory_xact_lock(3);
            RETURN NEW;
        END $$;
        CREATE TRIGGER take_locks BEFORE UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION take_locks();
        ALTER TABLE customer ENABLE ALWAYS TRIGGER take_locks});
    sql($source, q{UPDATE customer SET name = 'newer' WHERE id = 1});
    my ($gate, $rival) = map { close_gates($target, $_) } 2, 3;
    my $job = sql($target, q{SELECT lu.start_batch('customer', 1)});
    await_waiting($target, 1);
    $rival->start(q{SET deadlock_timeout = '1h'; SELECT pg_advisory_lock(1)});
    await_waiting($target, 2);
    $gate->quit;
    is($rival->finish, '', 'the worker gives way');
    $rival->quit;
    is(outcome($target, $job), 'done|1|1|0', 'and the item is done');
    is(sql($target, 'DROP TRIGGER take_locks ON customer; SELECT last_value FROM tries'), 2, 'on the second try');
};

subtest 'a missing right' => sub {
    sql($target, q{
        CREATE FUNCTION deny() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE insufficient_privilege; END $$;
        CREATE TRIGGER deny BEFORE UPDATE ON customer FOR EACH ROW WHEN (NEW.name = 'denied') EXECUTE FUNCTION deny();
        ALTER TABLE customer ENABLE ALWAYS TRIGGER deny});
    my $start = q{SELECT lu.start_batch('customer', ARRAY(SELECT generate_series(1, 20)), workers => 1, chunk_size => %d)};
    sql($source, q{UPDATE customer SET name = 'denied' WHERE id = 1});
    my $job = sql($target, sprintf $start, 1);
    is(outcome($target, $job), 'failed|20|19|1', 'fails an instance that is alone in its chunk');
    sql($target, "SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'failed|20|19|1', 'also in a retry');
    sql($source, q{UPDATE customer SET name = 'denied' WHERE id <= 20});
    is(outcome($target, sql($target, sprintf $start, 20)), 'paused|20|0|0', 'pauses the job if it lets none through');
    is(outcome($target, sql($target, sprintf $start, 1)), 'paused|20|0|15', 'however small the chunks are');
    sql($source, 'UPDATE customer SET name = id WHERE id <= 20');
    sql($target, 'DROP TRIGGER deny ON customer');
};

subtest 'an instance that is deleted before its turn' => sub {
    my $gate = LuSession->new($source);
    $gate->value('BEGIN; LOCK customer');
    my $job = sql($target, q{SELECT lu.start_batch('customer', workers => 1, chunk_size => 10)});
    await_waiting($source, 1);
    my $id = sql($target, "SELECT min(item) FROM lu.job_items WHERE job = $job AND state = 'waiting'");
    sql($target, "SELECT lu.delete_instance('customer', $id)");
    $gate->quit;
    is(outcome($target, $job), 'done|100|100|0', 'does not fail a refresh');
    is(sql($target, "SELECT count(*) FROM customer WHERE id = $id"), 0, 'and stays deleted');
};

subtest 'a source that is not PostgreSQL' => sub {
    sql($target, q{
        CREATE EXTENSION file_fdw;
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE SCHEMA remote;
        CREATE FOREIGN TABLE remote.line (id text) SERVER files OPTIONS (program 'seq 20000');
        CREATE TABLE line (id text PRIMARY KEY);
        SELECT lu.create_unit('line', 'line', 'files')});
    my $job = sql($target, q{
        SET work_mem = '64kB';
        SELECT lu.start_batch('line', id_query => 'SELECT left(id, 2) FROM remote.line')});
    is(outcome($target, $job), 'done|99|99|0', 'gives ids, sorted on disk');
    $job = sql($target, q{SELECT lu.start_load('files', tables => 'line', when_not_empty => 'replace')});
    is(outcome($target, $job), 'done|1|1|0', 'and is loaded');
    is(sql($target, q{SELECT count(*) FROM line; SELECT FROM lu.drop_unit('line')}), 20000, 'whole');
};

subtest 'watch, pause, resume and cancel' => sub {
    my ($job, $gate) = start_held();
    is(sql($target, "SELECT state, remaining, rate > 0, time_left > '0' FROM lu.jobs WHERE job = $job"),
        'running|10|t|t', 'lu.jobs shows its progress');
    is(sql($target, "SELECT min(item), max(item) FROM lu.job_items WHERE job = $job AND state = 'running'"),
        '51|60', 'lu.job_items shows the running chunk');
    like(refusal($target, "SET statement_timeout = 50; SELECT lu.wait_for_job($job)"), qr/57014/, 'a wait can be cancelled');
    like(refusal($target, "BEGIN; SELECT lu.resume_job($job); SELECT lu.wait_for_job($job)"),
        qr/55000.*until this transaction commits/, 'a transaction that holds the job up cannot wait for it');
    like(refusal($target, "SELECT lu.drop_job($job)"), qr/55000.*state is 'running'/, 'the job still runs');

    sql($target, "SELECT lu.pause_job($job)");
    await($target, "count(*) = 0 FROM $JOB_WORKERS");
    is(outcome($target, $job), 'paused|100|90|0', 'a pause ends the workers');
    sql($target, "SELECT lu.resume_job($job)");
    await_job($target, $job, q{state = 'running'});
    sql($target, "SELECT lu.cancel_job($job)");
    $gate->quit;
    await($target, "count(*) = 0 FROM $JOB_WORKERS");
    is(outcome($target, $job), 'cancelled|100|90|0', 'nothing commits after a cancel');
    is(sql($target, 'SELECT count(*) FROM customer'), 90, 'and what was done stays');
    sql($target, "SELECT lu.retry_job($job)");
    ends_exactly($job, 'retried');
};

subtest 'jobs share the slots' => sub {
    my $gate = close_gates($source, 1);
    my @jobs = map { sql($target, q{SELECT lu.start_batch('customer', 55, workers => 64)}) } 1 .. 5;
    await($target, "count(*) = 3 FROM $JOB_WORKERS");
    is(sql($target, q{SELECT sum(workers) <= 3, bool_or(state = 'waiting') FROM lu.jobs}), 't|t', 'some wait their turn');
    $gate->quit;
    is(outcome($target, $_), 'done|1|1|0', 'and each is done') for @jobs;
};

subtest 'killed workers and lost connections' => sub {
    my ($job, $gate) = start_held();
    my $sessions = q{pg_stat_activity WHERE wait_event = 'advisory'};
    sql($source, "SELECT pg_terminate_backend(pid, 60000) FROM $sessions");
    await_waiting($source, 1);
    sql($target, "SELECT pg_terminate_backend(pid) FROM $JOB_WORKERS");
    $gate->quit;
    ends_exactly($job, 'replaced');
};

subtest 'a source that stays down' => sub {
    $source->stop;
    my $job = sql($target, q{SELECT lu.start_batch('customer', chunk_size => 10)});
    is(outcome($target, $job), 'paused|100|0|0', 'pauses the job and fails no item');
    like(sql($target, "SELECT sqlstate, reason FROM lu.jobs WHERE job = $job"), qr/^08001\|could not connect/, 'with the reason');
    $source->start;
    sql($target, "SELECT lu.resume_job($job)");
    ends_exactly($job, 'resumed');
};

subtest 'a restart' => sub {
    my ($job, $gate) = start_held();
    $target->stop('immediate');
    $gate->quit;
    $target->start;
    is(outcome($target, sql($target, q{SELECT lu.start_batch('customer', 1)})), 'done|1|1|0', 'another job runs');
    is(outcome($target, $job), 'interrupted|100|90|0', 'this one is interrupted');
    sql($target, "SELECT lu.resume_job($job)");
    ends_exactly($job, 'resumed');
};

subtest 'with the library preloaded' => sub {
    my ($job, $gate) = start_held();
    $target->append_conf('postgresql.conf', "shared_preload_libraries = 'lu_population'\nrestart_after_crash = on");
    $target->stop('immediate');
    $target->start;
    await_job($target, $job, q{state = 'running'});
    my $worker = sql($target, "SELECT min(pid) FROM $JOB_WORKERS");
    kill 'KILL', $worker;
    await($target, "count(*) > 0 AND bool_and(pid <> $worker) AND min(backend_start) > "
          . "(SELECT backend_start FROM pg_stat_activity WHERE backend_type = 'checkpointer') FROM $JOB_WORKERS");
    $gate->quit;
    ends_exactly($job, 'after a restart and a crash');
    await($target, q{count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE 'lu_population%'});
};

done_testing();
