# How a load reads its source: the snapshot, the order, the workers and the round trips.
use strict;
use warnings;

use List::Util 'min';
use LuCountingRelay;
use LuGates;
use LuLoad;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $source = start_node('source', init => [ allows_streaming => 1 ], conf => 'autovacuum = off');
my $target = start_node('target', conf => 'max_worker_processes = 8');
$target->safe_psql('postgres', 'CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, 'prod', $source);
create_shop($source, $target);

sub on_source { return $source->safe_psql('postgres', $_[0]) }
sub on_target { return $target->safe_psql('postgres', $_[0]) }
sub on_both { return map { $_->safe_psql('postgres', $_[0]) } $source, $target }

# One worker reads "early", where the load stalls. The other starts only with "item", whose check makes it wait.
subtest 'slices share one snapshot' => sub {
    on_both('CREATE SCHEMA sliced; CREATE TABLE sliced.early (id int); CREATE TABLE sliced.item (id int, version int)');
    on_source(q{
        INSERT INTO sliced.early SELECT generate_series(1, 1500);
        INSERT INTO sliced.item SELECT generate_series(1, 8000), 0;
        ANALYZE});
    my $before = on_source(all_rows('sliced'));
    on_target(q{
        CREATE FUNCTION at_gate(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.pass(1); END';
        ALTER TABLE sliced.early ADD CHECK (at_gate(id));
        ALTER TABLE sliced.item ADD CHECK (now() IS NOT NULL)});
    my $keeper = close_gates($target, 1);
    my $session = LuSession->new($target);
    my $start = -s $source->logfile;
    $session->start(q{SELECT FROM lu.load('prod', 'sliced', slices => 4, workers => 2, min_slice_rows => 1000)});
    await_waiting($target, 1);
    is(worker_count($target), 1, 'the second worker starts after every row has moved to the last slice');
    on_source('UPDATE sliced.item SET version = 1');
    $keeper->quit;
    is($session->finish, '', 'the load works');
    is(worker_count($target), 2, 'with both workers');
    is(scalar(() = slurp_file($source->logfile, $start) =~ /COPY .*ctid/g), 4, 'in four slices');
    is(on_target(all_rows('sliced')), $before, 'and has the rows as they were');
    $session->quit;
};

subtest 'planning takes as many round trips for 100 tables as for 3' => sub {
    my %trips;
    for my $count (3, 100) {
        on_both(join ';', "CREATE SCHEMA of_$count; CREATE TABLE of_$count.t1 (id int PRIMARY KEY)",
            map { "CREATE TABLE of_$count.t$_ (id serial REFERENCES of_$count.t1)" } 2 .. $count);
        my $relay = LuCountingRelay->new($source);
        add_server($target, "relay_$count", $source, host => $relay->host);
        my $session = LuSession->new($target);
        is($session->value("SELECT count(*) FROM lu.load_plan('relay_$count', 'of_$count', exact_counts => true)"), $count, 'a plan');
        await_quiet($source, $target);
        $trips{$count} = $relay->round_trips;
        $session->quit;
    }
    cmp_ok($trips{3}, '>', 0, 'the relay sees them');
    is($trips{100}, $trips{3}, 'and their number is the same');
};

subtest 'the largest work comes first' => sub {
    my %rows = (a => 3000, b => 10, c => 9000, d => 6000);
    on_both(join ';', 'CREATE SCHEMA sized', map { "CREATE TABLE sized.$_ (id int PRIMARY KEY)" } sort keys %rows);
    on_source(join ';', (map { "INSERT INTO sized.$_ SELECT generate_series(1, $rows{$_})" } keys %rows), 'ANALYZE');
    on_target('ALTER TABLE sized.d ADD FOREIGN KEY (id) REFERENCES sized.c');
    my $start = -s $source->logfile;
    on_target(q{SELECT FROM lu.load('prod', 'sized', workers => 1)});
    my $log = slurp_file($source->logfile, $start);
    is(join(' ', $log =~ /(?:statement|execute [^:]*): (?:COPY|SELECT) .* FROM ONLY "?sized"?\."?(\w)/g), 'c d a b', 'by size');
};

subtest 'a worker for each core' => sub {
    my ($cores) = run_command([qw(getconf _NPROCESSORS_ONLN)]);
    my $arguments = q{'prod', tables => 'sliced.item', when_not_empty => 'replace', min_slice_rows => 1};
    is(on_target("SELECT slices FROM lu.load_plan($arguments)"), min($cores, 9), 'and as many slices');
    await($target, "count(*) = 0 FROM $WORKERS");
    my $session = LuSession->new($target);
    $session->value("SELECT FROM lu.load($arguments, slices => 20)");
    is(worker_count($target), min($cores, 7), 'as far as there are slots');    # the logical replication launcher has one
    $session->value("SELECT FROM lu.load($arguments, slices => 20, workers => 8)");
    is($session->value(q{
        SELECT count(reason) FROM lu.load_plan('prod', tables => 'sized.c', when_not_empty => 'replace', workers => 5)}),
        0, 'warm fetch workers do not keep parallel ones out');
    $session->value(q{SELECT FROM lu.load('prod', 'sized', when_not_empty => 'replace', workers => 4)});
    is(worker_count($target), 2, 'since three of the five make room');
    $session->quit;
};

subtest 'tables that wait for their parents are read in parallel' => sub {
    on_source('CREATE SCHEMA gated; CREATE VIEW gated.customer AS TABLE customer;' . join '',
        map { "CREATE VIEW gated.$_ AS SELECT * FROM $_ WHERE pass(gate);" } qw(address invoice note));
    on_target(q{CREATE FUNCTION is_known(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM public.customer)';}
          . join '', map { "ALTER TABLE $_ ADD CHECK (is_known(customer_id));" } qw(address invoice note));
    my $keeper = close_gates($source, $ADDRESS_GATE, $INVOICE_GATE, $NOTE_GATE);
    my $session = LuSession->new($target);
    $session->start(q{SELECT FROM lu.load('prod', 'public', source_schema => 'gated', workers => 3)});
    ok(await_waiting($source, 3), 'three at once');
    $keeper->quit;
    is($session->finish, '', 'and their checks see the parent');
    is(contents($target), contents($source), 'the rows are exact');
    $session->quit;
};

subtest 'a standby as the source' => sub {
    change_source($source);
    $source->backup('base');
    my $standby = PostgreSQL::Test::Cluster->new('standby');
    $standby->init_from_backup($source, 'base', has_streaming => 1);
    $standby->start;
    add_server($target, 'replica', $standby);
    is(on_target(q{
        SELECT max(slices) FROM lu.load('replica', 'public', when_not_empty => 'replace', workers => 2, min_slice_rows => 1000)}),
        2, 'is read in slices');
    is(contents($target), contents($source), 'exactly');
    like(slurp_file($standby->logfile), qr/SET TRANSACTION SNAPSHOT/, 'by workers that share its snapshot');
    $standby->stop;
};

done_testing();
