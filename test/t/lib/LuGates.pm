# A unit whose reads can be stopped at chosen points, for tests of faults and of the worker pool.
#
# The unit "shop" has the root "customer", and "address", "invoice" and "note" at order 2. On the source, each row of
# these three passes the gate named in its column "gate". A test closes a gate by taking that advisory lock.
package LuGates;

use strict;
use warnings;

use Exporter 'import';
use LuSession;
use Test::More;

our @EXPORT = qw(
  create_shop define_shop contents stored_state change_source close_gates await await_waiting await_quiet worker_count
  $SYNC $ADDRESS_GATE $INVOICE_GATE $NOTE_GATE $SOURCE_SESSIONS $WORKERS);

our $SYNC = q{SELECT count(*) FROM lu.sync('shop', 1)};
our ($ADDRESS_GATE, $INVOICE_GATE, $NOTE_GATE) = (1, 2, 3);    # the invoices' gate comes after thousands of rows
our $SOURCE_SESSIONS = q{pg_stat_activity WHERE application_name = 'lu_population'};
our $WORKERS = q{pg_stat_activity WHERE backend_type IN ('lu_population worker', 'parallel worker')};

my @CHILDREN = qw(address invoice note);

sub create_shop {
    my ($source, @targets) = @_;
    my $children = join '', map {
        "CREATE TABLE $_ (id int PRIMARY KEY, customer_id int REFERENCES customer, body text, gate int);"
    } @CHILDREN;
    $_->safe_psql('postgres', qq{
        CREATE TABLE customer (id int PRIMARY KEY, body text);
        $children
        CREATE FUNCTION pass(gate int) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = 0 AS \$\$
        BEGIN
            PERFORM pg_advisory_lock_shared(gate), pg_advisory_unlock_shared(gate);
            RETURN true;
        END \$\$}) for $source, @targets;
    $source->safe_psql('postgres', qq{
        INSERT INTO customer VALUES (1, 'Ada');
        INSERT INTO address VALUES (1, 1, 'home', $ADDRESS_GATE);
        INSERT INTO invoice SELECT i, 1, md5(i::text), CASE i WHEN 4000 THEN $INVOICE_GATE END FROM generate_series(1, 5000) i;
        INSERT INTO note VALUES (1, 1, 'call back', $NOTE_GATE), (2, 1, NULL, NULL), (3, 1, '', NULL)});
    return;
}

sub define_shop {
    my ($target, $server) = @_;
    $target->safe_psql('postgres', "SELECT lu.create_unit('shop', 'customer', '$server', discover => false);" . join '', map {
        "SELECT lu.add_population('shop', '$_', '$_', parent => 'customer', source_filter => 'pass(gate)');"
    } @CHILDREN);
    return;
}

my $CONTENTS = join ';', map { "SELECT count(*), md5(string_agg(t::text, ',' ORDER BY id)) FROM $_ t" } 'customer', @CHILDREN;

# Of a node, or as a LuSession sees them.
sub _output {
    my ($reader, $sql) = @_;
    return $reader->isa('LuSession') ? $reader->value($sql) : $reader->safe_psql('postgres', $sql);
}

sub contents { return _output($_[0], $CONTENTS) }

# All that a failed call must leave alone on a target.
sub stored_state { return _output($_[0], "$CONTENTS; SELECT * FROM lu.instances ORDER BY unit, id") }

# Changes every row, in place, so that a sync has something to write everywhere.
sub change_source {
    my ($source) = @_;
    $source->safe_psql('postgres', join ';', map { "UPDATE $_ SET body = md5(body)" } 'customer', @CHILDREN);
    return;
}

# They stay closed until the returned session quits.
sub close_gates {
    my ($node, @gates) = @_;
    my $keeper = LuSession->new($node);
    $keeper->value("SELECT pg_advisory_lock($_)") for @gates;
    return $keeper;
}

sub await {
    my ($node, $condition) = @_;
    return $node->poll_query_until('postgres', "SELECT $condition") || die "never true: $condition";
}

sub await_waiting {
    my ($node, $count) = @_;
    return await($node, "count(*) = $count FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
}

# No query or transaction of ours is left on the source, and no worker is at work.
sub await_quiet {
    my ($source, $target) = @_;
    return await($source, "count(*) = 0 FROM $SOURCE_SESSIONS AND state <> 'idle'")
      && await($target, "count(*) = 0 FROM $WORKERS AND state <> 'idle'");
}

sub worker_count { return $_[0]->safe_psql('postgres', "SELECT count(*) FROM $WORKERS") }

1;
