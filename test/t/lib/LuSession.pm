# A psql session that stays open, and whose statements may fail or be left running.
package LuSession;

use strict;
use warnings;

sub new {
    my ($class, $node, %options) = @_;
    my $psql = $node->background_psql('postgres', on_error_stop => 0, %options);
    $psql->set_query_timer_restart;    # the limit is for a statement, not for the whole test
    my $self = bless { psql => $psql }, $class;
    $self->{pid} = $self->value("\\set VERBOSITY verbose\nSET client_min_messages = warning; SELECT pg_backend_pid()");
    return $self;
}

sub pid { return $_[0]{pid} }

# Returns the statement's output, and dies if it fails.
sub value {
    my ($self, $sql) = @_;
    my $output = $self->{psql}->query($sql);
    my $error = $self->_take_messages;
    die "$sql failed: $error" if $error ne '';
    return $output;
}

# Returns the statement's error, with its SQLSTATE, or an empty string.
sub error {
    my ($self, $sql) = @_;
    $self->{psql}->query($sql);
    return $self->_take_messages;
}

sub start {
    my ($self, $sql) = @_;
    $self->{psql}->query_until(qr/started/, "\\echo started\n$sql;\n");
    return;
}

# Waits until the statement that was started has sent a message that matches.
sub await_message {
    my ($self, $pattern) = @_;
    my $psql = $self->{psql};
    return PostgreSQL::Test::Utils::pump_until($psql->{run}, $psql->{timeout}, \$psql->{stderr}, $pattern);
}

# Waits for the statement that was started, and returns what error() does.
sub finish { return $_[0]->error('') }

# The same for a session that has been ended from outside.
sub last_words {
    my ($self) = @_;
    $self->{psql}{run}->finish;
    return $self->_take_messages;
}

sub quit { return $_[0]{psql}->quit }

sub _take_messages {
    my ($self) = @_;
    my $messages = $self->{psql}{stderr};
    $self->{psql}{stderr} = '';
    return $messages;
}

1;
