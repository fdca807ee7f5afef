# The check behind "make lint" that keeps includes pointing downwards.
use strict;
use warnings;

use File::Path qw(make_path);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

sub verdict {
    my ($folder, $header) = @_;
    my $root = PostgreSQL::Test::Utils::tempdir();
    make_path("$root/$folder");
    append_to_file("$root/$folder/file.cpp", qq{// A comment.\n#include "$header"\n});
    my $passes = IPC::Run::run([ 'test/includes.sh', "$root/$folder/file.cpp" ], '>&', \my $output);
    return $passes ? 'passes' : $output;
}

is(verdict('sync', 'unit/model.hpp'), 'passes', 'a lower level');
is(verdict('sync', 'sync/sync.hpp'), 'passes', 'its own folder');
like(verdict('unit', 'sync/sync.hpp'), qr/file.cpp:2: unit\/ must not include sync\/sync.hpp/, 'a higher level');
like(verdict('sync', 'load/load.hpp'), qr/must not include/, 'its own level');
like(verdict('unit', 'unit/../sync/sync.hpp'), qr/is not named as/, 'a path that hides its folder');
like(verdict('plan', 'postgres.h'), qr/only pg\/ includes the server's headers/, "a server's header in pure code");
like(verdict('novel', 'core/base.hpp'), qr/has no level/, 'a new folder');

done_testing();
