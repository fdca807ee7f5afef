# The source schema of each sync case loads row for row, or fails as it must.
use strict;
use warnings;

use LuLoad;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my %refusals = (rls_source => qr/42501.*row-level security.*app\.orders/s);

my ($source, $target) = start_pair();
add_server($target, 'restricted', $source);
$target->safe_psql('postgres', q{ALTER USER MAPPING FOR CURRENT_USER SERVER restricted OPTIONS (ADD user 'lu_case_reader')});
my ($on_source, $on_target) = map { LuSession->new($_) } $source, $target;

for my $folder (glob 'test/cases/*/') {
    my ($case) = $folder =~ m{([^/]+)/\z} or next;
    next unless -f "$folder/schema.sql";
    my $schema = 'DROP SCHEMA IF EXISTS app CASCADE;' . slurp_file("$folder/schema.sql");
    $on_source->value($schema . slurp_file("$folder/data.sql"));
    $on_source->value(slurp_file("$folder/change.sql")) if $case eq 'rls_source';    # which adds its policy
    $on_target->value($schema);
    my $load = sprintf q{SELECT FROM lu.load('%s', 'app'}, $case eq 'rls_source' ? 'restricted' : 'prod';
    if ($refusals{$case}) {
        like($on_target->error("$load)"), $refusals{$case}, "$case is refused");
        is($on_target->value(all_rows('app')), '', "$case: the tables stay empty");
        next;
    }
    for my $mode (qw(error merge replace)) {
        $on_target->value("$load, when_not_empty => '$mode', slices => 2, min_slice_rows => 1)");
        is($on_target->value(all_rows('app')), $on_source->value(all_rows('app')) || die("$case has no rows"), "$case, '$mode'");
    }
    passes_amcheck($target, 'app');
}
$_->quit for $on_source, $on_target;

done_testing();
