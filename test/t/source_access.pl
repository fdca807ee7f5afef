# Finding a server, and who may connect to it.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $target) = start_pair(conf => "lu.worker_idle_timeout = '1h'");
my $password = 'not-to-be-shown';
$source->safe_psql('postgres', qq{
    CREATE TABLE item (id int PRIMARY KEY, seen_as text);
    INSERT INTO item VALUES (1);
    CREATE VIEW who AS SELECT id, current_user || ' ' || current_setting('application_name') AS seen_as FROM item;
    CREATE ROLE reader LOGIN PASSWORD '$password' IN ROLE pg_read_all_data;
    CREATE ROLE trusted LOGIN IN ROLE pg_read_all_data});
unlink $source->data_dir . '/pg_hba.conf';
$source->append_conf('pg_hba.conf', "local all reader scram-sha-256\nlocal all all trust");
$source->restart;
$target->safe_psql('postgres', q{
    SET log_statement = none;
    CREATE ROLE app;
    CREATE TABLE item (id int PRIMARY KEY, seen_as text);
    ALTER TABLE item OWNER TO app;
    GRANT CREATE ON SCHEMA public TO app});

my ($admin, $app) = map { LuSession->new($target) } 1 .. 2;
$admin->value('SET log_statement = none');
$app->value('SET ROLE app');

sub map_app {
    my ($options, $server) = (@_, 'prod');
    return $admin->value("DROP USER MAPPING IF EXISTS FOR app SERVER $server;
                          CREATE USER MAPPING FOR app SERVER $server OPTIONS ($options)");
}

my $define = q{SELECT lu.create_unit('item', 'item', 'prod', source_table => 'who')};
my $sync = q{SELECT FROM lu.sync('item', 1)};
sub seen_as { return $app->value("$sync; SELECT seen_as FROM item") }

like($app->error($define =~ s/prod/nowhere/r), qr/42704: server "nowhere" does not exist.*HINT/s, 'an unknown server');
like($app->error($define), qr/42501: permission denied for server "prod".*GRANT USAGE/s, 'no USAGE');
$admin->value('GRANT USAGE ON FOREIGN SERVER prod TO app');
like($app->error($define), qr/42704: role "app" has no user mapping.*CREATE USER MAPPING/s, 'no mapping');

map_app("user 'reader', password '$password'");
$app->value($define);
is(seen_as(), 'reader lu_population', 'an ordinary role reads with a password');

map_app("user 'trusted'");
like($app->error($sync), qr/2F003: .*must give a password/s, 'and not without one');
map_app("user 'trusted', password '$password'");
like($app->error($sync), qr/2F003: .*does not ask for a password/s, 'nor from a source that ignores it');
$admin->value('ALTER ROLE app SUPERUSER');
is(seen_as(), 'trusted lu_population', 'a superuser may');
$admin->value('ALTER ROLE app NOSUPERUSER');
like($app->error($sync), qr/2F003/, 'but that connection is of no use afterwards');
map_app("user 'trusted', password_required 'false'");
is(seen_as(), 'trusted lu_population', 'a superuser can waive the password');

map_app("user 'reader', password 'also-$password'");
my $refusal = $app->error($sync);
like($refusal, qr/08001: could not connect to server "prod".*password authentication failed/s, 'a wrong password');
unlike($refusal, qr/$password/, 'is not shown');

map_app("user 'reader', password '$password'");
is(seen_as(), 'reader lu_population', 'a changed mapping takes effect');
$admin->value(q{ALTER SERVER prod OPTIONS (ADD application_name 'mine', ADD fetch_size '5')});
is(seen_as(), 'reader mine', 'and so does a changed server, whose other options are left out');
$admin->value('REVOKE USAGE ON FOREIGN SERVER prod FROM app');
like($app->error($sync), qr/42501/, 'a kept connection does not outlive USAGE');

$admin->value('CREATE EXTENSION dblink; ALTER FOREIGN DATA WRAPPER dblink_fdw RENAME TO renamed');
add_server($target, 'linked', $source, wrapper => 'renamed');
$admin->value('GRANT USAGE ON FOREIGN SERVER linked TO app');
map_app("user 'reader', password '$password'", 'linked');
$app->value(q{SELECT lu.alter_unit('item', source => 'linked')});
is(seen_as(), 'reader lu_population', 'a dblink_fdw server works, under any name');

# Workers log in as the session's user, here a superuser, and are sent the password.
$admin->value(q{
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE numbers (id int) SERVER files OPTIONS (program 'echo 1');
    CREATE FOREIGN TABLE secrets (id int) SERVER files OPTIONS (program 'echo 1');
    GRANT USAGE ON FOREIGN SERVER files TO app;
    GRANT SELECT ON numbers TO app});
$app->value(q{
    CREATE TABLE found (id int PRIMARY KEY, seen_as text, reader int);
    CREATE FUNCTION rise() RETURNS text LANGUAGE plpgsql AS 'BEGIN RESET ROLE; RETURN current_user; END';
    SELECT lu.create_unit('found', 'found', 'files', source_table => 'numbers')});

sub find_with {
    return "SELECT lu.alter_population('found', 'found', source_table => '',
                query => 'SELECT id, $_[0] AS seen_as, pg_backend_pid() AS reader FROM $_[1]');
            SELECT FROM lu.sync('found', 1)";
}
$app->value(find_with('current_user::text', 'numbers'));
is($admin->value("SELECT seen_as FROM found WHERE reader IN (SELECT pid FROM $WORKERS)"), 'app', 'a worker runs a query as the unit\'s owner');
like($app->error(find_with('NULL', 'secrets')), qr/42501: permission denied for foreign table secrets/, 'with its rights');
like($app->error(find_with('rise()', 'numbers')), qr/42501: cannot set parameter "role"/, 'and no way to others');

$source->safe_psql('postgres', q{
    CREATE TABLE part AS SELECT 1 AS item_id;
    CREATE TABLE piece AS TABLE part;
    CREATE FUNCTION pass() RETURNS boolean SET lock_timeout = 0 RETURN pg_advisory_xact_lock_shared(1) IS NOT NULL});
$app->value("CREATE TABLE $_ (item_id int REFERENCES item); SELECT lu.add_population('item', '$_', '$_', 'item',
             source_filter => 'pass()')") for qw(part piece);
my $keeper = close_gates($source, 1);
$app->start("SET lu.max_parallel_sync_same_order = 2; $sync");
await_waiting($source, 2);
my @views = split /\n/, $admin->value(q{
    SELECT oid::regclass FROM pg_class WHERE relnamespace = 'lu'::regnamespace AND relkind IN ('r', 'v') ORDER BY 1});
my $shown = $admin->value(join ';', map { "TABLE $_" } @views, 'pg_stat_activity');
like($shown, qr/population "piece".*lu_population worker/, 'a superuser sees the workers of a sync');
unlike($shown . $source->safe_psql('postgres', 'TABLE pg_stat_activity'), qr/$password/, 'and no password in any view');
$keeper->quit;
is($app->finish, '', 'the sync ends well');

$source->stop;
like($app->error($sync), qr/08001: could not connect to server "linked".*HINT/s, 'a source that is down');
unlike(slurp_file($target->logfile), qr/$password/, 'no password is logged');
$_->quit for $admin, $app;

done_testing();
