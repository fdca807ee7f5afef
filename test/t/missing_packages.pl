# On a machine with only a part of PostgreSQL, make installs or names the rest. Stand-ins play pg_config and apt.
use strict;
use warnings;

use Cwd 'abs_path';
use File::Path qw(make_path);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my ($major) = (run_command([qw(pg_config --version)]))[0] =~ /(\d+)/;
my ($real_pg_config) = run_command([ 'sh', '-c', 'command -v pg_config' ]);
my %file_of = (
    "postgresql-$major" => 'bin/postgres',
    "postgresql-server-dev-$major" => 'server/postgres.h',
    'libpq-dev' => 'include/libpq-fe.h');

sub add_program {
    my ($path, $script) = @_;
    append_to_file($path, "#!/bin/sh\n$script\n");
    chmod 0755, $path;
    return;
}

# Returns what make prints on a machine that lacks one package. The stand-in for apt-get fails, which ends the run.
sub make_without {
    my ($package, @goals) = @_;
    my $root = PostgreSQL::Test::Utils::tempdir();
    make_path(map { "$root/$_" } qw(bin server include));
    add_program("$root/$file_of{$_}", '') for grep { $_ ne $package } keys %file_of;
    add_program("$root/bin/pg_config", qq{
        case \$1 in
          --bindir) echo $root/bin ;;
          --includedir) echo $root/include ;;
          --includedir-server) echo $root/server ;;
          *) exec $real_pg_config "\$@" ;;
        esac});
    add_program("$root/bin/dpkg-query", qq{[ "\$4" = $package ] || printf installed});
    add_program("$root/bin/apt-get", 'exit 1');
    add_program("$root/bin/sudo", 'exit 1');
    local $ENV{PATH} = "$root/bin:$ENV{PATH}";
    delete local @ENV{qw(PG_CONFIG MAKEFLAGS)};
    IPC::Run::run([ 'make', @goals ], '>&', \my $output);
    return $output;
}

for my $package (sort keys %file_of) {
    like(make_without($package, $_), qr/^Installing with apt-get.*: \Q$package\E$/m, "make $_ installs $package")
      for qw(demo test bench);
}
like(make_without($_), qr/headers are missing: install \Q$_\E,/, "a plain make names $_")
  for "postgresql-server-dev-$major", 'libpq-dev';

# The commands of a build by a compiler that cannot find these headers.
sub build_without {
    my $root = PostgreSQL::Test::Utils::tempdir();
    add_program("$root/c++", join '', map { qq{case "\$*" in *" $_ "*) exit 1 ;; esac\n} } @_);
    delete local $ENV{MAKEFLAGS};
    IPC::Run::run([ qw(make --dry-run -C), $root, '-f', abs_path('Makefile'), "CXX=$root/c++" ], '>&', \my $output);
    return $output;
}

sub linked_without { return join ' ', build_without(@_) =~ / -l(crypto|z|deflate)\b/g }

is(linked_without(), 'crypto z deflate', 'make links the libraries that are installed');
is(linked_without('libdeflate.h'), 'crypto z', 'it does without libdeflate');
is(linked_without('zlib.h'), 'crypto', 'and without zlib');
like(build_without('zlib.h'), qr/no gzip: install zlib1g-dev/, 'of which it tells');
like(build_without('openssl/opensslv.h'), qr/headers are missing: install .*libssl-dev/, q{it names OpenSSL's package});

done_testing();
