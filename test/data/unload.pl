# DuckDB reads an unload of Pagila by its manifest, and finds the source's counts and sums.
use strict;
use warnings;

use LuTest;
use LuUnload;
use PostgreSQL::Test::Utils;
use Test::More;

my $pagila = data_or_skip('pagila');
my $duckdb = program_or_skip('duckdb');
my $node = start_node('main');
# Dumps name this role as the owner.
$node->safe_psql('postgres', 'CREATE ROLE postgres') if $node->safe_psql('postgres', 'SELECT user') ne 'postgres';
$node->safe_psql('postgres', 'CREATE DATABASE pagila; CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
$node->safe_psql('pagila', slurp_file("$pagila/$_.sql")) for qw(schema data);
add_server($node, 'prod', $node, dbname => 'pagila');

my $directory = new_directory();
$node->safe_psql('postgres', "SET TimeZone = 'America/Lima';
                              SELECT lu.unload('prod', '$directory', 'public', workers => 2, min_slice_rows => 1000, file_rows => 5000)");
my $tables = tables_in($directory);
is(scalar keys %$tables, 15, 'every table is there');
cmp_ok(scalar @{ $tables->{'public.rental'}{files} }, '>=', 4, 'a large one in several files');

# Both databases run the same SQL.
my (@views, @queries);
for my $table (map { $tables->{$_} } sort keys %$tables) {
    my (@types, @sums);
    for my $column (@{ $table->{columns} }) {
        my ($name, $type) = (qq{"$column->{name}"}, $column->{type});
        $type = 'text' if $type =~ /^(tsvector|bytea|text\[\]|character.*)$/;
        push @types, "'$column->{name}': '$type'";
        push @sums, "count($name)",
            $type =~ /int|numeric/ ? "sum($name)"
          : $type =~ /date|time/   ? "sum(floor(extract(epoch FROM $name))::bigint)"
          :                          "sum(length(rtrim(${name}::text)))";
    }
    my $files = join ', ', map { "'$directory/$_->{path}'" } @{ $table->{files} };
    push @views, "CREATE VIEW $table->{table} AS FROM read_csv([$files], header = true, auto_detect = false,
                      escape = '\"', allow_quoted_nulls = false, columns = {@{[ join ', ', @types ]}});";
    push @queries, "SELECT concat_ws(' ', '$table->{table}', count(*), @{[ join ', ', @sums ]}) FROM $table->{table};";
}
my ($read, $errors) = run_command([ $duckdb, qw(-no-init -bail -list -noheader -c), "@views @queries" ]);
is($errors, '', 'DuckDB takes the files with the types of the manifest');
is($read, $node->safe_psql('pagila', "@queries"), q{and gets the source's counts and sums});
like($read, qr/^payment 16049 .* 67416\.51 /m, q{which are Pagila's});

done_testing();
