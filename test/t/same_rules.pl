# A sync, a load and an environment share one engine, so each judges the same rows in the same way.
use strict;
use warnings;

use LuSession;
use LuTest;
use Test::More;

my ($source, $store) = start_pair();
$source->safe_psql('postgres', 'CREATE DATABASE qa');
add_server($store, 'qa', $source, dbname => 'qa');
my $session = LuSession->new($store);

sub everywhere {
    my ($sql) = @_;
    $_->[0]->safe_psql($_->[1], $sql) for [ $source, 'postgres' ], [ $source, 'qa' ], [ $store, 'postgres' ];
    return;
}

sub define_unit {
    my ($root, $arguments) = @_;
    return $session->value("SELECT FROM lu.create_unit('$root', '$root', 'prod'$arguments);"
          . "SELECT lu.add_environment('$root', 'qa', server => 'qa')");
}

sub task { return $session->value("SELECT concat_ws(': ', status, reason) FROM lu.run_task($_[0])") }

everywhere(q{
    CREATE TABLE customer (id int PRIMARY KEY);
    CREATE TABLE region (country text, code text, PRIMARY KEY (country, code));
    CREATE TABLE address (id int PRIMARY KEY, customer_id int REFERENCES customer, country text, code text, nick text UNIQUE)});
$source->safe_psql('postgres', q{
    INSERT INTO customer VALUES (1), (2), (3);
    INSERT INTO address VALUES (1, 1, NULL, NULL, 'a'), (2, 2, 'NO', NULL, 'b'), (3, 3, 'NO', '03', 'c')});
define_unit('customer', '');

subtest 'rows that are there already are left alone' => sub {
    is(task(q{'customer', 'load', 1, 'qa'}), 'done', 'the first load');
    my $versions = 'SELECT xmin FROM customer UNION ALL SELECT xmin FROM address';
    my @before = ($store->safe_psql('postgres', $versions), $source->safe_psql('qa', $versions));
    is(task(q{'customer', 'load', 1, 'qa'}), 'done', 'the second');
    $session->value(q{SELECT FROM lu.load('prod', tables => 'region', when_not_empty => 'merge')});
    is_deeply([ $store->safe_psql('postgres', $versions), $source->safe_psql('qa', $versions) ], \@before, 'wrote nothing');
};

subtest 'a row that breaks a foreign key' => sub {
    my $key = 'ALTER TABLE address ADD CONSTRAINT in_region FOREIGN KEY (country, code) REFERENCES region MATCH FULL';
    $source->safe_psql('qa', $key);
    like(task("'customer', 'load', $_, 'qa'"), qr/^rejected: .*public.address.*region/, "an environment rejects customer $_") for 2, 3;
    $session->value("SELECT FROM lu.delete_instance('customer', ARRAY[2, 3]); $key");
    like($session->error("SELECT FROM lu.sync('customer', $_)"), qr/23503: .*in_region/s, "a sync refuses customer $_") for 2, 3;
    like($session->error("SELECT FROM lu.load('prod', tables => '{customer,address}', when_not_empty => '$_')"),
        qr/23503: .*in_region/s, "a load with '$_' refuses them") for qw(replace merge);
};

if ($session->value('SHOW server_version_num') >= 180000) {
    subtest 'a key with a PERIOD' => sub {
        my $offer = q{CREATE TABLE offer (id int PRIMARY KEY, code int4range, valid daterange,
            CONSTRAINT priced FOREIGN KEY (code, PERIOD valid) REFERENCES price)};
        my $an_offer = q{INSERT INTO offer VALUES (1, '[1,2)', '[2024-03-01,2024-04-01)')};
        everywhere(qq{
            CREATE TABLE product (id int PRIMARY KEY);
            CREATE TABLE price (product_id int REFERENCES product, code int4range, valid daterange,
                PRIMARY KEY (code, valid WITHOUT OVERLAPS));
            $offer});
        $source->safe_psql('postgres', qq{
            INSERT INTO product VALUES (1); INSERT INTO price VALUES (1, '[1,2)', '[2024-01-01,2025-01-01)'); $an_offer});
        my $refusal = qr/0A000: .*"priced".*PERIOD/s;
        like($session->error(q{SELECT FROM lu.load('prod', tables => '{product,price,offer}')}), $refusal, 'a load');
        like($session->error(q{SELECT FROM lu.create_unit('product', 'product', 'prod'), lu.sync('product', 1)}), $refusal, 'a link');

        define_unit('product', q{, exclude => '{offer}'});
        is(task(q{'product', 'load', 1, 'qa'}), 'done', 'rows that need no check of it are copied');
        $_->[0]->safe_psql($_->[1], $an_offer) for [ $source, 'qa' ], [ $store, 'postgres' ];
        like($session->error(q{SELECT FROM lu.run_task('product', 'delete', 1, 'qa')}), $refusal, 'an environment');
        $source->safe_psql('postgres', 'DELETE FROM offer; DELETE FROM price');
        like($session->error(q{SELECT FROM lu.sync('product', 1)}), $refusal, 'a sync');
    };
}

done_testing();
