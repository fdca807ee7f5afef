# A follow under concurrent writers and kills. Every commit here must show the source as it was at one moment.
use strict;
use warnings;

use IPC::Run;
use LuFollow;
use LuGates;
use LuJobs qw(sql await_job);
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my ($source, $target) = start_feed_pair("shared_preload_libraries = 'lu_population'");
my $seed = $ENV{LU_SEED} // int rand 1e9;
note "LU_SEED=$seed";
srand $seed;

# In each schema, an account's balance is the sum of its entries, and the balances add up to zero.
my @schemas = qw(temporary lasting unit);
on_both(join '', map { qq{
    CREATE SCHEMA $_;
    CREATE TABLE $_.account (id int PRIMARY KEY, balance bigint);
    CREATE TABLE $_.entry (id bigserial PRIMARY KEY, account int REFERENCES $_.account, amount bigint);
    CREATE INDEX ON $_.entry (account);} } @schemas);
sql($source, join('', map {"INSERT INTO $_.account SELECT generate_series(1, 50), 0;"} @schemas)
      . 'CREATE PUBLICATION lu FOR ALL TABLES');

sql($target, q{SELECT FROM lu.create_unit('account', 'unit.account', 'prod');
               SELECT FROM lu.sync('account', ARRAY(SELECT generate_series(1, 50)))});

# A crash here loses the commits that the follower has not made durable itself.
sql($target, q{ALTER SYSTEM SET synchronous_commit = off; ALTER SYSTEM SET wal_writer_delay = '10s'; SELECT pg_reload_conf()});

# A deferred trigger runs at each commit that has written a row. Its verdicts commit with them.
sql($target, q{
    CREATE TABLE verdict (holds boolean);
    CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF current_setting('test.judged', true) IS DISTINCT FROM 'yes' THEN
            PERFORM set_config('test.judged', 'yes', true);
            EXECUTE format('INSERT INTO public.verdict
                            SELECT sum(balance) = 0 AND bool_and(balance = (SELECT coalesce(sum(amount), 0) FROM %1$I.entry
                                                                            WHERE account = a.id))
                            FROM %1$I.account a', TG_TABLE_SCHEMA);
        END IF;
        RETURN NULL;
    END $$;} . join '', map { qq{
    CREATE CONSTRAINT TRIGGER judge AFTER INSERT OR UPDATE OR DELETE ON $_ INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION judge();
    ALTER TABLE $_ ENABLE ALWAYS TRIGGER judge;} } map { ("$_.account", "$_.entry") } @schemas);

my $script = PostgreSQL::Test::Utils::tempdir() . '/transfer.sql';
append_to_file($script, <<'END' . join('', map { <<"EACH" } @schemas) . "COMMIT;\n");
\set a random(1, 25)
\set b random(26, 50)
\set amount random(1, 100)
BEGIN;
SELECT set_config('synchronous_commit', CASE WHEN :amount % 2 = 0 THEN 'on' ELSE 'off' END, true);
END
UPDATE $_.account SET balance = balance - :amount WHERE id = :a;
UPDATE $_.account SET balance = balance + :amount WHERE id = :b;
WITH gone AS (DELETE FROM $_.entry WHERE account = :a RETURNING amount)
INSERT INTO $_.entry (account, amount) SELECT :a, coalesce(sum(amount), 0) - :amount FROM gone UNION ALL SELECT :b, :amount;
EACH

my ($writers, $output);
sub start_writers {
    $writers = IPC::Run::start([ qw(pgbench -n -c 4 -R 200 -T 600 -f), $script, $source->connstr('postgres') ], '>&', \$output);
    return;
}
END { local $?; $writers->kill_kill if $writers }

sub catch_up { return sql($target, q{SET statement_timeout = '2min'; SELECT lu.catch_up(job) FROM generate_series(1, 3) job}) }

sub await_commits {
    my $wanted = $_[0] + sql($target, 'SELECT count(*) FROM verdict');
    return await($target, "count(*) >= $wanted FROM verdict");
}

start_writers();
sql($target, q{SELECT lu.start_follow('prod', schema => 'temporary'), lu.start_follow('prod', schema => 'lasting', slot => 'kept'),
                      lu.start_follow('prod', unit => 'account', slot => 'unit')});
ok(await_commits(30), 'rounds commit while the source is written');

my %kills = (
    worker => sub { sql($target, "SELECT pg_terminate_backend(pid) FROM $FOLLOW_WORKER") },
    sessions => sub { sql($source, q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'lu_population'}) },
    target => sub {
        $target->stop('immediate');
        ok(await($source, 'count(*) = 0 FROM pg_replication_slots WHERE temporary'), 'a follower that is gone retains nothing');
        $target->start;
    },
    source => sub { $source->stop('immediate'); $writers->kill_kill; $source->start; start_writers() });
for my $victim (('worker') x 6, qw(sessions target source)) {
    usleep(rand 60_000);
    $kills{$victim}->();
    await_commits(2) if $victim ne 'worker';
    catch_up();
    pass("it goes on after a kill of the $victim");
}
$writers->kill_kill;
await($source, q{count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'});
catch_up();
is(differences(0, q{schemas => '{temporary, lasting, unit}'}), '', 'nothing is lost');

# A commit that waits for a standby is in the feed, and not yet visible.
sql($source, q{ALTER SYSTEM SET synchronous_standby_names = 'absent'});
$source->restart;
my $writer = LuSession->new($source);
$writer->start('INSERT INTO lasting.account VALUES (99, 0)');
await($source, q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
sql($target, "SELECT lu.catch_up(2); SELECT pg_terminate_backend(pid, 60000) FROM $FOLLOW_WORKER; SELECT lu.catch_up(2)");
is(sql($target, 'SELECT count(*) FROM lasting.account WHERE id = 99'), 0, 'an invisible commit is held over');
sql($source, q{ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()});
$writer->finish;
is(differences(2, q{'lasting'}), '', 'until it is visible, by the next worker too');

sql($target, 'SELECT lu.pause_job(2)');
await($source, q{NOT active FROM pg_replication_slots WHERE slot_name = 'kept'});
sql($source, q{SELECT pg_drop_replication_slot('kept'); DELETE FROM lasting.account WHERE id = 99});
sql($target, 'SELECT lu.resume_job(2)');
is(differences(2, q{'lasting'}), '', 'a lost slot means a new mirror');

is(sql($target, 'SELECT count(*) FROM verdict WHERE holds IS NOT TRUE'), 0, 'every commit showed one moment');
sql($target, 'SELECT lu.end_follow(job) FROM generate_series(1, 3) job');
is(slots(), 0, 'no slot remains');

done_testing();
