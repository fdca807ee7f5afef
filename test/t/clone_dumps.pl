# A clone dumps as its source does: for every kind of object, and for the source of each sync case.
use strict;
use warnings;

use LuSameDump;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
$node->safe_psql('postgres', 'CREATE DATABASE kinds; CREATE DATABASE cases');

$node->safe_psql('kinds', slurp_file('test/t/lib/every_kind.sql'));
clones_exactly($node, 'kinds', 'every kind of object');

# One database holds them all, each after its changes and in a schema of its own, since a clone costs more than a case.
my @cases = map { m{([^/]+)/schema\.sql\z} } glob 'test/cases/*/schema.sql';
cmp_ok(scalar @cases, '>=', 20, 'there are cases');
$node->safe_psql('cases', join ";\n", map {
    my $case = $_;
    (map { slurp_file($_) } grep { -f } map { glob "test/cases/$case/$_.sql" } qw(schema data change*)),
      "ALTER SCHEMA app RENAME TO $case"
} @cases);
clones_exactly($node, 'cases', 'the cases');

done_testing();
