# The README and the tutorial run as they stand, and the manual and the comments miss nothing.
use strict;
use warnings;

use File::Basename;
use JSON::PP;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my ($host, $port) = ($node->host, $node->port);
$node->safe_psql('postgres', q{CREATE DATABASE shop; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data});
$node->safe_psql('shop', slurp_file('test/demo/shop.sql'));

# Runs a page's SQL, with our server in the place of the examples' host. Each CREATE EXTENSION gets an empty database.
sub follow {
    my ($page) = @_;
    my $sql = join '', slurp_file($page) =~ /^```sql\n(.*?)^```$/gms;
    like($sql, qr/\ACREATE EXTENSION .*\n.*lu\.add_source.*\n.*lu\.clone.*\n.*lu\.compare/, "$page starts with the four lines");
    my $socket = $host =~ s{/}{%2F}gr;
    for my $script (split /^(?=CREATE EXTENSION)/m, $sql =~ s/\@db\.example\.com/\@$socket:$port/gr) {
        die "$page names another host" if $script =~ /add_source.*example\.com/;
        $node->safe_psql('postgres', 'DROP DATABASE IF EXISTS my_shop (FORCE); CREATE DATABASE my_shop');
        my ($status, undef, $errors) = $node->psql('my_shop', $script);
        is($status, 0, "$page: the SQL runs") or diag($errors);
    }
    is($node->safe_psql('my_shop', 'SELECT count(*) FROM orders WHERE customer_id = 42'), 3, "$page: the rows are there");
    is($node->safe_psql('my_shop', q{SELECT count(*) FROM lu.instances WHERE id = '42'}), 1, "$page: a sync stored them");
    return;
}
follow($_) for qw(README.md docs/tutorial.md);

sub list { return split /\n/, $node->safe_psql('my_shop', $_[0]) }

my $MEMBERS = q{
    SELECT classid, objid, object.* FROM pg_depend, pg_identify_object(classid, objid, 0) AS object
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'lu_population')
      AND objid NOT IN (SELECT typarray FROM pg_type UNION SELECT reltype FROM pg_class WHERE relkind <> 'c')};
my $COMMENT = q{obj_description(objid, classid::regclass::name)};
cmp_ok(scalar list($MEMBERS), '>', 40, 'the extension has members');
is_deeply([ list("SELECT identity FROM ($MEMBERS) AS m WHERE $COMMENT IS NULL") ], [], 'each has a comment');
is_deeply([ list(q{SELECT relname FROM pg_class WHERE relnamespace = 'lu'::regnamespace AND relkind IN ('r', 'v', 'S')
                   AND obj_description(oid, 'pg_class') IS NULL}) ], [], 'so has each table that it makes later');

my @public = list(qq{
    LOAD 'lu_population';
    SELECT substring(identity FROM '^[^(]*') FROM ($MEMBERS) AS m
    WHERE type IN ('function', 'procedure', 'view') AND $COMMENT NOT LIKE 'internal:%'
    UNION SELECT name FROM pg_settings WHERE name LIKE 'lu.%'});
my %listed = map { $_ => 1 } slurp_file('docs/reference.md') =~ /^\| \[`(lu\.\w+)/gm;
is_deeply([ grep { !delete $listed{$_} } @public ], [], 'the reference has every function, view and setting');
is_deeply([ sort keys %listed ], [], 'and nothing else');

my @broken;
for my $page ('README.md', 'CHANGELOG.md', glob 'docs/*.md') {
    for my $link (slurp_file($page) =~ /\]\(([^):]+)\)/g) {
        my ($file, $anchor) = split /#/, $link;
        my $path = $file eq '' ? $page : dirname($page) . "/$file";
        my @headings = -f $path && $anchor ? slurp_file($path) =~ /^#+ (.*)$/gm : ();
        push @broken, "$page: $link" if !-e $path || ($anchor && !grep { lc =~ s/[^\w -]//gr =~ tr/ /-/r eq $anchor } @headings);
    }
}
is_deeply(\@broken, [], 'links lead somewhere');

my @files = map { slurp_file("docs/$_.md") =~ m{`(\w+/\w+)(?:\.[ch]pp)?`}g } qw(architecture glossary);
cmp_ok(scalar @files, '>', 50, 'the architecture and the glossary name files');
is_deeply([ grep { !-e "src/$_.cpp" && !-e "src/$_.hpp" } @files ], [], 'which exist');

my ($version) = list(q{SELECT extversion FROM pg_extension WHERE extname = 'lu_population'});
my $meta = decode_json(slurp_file('META.json'));
is_deeply(
    [ $meta->{version}, $meta->{provides}{lu_population}{version}, slurp_file('debian/changelog') =~ /\((.*?)\)/,
      slurp_file('CHANGELOG.md') =~ /^## (\S+)/m ],
    [ ($version) x 4 ], 'the packages and the changelog name this version');

done_testing();
