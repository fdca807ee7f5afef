# Sakila, from MariaDB: a clone, and a unit of its customers.
use strict;
use warnings;

use LuMariaDB;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = data_or_skip('sakila_mysql');
mariadb_or_skip();
start_mariadb();
mariadb(slurp_file("$folder/schema.sql") . slurp_file("$folder/data.sql"));
my $target = start_node('target');
my $session = LuSession->new($target);
$session->value('CREATE EXTENSION lu_population');

$session->value("SELECT lu.add_source('legacy', '@{[ mariadb_uri('sakila') ]}')");
is($session->value(q{SELECT count(*), sum(rows) FROM lu.clone('legacy')}), '16|47273', 'it clones');
is($session->value(q{SELECT count(*), bool_and(equal) FROM lu.compare('legacy')}), '16|t', 'and compares equal');
is($session->value(q{SELECT * FROM lu.schema_diff('legacy')}), '', 'in its definitions too');
is($session->value(q{SELECT count(*) FROM pg_constraint WHERE connamespace = 'sakila'::regnamespace AND contype = 'f' AND convalidated}),
    22, 'with every foreign key');
is($session->value(q{SELECT md5(picture) FROM sakila.staff WHERE staff_id = 1}),
    mariadb('SELECT md5(picture) FROM sakila.staff WHERE staff_id = 1'), 'and the picture');
is($session->value(q{INSERT INTO sakila.actor (first_name, last_name) VALUES ('A', 'B') RETURNING actor_id}), 201, 'the next id');

# The rows of customer 42, as conditions for MariaDB. They refer to both stores and both members of staff.
my $films = 'film_id IN (SELECT film_id FROM inventory JOIN rental USING (inventory_id) WHERE customer_id = 42)';
my $addresses = 'address_id IN (SELECT address_id FROM customer WHERE customer_id = 42
                                UNION SELECT address_id FROM staff UNION SELECT address_id FROM store)';
my %expected = (
    (map { $_ => 'customer_id = 42' } qw(customer rental payment)),
    (map { $_ => 'true' } qw(staff store)),
    inventory => 'inventory_id IN (SELECT inventory_id FROM rental WHERE customer_id = 42)',
    film => $films,
    language => "language_id IN (SELECT language_id FROM film WHERE $films)",
    address => $addresses,
    city => "city_id IN (SELECT city_id FROM address WHERE $addresses)",
    country => "country_id IN (SELECT country_id FROM city JOIN address USING (city_id) WHERE $addresses)");
my @tables = sort keys %expected;

sub holds_expected_rows {
    for my $table (@tables) {
        my $columns = $session->value(qq{
            SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = 'sakila.$table'::regclass AND attnum > 0 AND attname NOT IN ('picture', 'active', 'last_update')});
        my $select = "SELECT concat_ws('|', $columns) FROM sakila.$table";
        is($session->value("$select ORDER BY ${table}_id"),
            mariadb("USE sakila; $select WHERE $expected{$table} ORDER BY ${table}_id"), "the rows of $table");
    }
    return;
}

$session->value(qq{
    TRUNCATE @{[ join ', ', map { "sakila.$_" } @tables ]} CASCADE;
    SELECT lu.create_unit('customer', 'sakila.customer', source => 'legacy')});
my $counts = 'SELECT sum(inserted), sum(updated), sum(deleted) FROM';
my $rows = mariadb('USE sakila; SELECT ' . join ' + ', map { "(SELECT count(*) FROM $_ WHERE $expected{$_})" } @tables);
is($session->value("$counts lu.sync('customer', 42)"), "$rows|0|0", 'the first sync');
holds_expected_rows();

$session->value('SET lu.max_parallel_sync_same_order = 4');
is($session->value("$counts lu.sync('customer', 42)"), '0|0|0', 'a second one writes nothing');
mariadb(q{
    USE sakila;
    DELETE FROM payment WHERE customer_id = 42 ORDER BY payment_id LIMIT 1;
    INSERT INTO payment (customer_id, staff_id, amount, payment_date) VALUES (42, 1, 9.99, '2024-01-02');
    UPDATE customer SET email = NULL WHERE customer_id = 42});
is($session->value("$counts lu.refresh('customer')"), '1|1|1', 'a refresh makes exactly the source\'s changes');
holds_expected_rows();
$session->quit;

done_testing();
