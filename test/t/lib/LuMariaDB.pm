# One MariaDB server for a TAP test, or a MySQL server if LU_MYSQLD names its program.
#
#   mariadb_or_skip();
#   start_mariadb();                # takes more options for the server
#   mariadb('CREATE DATABASE shop');
#   $target->safe_psql('postgres', "SELECT lu.add_source('maria', '" . mariadb_uri('shop') . "')");
#
# mariadb() runs as root, on a socket in a private folder. On the loopback address, only "reader" can log in, with the
# password "secret" and the rights SELECT and SHOW VIEW.
package LuMariaDB;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use LuTest;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes 'usleep';

our @EXPORT = qw(mariadb_or_skip is_mysql start_mariadb kill_mariadb mariadb await_mariadb mariadb_queries mariadb_uri
  mariadb_port mariadb_socket add_mariadb_server);

my (@server_command, @client, $folder, $port, $server);
END { local $?; kill_mariadb() if $server }

sub is_mysql { return !!$ENV{LU_MYSQLD} }
sub mariadb_port { return $port }
sub mariadb_socket { return "$folder/socket" }

# Takes the database, and optionally "user:password".
sub mariadb_uri { return 'mysql://' . ($_[1] // 'reader:secret') . "\@127.0.0.1:$port/$_[0]" }

# Returns the client's command line.
sub mariadb_or_skip {
    my ($server_program, $client_program) = ($ENV{LU_MYSQLD} || program_or_skip('mariadbd'), program_or_skip('mariadb'));
    $folder = PostgreSQL::Test::Utils::tempdir_short();
    $port = PostgreSQL::Test::Cluster::get_free_port();
    @server_command = (
        $server_program, '--no-defaults', "--datadir=$folder/data", "--tmpdir=$folder", "--log-error=$folder/log",
        qw(--innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0 --skip-log-bin),
        qw(--innodb-use-native-aio=0 --innodb-flush-method=nosync --character-set-server=utf8mb4 --skip-name-resolve),
        is_mysql() ? qw(--innodb-redo-log-capacity=8M --mysqlx=0) : qw(--innodb-log-file-size=4M --debug-no-sync));
    return @client = ($client_program, '--no-defaults', '--default-character-set=utf8mb4', '--user=root', "--socket=$folder/socket");
}

sub create_system_tables {
    my @command = is_mysql() ? (@server_command, '--initialize-insecure') : (
        program_or_skip('mariadb-install-db'), @server_command[ 1 .. $#server_command ],
        qw(--auth-root-authentication-method=normal --skip-test-db));
    system_or_bail(@command);
    append_to_file("$folder/accounts.sql", <<~'SQL');
        DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
        CREATE USER IF NOT EXISTS reader IDENTIFIED BY 'secret';
        GRANT SELECT, SHOW VIEW ON *.* TO reader;
        SQL
    return;
}

# After kill_mariadb, it starts the same server again.
sub start_mariadb {
    my (@options) = @_;
    create_system_tables() unless -d "$folder/data";
    $server = IPC::Run::start([
        @server_command, "--socket=$folder/socket", '--bind-address=127.0.0.1', "--port=$port",
        "--init-file=$folder/accounts.sql", "--general-log-file=$folder/queries", @options ], '>', "$folder/out", '2>&1');
    return await_mariadb('SELECT 1');
}

sub kill_mariadb {
    attempt('FLUSH ENGINE LOGS') if ${^GLOBAL_PHASE} ne 'END';
    $server->signal('KILL');
    $server->finish;
    undef $server;
    unlink "$folder/socket.lock";
    return;
}

sub attempt {
    my ($sql) = @_;
    my $done = IPC::Run::run([ @client, '-Ns' ], '<', \$sql, '>', \my $output, '2>', \my $error);
    return ($done, $done ? $output =~ s/\n\z//r : $error);
}

# Returns the statements' output, and dies if they fail.
sub mariadb {
    my ($done, $output) = attempt(@_);
    return $done ? $output : die "MariaDB: $output";
}

sub await_mariadb {
    for (1 .. 20 * $PostgreSQL::Test::Utils::timeout_default) {
        # A client that cannot connect yet may exit before it has read its input, and then the attempt dies.
        return 1 if eval { (attempt(@_))[1] eq '1' };
        die 'the server has ended: ' . slurp_file("$folder/log") unless $server->pumpable;
        usleep(50_000);
    }
    die "never true: $_[0]";
}

# Runs the code, and returns the first line of each statement that the server has run meanwhile.
sub mariadb_queries {
    my ($code) = @_;
    mariadb('SET GLOBAL general_log = 1');
    my $start = -s "$folder/queries";
    $code->();
    my @queries = slurp_file("$folder/queries", $start) =~ /\d (?:Query|Execute)\t(.*)/g;
    mariadb('SET GLOBAL general_log = 0');
    return @queries;
}

# Adds "maria" as a server of mysql_fdw, for a test that has called extension_or_skip('mysql_fdw').
sub add_mariadb_server {
    my ($target) = @_;
    return $target->safe_psql('postgres', qq{
        CREATE EXTENSION mysql_fdw;
        CREATE SERVER maria FOREIGN DATA WRAPPER mysql_fdw OPTIONS (host '127.0.0.1', port '$port');
        CREATE USER MAPPING FOR CURRENT_USER SERVER maria OPTIONS (username 'reader', password 'secret')});
}

1;
