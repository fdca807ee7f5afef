# One load on a router and four nodes.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

extension_or_skip('plproxy');

# The source is a database of the router's server, and the nodes are copies of that server while it was empty.
my $router = start_node('router');
sql($router, 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($router, 'prod', $router, dbname => 'prod');
$router->stop;
$router->backup_fs_cold('empty');
$router->start;
my @nodes = map {
    my $node = PostgreSQL::Test::Cluster->new("node$_");
    $node->init_from_backup($router, 'empty');
    $node->start;
    $node
} 0 .. 3;

sub on_source { return $router->safe_psql('prod', $_[0]) }
sub quietly { return sql($router, "SET client_min_messages = error; $_[0]") }

sql($router, 'CREATE DATABASE prod');
on_source(q{
    CREATE SCHEMA crm;
    CREATE SCHEMA kinds;
    CREATE TYPE kinds.mood AS ENUM ('calm', 'cross');
    CREATE DOMAIN label AS text CHECK (VALUE <> '');
    CREATE TABLE crm.product (id int PRIMARY KEY, name text);
    CREATE TABLE crm.customer (id serial PRIMARY KEY, email text, note text, code int UNIQUE, mood kinds.mood, pin int);
    CREATE TABLE crm.orders (id bigint PRIMARY KEY, customer_id bigint REFERENCES crm.customer, amount int);
    CREATE TABLE crm.item (id int PRIMARY KEY, order_id bigint NOT NULL REFERENCES crm.orders,
                           product_id int REFERENCES crm.product) PARTITION BY RANGE (id);
    CREATE TABLE crm.item_old PARTITION OF crm.item FOR VALUES FROM (0) TO (500);
    CREATE TABLE crm.item_new PARTITION OF crm.item DEFAULT;
    CREATE TABLE crm.shipment (id int PRIMARY KEY, item_id int REFERENCES crm.item);
    CREATE TABLE crm.payment (id int PRIMARY KEY, order_id bigint REFERENCES crm.orders, customer_id int REFERENCES crm.customer);
    CREATE TABLE crm.event (id int PRIMARY KEY, body label);
    CREATE TABLE crm.log (line text);
    INSERT INTO crm.product SELECT i, 'product ' || i FROM generate_series(0, 9) i;
    INSERT INTO crm.customer (email, note, code) SELECT 'raw' || i % 7 || '@example.org', 'secret', i FROM generate_series(1, 200) i;
    INSERT INTO crm.orders SELECT i, nullif(i % 201, 0), i FROM generate_series(1, 900) i;
    INSERT INTO crm.item SELECT i, 1 + i % 900, i % 10 FROM generate_series(1, 1500) i;
    INSERT INTO crm.shipment SELECT i, CASE WHEN i % 50 > 0 THEN i END FROM generate_series(1, 1000) i;
    INSERT INTO crm.payment SELECT id, id, customer_id FROM crm.orders;
    INSERT INTO crm.event SELECT i, md5(i::text) FROM generate_series(0, 99999) i;
    INSERT INTO crm.log SELECT 'line ' || i % 3 FROM generate_series(1, 400) i;
    CREATE FUNCTION crm.refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
    CREATE TRIGGER refuse BEFORE INSERT ON crm.log FOR EACH ROW EXECUTE FUNCTION crm.refuse();
    CREATE VIEW crm.totals AS SELECT customer_id, sum(amount) FROM crm.orders GROUP BY 1;
    ANALYZE});

my $partitions = join ', ', map { "p$_ 'dbname=postgres host=" . $nodes[ $_ % 4 ]->host . ' port=' . $nodes[ $_ % 4 ]->port . "'" } 0 .. 7;
sql($router, qq{
    CREATE EXTENSION plproxy;
    SELECT lu.enable_cluster();
    CREATE SERVER shop FOREIGN DATA WRAPPER plproxy OPTIONS ($partitions);
    CREATE USER MAPPING FOR PUBLIC SERVER shop OPTIONS (user '} . sql($router, 'SELECT user') . q{');
    SELECT lu.clone('prod', rows => false);
    CREATE ROLE keeper;
    GRANT USAGE ON SCHEMA crm TO keeper;
    ALTER TABLE crm.customer DROP pin, OWNER TO keeper;
    SELECT lu.mask_column('crm.customer', 'email', 'email'), lu.skip_column('crm.customer', 'note')});

my $models = q{distribute => '{"crm.customer": "id", "crm.event": "round_robin", "crm.log": "round_robin", "crm.product": "replicate"}'};
my $load = "lu.cluster_load('shop', 'prod', 'crm', $models%s)";
my $mirror = sprintf $load, q{, when_not_empty => 'mirror'};
my $failures = q{SELECT string_agg(node || ' ' || sqlstate, ', ' ORDER BY node) FROM};

sub digests {
    return join ' UNION ALL ', map { "SELECT '$_', count(*), coalesce(sum(hashtext(t::text)), 0) FROM $_ t" } @_;
}

# Whether the nodes together have each of the source's rows once.
sub spread_ok {
    my ($name, @tables) = @_;
    @tables = map { "crm.$_" } qw(orders item shipment payment event log) if !@tables;
    my (%rows, %sums);
    for (map { split /\n/, sql($_, digests(@tables)) } @nodes) {
        my ($table, $rows, $sum) = split /\|/;
        $rows{$table} += $rows;
        $sums{$table} += $sum;
    }
    return is(join("\n", map { "$_|$rows{$_}|$sums{$_}" } @tables), on_source(digests(@tables)), $name);
}

subtest 'the plan' => sub {
    is(sql($router, qq{SELECT target, distribution, columns, parent FROM lu.cluster_load_plan('shop', 'prod', 'crm', $models)}),
        join("\n", qw(
            crm.customer|hash|{id}| crm.event|round_robin|| crm.log|round_robin|| crm.product|replicate||
            crm.orders|follow|{customer_id}|crm.customer crm.item|follow|{order_id}|crm.orders
            crm.payment|follow|{customer_id}|crm.customer crm.shipment|follow|{item_id}|crm.item)), 'has each model');
    my $spread = q{SELECT target, distribution, reason FROM lu.cluster_load_plan('shop', 'prod'%s) WHERE distribution <> 'replicate'};
    is(sql($router, sprintf $spread, ''), '', 'small tables are replicated');
    like(sql($router, sprintf $spread, ", replicate_below => $_"), qr/\Acrm.event\|hash\|.*replicate_below.*\(id\)\z/, "and one over $_ is hashed")
      for q{'1 MB'}, 1000000;
    like(sql($router, sprintf $spread, q{, distribute => '{" Log": " Round_Robin", "CRM.EVENT": ["ID", "body"]}'}),
        qr/crm.event\|hash\|chosen.*crm.log\|round_robin/s, 'names are read as people type them');
};

subtest 'refusals' => sub {
    my $caller = LuSession->new($router);
    like($caller->error("SELECT lu.cluster_load('shop', 'prod', 'crm', $_->[0])"), $_->[1], $_->[0]) for (
        [ q{distribute => '{"customer": "id", "orders": "replicate"}'}, qr/22023.*key "orders_customer_id_fkey"/ ],
        [ q{distribute => '{"customer": "id", "orders": "id"}'}, qr/key "orders_customer_id_fkey"/ ],
        [ q{distribute => '{"customer": "round_robin"}'}, qr/key "orders_customer_id_fkey"/ ],
        [ q{distribute => '{"customer": "id", "product": "id"}'}, qr/key "item_product_id_fkey"/ ],
        [ q{distribute => '{"customer": "nothing"}'}, qr/42703/ ],
        [ q{distribute => '{"nothing": "id"}'}, qr/42P01/ ],
        [ q{distribute => '{"customer": null}'}, qr/22023.*must be a column/ ],
        [ q{distribute => '{"customer": "id", "crm.customer": "code"}'}, qr/22023.*twice/ ],
        [ q{distribute => '[]'}, qr/22023.*JSON object/ ],
        [ q{replicate_below => 'much'}, qr/22023.*replicate_below/s ],
        [ q{replicate_below => -1}, qr/22023.*negative/ ]);
    like($caller->error(q{SELECT lu.cluster_load('prod', 'prod')}), qr/42704: cluster "prod"/, 'an unknown cluster');
    like($caller->error("BEGIN; $_->[0]; SELECT lu.cluster_load('shop', '$_->[1]'); ROLLBACK"), $_->[2], $_->[0]) for (
        [ 'CREATE FOREIGN DATA WRAPPER other; CREATE SERVER other FOREIGN DATA WRAPPER other', 'other', qr/0A000.*snapshot/ ],
        [ 'DROP FUNCTION lu.proxy_load', 'prod', qr/55000.*lu\.enable_cluster/s ],
        [ q{SELECT lu.enable_cluster('keeper'); SET ROLE keeper}, 'prod', qr/42501: permission denied for cluster/ ]);
    on_source('INSERT INTO crm.payment SELECT 1000 + i, 1, i FROM generate_series(1, 20) i');
    like($caller->error('SELECT ' . sprintf $load, ''), qr/key "payment_order_id_fkey"/, 'rows whose parents are on two nodes');
    on_source('DELETE FROM crm.payment WHERE id > 1000');
    is(sql($nodes[0], q{SELECT to_regnamespace('crm')}), '', 'no node was touched');
    $caller->quit;
};

subtest 'the first load' => sub {
    sql($nodes[1], 'CREATE SCHEMA crm; CREATE TABLE crm.product (id int PRIMARY KEY, name text, own int)');
    is(sql($router, 'BEGIN; SELECT count(*), count(error), sum(rows) FROM ' . sprintf($load, '') . '; ROLLBACK'),
        '32|0|' . (200 + 900 + 1500 + 1000 + 900 + 100000 + 400 + 4 * 10), 'reports each table on each node');
    spread_ok('each row is on one node, though the caller rolled back');
    is(sql($router, 'SELECT count(*) FROM crm.customer'), 0, 'and none on the router');
    my $key = sql($router, 'SELECT key FROM lu.masking_key');
    my $definitions = q{
        SELECT string_agg(conname, ' ' ORDER BY conname) FROM pg_constraint
        WHERE connamespace = 'crm'::regnamespace AND convalidated AND contype IN ('p', 'u', 'f');
        SELECT 'crm.totals'::regclass, tgname FROM pg_trigger WHERE tgrelid = 'crm.log'::regclass};
    my %emails;
    for my $number (0 .. 3) {
        my $node = $nodes[$number];
        is(sql($node, $definitions), on_source($definitions), "node $number has the source's keys, trigger and view");
        is(sql($node, q{
            SELECT (SELECT count(*) FROM crm.product), (SELECT count(*) FROM crm.event), count(note), max(email) LIKE 'raw%',
                   (SELECT key FROM lu.masking_key), (SELECT count(*) FROM lu.node_load),
                   (SELECT count(*) FROM crm.item JOIN crm.orders o ON o.id = order_id) = (SELECT count(*) FROM crm.item)
            FROM crm.customer}), "10|25000|0|f|$key|0|t", 'its share, masked with the key of the router');
        unlike(slurp_file($node->logfile), qr/$key/, 'which it has not logged');
        $emails{$_} = 1 for split /\n/, sql($node, 'SELECT DISTINCT email FROM crm.customer');
    }
    is(join(' ', sort keys %emails), sql($router, q{
        BEGIN;
        SELECT FROM lu.load('prod', tables => 'crm.customer');
        SELECT string_agg(DISTINCT email, ' ') FROM crm.customer;
        ROLLBACK}) =~ s/\A\s+//r, 'all mask as the router does, whose table has another owner');
    like(refusal($nodes[0], 'SELECT pin FROM crm.customer'), qr/42703/, 'a column that the router lacks stays behind');
    is(quietly("$failures " . sprintf $load, ''), '0 55000, 1 55000, 2 55000, 3 55000', 'a second load finds rows');
};

# Whether each node has the ids that lu.cluster_route gives it.
sub routed_ok {
    my ($unit, $table, $id) = @_;
    my $ids = on_source("SELECT quote_literal(array_agg(($id)::text)) FROM $table");
    return is(join("\n", map { sql($_, "SELECT string_agg(($id)::text, ' ' ORDER BY ($id)::text) FROM $table") } @nodes),
        sql($router, qq{SELECT string_agg(id, ' ' ORDER BY id) FROM lu.cluster_route('shop', '$unit', ${ids}::text[]) GROUP BY node ORDER BY node}),
        "$unit is where lu.cluster_route says");
}

subtest 'units find their rows' => sub {
    sql($router, q{SELECT lu.create_unit('customer', 'crm.customer', 'prod'); SELECT lu.cluster_copy_unit('shop', 'customer')});
    routed_ok('customer', 'crm.customer', 'id');
    is(sql($router, q{
        SELECT count(error), sum(inserted + updated + deleted), sum(unchanged) > 200
        FROM lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(1, 20)))}), '0|0|t', 'a sync has nothing to write');
    is(sql($router, q{SELECT lu.cluster_get('shop', 'customer', 42) ->> 'code'}), 42, 'and a get answers');
};

subtest 'a node is killed midway' => sub {
    on_source(q{
        UPDATE crm.orders SET customer_id = 1 + customer_id % 200 WHERE id < 100;
        UPDATE crm.payment p SET customer_id = o.customer_id FROM crm.orders o WHERE o.id = order_id;
        UPDATE crm.event SET body = 'new' WHERE id % 5000 = 0;
        DELETE FROM crm.event WHERE id % 7000 = 1});
    my $before = sql($nodes[2], digests('crm.orders'));
    # Each node stops when it has begun to write.
    sql($_, q{
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER wait AFTER UPDATE OR INSERT ON crm.orders FOR EACH ROW EXECUTE FUNCTION wait();
        ALTER TABLE crm.orders ENABLE ALWAYS TRIGGER wait}) for @nodes;
    my @gates = map { close_gates($_, 1) } @nodes;
    my $caller = LuSession->new($router);
    $caller->start("CREATE TEMP TABLE result AS SELECT * FROM $mirror");
    ok(await_waiting($_, 1), $_->name . ' works at the same time') for @nodes;
    $nodes[2]->stop('immediate');
    await($nodes[0], q{count(*) = 2 FROM pg_stat_activity WHERE wait_event_type = 'Lock'});
    $gates[$_]->quit for 0, 1, 3;
    like($caller->finish, qr/WARNING: .* failed on node 2/, 'the call warns');
    is($caller->value(q{SELECT node, count(target), count(sqlstate) FROM result GROUP BY 1 ORDER BY 1}),
        "0|8|0\n1|8|0\n2|0|1\n3|8|0", 'the others commit, and report their rows');
    $caller->value('SET client_min_messages = error');
    is($caller->value("$failures $mirror"), '2 XX000', 'as they do while it is down');
    $nodes[2]->start;
    is(sql($nodes[2], digests('crm.orders')), $before, 'it has kept nothing of its share');
    is($caller->value("$failures $mirror"), '', 'a mirror repairs it');
    spread_ok('and the rows that have another parent have moved');
    $caller->quit;
};

subtest 'one snapshot' => sub {
    my $keeper = LuSession->new($nodes[3]);
    $keeper->value('BEGIN; LOCK crm.event');
    my $caller = LuSession->new($router);
    $caller->start(q{
        SELECT lu.cluster_load('shop', 'prod', tables => 'crm.event', when_not_empty => 'replace', replicate_below => 0,
                               filters => '{"event": "id < 1000"}')});
    await_waiting($nodes[3], 1);
    on_source(q{UPDATE crm.event SET body = 'late' WHERE id < 1000});
    $keeper->quit;
    is($caller->finish, '', 'a node starts late');
    is(sql($nodes[3], q{SELECT bool_or(body = 'late'), max(id) < 1000 FROM crm.event}), 'f|t', 'and reads the same filtered rows');
    $caller->quit;
};

subtest 'a node fails alone' => sub {
    my $keeper = LuSession->new($nodes[3]);
    $keeper->value('BEGIN; LOCK crm.product');
    my $caller = LuSession->new($router);
    $caller->start(q{SELECT lu.cluster_load('shop', 'prod', tables => 'crm.product', when_not_empty => 'merge')});
    await_waiting($nodes[3], 1);
    sql($nodes[3], q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'});
    is(join('', $caller->finish =~ /(on node \d|transaction ended)/g), 'on node 3transaction ended', 'when its session is ended');
    $_->quit for $keeper, $caller;

    like(quietly(q{
        CREATE SCHEMA copy; CREATE TABLE copy.product (id int);
        SELECT max(error) FROM lu.cluster_load('shop', 'prod', tables => 'copy.product', source_schema => 'crm')}),
        qr/node lacks table copy.product/, 'when it would have to clone into another schema');
    sql($nodes[0], 'TRUNCATE crm.log; CREATE UNIQUE INDEX once ON crm.log (line)');
    my $one = "$failures lu.cluster_load('shop', 'prod', tables => 'crm.%s', when_not_empty => 'mirror', distribute => '%s')";
    is(quietly(sprintf $one, 'log', '{}'), '0 23505', 'by a unique key');
    sql($nodes[1], q{TRUNCATE crm.customer CASCADE; SELECT lu.set_masking_key('another')});
    sql($nodes[2], 'ALTER TABLE crm.customer DROP email');
    sql($router, q{CREATE ROLE app; SELECT lu.enable_cluster('app'); GRANT USAGE ON FOREIGN SERVER shop, prod TO app;
                   GRANT USAGE ON SCHEMA crm TO app; GRANT ALL ON ALL TABLES IN SCHEMA crm TO app;
                   GRANT ALL ON ALL SEQUENCES IN SCHEMA crm TO app;
                   CREATE USER MAPPING FOR app SERVER prod OPTIONS (password_required 'false', user '} . sql($router, 'SELECT user') . q{')});
    my $customers = sprintf $one, 'customer', '{"customer": "id"}';
    is(quietly("SET ROLE app; $customers"), '1 42501, 2 42703', 'without the key, which only an owner sends, or without a mask');
    is(sql($nodes[1], 'SELECT count(*) FROM crm.customer'), 0, 'and then copies no row');
};

subtest 'any key is hashed as it is routed' => sub {
    my %keys = (
        text => q{'é' || i}, uuid => 'md5(i::text)::uuid', numeric => 'i / 4.0', date => q{date '2020-01-01' + i},
        'char(9)' => 'i', smallint => '-i');
    my %tables = map { ('k_' . s/\W//gr => $_) } keys %keys;
    my $define = join '', 'CREATE SCHEMA ids; CREATE TABLE ids.pair (a int, b text, c int, d date, PRIMARY KEY (a, b, c, d));',
      'CREATE TABLE ids.remark (id int PRIMARY KEY, kind text, about smallint);',
      map { "CREATE TABLE ids.$_ (id $tables{$_} PRIMARY KEY);" } keys %tables;
    on_source(join '', $define, q{INSERT INTO ids.pair SELECT i, 'x' || i, -i, '2020-01-01' FROM generate_series(1, 60) i;},
        q{INSERT INTO ids.remark SELECT i, CASE WHEN i % 5 > 0 THEN 'small' END, -i FROM generate_series(1, 80) i;},
        map { "INSERT INTO ids.$_ SELECT $keys{$tables{$_}} FROM generate_series(1, 60) i;" } keys %tables);
    sql($router, join '', $define, q{SELECT lu.declare_key('ids.remark', '{about}', 'ids.k_smallint', filter => 'kind = ''small''');},
        map { "SELECT lu.create_unit('$_', 'ids.$_', 'prod');" } 'pair', keys %tables);
    is(sql($router, "$failures lu.cluster_load('shop', 'prod', 'ids', replicate_below => 0)"), '', 'they are loaded');
    routed_ok($_, "ids.$_", 'id') for grep { !/char/ } sort keys %tables;
    routed_ok('k_char9', 'ids.k_char9', 'concat(id)');
    routed_ok('pair', 'ids.pair', 'ROW(a, b, c, d)');
    spread_ok('a declared key is followed', 'ids.remark');
    is(sql($nodes[0], q{SELECT count(*) FROM ids.remark WHERE kind = 'small' AND about >= -60 AND about NOT IN (TABLE ids.k_smallint)}),
        0, 'to the node of its parent');
};

done_testing();
