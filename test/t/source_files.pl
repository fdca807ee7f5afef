# Foreign tables are read in a worker: one of the pool, or else a parallel worker, which sees and locks as the caller does.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use POSIX 'mkfifo';
use PostgreSQL::Test::Utils;
use Test::More;

my $target = start_node('target', conf => "lu.worker_idle_timeout = '1h'");
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/first.csv", "1,2024-01-02 03:00,caf\xc3\xa9\n");
append_to_file("$folder/second.csv", "1,2024-01-02 03:00,second\n");
append_to_file("$folder/bad.csv", "1,never,bad\n");
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.event (id int, at timestamptz, body text) SERVER files
        OPTIONS (filename '$folder/first.csv', format 'csv');
    CREATE TABLE event (id int PRIMARY KEY, at timestamptz, body text, reader int);
    CREATE TABLE extra (body text);
    SELECT lu.create_unit('event', 'event', 'files')});

my $session = LuSession->new($target);
my $sync = q{SELECT FROM lu.sync('event', 1)};
sub synced { return $session->value("$sync; SELECT $_[0] FROM event") }
sub use_file { return $session->value("ALTER FOREIGN TABLE remote.event OPTIONS (SET filename '$folder/$_[0].csv')") }

sub use_query {
    my ($body, $tables) = @_;
    return $session->value(qq{SELECT lu.alter_population('event', 'event',
        query => \$\$SELECT id, at, $body AS body, pg_backend_pid() AS reader FROM $tables\$\$)});
}

$session->value(q{SET timezone = 'Asia/Tokyo'; SET client_encoding = LATIN1; SET app.tenant = 'north'});
my $exact = q{at AT TIME ZONE 'UTC', body = U&'caf\00e9'};
is(synced($exact), '2024-01-01 18:00:00|t', 'the server\'s only table of that name is read, in the caller\'s time zone');
is(worker_count($target), 1, 'by a worker, even at 1');

$session->value('BEGIN; DELETE FROM event');
use_file('first');
is(synced($exact), '2024-01-01 18:00:00|t', 'a parallel worker reads the same, whatever the client\'s encoding');
use_file('second');
is(synced('body'), 'second', 'an uncommitted change to the foreign table counts');
$session->value('ROLLBACK');

use_query(q{current_setting('app.tenant')}, 'remote.event');
is(synced('body, reader = pg_backend_pid()'), 'north|f', 'a worker has the application\'s settings');

# The worker's request for the table queues behind this one, which waits for the caller.
my $locker = LuSession->new($target);
$session->value('BEGIN; SELECT FROM remote.event');
$locker->start('BEGIN; DROP FOREIGN TABLE remote.event; ROLLBACK');
await_waiting($target, 1);
is(synced("body, reader IN (SELECT pid FROM $WORKERS UNION SELECT pg_backend_pid())"),
    'north|f', 'a worker that would wait for the caller leaves the task to a parallel worker');
$session->value('COMMIT');
$locker->finish;
$locker->quit;

use_query('e.body', 'remote.event, extra e');
$session->value(q{BEGIN; INSERT INTO extra VALUES ('uncommitted')});
is(synced('body'), 'uncommitted', 'a query that also reads a local table sees the caller\'s writes');
$session->value(q{ROLLBACK; CREATE FUNCTION extra() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN body FROM extra; END'});
use_query('(SELECT extra())', 'remote.event');
$session->value(q{BEGIN; INSERT INTO extra VALUES ('uncommitted')});
is(synced('body'), 'uncommitted', 'and so does a function that it calls');
$session->value('ROLLBACK');
is(synced("reader IN (SELECT pid FROM $WORKERS)"), 't', 'which the pool runs when the caller has written nothing');

$session->value(q{INSERT INTO extra SELECT repeat('x', 1000) FROM generate_series(1, 3000); SET work_mem = '64kB'});
$session->value(qq{
    CREATE TABLE line (id bigint PRIMARY KEY, event_id int REFERENCES event, body text);
    SELECT lu.add_population('event', 'line', 'line', parent => 'event',
        query => 'SELECT row_number() OVER () AS id, v.id AS event_id, e.body FROM remote.event v, extra e')});
use_query('body', 'remote.event');
is(synced('(SELECT sum(length(body)) FROM line)'), 3_000_000, 'more rows than fit in memory come from a parallel worker');
$session->value(q{SELECT lu.drop_population('event', 'line'); DROP TABLE line; TRUNCATE extra; INSERT INTO extra VALUES ('kept')});

use_query('e.body', 'remote.event, extra e');
$session->value('SET max_parallel_workers = 0');
is(synced('body, reader = pg_backend_pid()'), 'kept|t', 'with no slot for that, the caller reads');
$session->value('RESET max_parallel_workers');
$session->value(q{CREATE SEQUENCE counter; SELECT nextval('counter')});
use_query(q{currval('public.counter')::text}, 'remote.event, extra');
is(synced('body, reader = pg_backend_pid()'), '1|t', 'and so it does what no other process can');

$session->value(q{
    CREATE EXTENSION dblink;
    SELECT dblink_connect('mine', format('host=%s port=%s dbname=postgres', current_setting('unix_socket_directories'), current_setting('port')))});
use_query(q{(SELECT word FROM dblink('mine', 'SELECT ''linked''') AS d (word text))}, 'remote.event, extra');
is(synced('body'), 'linked', 'such as using its named connection');

use_query('body', 'remote.event');
$session->value(q{
    CREATE TABLE digest (event_id int PRIMARY KEY REFERENCES event, body text, reader int);
    SELECT lu.add_population('event', 'digest', 'digest', parent => 'event', local => true,
        query => 'SELECT id AS event_id, e.body, pg_backend_pid() AS reader FROM event e JOIN remote.event USING (id)')});
use_file('second');
is($session->value("$sync; SELECT body, reader = pg_backend_pid() FROM digest"),
    'second|f', 'a parallel worker shows a local query the rows of lower orders');
$session->value(q{SELECT lu.drop_population('event', 'digest'); DROP TABLE digest});

sub cancels {
    my ($name) = @_;
    my $reading = q{pg_stat_activity WHERE backend_type LIKE '% worker' AND state = 'active'};
    $session->start($sync);
    await($target, "count(*) = 1 FROM $reading");
    $target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
    like($session->finish, qr/57014/, "a cancel ends $name");
    return ok(await($target, "count(*) = 0 FROM $reading"), 'and its worker');
}

# Nobody ever opens the other end, so the wrapper blocks.
mkfifo("$folder/pipe.csv", 0600) or die "mkfifo: $!";
use_file('pipe');
$session->value(qq{
    CREATE FOREIGN TABLE remote.piped (id int, at timestamptz) SERVER files OPTIONS (program 'cat $folder/pipe.csv')});
for my $tables ('remote.event', 'remote.event, extra', 'remote.piped', 'remote.piped, extra') {
    use_query('NULL', $tables);
    cancels("a read of $tables");
}
use_query('extra()', 'remote.event');
cancels('a read with a function');
$session->value(q{SELECT lu.alter_population('event', 'event', local => true)});
cancels('a local query that names a foreign table');
use_file('first');
is(synced('body'), 'kept', 'which otherwise gives its rows');
$session->value(q{SELECT lu.alter_population('event', 'event', local => false)});

use_query('e.body', 'remote.event, extra e');
use_file('bad');
my $log_start = -s $target->logfile;
$session->value("DO \$\$BEGIN PERFORM lu.sync('event', 1); EXCEPTION WHEN invalid_datetime_format THEN END\$\$");
unlike(slurp_file($target->logfile, $log_start), qr/never/, 'a parallel worker passes its error on, and logs no value');

use_query('body', 'remote.event');
use_file('bad');
like($session->error($sync), qr/22007: .*"never".*line 1.*server "files".*population "event"/s, 'a wrapper\'s error');
use_file('second');
is(synced('body'), 'second', 'and the sync after it');

$session->value(q{
    CREATE TEMP TABLE mine AS SELECT 'temporary' AS body;
    CREATE FUNCTION mine() RETURNS text LANGUAGE plpgsql
        AS 'BEGIN RETURN body FROM pg_temp.mine; EXCEPTION WHEN OTHERS THEN RETURN SQLERRM; END'});
use_query('mine()', 'remote.event');
is(synced('body'), 'temporary', 'a function finds the caller\'s temporary table');

like(
    $session->error(q{
        CREATE SCHEMA other;
        CREATE FOREIGN TABLE other.event (id int) SERVER files OPTIONS (filename 'unused');
        SELECT lu.drop_unit('event');
        SELECT lu.create_unit('event', 'event', 'files')}),
    qr/42P09: .*"other", "remote".*source_schema/s,
    'several tables of that name are an error that names them');
$session->quit;

done_testing();
