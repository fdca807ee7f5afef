# Host names, with a name service that is slow or knows nothing.
use strict;
use warnings;

use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir();
system_or_bail(program_or_skip('gcc'), qw(-shared -fPIC -D_GNU_SOURCE test/t/lib/name_service.c -ldl -o), "$folder/names.so");
my $source = start_node('source', conf => "listen_addresses = '127.0.0.1'");
my $port = $source->port;
append_to_file("$folder/services", "[good]\nhost=source.test\nport=$port\n");
my $target = do {
    local @ENV{qw(LD_PRELOAD PGSERVICEFILE LU_NAME_GATE)} = map { "$folder/$_" } qw(names.so services gate);
    start_node('target');
};
$_->safe_psql('postgres', 'CREATE TABLE item (id int PRIMARY KEY)') for $source, $target;
$source->safe_psql('postgres', 'INSERT INTO item VALUES (1)');
$target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, 'prod', $source);
my $session = LuSession->new($target);
$session->value(q{SELECT lu.create_unit('item', 'item', 'prod')});

my $servers = 0;

# Returns a statement that syncs from a new server with these options.
sub sync_from {
    my ($options) = @_;
    my $server = 'named' . ++$servers;
    $target->safe_psql('postgres', qq{
        CREATE SERVER $server FOREIGN DATA WRAPPER postgres_fdw OPTIONS (dbname 'postgres', $options);
        CREATE USER MAPPING FOR CURRENT_USER SERVER $server});
    return "SELECT lu.alter_unit('item', source => '$server') \\; SELECT 'fetched ' || fetched FROM lu.sync('item', 1)";
}

sub connects { return like($session->value(sync_from($_[0])), qr/fetched 1/, $_[1]) }

connects("host 'source.test', port '$port'", 'each address of a name is tried');
connects("host 'unknown.test,source.test', port '1,$port'", 'an unknown name is skipped, with its port');
connects("host 'unknown.test,@{[ $source->host ]}', port '$port'", 'a socket may follow a name');
connects("host 'unknown.test', hostaddr '127.0.0.1', port '$port'", 'a name with an address is not looked up');
connects("service 'good'", 'a service may name the host');
like($session->error(sync_from("host '$_', port '$port', target_session_attrs 'standby'")),
    qr/08001: .*could not translate host name "unknown.test"/s, "an unknown name in $_ is reported")
  for 'unknown.test', 'unknown.test,source.test';
like($session->error(sync_from("host 'source.test', port '1,2'")), qr/08001: .*2 port numbers to 1 hosts/s, 'unequal lists');

# Stops the session while it looks up a slow name, and then lets the lookup return.
sub stop_lookup {
    my ($hosts, $stop) = @_;
    my $log_start = -s $target->logfile;
    append_to_file("$folder/gate", '');
    $session->start(sync_from("host '$hosts', port '$port', connect_timeout '0'"));
    $target->wait_for_log(qr/process ${\ $session->pid} looks up a slow name/, $log_start);
    $target->safe_psql('postgres', "SELECT $stop(" . $session->pid . ')');
    return unlink "$folder/gate";
}

$session->value('DELETE FROM item');
for my $hosts ('slow.source.test', 'slow.unknown.test', 'unknown.test,slow.source.test') {
    stop_lookup($hosts, 'pg_cancel_backend');
    like($session->finish, qr/57014: .*user request/, "a cancel is raised when the lookup of $hosts returns");
    is($session->value('TABLE item'), '', 'with nothing written');
}
connects("host 'source.test', port '$port'", 'the next sync works');

stop_lookup('slow.unknown.test', 'pg_terminate_backend');
like($session->last_words, qr/57P01/, 'a session that was terminated ends when the lookup returns');

done_testing();
