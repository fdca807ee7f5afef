# Definitions and instances survive a dump that an ordinary role makes of its own database.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $target) = start_pair();
my $tables = q{
    CREATE TABLE customer (id int PRIMARY KEY, email text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer);
    CREATE TABLE visit (customer_id int REFERENCES customer);
    CREATE TABLE audit (customer_id int REFERENCES customer);};
$source->safe_psql('postgres', "$tables INSERT INTO customer VALUES (1)");
$target->safe_psql('postgres', qq{
    CREATE ROLE app;
    CREATE ROLE runner;
    ALTER DATABASE postgres OWNER TO app;
    GRANT USAGE ON FOREIGN SERVER prod TO app;
    DROP USER MAPPING FOR CURRENT_USER SERVER prod;
    SELECT format('CREATE USER MAPPING FOR app SERVER prod OPTIONS (user %L, password_required ''false'')', user) \\gexec
    SET ROLE app;
    $tables
    SELECT lu.create_unit('u', 'customer', 'prod', exclude => '{audit}');
    SELECT lu.drop_population('u', 'visit'), lu.grant_unit('u', 'runner'), lu.skip_column('customer', 'email', 'id');
    SELECT lu.declare_key('visit', 'customer_id', 'orders', filter => 'customer_id < 0', owned => false);
    SELECT lu.alter_population('u', 'orders', filter => 'id > 0', max_age => '1 hour');
    SELECT lu.create_unit('gone', 'customer', 'prod');
    SELECT lu.sync('gone', 1);
    SELECT lu.drop_unit('gone');
    INSERT INTO customer VALUES (2);
    INSERT INTO lu.u_instances VALUES (42, true, now(), 1)});

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$target->command_ok([ 'pg_dump', '--role=app', '--file', $dump, 'postgres' ], 'the owner can dump its database');
$target->safe_psql('postgres', 'CREATE DATABASE restored TEMPLATE template0');
$target->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '--file', $dump, 'restored' ], 'the dump restores');

for my $view (qw(units populations skipped_columns keys instances)) {
    my $select = "SELECT v FROM lu.$view v ORDER BY v::text";
    my $original = $target->safe_psql('postgres', $select);
    isnt($original, '', "lu.$view has rows");
    is($target->safe_psql('restored', $select), $original, "lu.$view is restored");
}
is($target->safe_psql('restored', q{SELECT string_agg(population, ' ') FROM lu.discover('u')}),
    'customer orders', 'discovery still knows what was dropped and excluded');
is($target->safe_psql('restored', q{DO $$ BEGIN PERFORM lu.prune('u'); END $$; SELECT id FROM customer}),
    2, 'a row that a sync brought is still told from one that was made here');
is($target->safe_psql('restored', q{DROP EXTENSION lu_population; SELECT to_regclass('lu.u_instances') IS NULL}),
    't', 'the restored instance table goes with the extension');

done_testing();
