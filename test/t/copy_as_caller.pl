# lu_copy for the caller of the tests. If that is root, the server's user can read none of the caller's files.
use strict;
use warnings;

use File::Temp 'tempdir';
use IO::Socket::INET;
use LuCopy;
use PostgreSQL::Test::Utils;
use Test::More;

my ($server, $home) = map { tempdir(CLEANUP => 1) } 1, 2;
my @as_server = $> ? () : ('setpriv', '--reuid=nobody', '--regid=' . (getpwnam 'nobody')[3], '--clear-groups');
my $caller = getpwuid $>;
my $port = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1)->sockport;
umask 077;

# The source wants a certificate and a password, and the role has the caller's name.
chdir $server or die;
system_or_bail(qw(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=127.0.0.1),
    qw(-keyout key -out certificate));
mkdir "$home/.postgresql";
system_or_bail('cp', @$_) for [ 'key', "$home/my key" ], [ 'certificate', "$home/ca" ], [ 'certificate', "$home/.postgresql/postgresql.crt" ];
system_or_bail(qw(chown -R nobody), $server) if @as_server;
system_or_bail(@as_server, qw(initdb -D data -U admin -A trust -E UTF8 --no-locale --no-sync));
append_to_file('data/postgresql.conf', qq{
    listen_addresses = '127.0.0.1'\nport = $port\nunix_socket_directories = '$server'\nfsync = off
    ssl = on\nssl_cert_file = '../certificate'\nssl_ca_file = '../certificate'\nssl_key_file = '../key'\n});
truncate 'data/pg_hba.conf', 0;
append_to_file('data/pg_hba.conf', "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n");
system_or_bail(@as_server, qw(pg_ctl start -D data -l log));
END { local $?; chdir '/'; system @as_server, qw(pg_ctl stop -m immediate -D), "$server/data" if $server }
system_or_bail(qw(psql -X -v ON_ERROR_STOP=1 -U admin -d postgres -h), $server, '-p', $port, '-c', qq{
    CREATE ROLE "$caller" LOGIN PASSWORD 'sesame' IN ROLE pg_read_all_data;
    CREATE TABLE customer (id int PRIMARY KEY, email text); INSERT INTO customer VALUES (1, 'ada\@real.test')});

chdir $home or die;
append_to_file('.pgpass', "127.0.0.1:$port:*:$caller:sesame\n");
append_to_file('masks.sql', q{SELECT lu.mask_column('customer', 'email', 'email');});
append_to_file('subset.sql', q{\include masks.sql
    COPY (SELECT) TO PROGRAM 'echo "$(id -un) ${UNRELATED-unset}" >user';
    SELECT 'server: ' || pg_read_file('user');
    SELECT FROM lu.load('source', schemas => '*')});
my ($status, $dump, $errors) = lu_copy({ HOME => $home, TMPDIR => $home, PGSSLROOTCERT => 'ca', UNRELATED => 'secret' },
    '--source', "postgresql://127.0.0.1:$port/postgres?sslmode=verify-full&sslkey=my%20key", qw(--script subset.sql --output -));
is($status, 0, "it logs in with the caller's name, password file and certificates") or diag($errors);
like($dump, qr/^1\t\S+\@example\.com$/m, 'and writes the dump to standard output');
my $user = @as_server ? 'nobody' : $caller;
like($errors, qr/server: \Q$user\E unset/, "the server runs as $user, without the caller's other variables");

done_testing();
