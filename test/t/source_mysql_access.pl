# Who may log in to MySQL or MariaDB and how: TLS, roles that are not superusers, and what the client must not do.
use strict;
use warnings;

use IO::Socket::INET;
use LuMariaDB;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

mariadb_or_skip();
my $openssl = program_or_skip('openssl');
my $folder = PostgreSQL::Test::Utils::tempdir_short();

sub make_certificate {
    my ($name, @options) = @_;
    return system_or_bail($openssl, qw(req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256),
        -subj => "/CN=$name", -keyout => "$folder/$name.key", -out => "$folder/$name.crt", @options);
}
make_certificate($_) for qw(authority stranger);
make_certificate($_, -CA => "$folder/authority.crt", -CAkey => "$folder/authority.key", -addext => "subjectAltName=DNS:$_",
    -addext => 'basicConstraints=CA:FALSE') for qw(localhost client);

start_mariadb("--ssl-ca=$folder/authority.crt", "--ssl-cert=$folder/localhost.crt", "--ssl-key=$folder/localhost.key");
mariadb(q{
    CREATE DATABASE shop;
    CREATE TABLE shop.item (id int PRIMARY KEY);
    INSERT INTO shop.item VALUES (1);
    CREATE VIEW shop.slow AS SELECT id FROM shop.item WHERE SLEEP(600 + id) = 1;
    CREATE USER encrypted IDENTIFIED BY 'secret' REQUIRE SSL;
    CREATE USER certified IDENTIFIED BY 'secret' REQUIRE X509;
    CREATE USER open;
    GRANT SELECT ON shop.* TO encrypted, certified, open});

append_to_file("$folder/$_", "[client]\npassword=secret\n") for qw(.my.cnf my.cnf);
my $target = do {
    local @ENV{qw(HOME MYSQL_HOME MARIADB_HOME MYSQL_PWD)} = (($folder) x 3, 'secret');
    start_node('target');
};
$target->safe_psql('postgres', q{
    CREATE EXTENSION lu_population;
    CREATE ROLE tester;
    GRANT USAGE ON FOREIGN DATA WRAPPER lu_mysql TO tester;
    GRANT USAGE ON SCHEMA lu TO tester;
    CREATE TABLE item (id int PRIMARY KEY);
    ALTER TABLE item OWNER TO tester});
my $session = LuSession->new($target);

# Returns the error of adding the source and loading from it, and keeps nothing.
sub attempt {
    my ($login, $parameters, $host) = @_;
    my $uri = mariadb_uri('shop', $login) =~ s/127\.0\.0\.1/$host \/\/ $&/er . ($parameters ? "?$parameters" : '');
    my $error = $session->error(qq{BEGIN; DO \$\$ BEGIN
        PERFORM lu.add_source('maria', '$uri'); PERFORM lu.load('maria', 'public'); ASSERT EXISTS (TABLE item); END \$\$});
    $session->value('ROLLBACK');
    return $error;
}

my $trusted = "sslrootcert=$folder/authority.crt";
my $certificate = "sslcert=$folder/client.crt&sslkey=$folder/client.key";
my $denied = qr/08001: .*Access denied/s;
my $untrusted = qr/08001: .*(certificate|SSL)/s;

is(attempt('encrypted:secret'), '', 'TLS is used where the source has it');
like(attempt('encrypted:secret', 'sslmode=disable'), $denied, 'unless it is disabled');
is(attempt('encrypted:secret', $_), '', $_ =~ s/$folder//r) for 'sslmode=require', 'ssl-mode=REQUIRED', "sslmode=verify-ca&$trusted";
like(attempt(undef, "$_&sslrootcert=$folder/stranger.crt", 'localhost'), $untrusted, "$_ refuses another authority")
  for 'sslmode=verify-ca', 'sslmode=verify-full', 'connect_timeout=60';
like(attempt(undef, 'sslmode=verify-full', 'localhost'), $untrusted, 'the system does not know the authority');
is(attempt(undef, "sslmode=verify-full&$trusted", 'localhost'), '', 'verify-full accepts the name in the certificate');
like(attempt(undef, "sslmode=verify-full&$trusted"), $untrusted, 'and no other');
like(attempt(undef, "sslrootcert=$folder/absent"), qr/08001/, 'a missing file is an error');
like(attempt('certified:secret'), $denied, 'an account that needs a certificate');
is(attempt('certified:secret', $certificate), '', 'gets one');

$session->value("SELECT lu.add_source('tls', '@{[ mariadb_uri('shop', 'encrypted:secret') ]}'); CREATE SCHEMA shop; CREATE TABLE shop.slow (id int)");
$session->start("SELECT lu.load('tls', tables => '{shop.slow}', workers => 0)");
my $sleepers = "SELECT count(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `id` FROM `shop`.`slow`%'";
await_mariadb($sleepers);
$target->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $session->pid . ')');
like($session->finish, qr/57014/, 'a cancel ends a wait under TLS');
ok(await_mariadb("SELECT ($sleepers) = 0"), 'and the statement at the source');

like(attempt('reader'), $denied, 'no password comes from an option file or the environment');
my $socket = 'socket=' . mariadb_socket();
is(attempt('open'), '', 'a superuser needs no password');
is(attempt(undef, $socket), '', 'and may use a socket');

$session->value('SET ROLE tester');
is(attempt(), '', 'another role connects with TCP and a password');
like(attempt('open'), qr/2F003: a password is required/, 'not without the password');
like(attempt('open:made-up'), $denied, 'nor with one that the account lacks');
like(attempt(undef, $socket), qr/2F003: TCP and a password/, 'nor on a socket');
like(attempt('certified:secret', $certificate), qr/42501: only a superuser/, 'and cannot name a certificate');
$session->value('RESET ROLE');

kill_mariadb();
start_mariadb(is_mysql() ? '--tls-version=' : '--skip-ssl');
my @queries = mariadb_queries(sub {
    like(attempt('reader:wrong', $_), qr/08001: .*does not offer TLS/s, 'a source without TLS gets no password')
      for 'sslmode=require', $trusted, 'sslmode=verify-full';
});
is_deeply([ grep { /SET NAMES|item/ } @queries ], [], 'and no statement');
is(attempt(), '', 'but by default it is read');
is(attempt(undef, "sslmode=prefer&$trusted"), '', 'also beside an authority');

# A source can ask for a file in answer to any query. This one passes on MariaDB's greeting, to see what the login offers.
sub read_packet {
    read($_[0], my $header, 4) == 4 or die 'no packet';
    read($_[0], my $payload, unpack('V', $header) & 0xFFFFFF);
    return $header . $payload;
}
my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1, Timeout => $PostgreSQL::Test::Utils::timeout_default);
$session->start("SELECT lu.add_source('mock', 'mysql://reader:secret\@127.0.0.1:" . $listener->sockport . "/shop')");
my $client = $listener->accept or die 'no connection';
print {$client} read_packet(IO::Socket::INET->new('127.0.0.1:' . mariadb_port()));
my ($LOCAL_FILES, $PROTOCOL_41) = (0x80, 0x200);
is(unpack('x4 V', read_packet($client)) & ($LOCAL_FILES | $PROTOCOL_41), $PROTOCOL_41, 'LOAD DATA LOCAL is off');
close $_ for $listener, $client;
$session->finish;
$session->quit;

# The loader takes this empty file for the client library.
append_to_file("$folder/libmariadb.so.3", '');
{
    local $ENV{LD_LIBRARY_PATH} = $folder;
    $target->stop;
    $target->start;
}
$session = LuSession->new($target);
like(attempt(), qr/58P01: could not load libmariadb3.*Install the package libmariadb3/s, 'a missing library is named');
is($session->value('SELECT count(*) FROM lu.units'), 0, 'and the rest of the extension works without it');
$session->quit;

done_testing();
