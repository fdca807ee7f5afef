# A relay to a node's socket, which can break the connections that go through it.
package LuRelay;

use strict;
use warnings;

use IO::Select;
use IO::Socket::UNIX;
use POSIX ();
use PostgreSQL::Test::Utils;

sub new {
    my ($class, $node) = @_;
    my $self = bless { host => PostgreSQL::Test::Utils::tempdir_short(), owner => $$ }, $class;
    my $socket = '.s.PGSQL.' . $node->port;
    my $listener = IO::Socket::UNIX->new(Local => "$self->{host}/$socket", Listen => 16) or die "listen: $!";
    $self->{pid} = fork // die "fork: $!";
    if ($self->{pid} == 0) {
        local $SIG{PIPE} = 'IGNORE';
        eval { $self->_relay($listener, $node->host . "/$socket") };
        POSIX::_exit(0);
    }
    return $self;
}

sub host { return $_[0]{host} }

# From now on, closes a connection once the node has sent so many bytes since its client last spoke. At 0 it closes
# when the client speaks, as a firewall that has forgotten the connection does, and only once.
sub cut_after { return append_to_file("$_[0]{host}/limit", $_[1]) }

# From now on, accepts but never answers a connection while another one is open.
sub serve_only_one { return append_to_file("$_[0]{host}/only_one", 1) }

sub serve_all { return unlink "$_[0]{host}/only_one" }

sub mend { return unlink "$_[0]{host}/limit" }

sub DESTROY {
    my ($self) = @_;
    return if $$ != $self->{owner};
    local $?;
    kill 'KILL', $self->{pid};
    waitpid $self->{pid}, 0;
    return;
}

sub _relay {
    my ($self, $listener, $path) = @_;
    my $open = IO::Select->new($listener);
    my (%pair_of, @ignored);
    while (my ($from) = $open->can_read) {
        if ($from == $listener && %pair_of && -e "$self->{host}/only_one") {
            push @ignored, scalar $listener->accept;
        } elsif ($from == $listener) {
            my $pair = { client => scalar $listener->accept, node => IO::Socket::UNIX->new(Peer => $path), sent => 0 };
            $pair_of{$_} = $pair, $open->add($_) for @$pair{qw(client node)};
        } elsif (!$self->_forward($from, $pair_of{$from})) {
            my $pair = $pair_of{$from};
            delete $pair_of{$_}, $open->remove($_), close $_ for @$pair{qw(client node)};
        }
    }
    return;
}

sub _forward {
    my ($self, $from, $pair) = @_;
    my $count = sysread $from, my $bytes, 4096 or return 0;
    my $is_client = $from == $pair->{client};
    $pair->{sent} = $is_client ? 0 : $pair->{sent} + $count;
    if (-s "$self->{host}/limit") {
        my $limit = slurp_file("$self->{host}/limit");
        return $self->mend && 0 if $limit == 0 && $is_client;
        return 0 if $limit > 0 && $pair->{sent} > $limit;
    }
    return syswrite $pair->{ $is_client ? 'node' : 'client' }, $bytes;
}

1;
