# A load through mysql_fdw.
use strict;
use warnings;

use LuMariaDB;
use LuTest;
use Test::More;

mariadb_or_skip();
extension_or_skip('mysql_fdw');
start_mariadb();
mariadb(q{
    CREATE DATABASE shop; USE shop;
    CREATE TABLE customer (id int PRIMARY KEY, name varchar(20), active boolean);
    CREATE TABLE sale (id bigint PRIMARY KEY, customer int, total decimal(8, 2));
    CREATE TABLE unused (id int);
    INSERT INTO customer VALUES (1, 'Zoë', true), (2, NULL, false);
    INSERT INTO sale SELECT seq, 1 + seq % 2, seq / 100 FROM seq_1_to_5000});
my $target = start_node('target');
add_mariadb_server($target);
$target->safe_psql('postgres', q{
    CREATE EXTENSION lu_population;
    CREATE SCHEMA remote;
    IMPORT FOREIGN SCHEMA shop FROM SERVER maria INTO remote;
    CREATE TABLE customer (id serial PRIMARY KEY, name text, active boolean);
    CREATE TABLE sale (id bigint PRIMARY KEY, customer int REFERENCES customer, total numeric(8, 2))});

my $contents = 'SELECT * FROM customer ORDER BY id; SELECT count(*), sum(customer), sum(total) FROM sale';
my $expected = "1|Zoë|t\n2||f\n5000|7500|125025.00";

my $reason = 'a parallel worker cannot read this source';
is( $target->safe_psql('postgres', q{SELECT * FROM lu.load_plan('maria', 'public', exact_counts => true, min_slice_rows => 1)}),
    "1|customer|2|1|bulk|$reason\n2|sale|5000|1|bulk|$reason", 'the plan counts, and splits nothing');

my $notice;
my @selects = mariadb_selects(sub {
    $target->psql('postgres', q{SELECT lu.load('maria', 'public', chunk_rows => 100)}, stderr => \$notice, on_error_die => 1);
});
is_deeply([ sort @selects ], [qw(customer customer sale sale)], 'each table is read once, and counted to prove the read whole');
is($target->safe_psql('postgres', $contents), $expected, 'and is exact');
like($notice, qr/no local table: unused\./, 'a notice names the foreign table that has no local one');
is($target->safe_psql('postgres', q{SELECT nextval('customer_id_seq')}), 3, 'the sequence has moved');

for my $mode (qw(merge replace)) {
    for my $workers (0, 2) {
        $target->safe_psql('postgres', qq{
            UPDATE customer SET name = 'stale';
            DELETE FROM sale WHERE id > 10;
            SELECT lu.load('maria', 'public', when_not_empty => '$mode', workers => $workers)});
        is($target->safe_psql('postgres', $contents), $expected, "'$mode' with $workers workers");
    }
}

mariadb('INSERT INTO shop.sale VALUES (0, 99, 0)');
like(($target->psql('postgres', q{SELECT lu.load('maria', 'public', when_not_empty => 'replace')}))[2],
    qr/\(customer\)=\(99\)/, 'an orphan is refused');
is($target->safe_psql('postgres', $contents), $expected, 'and changes nothing');

done_testing();
