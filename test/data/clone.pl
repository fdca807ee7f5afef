# Clones of Pagila and Chinook dump as their sources do.
use strict;
use warnings;

use LuSameDump;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($pagila, $chinook) = map { data_or_skip($_) } qw(pagila chinook);
my %files = (pagila => [ "$pagila/schema.sql", "$pagila/data.sql" ], chinook => ["$chinook/chinook.sql"]);
my $node = start_node('main');
# Dumps name this role as the owner.
$node->safe_psql('postgres', 'CREATE ROLE postgres') if $node->safe_psql('postgres', 'SELECT user') ne 'postgres';

for my $sample (sort keys %files) {
    $node->safe_psql('postgres', "CREATE DATABASE $sample");
    $node->safe_psql($sample, slurp_file($_)) for @{ $files{$sample} };
    clones_exactly($node, $sample, $sample);
}

done_testing();
