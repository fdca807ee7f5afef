# A cancel while libpq waits for a Kerberos or LDAP server. Both are sockets of this test, which never answer.
use strict;
use warnings;

use IO::Select;
use IO::Socket::INET;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($configuration) = run_command([ 'pg_config', '--configure' ]);
plan(skip_all => 'PostgreSQL is built without Kerberos or LDAP') if grep { $configuration !~ /--with-$_/ } qw(gssapi ldap);

my $silent = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => SOMAXCONN) or die "listen: $!";
my $address = '127.0.0.1:' . $silent->sockport;
my $folder = PostgreSQL::Test::Utils::tempdir();
# Each server gets a second or more, so these are more than the test would wait for.
my $servers = $PostgreSQL::Test::Utils::timeout_default;
my $kdcs = join "\n", ("kdc = $address") x $servers;
append_to_file("$folder/services", "[listed]\n" . "ldap://$address/dc=test?description?one?(cn=shop)\n" x $servers);
append_to_file("$folder/krb5.conf", <<~"CONF");
    [libdefaults]
    default_realm = TEST
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    qualify_shortname = ""
    udp_preference_limit = 1
    [realms]
    TEST = {
    $kdcs
    }
    CONF

# A credential cache of version 4, with a made-up ticket that libpq will ask to exchange for the source's.
sub principal { return pack('NN(N/a*)*', 1, scalar @_, 'TEST', @_) }
sub der { return pack('CC/a*', $_[0], join '', @_[ 1 .. $#_ ]) }
sub fields { return der(0x30, map { defined $_[$_] ? der(0xa0 + $_, $_[$_]) : () } 0 .. $#_) }
my $aes128 = 17;
my $ticket = der(0x61, fields(
    der(2, "\5"), der(0x1b, 'TEST'), fields(der(2, "\1"), der(0x30, map { der(0x1b, $_) } qw(krbtgt TEST))),
    fields(der(2, chr $aes128), undef, der(4, 'x' x 32))));
append_to_file("$folder/tickets", pack('nn', 0x504, 0) . principal('reader') x 2 . principal(qw(krbtgt TEST))
      . pack('n N/a* N4 C N3 (N/a*)2', $aes128, 'k' x 16, time, time, time + 86400, 0, 0, 0, 0, 0, $ticket, ''));

my $source = start_node('source', conf => "listen_addresses = '127.0.0.1'");
my $target = do {
    local @ENV{qw(PGSERVICEFILE KRB5_CONFIG KRB5CCNAME)} = map { "$folder/$_" } qw(services krb5.conf tickets);
    start_node('target');
};
$_->safe_psql('postgres', 'CREATE TABLE item (id int PRIMARY KEY)') for $source, $target;
$source->safe_psql('postgres', 'INSERT INTO item VALUES (1)');
$target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, $_, $source) for qw(prod ldap);
add_server($target, 'kerberos', $source, host => '127.0.0.1');
$target->safe_psql('postgres', q{
    ALTER SERVER kerberos OPTIONS (gssencmode 'prefer');
    ALTER SERVER ldap OPTIONS (service 'listed');
    SELECT lu.create_unit('item', 'item', 'prod')});

my $session = LuSession->new($target);
my $sync = q{SELECT fetched FROM lu.sync('item', 1)};
my $kept = q{SELECT pid FROM pg_stat_activity WHERE application_name = 'lu_population' ORDER BY backend_start DESC LIMIT 1};
$session->value($sync);
my $connection = $source->safe_psql('postgres', $kept);

# Returns the connection on which libpq waits.
sub stop_login {
    my ($server, $stop) = @_;
    $session->start("SELECT lu.alter_unit('item', source => '$server') \\; $sync");
    IO::Select->new($silent)->can_read($PostgreSQL::Test::Utils::timeout_default) or die "nobody asked for $server";
    my $asker = $silent->accept;
    $asker->sysread(my $request, 65536);
    $target->safe_psql('postgres', "SELECT pg_${stop}_backend(" . $session->pid . ')');
    return $asker;
}

sub is_closed {
    my ($socket) = @_;
    while (IO::Select->new($socket)->can_read($PostgreSQL::Test::Utils::timeout_default)) {
        return 1 unless $socket->sysread(my $bytes, 65536);
    }
    return 0;
}

for my $server (qw(kerberos ldap)) {
    $target->safe_psql('postgres', 'DELETE FROM item');
    my $asker = stop_login($server, 'cancel');
    like($session->finish, qr/57014: .*user request/, "a cancel ends the wait for $server");
    is($session->value('TABLE item'), '', 'with nothing written');
    ok(is_closed($asker), 'and its connection');
    $silent->accept while IO::Select->new($silent)->can_read(0);
    is($session->value($sync), 1, 'the next sync works');
    is($source->safe_psql('postgres', $kept), $connection, 'on the connection that the session had kept');
}

my $asker = stop_login('kerberos', 'terminate');
like($session->last_words, qr/57P01/, 'so does the end of the session');

done_testing();
