# Tasks between sessions and servers: races, an environment's limited role, a source that is down, and dumps.
use strict;
use warnings;

use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my ($source, $store) = start_pair();
my $schema = q{
    CREATE TABLE product (id int PRIMARY KEY);
    CREATE TABLE customer (id int PRIMARY KEY, email text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer ON DELETE CASCADE, product_id int REFERENCES product)};
$source->safe_psql('postgres', qq{$schema;
    INSERT INTO product VALUES (1), (2);
    INSERT INTO customer SELECT i, 'raw' || i || '\@raw.org' FROM generate_series(1, 450) AS i;
    INSERT INTO orders SELECT id, id, 1 + (id = 9)::int FROM customer;
    CREATE DATABASE qa;
    CREATE ROLE loader LOGIN});
$source->safe_psql('qa', qq{$schema;
    INSERT INTO product VALUES (1);
    GRANT SELECT ON product TO loader;
    GRANT SELECT, INSERT, UPDATE, DELETE ON customer, orders TO loader;
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS \$\$
    BEGIN
        IF NEW.id = 300 THEN RAISE 'not this one'; END IF;
        NEW.email = upper(NEW.email);
        RETURN NEW;
    END \$\$;
    CREATE TRIGGER shout BEFORE INSERT ON customer FOR EACH ROW EXECUTE FUNCTION shout()});
add_server($store, 'qa', $source, dbname => 'qa');
my $superuser = $store->safe_psql('postgres', 'SELECT user');
$store->safe_psql('postgres', qq{
    CREATE ROLE keeper LOGIN;
    CREATE ROLE ann;
    CREATE ROLE bob;
    ALTER DATABASE postgres OWNER TO keeper;
    GRANT USAGE ON FOREIGN SERVER prod, qa TO keeper;
    CREATE USER MAPPING FOR keeper SERVER prod OPTIONS (user '$superuser', password_required 'false');
    CREATE USER MAPPING FOR keeper SERVER qa OPTIONS (user 'loader', password_required 'false');
    SET ROLE keeper;
    $schema;
    SELECT lu.create_unit('c', 'customer', source => 'prod');
    SELECT lu.add_environment('c', 'qa', 'qa'), lu.grant_unit('c', 'ann'), lu.grant_unit('c', 'bob')});

sub task { return $store->safe_psql($_[1] // 'postgres', "SELECT * FROM lu.run_task('c', $_[0])") }

sub await_lock {
    my ($node) = @_;
    $node->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'})
      or die 'nobody waits';
    return;
}

my ($ann, $bob) = map { LuSession->new($store) } 1, 2;
$ann->value('SET ROLE ann; SELECT 1');
$bob->value('SET ROLE bob; SELECT 1');

task(q{'extract', 1});
$ann->value('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$store->safe_psql('postgres', q{SET ROLE keeper; SELECT lu.mask_column('customer', 'email', 'email')});
like($ann->error(q{SELECT lu.run_task('c', 'load', 1, 'qa', sync_policy => 'never'); ROLLBACK}), qr/40001/,
    'a snapshot from before a mask cannot deliver raw values');

is($store->safe_psql('postgres', q{
       SELECT id, reason FROM lu.run_task('c', 'load', lu.source_ids('c'), 'qa') WHERE triggers IS DISTINCT FROM 'fired'}),
    "9|the environment lacks a row of table public.product, and its role has no INSERT privilege on that table\n"
      . '300|the environment refused it: not this one',
    'of several batches, only the entities at fault are rejected');
is($source->safe_psql('qa', q{SELECT count(*) FROM customer JOIN orders USING (id) WHERE email LIKE '%@EXAMPLE.COM'}),
    448, 'the others are there, masked, and their triggers have fired');

$source->safe_psql('qa', 'CREATE TABLE hidden (order_id int REFERENCES orders ON DELETE CASCADE); INSERT INTO hidden VALUES (2)');
like(task(q{'delete', 2, 'qa'}), qr/rejected.*could cascade to table public.hidden/, 'no cascade to an unreadable table');
is(task(q{'load', 2, 'qa'}), '2|done|t||fired|', 'which does not hinder a load that deletes nothing');

$source->safe_psql('qa', 'GRANT SELECT ON hidden TO loader');
my $tester = $source->background_psql('qa');
$tester->query_safe('BEGIN; INSERT INTO hidden VALUES (3)');
$ann->start(q{SELECT lu.run_task('c', 'delete', 3, 'qa')});
await_lock($source);
$tester->query_safe('COMMIT');
$tester->quit;
is($ann->finish, '', 'a delete waits for a transaction that references its rows');
is($source->safe_psql('qa', 'SELECT count(*) FROM hidden JOIN orders ON id = order_id'), 2, 'and then leaves them');

$source->safe_psql('qa', 'GRANT INSERT, UPDATE, DELETE ON product TO loader; DROP TABLE hidden');
task(q{'load', 9, 'qa'});
$tester = $source->background_psql('qa');
$tester->query_safe('BEGIN; INSERT INTO orders VALUES (1000, NULL, 2)');
is(task(q{'delete', 9, 'qa'}), '9|done|f||fired|', 'a delete does not wait for a referenced row that is coming into use');
$tester->query_safe('ROLLBACK');
$tester->quit;
is($source->safe_psql('qa', 'SELECT count(*) FROM product'), 2, 'and leaves it');
task(qq{'$_', 9, 'qa'}) for qw(load delete);
is($source->safe_psql('qa', 'SELECT id FROM product'), 1, 'until the next entity that needed it goes');

$tester = $source->background_psql('qa');
$tester->query_safe('BEGIN; INSERT INTO customer SELECT max(id) + 1 FROM customer');
$ann->start(q{SELECT lu.run_task('c', 'load', 8, 'qa', copies => 2)});
await_lock($source);
$tester->query_safe('COMMIT');
$tester->quit;
is($ann->finish, '', 'keys without a sequence wait for the application that counts on too');
my $copies = q{SELECT string_agg(new_id, ' ' ORDER BY copy_number) FROM lu.placements WHERE new_id IS NOT NULL};
is($store->safe_psql('postgres', $copies), '452 453', 'and come after its key');
$source->safe_psql('qa', 'ALTER TABLE orders ALTER id ADD GENERATED BY DEFAULT AS IDENTITY');
like($ann->error(q{SELECT lu.run_task('c', 'load', 8, 'qa', copies => 3)}), qr/42501.*sequence of column "id" of table public.orders/,
    'a sequence that the role may not use is not passed over');

$ann->value(q{BEGIN; SELECT lu.run_task('c', 'reserve', ARRAY[4, 5], 'qa')});
$bob->start(q{SELECT lu.run_task('c', 'reserve', ARRAY[6, 5], 'qa')});
await_lock($store);
$ann->value('COMMIT; SELECT 1');
is($bob->finish, '', 'a racing reservation waits');
my $holders = 'SELECT id, holder FROM lu.reservations ORDER BY id';
is($store->safe_psql('postgres', $holders), "4|ann\n5|ann\n6|bob", 'and each entity has one winner');
$_->quit for $ann, $bob;

sub job {
    my ($arguments) = @_;
    my $job = $store->safe_psql('postgres', "SET ROLE ann; SELECT lu.start_task('c', $arguments)");
    $store->poll_query_until('postgres', "SELECT ended_at IS NOT NULL FROM lu.jobs WHERE job = $job") or die 'the job goes on';
    return $store->safe_psql('postgres', "SELECT kind, state, done, failed FROM lu.jobs WHERE job = $job");
}

is(job(q{'delete', ARRAY[5, 6, 10, 11, 12], 'qa', workers => 2, chunk_size => 2}), 'task|failed|4|1',
    "a job runs as its starter, and fails the entity that another role holds");
is($source->safe_psql('qa', 'SELECT id FROM customer WHERE id IN (5, 6, 10, 11, 12)'), 6, 'it has deleted the others');
is(job(q{'extract', count => 5, version => 'drawn', expires_in => '1 day', chunk_size => 2}), 'task|done|5|0', 'a job extracts');
is($store->safe_psql('postgres', 'SELECT entities, created_by, expires_at > now() FROM lu.versions'), '5|ann|t', 'into one version');
is(job(q{'generate', count => 5, counts => '{"orders": 2}', chunk_size => 2}), 'task|done|5|0', 'a job generates');
is($store->safe_psql('postgres', 'SELECT count(*) FROM orders WHERE customer_id < 0'), 10, 'by its counts');
# A job's tables are its starter's, so the database's owner could not dump them.
$store->safe_psql('postgres', 'SELECT lu.drop_job(job) FROM lu.jobs');

task(q{'extract', 7, version => 'v1'});
$store->safe_psql('postgres', q{ALTER SERVER prod OPTIONS (SET dbname 'missing')});
is(task(q{'load', 7, 'qa', version => 'v1'}), '7|done|f||fired|', 'a checked environment can be written while the source is down');
$store->safe_psql('postgres', q{ALTER SERVER qa OPTIONS (SET dbname 'postgres')});
my (undef, undef, $error) = $store->psql('postgres', q{SELECT lu.run_task('c', 'delete', 7, 'qa', adopt => true)});
like($error, qr/cannot make sure that environment "qa" is not a source/, 'but not once it leads somewhere else');
$store->safe_psql('postgres', q{ALTER SERVER qa OPTIONS (SET dbname 'qa'); ALTER SERVER prod OPTIONS (SET dbname 'postgres')});

my $file = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$store->command_ok([ 'pg_dump', '-U', 'keeper', '-f', $file, 'postgres' ], "the database's owner can dump it");
unlike(slurp_file($file) . slurp_file($store->logfile), qr/raw\.org/, 'no raw value is in the dump or the log');
$store->command_ok([ 'pg_dump', '-f', $file, 'postgres' ], 'so can a superuser, who also gets the user mappings');
$store->safe_psql('postgres', 'CREATE DATABASE restored');
$store->safe_psql('restored', slurp_file($file));
for my $query ($holders, 'SELECT * FROM lu.versions ORDER BY version', 'SELECT * FROM lu.tasks ORDER BY task', 'TABLE lu.masked_columns', 'TABLE lu.environments') {
    is($store->safe_psql('restored', $query), $store->safe_psql('postgres', $query) || 'some rows', "restored: $query");
}
is($store->safe_psql('restored', q{SELECT sum(updated) FROM lu.refresh('c')}), 0, 'the masking key is restored');
is(task(q{'load', 7, 'qa', version => 'v1'}, 'restored'), '7|done|f||fired|', 'and so is what tasks have loaded');
is($store->safe_psql('restored', $copies), '452 453', 'with the copies');

for my $database (qw(postgres restored)) {
    is($store->safe_psql($database, q{
           SET client_min_messages = warning;
           DROP EXTENSION lu_population;
           SELECT count(*) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'lu'}),
        0, "DROP EXTENSION leaves nothing in database $database");
}

done_testing();
