# A relay that counts round trips. It passes nothing on until the client sleeps, so a pipeline counts once.
package LuCountingRelay;

use strict;
use warnings;

use parent 'LuRelay';
use IO::Select;
use PostgreSQL::Test::Utils;
use Socket qw(SOL_SOCKET SO_PEERCRED);

sub round_trips { return -s $_[0]->host . '/trips' }

sub _is_asleep {
    my ($client) = @_;
    my ($pid) = unpack 'i', getsockopt $client, SOL_SOCKET, SO_PEERCRED;
    return (eval { slurp_file("/proc/$pid/stat") } // '') =~ /\) S /;
}

sub _forward {
    my ($self, $from, $pair) = @_;
    return $self->SUPER::_forward($from, $pair) if $from == $pair->{node};
    my ($flight, $client) = ('', IO::Select->new($from));
    until (_is_asleep($from) && !$client->can_read(0)) {
        next unless $client->can_read(0.001);
        sysread $from, $flight, 65536, length $flight or return 0;
    }
    append_to_file($self->host . '/trips', '.');
    return syswrite $pair->{node}, $flight;
}

1;
