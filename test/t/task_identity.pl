# An environment that becomes another database during a task, as behind a pooler, is neither locked nor written.
use strict;
use warnings;

use LuSession;
use LuTest;
use Test::More;

my ($source, $store) = start_pair();
my $table = 'CREATE TABLE customer (id int PRIMARY KEY, name text)';
$source->safe_psql('postgres', "$table; INSERT INTO customer VALUES (1, 'Ada'); CREATE DATABASE qa");
$source->safe_psql('qa', "$table; INSERT INTO customer VALUES (1, 'Bea')");
add_server($store, 'qa', $source, dbname => 'qa');
$store->safe_psql('postgres', qq{$table;
    SELECT FROM lu.create_unit('customer', 'customer', 'prod'); SELECT lu.add_environment('customer', 'qa', 'qa')});

my ($task, $gate, $user) = map { LuSession->new($_) } $store, $source, $source;
$user->value('\connect qa');
$user->value('BEGIN; SELECT FROM customer FOR UPDATE');
$gate->value('BEGIN; LOCK customer');
$task->start(q{SELECT FROM lu.run_task('customer', 'load', 1, 'qa', adopt => true)});
$source->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'})
  or die 'the task does not wait for the source';
$gate->value(q{UPDATE pg_database SET datname = 'live' WHERE datname = 'qa'; COMMIT});
like($task->finish, qr/55000: environment "qa" has just become another database/, 'the task fails, and waits for no row');
is($user->value('SELECT name FROM customer'), 'Bea', 'the row is as it was');
$_->quit for $task, $gate, $user;

done_testing();
