# A job is private to its starter, runs with that role's rights and no more, and survives a dump.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $target) = start_pair(conf => "shared_preload_libraries = 'lu_population'");
create_customers($source, $target);
sql($target, q{
    CREATE ROLE app;
    CREATE ROLE runner;
    CREATE ROLE stranger;
    ALTER DATABASE postgres OWNER TO app;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO stranger;
    GRANT USAGE ON FOREIGN SERVER prod TO app;
    DROP USER MAPPING FOR CURRENT_USER SERVER prod;
    SELECT format('CREATE USER MAPPING FOR app SERVER prod OPTIONS (user %L, password_required ''false'')', user) \gexec
    ALTER TABLE product OWNER TO app;
    ALTER TABLE customer OWNER TO app;
    ALTER TABLE orders OWNER TO app});
define_customers($target, 'SET ROLE app;');
sql($target, q{SELECT lu.grant_unit('customer', 'runner')});

sub as { return sql($target, "SET ROLE $_[0]; $_[1]") }
sub refusal_as { return refusal($target, "SET ROLE $_[0]; $_[1]") }

subtest 'a job is private' => sub {
    my $job = as('runner', q{SELECT lu.start_batch('customer', ARRAY[1, 777])});
    is(as('runner', "SELECT owner, state, done, failed FROM lu.wait_for_job($job)"),
        'runner|failed|1|1', 'a role that cannot log in runs one');
    for my $role (qw(stranger app)) {
        is(as($role, 'SELECT count(*) FROM lu.jobs; SELECT count(*) FROM lu.job_items'), "0\n0", "$role sees nothing");
        like(refusal_as($role, "TABLE $_"), qr/42501/, "nor reads $_") for "lu.jobs_$job", "lu.jobs_${job}_items", 'lu.job_run';
    }
    like(refusal_as('stranger', "SELECT lu.$_($job)"), qr/42501: must be owner of job/, "$_ is refused")
      for qw(wait_for_job pause_job resume_job cancel_job retry_job drop_job);
    like(refusal_as('stranger', q{SELECT lu.start_batch('customer', 1)}), qr/42501/, 'so is a batch without a grant');
    like(refusal_as('runner', q{SELECT lu.start_batch('customer', id_query => 'SELECT 1')}),
        qr/42501: must be owner of unit/, 'and a query from a role that only runs the unit');

    as('runner', "UPDATE lu.jobs_$job SET arguments['id_query'] = to_jsonb(text 'SELECT 2'), total = NULL; SELECT lu.retry_job($job)");
    is(sql($target, "SELECT state, sqlstate FROM lu.wait_for_job($job)"), 'failed|42501', 'also when it is edited in');
    as('runner', "UPDATE lu.jobs_$job SET total = 2");
    sql($target, "SELECT lu.revoke_unit('customer', 'runner'), lu.retry_job($job)");
    outcome($target, $job);
    is(sql($target, "SELECT state, sqlstate FROM lu.job_items WHERE job = $job AND item = '777'"),
        'failed|42501', 'a job that a superuser retries still has only its starter\'s rights');
    as('runner', "DELETE FROM lu.jobs_$job");
    like(refusal($target, 'TABLE lu.jobs'), qr/WARNING.*has been altered/, 'a damaged job does not break the view');
    as('runner', "SELECT lu.drop_job($job)");
    is(refusal($target, 'DROP ROLE runner'), '', 'once it is dropped, its starter can be');
};

subtest 'the session of a worker' => sub {
    as('app', q{
        CREATE TABLE seen (who text);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF NEW.id = 11 THEN RESET ROLE; END IF;
            IF NEW.id = 12 THEN SET SESSION AUTHORIZATION DEFAULT; END IF;
            INSERT INTO public.seen VALUES (concat_ws(' ', current_user, session_user, current_setting('app.tenant')));
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER look AFTER INSERT ON customer INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION look();
        ALTER TABLE customer ENABLE ALWAYS TRIGGER look});
    my $job = as('app', q{SET app.tenant = 'blue'; SELECT lu.start_batch('customer', ARRAY[10, 11, 12])});
    is(outcome($target, $job), 'failed|3|1|2', 'cannot go back to the role that logged in');
    is(sql($target, 'TABLE seen'), 'app app blue', 'and has its starter\'s role and settings');
    as('app', 'DROP TRIGGER look ON customer');
};

subtest 'a load' => sub {
    my $load = q{SELECT lu.start_load('prod', tables => 'product', when_not_empty => 'merge')};
    like(refusal_as('stranger', $load), qr/42501/, 'needs the rights of lu.load');
    my $job = as('app', $load);
    is(outcome($target, $job), 'done|1|1|0', 'and runs with them');
    sql($target, 'CREATE TABLE secret (id int)');
    my $jobs = as('app', q{SELECT 'lu.jobs_' || min(job) FROM lu.jobs});
    as('app', "UPDATE ${jobs}_items SET item = 'secret', state = 'waiting' WHERE job = $job;
               UPDATE $jobs SET state = 'paused' WHERE job = $job");
    sql($target, "SELECT lu.resume_job($job)");
    is(sql($target, "SELECT sqlstate FROM lu.wait_for_job($job)"), 42501, 'also for a table that is edited in');
    sql($target, 'DROP TABLE secret');
};

subtest 'a dump' => sub {
    my $gate = close_gates($source, 1);
    my $job = as('app', q{SELECT lu.start_batch('customer', id_query => 'SELECT id FROM customer', chunk_size => 10)});
    await_job($target, $job, 'done = 90');
    my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
    $target->command_ok([ 'pg_dump', '--role=app', '-Fc', '--file', $dump, 'postgres' ], 'the owner can dump its database');
    $gate->quit;
    sql($target, 'CREATE DATABASE restored TEMPLATE template0');
    $target->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump ], 'the dump restores');
    $target->restart;

    my $restored = sub { $target->safe_psql('restored', "SET ROLE app; $_[0]") };
    my $next = $restored->(q{SELECT lu.start_batch('customer', 1)});
    is($restored->("SELECT state FROM lu.wait_for_job($next)"), 'done', 'a new job runs there');
    is($restored->("SELECT state, done FROM lu.wait_for_job($job)"), 'interrupted|90', 'the restored one does not start');
    $restored->("SELECT lu.resume_job($job)");
    is($restored->("SELECT state, done FROM lu.wait_for_job($job)"), 'done|100', 'until it is resumed');
    is($target->safe_psql('restored', q{DROP EXTENSION lu_population; SELECT count(*) FROM pg_class WHERE relname ~ '^jobs_'}),
        0, 'its tables go with the extension');
};

subtest 'a database that is dropped under a job' => sub {
    my $gate = close_gates($source, 1);
    my $job = as('app', q{SELECT lu.start_batch('customer', 55)});
    await_waiting($source, 1);
    $target->safe_psql('restored', 'DROP DATABASE postgres (FORCE)');
    $gate->quit;
    $target->wait_for_log(qr/FATAL:  database \d+ does not exist/);
    ok($target->poll_query_until('restored', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE 'lu%'}),
        'leaves no process');
};

done_testing();
