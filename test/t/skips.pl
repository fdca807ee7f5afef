# With LU_FORBID_SKIPS, test/run.sh fails on a skip. It runs here in a checkout with no extension and made-up tests.
use strict;
use warnings;

use File::Path qw(make_path);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $root = PostgreSQL::Test::Utils::tempdir();
system_or_bail(qw(cp -R src test docs debian LICENSE META.json), glob('*.md *.control'), $root);
unlink glob "$root/test/{t,data}/*.pl";
append_to_file("$root/Makefile", "install:\n");
my %tests = (
    't/good' => q{pass 'a name may say # skip'; done_testing},
    't/whole' => q{plan skip_all => 'no program'},
    't/part' => q{pass; SKIP: { skip 'too old', 1 } done_testing},
    't/subtest' => q{subtest outer => sub { pass; subtest inner => sub { plan skip_all => 'no ICU' } }; done_testing},
    't/todo' => q{TODO: { local $TODO = 'later'; fail } done_testing},
    'data/sample' => q{plan skip_all => 'no sample'});
append_to_file("$root/test/$_.pl", "use PostgreSQL::Test::Utils; use Test::More; $tests{$_}") for keys %tests;
append_to_file("$root/unit.cpp", <<~'CPP');
    #include <gtest/gtest.h>
    TEST(Made, Good) { EXPECT_EQ(1 + 1, 2); }
    TEST(Made, Skipped) { GTEST_SKIP(); }
    TEST(Made, DISABLED_Off) { FAIL(); }
    CPP
append_to_file("$root/CMakeLists.txt", <<~'CMAKE');
    cmake_minimum_required(VERSION 3.20)
    project(made CXX)
    add_executable(unit_tests unit.cpp)
    target_link_libraries(unit_tests gtest_main gtest)
    CMAKE

# Returns the output, and then the exit status.
sub run_tests {
    my ($variables, @selections) = @_;
    delete local @ENV{qw(LU_FORBID_SKIPS LU_LEAVE_OUT LU_BUILD_DIR LU_CXXFLAGS CXX)};
    local %ENV = (%ENV, LU_DATA => "$root/samples", %$variables);
    IPC::Run::run([ "$root/test/run.sh", @selections ], '>&', \my $output);
    return $output . 'exit ' . ($? >> 8);
}

like(run_tests({}, qw(unit tap data)), qr/^2 passed, 0 failed, 7 skipped\nexit 0\z/m, 'by default a skip is only counted');

my %strict = (LU_FORBID_SKIPS => 1);
my $output = run_tests(\%strict, qw(unit tap data));
like($output, qr{^Failed: unit tap/part tap/subtest tap/todo tap/whole$}m, 'each kind of skip fails');
like($output, qr{^FAIL  tap/part\n.*too old}m, 'with its reason');
like($output, qr/^2 passed, 5 failed, 1 skipped\nexit 1\z/m, 'except for want of the folder of sample databases');

make_path("$root/samples");
$output = run_tests({ %strict, LU_LEAVE_OUT => 'tap/part tap/subtest tap/todo' }, qw(tap data));
like($output, qr{^Failed: tap/whole data/sample$}m, 'a list excuses only its tests, and an incomplete folder none');
like(run_tests({ %strict, LU_LEAVE_OUT => 'tap/whole' }, qw(tap/good tap/whole)),
    qr{^left out  tap/whole\n1 passed, 0 failed\nexit 0\z}m, 'a run passes without the listed tests, and names them');
like(run_tests({ LU_LEAVE_OUT => 'tap/gone' }, 'tap'), qr{tap/gone, which is no test\nexit 1\z}, 'a stale list fails');
like(run_tests({}, 'regress'), qr{no test matches regress\nexit 1\z}, 'and so does a suite with no tests');

done_testing();
