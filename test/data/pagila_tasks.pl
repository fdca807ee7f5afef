# The story of docs/test-data.md, on Pagila, with a source, a store and an environment on three servers.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use SampleData;
use Test::More;

my $folder = data_or_skip('pagila');
my ($source, $store) = load_sample("$folder/schema.sql", "$folder/data.sql");
my $qa = start_node('qa');
my ($schema) = run_command([ qw(pg_dump --schema-only --no-owner --no-privileges), $source->connstr('postgres') ]);
$qa->safe_psql('postgres', qq{$schema;
    CREATE ROLE loader LOGIN;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO loader;
    GRANT UPDATE ON ALL SEQUENCES IN SCHEMA public TO loader});
add_server($store, 'qa', $qa);

sub run_as {
    my ($role, $arguments, $columns) = @_;
    return $store->safe_psql('postgres', "SET ROLE $role; SELECT ${\ ($columns // '*')} FROM lu.run_task('customer', $arguments)");
}

sub customer_42 {
    return $_[0]->safe_psql('postgres', q{
        SELECT customer_id, first_name, last_name, email, address_id FROM customer WHERE customer_id = 42;
        SELECT rental_id, inventory_id, return_date FROM rental WHERE customer_id = 42 ORDER BY 1;
        SELECT * FROM payment WHERE customer_id = 42 ORDER BY 1});
}

$store->safe_psql('postgres', q{
    ALTER USER MAPPING FOR CURRENT_USER SERVER qa OPTIONS (user 'loader');
    CREATE ROLE ann;
    CREATE ROLE bob;
    SELECT lu.create_unit('customer', 'public.customer', source => 'prod');
    SELECT lu.add_environment('customer', 'qa', 'qa');
    SELECT lu.grant_unit('customer', 'ann'), lu.grant_unit('customer', 'bob');
    SELECT lu.mask_column(target, 'first_name', 'name'), lu.mask_column(target, 'last_name', 'name'),
           lu.mask_column(target, 'email', 'email')
    FROM unnest('{customer,staff}'::regclass[]) AS target});

is(run_as('ann', q{'extract', 42, version => 'v1'}), '42|done|t|||', 'a version is extracted');
is(run_as('ann', q{'load', 42, 'qa', version => 'v1'}), '42|done|f||fired|', 'it is loaded, with table privileges alone');
my $loaded = customer_42($qa);
is($loaded, customer_42($store), 'the environment has the stored rows');
is($loaded =~ tr/\n//, 60, 'they are the customer, 30 rentals and 30 payments');
is($qa->safe_psql('postgres', q{SELECT nextval('rental_rental_id_seq') - max(rental_id) FROM rental}), 1, 'its sequences have moved');

is(run_as('ann', q{'reserve', 42, 'qa', note => 'returns test'}), '42|done|f|||', 'it is reserved');
like(run_as('bob', "'$_', 42, 'qa'"), qr/^42\|rejected\|f\|it is reserved by role "ann"/, "another role's $_ is rejected")
  for qw(load delete reserve);

$qa->safe_psql('postgres', q{
    UPDATE customer SET last_name = 'DAMAGED';
    DELETE FROM payment WHERE payment_id % 2 = 0;
    UPDATE payment SET amount = 0;
    INSERT INTO rental (rental_date, inventory_id, customer_id, staff_id) SELECT now(), min(inventory_id), 42, min(staff_id) FROM rental});
$source->safe_psql('postgres', 'DELETE FROM payment WHERE customer_id = 42');
is(run_as('ann', q{'extract', 42}), '42|done|t|||', 'the store follows the source');
isnt(customer_42($qa), $loaded, 'a test has damaged the entity');
is(run_as('ann', q{'load', 42, 'qa', version => 'v1'}), '42|done|f||fired|', 'the version is loaded again');
is(customer_42($qa), $loaded, 'the entity is as it was');

my $ids = run_as('ann', q{'generate', count => 10, seed => 1}, 'array_agg(id)');
my $summary = 'count(*), min(status), max(status), bool_or(repopulated)';
my $generated = 'SELECT count(DISTINCT customer_id) FROM customer JOIN payment USING (customer_id) WHERE customer_id < 0';
is(run_as('ann', "'load', '$ids', 'qa'", $summary), '10|done|done|f', 'ten generated customers are loaded');
is($qa->safe_psql('postgres', $generated), 10, 'each has payments');

my @emails = split /\n/, $source->safe_psql('postgres', 'SELECT email FROM customer UNION SELECT email FROM staff');
for my $node ($store, $qa) {
    my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
    like($dump, qr/\@example\.com/, 'the dump of the ' . $node->name . ' has masked emails');
    my $text = $dump . slurp_file($node->logfile);
    is_deeply([ grep { index($text, $_) >= 0 } @emails ], [], 'neither it nor the log has a raw one');
}

is(run_as('ann', "'delete', '$ids', 'qa'", $summary), '10|done|done|f', 'the ten are deleted');
is($qa->safe_psql('postgres', 'SELECT customer_id FROM customer UNION SELECT customer_id FROM payment'), 42, 'only 42 is left');
is(customer_42($qa), $loaded, 'and is untouched');

done_testing();
