# Reads what lu.unload has written.
package LuUnload;

use strict;
use warnings;

use Digest::SHA 'sha256_hex';
use Exporter 'import';
use File::Spec;
use IO::Uncompress::Gunzip 'gunzip';
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(new_directory entries_of tables_in text_of);

my $top = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $count = 0;

# A path that does not exist yet.
sub new_directory { return "$top/" . ++$count }

sub entries_of {
    my ($directory) = @_;
    opendir(my $listing, $directory) or return ();
    my @entries = sort grep { !/^\.\.?$/ } readdir $listing;
    return @entries;
}

# The manifest's tables by name, each with its files' `texts`. It checks that the directory holds just those files.
sub tables_in {
    my ($directory) = @_;
    my @tables = @{ decode_json(slurp_file("$directory/manifest.json"))->{tables} };
    my (@found, @listed);
    for my $table (@tables) {
        my $rows = 0;
        for my $file (@{ $table->{files} }) {
            my $text = my $bytes = slurp_file("$directory/$file->{path}");
            # This reads one member, and checks its length and CRC.
            gunzip(\$bytes, \$text, Strict => 1, Transparent => 0) or die "$file->{path} is damaged" if $file->{path} =~ /\.gz$/;
            push @{ $table->{texts} }, $text;
            push @found, [ length $bytes, sha256_hex($bytes), ($text =~ s/"[^"]*"//gr =~ tr/\n//) - 1 ];
            push @listed, [ @$file{qw(bytes checksum rows)} ];
            $rows += $file->{rows};
        }
        push @found, $rows;
        push @listed, $table->{rows};
    }
    my @paths = sort 'manifest.json', map { $_->{path} } map { @{ $_->{files} } } @tables;
    is_deeply([ @found, entries_of($directory) ], [ @listed, @paths ], 'the manifest describes the files');
    return { map { $_->{name} => $_ } @tables };
}

# As one file: the header that all have, and then their rows.
sub text_of {
    my ($table) = @_;
    my ($header) = $table->{texts}[0] =~ /\A(.*\n)/;
    return join '', $header, map { /\A\Q$header\E(.*)\z/s ? $1 : die 'a file has another header' } @{ $table->{texts} };
}

1;
