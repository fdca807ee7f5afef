# The recall and precision of lu.suggest_masks, by column, and the recall of lu.suggest_keys once the foreign keys are gone.
# The labels are model-labelled. The figures must be those in docs/suggestions.md.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use SampleData;
use Test::More;

my ($pagila, $chinook) = map { data_or_skip($_) } qw(pagila chinook);
my ($source, $target) = load_sample("$pagila/schema.sql", "$pagila/data.sql");
$source->safe_psql('postgres', 'CREATE SCHEMA chinook; SET search_path = chinook;' . slurp_file("$chinook/chinook.sql"));
$source->safe_psql('postgres', slurp_file('test/data/unhelpful_names.sql'));
my ($definitions) = run_command([ qw(pg_dump --schema-only -n chinook -n unhelpful), $source->connstr('postgres') ]);
$target->safe_psql('postgres', $definitions);

sub list { return split /\n/, $target->safe_psql('postgres', "SET search_path = ''; $_[0]") }
sub columns_of { my ($table, @columns) = @_; return map { "$table.$_" } @columns }

# Personal is what tells who a customer, a member of staff or an actor is, how to reach them, or how to log in as them.
# A state or a country does not, and neither do the credits of a recording.
my @place = qw(address city postal_code);
my %personal = (
    public => [
        columns_of('actor', qw(first_name last_name)), columns_of('address', qw(address address2 postal_code phone)),
        columns_of('customer', qw(first_name last_name email)),
        columns_of('staff', qw(first_name last_name email username password picture)) ],
    chinook => [
        columns_of('customer', qw(first_name last_name company phone fax email), @place),
        columns_of('employee', qw(first_name last_name birth_date phone fax email), @place),
        columns_of('invoice', map { "billing_$_" } @place) ],
    unhelpful => [ list(q{SELECT relname || '.' || attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
                          WHERE col_description(c.oid, attnum) LIKE 'personal:%'}) ]);
my %title = (public => 'Pagila', chinook => 'Chinook', unhelpful => 'Unhelpful names');
my $manual = slurp_file('docs/suggestions.md');

my @suggested = list(q{SELECT DISTINCT target || '.' || "column" FROM lu.suggest_masks('prod') ORDER BY 1});
for my $schema (sort keys %personal) {
    my %missed = map { $_ => 1 } @{ $personal{$schema} };
    my $labelled = keys %missed;
    my @found = map { /^$schema\.(.*)/ } @suggested;
    my @wrong = grep { !delete $missed{$_} } @found;
    my $right = @found - @wrong;
    is("$right of $labelled | $right of " . @found, ($manual =~ /^\| $title{$schema} \| (\d+ of \d+ \| \d+ of \d+)/m)[0],
        "$title{$schema}: recall and precision") or diag("missed: @{[ sort keys %missed ]}; wrong: @wrong");
}

$target->safe_psql('postgres', qq{
    SELECT statement FROM lu.suggest_masks('prod') \\gexec
    SELECT lu.load('prod', schemas => '{public, chinook, unhelpful}')});
is($target->safe_psql('postgres', q{SELECT count(*), count(*) FILTER (WHERE email LIKE '%sakila%') FROM customer}),
    '599|0', 'the statements run, and a load passes with them');

my %real = map { $_ => 1 } list(q{
    SELECT DISTINCT concat_ws(' ', coalesce(pg_partition_root(conrelid), conrelid::regclass), attname, confrelid::regclass)
    FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
    WHERE contype = 'f' AND connamespace <> 'lu'::regnamespace});
$target->safe_psql('postgres', q{
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0 AND connamespace <> 'lu'::regnamespace \gexec});
my $keys = keys %real;
my @other = grep { !delete $real{$_} } list(q{SELECT concat_ws(' ', target, columns[1], parent) FROM lu.suggest_keys('prod')});
is(($keys - keys %real) . " of their $keys foreign keys", ($manual =~ /(\d+ of their \d+ foreign keys)/)[0], 'the keys are found')
  or diag('missed: ' . join ', ', sort keys %real);
is_deeply(\@other, ['public.store manager_staff_id public.staff'], 'and one that Pagila does not declare');

done_testing();
