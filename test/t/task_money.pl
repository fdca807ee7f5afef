# Money is not delivered to an environment that would read it as another amount.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

# Argentina has the dollar sign, and a point between thousands.
$ENV{LOCPATH} = PostgreSQL::Test::Utils::tempdir();
run_log([ program_or_skip('localedef'), qw(-i es_AR -f UTF-8), "$ENV{LOCPATH}/es_AR.UTF-8" ])
  or plan(skip_all => 'the sources of the locales are not installed');

my ($source, $store) = start_pair();
my $table = 'CREATE TABLE sale (id int PRIMARY KEY, price money, parts money[])';
$source->safe_psql('postgres', qq{$table;
    INSERT INTO sale VALUES (1, 12.34, NULL), (2, NULL, '{0.50}'), (3, NULL, NULL);
    CREATE DATABASE qa; ALTER DATABASE qa SET lc_monetary = 'es_AR.UTF-8'});
$source->safe_psql('qa', $table);
add_server($store, 'qa', $source, dbname => 'qa');
$store->safe_psql('postgres', qq{$table;
    SELECT FROM lu.create_unit('sale', 'sale', 'prod'); SELECT lu.add_environment('sale', 'qa', 'qa')});

my $load = q{SELECT concat_ws(' ', id, status, reason) FROM lu.run_task('sale', 'load', ARRAY[1, 2, 3], 'qa') ORDER BY id};
my $amounts = 'SELECT id, price::numeric, parts[1]::numeric FROM sale ORDER BY id';
my @results = split /\n/, $store->safe_psql('postgres', $load);
like($results[0], qr/^1 rejected column "price" of table public.sale .* row \(id\)=\(1\).*es_AR/, 'an amount is refused');
like($results[1], qr/^2 rejected column "parts"/, 'also in an array');
is($source->safe_psql('qa', $amounts), '3||', 'an entity without one is delivered');

is($store->safe_psql('postgres', "SET lc_monetary = 'es_AR.UTF-8'; $load" =~ s/1, 2, 3/1/r), '1 done', 'the same notation passes');
is($source->safe_psql('qa', $amounts), "1|12.34|\n3||", 'with the same amount');

done_testing();
