# Foreign tables are read in a worker, or by the caller where a worker would not see the same.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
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
is(synced($exact), '2024-01-01 18:00:00|t', 'the caller reads the same, whatever the client\'s encoding');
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
is(synced('body, reader = pg_backend_pid()'), 'north|t', 'a worker that would wait for the caller hands the task back');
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
is(synced('(SELECT sum(length(body)) FROM line)'), 3_000_000, 'the caller reads more rows than fit in memory');
$session->value(q{SELECT lu.drop_population('event', 'line'); DROP TABLE line; TRUNCATE extra; INSERT INTO extra VALUES ('kept')});

$session->value(q{CREATE SEQUENCE counter; SELECT nextval('counter')});
use_query(q{currval('public.counter')::text}, 'remote.event, extra');
is(synced('body, reader = pg_backend_pid()'), '1|t', 'a query finds the state of the caller\'s session');

$session->value(q{
    CREATE EXTENSION dblink;
    SELECT dblink_connect('mine', format('host=%s port=%s dbname=postgres', current_setting('unix_socket_directories'), current_setting('port')))});
use_query(q{(SELECT word FROM dblink('mine', 'SELECT ''linked''') AS d (word text))}, 'remote.event, extra');
is(synced('body'), 'linked', 'such as its named connection');

use_query('body', 'remote.event');
$session->value(q{
    CREATE TABLE digest (event_id int PRIMARY KEY REFERENCES event, body text);
    SELECT lu.add_population('event', 'digest', 'digest', parent => 'event', local => true,
        query => 'SELECT id AS event_id, e.body FROM event e JOIN remote.event USING (id)')});
use_file('second');
is($session->value("$sync; SELECT body FROM digest"), 'second', 'a local query joins a foreign table to the rows of lower orders');
$session->value(q{SELECT lu.drop_population('event', 'digest'); DROP TABLE digest});

use_query('e.body', 'remote.event, extra e');
use_file('bad');
my $log_start = -s $target->logfile;
$session->value("DO \$\$BEGIN PERFORM lu.sync('event', 1); EXCEPTION WHEN invalid_datetime_format THEN END\$\$");
unlike(slurp_file($target->logfile, $log_start), qr/never/, 'an error that is caught logs no value');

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
