# Graphviz draws our diagrams, and shows awkward names as they are.
use strict;
use warnings;

use IPC::Run;
use JSON::PP;
use LuTest;
use Test::More;

my $dot = program_or_skip('dot');
my ($source, $target) = start_pair();
my $name = '</b>"]; x -> y [&amp; \N {a|b}';
my $quoted = '"' . $name =~ s/"/""/gr . '"';
$_->safe_psql('postgres', "CREATE TABLE customer (id int PRIMARY KEY); CREATE TABLE $quoted (id int REFERENCES customer)")
  for $source, $target;
$target->safe_psql('postgres', q{SELECT lu.create_unit('customer', 'customer', 'prod')});

for my $call (q{lu.diagram('customer', 'dot')}, q{lu.load_diagram('prod', 'public', format => 'dot')}) {
    my $text = $target->safe_psql('postgres', "SELECT $call");
    IPC::Run::run([ $dot, '-Tjson' ], \$text, \my $json, \my $errors);
    is($errors, '', "$call is drawn");
    my $picture = decode_json($json);
    my @boxes = grep { $_->{name} =~ /^t\d/ } @{ $picture->{objects} };
    is_deeply([ sort map { (grep { $_->{op} eq 'T' } @{ $_->{_ldraw_} })[0]{text} } @boxes ], [ $quoted, 'customer' ],
        'with a box for each table');
    is(scalar(grep { ($_->{style} // '') ne 'invis' } @{ $picture->{edges} }), 1, 'and one arrow');
}

done_testing();
