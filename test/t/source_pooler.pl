# PgBouncer in transaction mode, with a single connection to the source.
use strict;
use warnings;

use IPC::Run;
use LuGates;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $pgbouncer = program_or_skip('pgbouncer');
my ($source, $target) = start_pair();
create_shop($source, $target);

my $folder = PostgreSQL::Test::Utils::tempdir_short();
my ($host, $port) = ($source->host, $source->port);
my $user = $source->safe_psql('postgres', 'SELECT current_user');
append_to_file("$folder/users", qq{"$user" ""\n});
append_to_file("$folder/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port
[pgbouncer]
listen_port = $port
unix_socket_dir = $folder
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 1
END
my $log = '';
my $pooler = IPC::Run::start([ $pgbouncer, "$folder/pgbouncer.ini" ], '2>', \$log);
END { local $?; $pooler->kill_kill if $pooler }
my $through_pooler = "host=$folder port=$port dbname=postgres";
$pooler->pump until $log =~ /process up/;

add_server($target, 'pooled', $source, host => $folder);
define_shop($target, 'pooled');
my $session_state = q{
    SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements), array_agg(setting ORDER BY name)
    FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'};
my $untouched = $source->safe_psql('postgres', $session_state, connstr => $through_pooler);

my @sessions = map { LuSession->new($target) } 1 .. 2;
$sessions[1]->value('SET lu.max_parallel_sync_same_order = 4');
for my $session (@sessions, @sessions) {
    change_source($source);
    $session->value("$SYNC; $SYNC");
    is(contents($target), contents($source), 'two sessions take turns on the one connection');
}
$sessions[0]->value(q{SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'});
is($sessions[0]->value(q{SELECT lu.source_ids('shop', $$timestamptz '01/02/2024' = '2024-01-31 15:00+00'$$)}),
    '{1}', 'each transaction gets the caller\'s time zone and date order');
change_source($source);
$sessions[0]->value(q{SELECT lu.load('pooled', 'public', when_not_empty => 'replace', slices => 2, min_slice_rows => 100)});
is(contents($target), contents($source), 'so do the slices of a load');
is(worker_count($target), 0, 'no worker waits for a second connection');
is($source->safe_psql('postgres', $session_state, connstr => $through_pooler),
    $untouched, 'no setting or statement is left for the pool\'s other clients');

change_source($source);
my $before = stored_state($target);
my $keeper = close_gates($source, $INVOICE_GATE);
$sessions[0]->start($SYNC);
await_waiting($source, 1);
$target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $sessions[0]->pid . ')');
like($sessions[0]->finish, qr/57014/, 'a sync is cancelled');
ok(await_waiting($source, 0), 'which stops the query behind the pooler');
is(stored_state($target), $before, 'the target is unchanged');
$keeper->quit;
$sessions[0]->value($SYNC);
is(contents($target), contents($source), 'the next sync works');

change_source($source);
my $job = $sessions[0]->value(q{SELECT lu.start_load('pooled', 'public', when_not_empty => 'merge')});
is($sessions[0]->value("SELECT state FROM lu.wait_for_job($job)"), 'done', 'a background load needs only one connection');
is(contents($target), contents($source), 'and is exact');
like($sessions[0]->error(q{SELECT lu.start_follow('pooled', schema => 'public', when_not_empty => 'mirror')}),
    qr/0A000: .* through a pooler/, 'a follow is refused');
$_->quit for @sessions;

done_testing();
