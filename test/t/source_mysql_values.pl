# Values of a MySQL or MariaDB source arrive exactly, by the local column's type, or fail with the column and the key.
use strict;
use warnings;

use LuMariaDB;
use LuTest;
use Test::More;

mariadb_or_skip();
start_mariadb('--default-time-zone=+05:30', '--max-allowed-packet=64M');
my $target = start_node('target');

# The type there, the type here, and pairs of a value there and its text here.
my @kinds = (
    [ 'tinyint unsigned', 'smallint', 255 => 255 ],
    [ 'int unsigned', 'bigint', 4294967295 => 4294967295 ],
    [ 'int(8) zerofill', 'numeric', 42 => 42 ],
    [ 'bigint', 'bigint', '-9223372036854775808' => '-9223372036854775808' ],
    [ 'bigint unsigned', 'numeric(20)', '18446744073709551615' => '18446744073709551615', 0 => 0 ],
    [ 'tinyint(1)', 'boolean', 1 => 'true', 0 => 'false' ],
    [ 'tinyint(1)', 'smallint', -2 => -2 ],
    [ 'decimal(65,30)', 'numeric', ('-' . '9' x 35 . '.' . '0' x 29 . '1') x 2 ],
    [ 'decimal(7,2)', 'numeric(7,2)', '0.05' => '0.05', '10000.10' => '10000.10', '-0.5' => '-0.50' ],
    [ 'float', 'real', '1.2345678' => '1.2345678', 16777215 => '1.6777215e+07' ],
    [ 'float(7,2)', 'real', '1.1' => '1.1' ],
    [ 'double', 'float8', '0.1e0 + 0.2e0' => '0.30000000000000004', '1.7976931348623157e308' => '1.7976931348623157e+308' ],
    [ 'bit(12)', 'bit(12)', "b'101000100101'" => '101000100101', 1 => '000000000001' ],
    [ 'bit(64)', 'varbit', '18446744073709551615' => '1' x 64 ],
    [ 'bit(12)', 'integer', 2597 => 2597 ],
    [ 'bit(12)', 'bytea', 2597 => '\x0a25' ],
    [ 'bit(1)', 'boolean', 1 => 'true' ],
    [ "enum('small', 'large')", 'size', "'large'" => 'large' ],
    [ "set('small', 'large')", 'text', "'large,small'" => 'small,large' ],
    [ "set('small', 'large')", 'size[]', "'large,small'" => '{small,large}', "''" => '{}' ],
    [ 'year', 'smallint', 2155 => 2155, 0 => 0 ],
    [ 'json', 'jsonb', q{'{"b": "🙂", "a": [1.5, null]}'} => '{"a": [1.5, null], "b": "🙂"}' ],
    [ 'time(6)', 'interval', "'-838:59:58.000001'" => '-838:59:58.000001', "'25:00:01'" => '25:00:01' ],
    [ 'time', 'time', "'23:59:59'" => '23:59:59' ],
    [ 'date', 'date', "'0001-01-01'" => '0001-01-01', "'9999-12-31'" => '9999-12-31' ],
    [ 'date', 'text', "'2024-00-10'" => '2024-00-10' ],
    [ 'datetime(6)', 'timestamp', "'2024-03-10 02:30:00.000123'" => '2024-03-10 02:30:00.000123' ],
    [ 'timestamp(3) NULL', 'timestamptz', "'2024-06-01 17:30:00.5'" => '2024-06-01 12:00:00.5+00' ],
    [ 'timestamp NULL', 'timestamp', "'2024-06-01 17:30:00'" => '2024-06-01 12:00:00' ],
    [ 'varchar(9)', 'varchar(9)', "'𠮷野 🙂 '" => '𠮷野 🙂 ', "''" => '' ],
    [ 'char(9) CHARACTER SET latin1', 'text', "'€ é'" => '€ é' ],
    [ 'char(9) CHARACTER SET ascii', 'text', "'a?'" => 'a?' ],
    [ 'text CHARACTER SET sjis', 'text', "'東京?'" => '東京?' ],
    [ 'text CHARACTER SET utf16', 'text', "'Łódź 🙂'" => 'Łódź 🙂' ],
    [ 'text', 'bytea', "concat('a', char(0))" => '\x6100' ],
    [ 'binary(16)', 'uuid', "x'00ff5c00112233445566778899aabb00'" => '00ff5c00-1122-3344-5566-778899aabb00' ],
    [ 'char(36)', 'uuid', "'00ff5c00-1122-3344-5566-778899aabb00'" => '00ff5c00-1122-3344-5566-778899aabb00' ],
    [ 'blob', 'bytea', "x'00ff5c27'" => '\x00ff5c27', "''" => '\x' ],
    [ 'point', 'point', 'point(13.404954, -52.5)' => '(13.404954,-52.5)' ],
    [ 'geometry', 'text', "ST_GeomFromText('LINESTRING(1 2,3 4)')" => 'LINESTRING(1 2,3 4)' ],
    [ 'geometry', 'bytea', 'point(0, 0)' => '\x000000000101' . '0' x 38 ]);
my $has_postgis = $target->safe_psql('postgres', "SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'");
push @kinds, [ 'geometry', 'geometry', "ST_GeomFromText('POINT(1 2)', 3857)" => '0101000020110F0000000000000000F03F0000000000000040' ]
  if $has_postgis;

# The types, a value that the local one cannot hold, and the reason.
my @refused = (
    [ 'text', 'text', "concat('a', char(0), 'b')", qr/It has a NUL/ ],
    [ 'json', 'jsonb', q{'"\\\\u0000"'}, qr/cannot be converted to text/ ],
    [ 'char(9) CHARACTER SET cp1250', 'text', "x'81'", qr/no character of its character set/ ],
    [ 'date', 'date', "'2024-00-10'", qr/The source has 2024-00-10/ ],
    [ 'datetime', 'timestamp', "'2023-02-29 10:00:00'", qr/no day of the calendar/ ],
    [ 'time', 'time', "'25:00:00'", qr/needs an interval/ ],
    [ 'tinyint(1)', 'boolean', 2, qr/only 0 and 1/ ],
    [ 'bigint unsigned', 'bigint', '9223372036854775808', qr/out of the range/ ],
    [ 'decimal(5,3)', 'numeric(5,2)', '1.005', qr/would become/ ],
    [ 'datetime(6)', 'timestamp(0)', "'2024-01-01 00:00:00.5'", qr/would become/ ],
    [ 'geometry', 'point', "ST_GeomFromText('LINESTRING(1 2,3 4)')", qr/another shape/ ]);
# MySQL does not store it.
push @refused, [ 'varchar(9) CHARACTER SET ascii', 'text', "x'c3a9'", qr/no character of its character set/ ] unless is_mysql();

my ($there, $here) = ('', '');
for my $number (0 .. $#kinds) {
    my ($type_there, $type_here) = @{ $kinds[$number] };
    $there .= ", c$number $type_there";
    $here .= ", c$number $type_here";
}
my $row = sub { my ($at) = @_; return join ', ', map { $_->[$at] // 'NULL' } @kinds };
mariadb(qq{
    CREATE DATABASE shop; USE shop; SET sql_mode = 'ALLOW_INVALID_DATES';
    CREATE TABLE kinds (id int PRIMARY KEY $there);
    INSERT INTO kinds VALUES (0, @{[ $row->(2) ]}), (1, @{[ $row->(4) ]}), (2, @{[ $row->(6) ]});
    CREATE TABLE refused (id int PRIMARY KEY, @{[ join ', ', map { "c$_ $refused[$_][0]" } 0 .. $#refused ]});
    INSERT INTO refused VALUES (7, @{[ join ', ', map { $_->[2] } @refused ]});
    CREATE TABLE zeros (id int PRIMARY KEY, day date NOT NULL, seen datetime(6)) ENGINE MyISAM;
    INSERT INTO zeros VALUES (1, 0, 0), (2, 0, NULL), (3, '2024-02-29', NULL);
    CREATE TABLE large (id int PRIMARY KEY, body longblob);
    INSERT INTO large VALUES (1, repeat(x'00ff5c27', 4500000));
    CREATE TABLE word (id int PRIMARY KEY, word text); INSERT INTO word VALUES (1, 'é'), (2, '東');
    SET GLOBAL max_allowed_packet = 1048576, sql_select_limit = 1, sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH'});
my $set_up = "CREATE EXTENSION lu_population; SELECT lu.add_source('legacy', '@{[ mariadb_uri('shop') ]}');";
$target->safe_psql('postgres', qq{
    $set_up @{[ $has_postgis ? 'CREATE EXTENSION postgis;' : '' ]}
    CREATE TYPE size AS ENUM ('small', 'large');
    CREATE TABLE kinds (id int PRIMARY KEY $here);
    CREATE TABLE zeros (id int PRIMARY KEY, day date, seen timestamp);
    CREATE TABLE large (id int PRIMARY KEY, body bytea)});

my ($status, $output, $messages) = $target->psql('postgres', q{
    SET TimeZone = 'America/New_York'; SET DateStyle = 'SQL, DMY';
    SELECT count(*) FROM lu.load('legacy', tables => '{kinds,zeros,large}')});
is($status, 0, 'every kind of value loads') or diag($messages);
my @rows = map { [ split /\|/, $_, -1 ] } split /\n/, $target->safe_psql('postgres', "SET TimeZone = 'UTC';
    SELECT @{[ join ', ', map { qq{coalesce(c$_\::text, 'NULL')} } 0 .. $#kinds ]} FROM kinds ORDER BY id");
for my $number (0 .. $#kinds) {
    my $kind = $kinds[$number];
    is_deeply([ map { $_->[$number] } @rows ], [ map { $_ // 'NULL' } @$kind[ 3, 5, 7 ] ], "$kind->[0] arrives in $kind->[1]");
}
is($target->safe_psql('postgres', q{SELECT md5(body) = md5(decode(repeat('00ff5c27', 4500000), 'hex')) FROM large}),
    't', 'a blob arrives that is longer than a packet, and than max_allowed_packet');
is($target->safe_psql('postgres', 'TABLE zeros ORDER BY id'), "1||\n2||\n3|2024-02-29|", 'zero dates become NULL');
like($messages, qr/NOTICE:  all-zero dates were read as NULL: 2 in public.zeros.day, 1 in public.zeros.seen$/m,
    'one notice counts them');
like($messages, qr/NOTICE:  .* have no snapshots.*: shop.zeros \(MyISAM\)$/m, 'an engine without snapshots gets a notice');
is($target->safe_psql('postgres', "SELECT bool_and(equal) FROM lu.compare('legacy', tables => '{kinds,zeros}')"),
    't', 'the copy compares equal');

for my $number (0 .. $#refused) {
    my ($type_there, $type_here, $value, $reason) = @{ $refused[$number] };
    my $error = ($target->psql('postgres', qq{
        BEGIN; CREATE TABLE refused (id int PRIMARY KEY, c$number $type_here);
        SELECT lu.load('legacy', tables => '{refused}')}))[2];
    like($error, qr/\A(?=.*ERROR)(?=.*column "c$number")(?=.*\(id\)=\(7\))(?=.*$reason)/s,
        "$value in $type_here fails with the column and the key");
}
$messages = ($target->psql('postgres', q{
    BEGIN; CREATE TABLE refused (id int PRIMARY KEY, c3 date); SELECT lu.mask_column('refused', 'c3', 'null');
    SELECT lu.load('legacy', tables => '{refused}')}))[2];
like($messages, qr/\A(?!.*2024)(?=.*ERROR:  column "c3")/s, 'the value of a masked column is not shown');
is($target->safe_psql('postgres', q{
    CREATE TABLE refused (id int PRIMARY KEY, c3 date);
    SELECT rows FROM lu.load('legacy', tables => '{refused}', filters => '{"refused": "id <> 7"}')}),
    0, 'a filter can leave such a row out');

$target->safe_psql('postgres', "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
$target->safe_psql('latin', "$set_up CREATE TABLE word (id int PRIMARY KEY, word text)");
like(($target->psql('latin', "SELECT lu.load('legacy', 'public')"))[2], qr/column "word".*\(id\)=\(2\).*encoding LATIN1 lacks/s,
    "a character that the database's encoding lacks is refused");
is($target->safe_psql('latin', q{SELECT FROM lu.load('legacy', 'public', filters => '{"word": "id = 1"}'); SELECT ascii(word) FROM word}) =~ s/\s//gr,
    233, 'and the others are converted');

done_testing();
