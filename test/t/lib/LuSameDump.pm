# Checks a clone against its source with pg_dump.
package LuSameDump;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(clones_exactly);

my $OURS = qr/\A-- Name: (?:(?:EXTENSION )?(?:lu_population|postgres_fdw)|prod|USER MAPPING \S+ SERVER prod);/;
my $OWNER_ONLY = qr/\A-- Name: public; Type: SCHEMA;/;    # it has no statement

# Each value gets its column's name, since no restore keeps the order of a child's columns.
sub sorted_rows {
    my ($columns, $rows) = @_;
    my @names = split /, /, $columns;
    return join '', sort map {
        my @values = split /\t/, $_, -1;
        join("\t", sort map { "$names[$_]=$values[$_]" } 0 .. $#values) . "\n"
    } split /\n/, $rows;
}

# The lines of a dump, without what the four lines make for themselves. The order of objects and rows means nothing.
sub dumped_lines {
    my ($node, $database) = @_;
    my ($dump, $errors) =
      run_command([ qw(pg_dump --no-owner --no-privileges --exclude-schema=lu), $node->connstr($database) ]);
    die "pg_dump of $database: $errors" if $dump !~ /dump complete/;
    $dump =~ s/^(?:\\(?:un)?restrict .*|SET default_table.*|-- PostgreSQL database dump complete)\n//gm;
    $dump =~ s/^(COPY [^(\n]*)\((.*)\) FROM stdin;\n((?s:.*?))^\\\.$/"$1\n" . sorted_rows("$2", "$3")/gme;
    my @objects = grep { !/$OURS|$OWNER_ONLY/ } split /^--\n(?=-- (?:Data for )?Name: )/m, $dump;
    return grep { !/\A(?:--)?\z/ } map { split /\n/ } sort @objects;
}

# Clones a database of the node into a new one, with the README's four lines.
sub clones_exactly {
    my ($node, $database, $name) = @_;
    my $address = sprintf 'host=%s port=%d dbname=%s', $node->host, $node->port, $database;
    $node->safe_psql('postgres', 'DROP DATABASE IF EXISTS cloned (FORCE); CREATE DATABASE cloned');
    my ($status, $equal, $errors) = $node->psql('cloned', qq{
        CREATE EXTENSION lu_population;
        SELECT FROM lu.add_source('prod', '$address');
        SELECT FROM lu.clone('prod');
        SELECT coalesce(string_agg(target::text, ', ') FILTER (WHERE equal IS NOT TRUE), 'all equal'), sum(local_rows) > 0
        FROM lu.compare('prod')});
    is($equal =~ s/\A\s+//r, 'all equal|t', "$name: the clone has rows, and lu.compare finds them equal") or diag($errors);

    my ($original, $copy) = map { [ dumped_lines($node, $_) ] } $database, 'cloned';
    return 1 if is_deeply($copy, $original, "$name: pg_dump gives the same definitions and rows");
    my %surplus;
    $surplus{$_}++ for @$copy;
    $surplus{$_}-- for @$original;
    my @differing = grep { $surplus{$_} } sort keys %surplus;
    diag(($surplus{$_} > 0 ? 'only in the clone: ' : 'only in the source: ') . $_) for splice @differing, 0, 20;
    return 0;
}

1;
