# A source with a change feed, and the calls that tests of follows repeat.
package LuFollow;

use strict;
use warnings;

use Exporter 'import';
use LuGates;
use LuSession;
use LuTest;

our @EXPORT = qw(start_feed_pair on_both slots differences $FOLLOW_WORKER);

our $FOLLOW_WORKER = q{pg_stat_activity WHERE backend_type = 'lu_population job'};

my ($source, $target);

sub start_feed_pair {
    my ($conf) = @_;
    ($source, $target) = start_pair(
        conf => "wal_level = logical\nmax_wal_senders = 6\nwal_writer_delay = 10ms\nlog_statement = none\n" . ($conf // ''));
    return ($source, $target);
}

sub on_both { $_->safe_psql('postgres', $_[0]) for $source, $target; return }

sub slots { return $source->safe_psql('postgres', 'SELECT count(*) FROM pg_replication_slots') }

# The tables that differ from the source's, after the job has caught up unless that is 0.
sub differences {
    my ($job, $selection) = @_;
    my $output = $target->safe_psql('postgres', "SET statement_timeout = '2min'; SET client_min_messages = warning;"
          . ($job ? "SELECT lu.catch_up($job);" : '')
          . "SELECT target FROM lu.compare('prod', " . ($selection // q{'public'}) . ') WHERE NOT equal');
    return join ' ', split ' ', $output;
}

1;
