# Servers for TAP tests.
#
#   use LuTest;
#   my ($source, $target) = start_pair(conf => 'max_worker_processes = 4');
#   $_->safe_psql('postgres', 'CREATE TABLE ...') for $source, $target;
#
# Both use the database "postgres". The target has lu_population, and a server "prod" that leads to the source.
package LuTest;

use strict;
use warnings;

use Exporter 'import';
use File::Spec;
use List::Util 'first';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

our @EXPORT = qw(start_node start_pair add_server await_exit program_or_skip extension_or_skip data_or_skip);

# Options: conf (lines for postgresql.conf) and init (arguments of PostgreSQL::Test::Cluster::init).
sub start_node {
    my ($name, %options) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name);
    $node->init(extra => [ '--encoding=UTF8', '--no-locale' ], @{ $options{init} // [] });
    $node->append_conf('postgresql.conf', $options{conf} // '');
    $node->start;
    return $node;
}

# Takes the options of start_node, for both nodes.
sub start_pair {
    my (%options) = @_;
    my ($source, $target) = map { start_node($_, %options) } qw(source target);
    $target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
    add_server($target, 'prod', $source);
    return ($source, $target);
}

# Adds a server that leads to the node $source, and a mapping. Options: wrapper, and the server's host, port and dbname.
sub add_server {
    my ($target, $name, $source, %given) = @_;
    my %options = (wrapper => 'postgres_fdw', host => $source->host, port => $source->port, dbname => 'postgres', %given);
    $target->safe_psql('postgres', qq{
        CREATE SERVER $name FOREIGN DATA WRAPPER $options{wrapper}
            OPTIONS (host '$options{host}', port '$options{port}', dbname '$options{dbname}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER $name});
    return;
}

# Whether the process ends. Whoever adopts an orphan may be slow to collect it.
sub await_exit {
    my ($process) = @_;
    for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
        return 1 if (eval { slurp_file("/proc/$process/status") } // '') !~ /^State:\s+[^Z\s]/m;
        usleep(100_000);
    }
    return 0;
}

# The next three skip the whole test when something is missing, so call them before the first assertion.

# Returns the program's path.
sub program_or_skip {
    my ($name) = @_;
    my $path = first { -x } map { "$_/$name" } File::Spec->path, '/usr/sbin';
    return $path // plan(skip_all => "$name is not installed");
}

sub extension_or_skip {
    my ($name) = @_;
    plan(skip_all => 'mysql_fdw loads its client library in a way that AddressSanitizer refuses')
      if $name eq 'mysql_fdw' && $ENV{LU_PRELOAD};
    my ($share) = run_command([ 'pg_config', '--sharedir' ]);
    plan(skip_all => "the extension $name is not installed") unless -f "$share/extension/$name.control";
    return;
}

# Returns the folder of a sample database, such as "pagila".
sub data_or_skip {
    my ($name) = @_;
    my $folder = "$ENV{LU_DATA}/$name";
    plan(skip_all => "the sample database $name is not in LU_DATA (by default ../shared/data)") unless -d $folder;
    return $folder;
}

1;
