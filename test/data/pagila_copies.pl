# Pagila's customer 42, three times, into a database that has another customer 42 and other ids for its lookups.
use strict;
use warnings;

use LuTest;
use SampleData;
use Test::More;

my $folder = data_or_skip('pagila');
my ($source, $store) = load_sample("$folder/schema.sql", "$folder/data.sql");
$source->safe_psql('template1', 'CREATE DATABASE qa TEMPLATE postgres');
# It also lacks the customer's country, and so its city and its address.
$source->safe_psql('qa', q{
    SET session_replication_role = replica;
    UPDATE country SET country = 'Atlantis'
    WHERE country_id = (SELECT country_id FROM customer JOIN address USING (address_id) JOIN city USING (city_id) WHERE customer_id = 42);
    UPDATE country SET country_id = -country_id;
    UPDATE country SET country_id = 110 + country_id;
    UPDATE city SET country_id = 110 - country_id;
    UPDATE customer SET first_name = 'OTHER', email = 'other@qa.example' WHERE customer_id = 42;
    UPDATE payment SET amount = 1 WHERE customer_id = 42;
    CREATE ROLE loader LOGIN;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO loader;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO loader});
add_server($store, 'qa', $source, dbname => 'qa');
$store->safe_psql('postgres', q{
    ALTER USER MAPPING FOR CURRENT_USER SERVER qa OPTIONS (user 'loader');
    SELECT lu.create_unit('customer', 'public.customer', source => 'prod');
    SELECT lu.add_environment('customer', 'qa', 'qa')});

sub task { return $store->safe_psql('postgres', "SELECT id, status, new_id, reason FROM lu.run_task('customer', $_[0])") }

# With each row's version, so a row that is written differs.
my @tables = split /\n/, $source->safe_psql('qa', q{SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'payment'});
my $all_rows = join ' UNION ALL ', map { "SELECT '$_' AS name, t::text || t.xmin AS version FROM $_ t" } @tables;
$source->safe_psql('qa', "CREATE SCHEMA before; CREATE TABLE before.rows AS $all_rows");

sub changes {
    return $source->safe_psql('qa', qq{
        SELECT 'lost', count(*) FROM (TABLE before.rows EXCEPT ALL ($all_rows)) lost
        UNION ALL
        (SELECT regexp_replace(name, '_p2.*', ''), count(*) FROM (($all_rows) EXCEPT ALL TABLE before.rows) added GROUP BY 1 ORDER BY 1)});
}

sub history {
    my ($database, $id) = @_;
    return $source->safe_psql($database, qq{
        SELECT first_name, address, city, country
        FROM customer JOIN address USING (address_id) JOIN city USING (city_id) JOIN country USING (country_id) WHERE customer_id = $id;
        SELECT count(*), sum(amount) FROM payment WHERE customer_id = $id;
        SELECT rental_date, title, amount, p.customer_id = r.customer_id
        FROM rental r JOIN inventory USING (inventory_id) JOIN film USING (film_id) LEFT JOIN payment p USING (rental_id)
        WHERE r.customer_id = $id ORDER BY 1, 2, 3});
}

like(task(q{'load', 42, 'qa', copies => 3}), qr/^42\|rejected\|\|.*lu\.match_by\('public\.city'/, 'other lookups ask for a match');
$store->safe_psql('postgres', q{
    SELECT lu.match_by('country', 'country'), lu.match_by('city', '{city, country_id}'),
           lu.match_by('address', '{address, address2, city_id}')});
my $loaded = task(q{'load', 42, 'qa', copies => 3});
my @ids = $loaded =~ /^42\|done\|(\d+)\|$/mg;
is(scalar @ids, 3, 'three copies are loaded, with the foreign keys checking them');
is(history('qa', $_), history('postgres', 42), "customer $_ has the address, rentals and payments of the original") for @ids;
my $lookups = "lost|0\naddress|1\ncity|1\ncountry|1";
is(changes(), "$lookups\ncustomer|3\npayment|90\nrental|90", 'its own rows are untouched');
is($store->safe_psql('postgres', 'SELECT string_agg(new_id, $$ $$ ORDER BY copy_number) FROM lu.placements'), "@ids", 'they are listed');

$source->safe_psql('qa', "DELETE FROM payment WHERE customer_id = $ids[1]");
is(task(q{'load', 42, 'qa'}), $loaded, 'loading again finds the same copies');
is(history('qa', $ids[1]), history('postgres', 42), 'and repairs them');

is(task(q{'delete', 42, 'qa'}), $loaded, 'they are deleted by the original id');
is(changes(), $lookups, 'which leaves only the added lookups');

done_testing();
