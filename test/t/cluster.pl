# A router and two nodes, through PL/Proxy.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuSession;
use LuTest;
use Test::More;

extension_or_skip('plproxy');
my ($source, $router) = start_pair();
my @nodes = map { start_node("node$_") } 0, 1;
for (@nodes) {
    sql($_, 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
    add_server($_, 'prod', $source);
}
create_customers($source, $router, @nodes);
define_customers($router);

sub quietly { return sql($router, "SET client_min_messages = error; $_[0]") }
sub stored { return join ' ', sort { $a <=> $b } map { split /\n/, sql($_, 'SELECT id FROM customer') } @_ }

like(refusal($router, 'SELECT lu.enable_cluster()'), qr/42704: PL\/Proxy is not installed/, 'PL/Proxy comes first');
my @addresses = map { 'dbname=postgres host=' . $_->host . ' port=' . $_->port } @nodes;
sql($router, qq{
    CREATE EXTENSION plproxy;
    CREATE SERVER shop FOREIGN DATA WRAPPER plproxy
        OPTIONS (p0 '$addresses[0]', p1 '$addresses[1]', p2 '$addresses[0]', p3 '$addresses[1]');
    CREATE USER MAPPING FOR PUBLIC SERVER shop OPTIONS (user '} . sql($router, 'SELECT user') . q{')});
like(refusal($router, q{SELECT lu.cluster_sync('shop', 'customer', 1)}), qr/55000.*lu\.enable_cluster/s, 'then the router');
sql($router, 'SELECT lu.enable_cluster()');

subtest 'the definition' => sub {
    is(sql($router, q{SELECT * FROM lu.cluster_copy_unit('shop', 'customer')}), "0||\n1||", "is copied, time $_") for 1, 2;
    sql($router, q{SELECT lu.set_order('customer', 'orders', 5); SELECT lu.cluster_copy_unit('shop', 'customer')});
    my $plan = q{SELECT * FROM lu.plan('customer')};
    is(sql($_, $plan), sql($router, $plan), 'and an edit reaches ' . $_->name) for @nodes;
};

subtest 'routing' => sub {
    is(sql($router, q{
        SELECT count(DISTINCT r) FROM (
            SELECT * FROM lu.cluster_route('shop', 'customer', 42) UNION ALL
            SELECT * FROM lu.cluster_route('shop', 'customer', '42') UNION ALL
            SELECT * FROM lu.cluster_route('shop', 'customer', ARRAY['042'])) AS r}), 1, 'any spelling reaches one node');
    is(sql($router, q{
        BEGIN;
        SELECT count(*), sum(instances), count(error) FROM lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(1, 20)));
        ROLLBACK}), '2|20|0', 'a sync gives a result per node');
    is(stored(@nodes), join(' ', 1 .. 20), 'each instance is on one node, though the caller rolled back');
    is(stored($router), '', 'and none is on the router');
    is(sql($router, q{
        SELECT count(*) FROM lu.cluster_instances('shop', 'Customer')
        JOIN lu.cluster_route('shop', 'customer', ARRAY(SELECT generate_series(1, 20))) USING (node, id)}),
        20, 'the router lists them where it routes them');
    is(sql($router, q{SELECT lu.cluster_get('shop', 'customer', '042')}),
        sql($nodes[ sql($router, q{SELECT node FROM lu.cluster_route('shop', 'customer', 42)}) ],
            q{SELECT lu.get('customer', 42, 'off')}), 'and gets one');
};

subtest 'nodes work in parallel' => sub {
    my @keepers = map { LuSession->new($_) } @nodes;
    $_->value('BEGIN; LOCK customer') for @keepers;
    my $caller = LuSession->new($router);
    $caller->start(q{SELECT lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(1, 20)))});
    ok(await_waiting($_, 1), $_->name . ' has been called') for @nodes;
    $_->quit for @keepers;
    is($caller->finish, '', 'and the call returns');
    $caller->quit;
};

subtest 'errors' => sub {
    is(quietly(q{
        SELECT string_agg(sqlstate, ''), count(inserted)
        FROM lu.cluster_sync('shop', 'customer', 777 || ARRAY(SELECT generate_series(1, 20)))}),
        'P0002|1', 'one node fails alone, with its SQLSTATE');
    like(refusal($router, "SELECT lu.$_->[0]"), $_->[1], $_->[0]) for (
        [ q{cluster_get('shop', 'customer', 777)}, qr/P0002/ ],
        [ q{cluster_sync('shop', 'customer', 'x')}, qr/22P02/ ],
        [ q{cluster_start_batch('shop', 'customer', NULL)}, qr/22004/ ],
        [ q{cluster_start_batch('shop', 'customer', (SELECT array_agg(1) WHERE false))}, qr/22004/ ],
        [ q{cluster_sync('prod', 'customer', 1)}, qr/42704: cluster "prod" does not exist/ ],
        [ q{cluster_control_job('shop', 2, 1, 'pause')}, qr/42704: cluster "shop" has no node 2/ ]);
    sql($router, q{CREATE ROLE app; GRANT USAGE ON FOREIGN SERVER shop TO app; SELECT lu.grant_unit('customer', 'app')});
    my $as_app = q{SET ROLE app; SELECT lu.cluster_get('shop', 'customer', 1)};
    like(refusal($router, $as_app), qr/42501: permission denied for cluster/, 'another role is refused');
    is(refusal($router, "SELECT lu.enable_cluster('app'); $as_app"), '', 'until it is let in');
};

subtest 'a node is stopped and started again' => sub {
    my $caller = LuSession->new($router);
    $caller->value('SET client_min_messages = error');
    my $sync = q{SELECT node, error IS NULL FROM lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(1, %d)))};
    $caller->value(sprintf $sync, 20);
    $nodes[1]->stop;
    is($caller->value(sprintf $sync, 50), "0|t\n1|f", 'the other node does its share');
    is($caller->value(q{SELECT node, state FROM lu.cluster_jobs('shop')}), '1|unreachable', 'the jobs show it');
    like(refusal($router, q{SELECT lu.cluster_instances('shop', 'customer')}), qr/ERROR/, 'the instances are never partial');
    $nodes[1]->start;
    is($caller->value(sprintf $sync, 50), "0|t\n1|t", 'the same call then completes');
    is(stored(@nodes), join(' ', 1 .. 50), 'with each instance once');
    $caller->quit;
};

subtest 'a batch' => sub {
    my $run = q{SELECT lu.cluster_control_job('shop', node, job, 'wait') FROM lu.cluster_start_batch('shop', 'customer'%s)};
    is(sql($router, sprintf $run, ', ARRAY(SELECT generate_series(1, 101))') =~ s/\n/ /r =~ s/failed done/done failed/r,
        'done failed', 'runs on both nodes');
    is(sql($router, q{SELECT count(*), sum(done), sum(failed) FROM lu.cluster_jobs('shop')}), '2|100|1', 'the router sees the jobs');
    is(sql($router, q{
        SELECT i.item, i.sqlstate FROM lu.cluster_jobs('shop') AS j, lu.cluster_job_items('shop', j.node, j.job) AS i
        WHERE i.state = 'failed'}), '101|P0002', 'and their items');
    is(sql($router, sprintf $run, ''), "done\ndone", 'without ids it refreshes what each node stores');
    my $orders = 'SELECT o FROM orders AS o JOIN product AS p ON p.id = product_id';
    is_deeply([ sort map { split /\n/, sql($_, $orders) } @nodes ], [ sort split /\n/, sql($source, $orders) ],
        'together the nodes equal the source, each with the products that it needs');
};

subtest 'partitions move, as in docs/cluster.md' => sub {
    my @moves = split /\n/, sql($router, qq{
        ALTER SERVER shop OPTIONS (SET p2 '$addresses[1]');
        CREATE TEMP TABLE moved AS
        WITH stored AS (SELECT node, id FROM lu.cluster_instances('shop', 'customer'))
        SELECT * FROM stored EXCEPT SELECT node, id FROM lu.cluster_route('shop', 'customer', ARRAY(SELECT id FROM stored));
        SELECT node, lu.cluster_control_job('shop', node, job, 'wait')
        FROM lu.cluster_start_batch('shop', 'customer', ARRAY(SELECT id FROM moved));
        SELECT array_agg(id) FROM moved});
    is($moves[0], '1|done', 'their new node syncs them');
    sql($nodes[0], "SELECT lu.delete_instance('customer', '$moves[1]')");
    is(stored(@nodes), join(' ', 1 .. 100), 'and each instance is on one node again');
};

subtest "a node's sync_timeout" => sub {
    my $slow = sql($router, q{SELECT node FROM lu.cluster_route('shop', 'customer', 55)});
    sql($nodes[$slow], q{SELECT lu.alter_unit('customer', sync_timeout => '100 ms')});
    my $gate = close_gates($source, 1);
    my $sync = qq{
        SELECT node = $slow, sqlstate FROM lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(40, 60))) ORDER BY 1};
    is(quietly($sync), "f|\nt|57014", 'fails that node alone');
    sql($nodes[$slow], q{SELECT lu.alter_unit('customer', sync_timeout => '0')});
    like(refusal($router, "SET statement_timeout = 500; $sync"), qr/ERROR:  57014/, 'while the caller can still cancel');
    $gate->quit;
};

subtest 'masks' => sub {
    sql($_, 'CREATE ROLE app') for @nodes;
    my $function = q{"Hide (it)"};
    sql($_, qq{
        ALTER TABLE customer ADD email text, ADD "it's" text;
        CREATE FUNCTION $function(value int, hash bytea) RETURNS int RETURN -value}) for $source, $router, @nodes;
    sql($source, q{
        INSERT INTO customer SELECT generate_series(101, 120), 'raw';
        UPDATE customer SET email = 'raw@example.org', "it's" = 'raw'});
    sql($router, qq{
        SELECT lu.mask_column('customer', 'name', 'constant', ''), lu.mask_column('customer', 'email', 'email'),
               lu.mask_column('customer', 'it''s', 'null'), lu.mask_column('orders', 'amount', '$function')});
    my $copy = q{SELECT * FROM lu.cluster_copy_unit('shop', 'customer')};
    is(sql($router, $copy), "0||\n1||", "are copied, time $_") for 1, 2;
    is(sql($router, q{
        SELECT sum(instances), count(error) FROM lu.cluster_sync('shop', 'customer', ARRAY(SELECT generate_series(101, 120)))}),
        '20|0', 'more instances are synced');
    my $script = sql($router, q{SELECT lu.export_unit('customer')});
    my $key = sql($router, 'SELECT key FROM lu.masking_key');
    unlike($script, qr/$key/, 'the script does not hold the key');
    for my $node (@nodes) {
        is(sql($node, q{SELECT lu.export_unit('customer')}), $script, $node->name . ' has the same masks');
        isnt(sql($node, 'SELECT key FROM lu.masking_key'), $key, 'and its own key');
        is(sql($node, q{
            SELECT count(*) FILTER (WHERE name <> '' OR email LIKE 'raw@%' OR "it's" IS NOT NULL), count(email) > 0 FROM customer;
            SELECT bool_and(amount = -id) FROM orders}), "0|t\nt", 'no raw value is left or arrives, and none is masked twice');
    }
    like(refusal($nodes[0], q{SET log_statement = none; DO $$ BEGIN PERFORM lu.set_masking_key('hush-hush'); END $$}),
        qr/masked with another key/, 'a node with masked rows keeps its key');
    unlike(PostgreSQL::Test::Utils::slurp_file($nodes[0]->logfile), qr/hush-hush/, 'and does not log the secret');
};

is(refusal($router, 'DROP EXTENSION lu_population; DROP SCHEMA lu'), '', 'the proxies go with the extension');

done_testing();
