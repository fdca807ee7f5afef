# Runs lu_copy.
package LuCopy;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;

our @EXPORT = qw(lu_copy uri_of);

# Returns the exit status, standard output and standard error. The first argument may be a hash of variables.
sub lu_copy {
    my %variables = ref $_[0] ? %{ +shift } : ();
    local @ENV{ keys %variables } = values %variables;
    IPC::Run::run([ 'lu_copy', @_ ], \'', \my $output, \my $errors);
    return ($? >> 8 || $?, $output, $errors);
}

# $login is a role, or role:password.
sub uri_of {
    my ($node, $login, $database) = @_;
    return sprintf 'postgresql://%s@%s:%d/%s', $login, $node->host =~ s{/}{%2F}gr, $node->port, $database;
}

1;
