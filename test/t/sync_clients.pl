# Eight clients sync overlapping ids while the source changes.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $target) = start_pair(conf => "log_statement = none\ndeadlock_timeout = 100ms");
$_->safe_psql('postgres', q{
    CREATE TABLE product (id int PRIMARY KEY, price int);
    CREATE TABLE customer (id int PRIMARY KEY, referrer int REFERENCES customer, version int);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer, version int);
    CREATE TABLE line (order_id int REFERENCES orders ON DELETE CASCADE, n int, product_id int REFERENCES product,
                       PRIMARY KEY (order_id, n))}) for $source, $target;
$source->safe_psql('postgres', q{
    INSERT INTO product SELECT i, 0 FROM generate_series(1, 10) AS i;
    INSERT INTO customer SELECT i, CASE WHEN i % 3 = 0 THEN 21 - i END, 0 FROM generate_series(1, 20) AS i;
    INSERT INTO orders SELECT i, 1 + i % 20, 0 FROM generate_series(1, 60) AS i;
    INSERT INTO line SELECT i, n, 1 + i * n % 10 FROM generate_series(1, 60) AS i, generate_series(1, 3) AS n;

    -- Replaces an order, which may go to another customer, and touches shared rows. Writers take turns.
    CREATE FUNCTION change(o int, c int, p int) RETURNS void LANGUAGE sql AS $$
        SELECT pg_advisory_xact_lock(1);
        DELETE FROM orders WHERE id = o;
        INSERT INTO orders VALUES (o, c, p);
        INSERT INTO product VALUES (p + o, 0) ON CONFLICT DO NOTHING;
        INSERT INTO line SELECT o, n, CASE n WHEN 1 THEN p + o ELSE p END FROM generate_series(1, p % 4) AS n;
        UPDATE product SET price = price + 1 WHERE id = p;
        UPDATE customer SET version = version + 1 WHERE id = c
    $$});
$target->safe_psql('postgres', q{CREATE EXTENSION dblink; SELECT lu.create_unit('customer', 'customer', 'prod')});

sub run_clients {
    my ($name, $call) = @_;
    $target->pgbench('--no-vacuum --client=8 --transactions=120 --random-seed=1', 0,
        [qr{processed: 960/960}], [qr/\Apgbench: setting random seed to 1\n\z/], $name,
        { "$name-sync\@3" => "\\set a random(1, 20)\n\\set b random(1, 20)\n\\set c random(1, 20)\nSELECT $call;",
          "$name-change\@1" => "\\set o random(1, 60)\n\\set c random(1, 20)\n\\set p random(1, 10)\n"
              . q{SELECT FROM dblink('prod', format('SELECT change(%s, %s, %s)', :o, :c, :p)) AS r (done text);} });
    $target->safe_psql('postgres', q{SELECT FROM lu.sync('customer', lu.source_ids('customer'))});
    for my $rows ('customer', 'orders', 'line JOIN product ON id = product_id') {
        my $query = "SELECT * FROM $rows ORDER BY 1, 2";
        is($target->safe_psql('postgres', $query), $source->safe_psql('postgres', $query), "$name: $rows is exact");
    }
    return;
}

# A sync starts again after a deadlock, so only the statistics would show one. Clients report theirs as they exit.
sub deadlocks {
    $target->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'})
        or die 'the clients did not exit';
    return $target->safe_psql('postgres', 'SELECT sum(deadlocks) FROM pg_stat_database');
}

run_clients('single', q{FROM lu.sync('customer', :a, adopt => true)});
is(deadlocks(), 0, 'single syncs never deadlock');
run_clients('lists', q{FROM lu.sync('customer', ARRAY[:a, :b, :c])});
is(deadlocks(), 0, 'nor do lists, in whatever order they name the ids');

done_testing();
