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

my $is_18 = $session->value('SHOW server_version_num') >= 180000;

subtest 'a NULL that is older than its constraint' => sub {
    everywhere('CREATE TABLE guest (id int PRIMARY KEY, phone text, name text NOT NULL, twice int GENERATED ALWAYS AS (id * 2) STORED)');
    $source->safe_psql('postgres', q{INSERT INTO guest VALUES (1, NULL, 'a'), (2, NULL, 'b')});
    everywhere('ALTER TABLE guest ADD ' . ($is_18 ? 'NOT NULL phone' : 'CHECK (phone IS NOT NULL)') . ' NOT VALID');
    define_unit('guest', '');
    my $rows = q{SELECT string_agg(guest::text, ' ' ORDER BY id) FROM guest};
    my $edit = q{UPDATE guest SET phone = '1'; DELETE FROM guest WHERE id = 2};
    $session->value(qq{SELECT FROM lu.load('prod', tables => 'guest'); $edit});
    $session->value(q{SELECT FROM lu.sync('guest', ARRAY[1, 2], adopt => true)});
    is($session->value($rows), '(1,,a,2) (2,,b,4)', 'is loaded, updated and inserted');
    is(task(q{'guest', 'load', 1, 'qa'}), 'done', 'also into an environment');

    $session->value(q{
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.name := nullif(NEW.name, 'none') || '!'; RETURN NEW; END $$;
        CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON guest FOR EACH ROW EXECUTE FUNCTION shout();
        ALTER TABLE guest ENABLE ALWAYS TRIGGER shout});
    $session->value("$edit; SELECT FROM lu.refresh('guest')");
    is($session->value("SET enable_seqscan = off; $rows WHERE id > 0; RESET enable_seqscan"), '(1,,a!,2) (2,,b!,4)', 'also past a trigger');
    $source->safe_psql('postgres', q{UPDATE guest SET phone = '1', name = 'none'});
    like($session->error(q{SELECT FROM lu.refresh('guest')}), qr/23502: .*"name"/, 'a valid NOT NULL holds');
};

if (!$is_18) {
    subtest 'a foreign key between collations' => sub {
        everywhere(q{
            CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
            CREATE TABLE word (word text PRIMARY KEY);
            CREATE TABLE loose_word (word text COLLATE loose PRIMARY KEY);
            CREATE TABLE quote (id int PRIMARY KEY, exact text COLLATE loose REFERENCES word, rough text REFERENCES loose_word)});
        $source->safe_psql('postgres', q{
            INSERT INTO word VALUES ('a'), ('A'); INSERT INTO loose_word VALUES ('b');
            INSERT INTO quote VALUES (1, 'a', 'b'), (2, 'A', 'B'), (3, 'A', 'b')});
        define_unit('word', '');
        is($session->value(q{SELECT inserted FROM lu.sync('word', 'a') WHERE target = 'quote'::regclass}), 1,
            "the parent's collation says which rows are its own");
        my $merge = q{SELECT FROM lu.load('prod', tables => 'quote', when_not_empty => 'merge')};
        like($session->error($merge), qr/23503: .*exact/s, 'and which parent a row needs');
        $session->value(q{INSERT INTO word VALUES ('A')});
        is($session->error($merge), '', 'two spellings find the one parent that equals both');
    };
}

if ($is_18) {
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
        like($session->error(q{SELECT FROM lu.create_unit('product', 'product', 'prod'); SELECT FROM lu.sync('product', 1)}),
            $refusal, 'a link');
        $session->value(q{SELECT lu.drop_unit('product')});

        define_unit('product', q{, exclude => '{offer}'});
        is(task(q{'product', 'load', 1, 'qa'}), 'done', 'rows that need no check of it are copied');
        $_->[0]->safe_psql($_->[1], $an_offer) for [ $source, 'qa' ], [ $store, 'postgres' ];
        like(task(q{'product', 'delete', 1, 'qa'}), qr/^rejected: .*"priced"/, 'an environment checks it itself');
        $source->safe_psql('postgres', 'DELETE FROM offer; DELETE FROM price');
        like($session->error(q{SELECT FROM lu.sync('product', 1)}), $refusal, 'a sync');
    };
}

done_testing();
