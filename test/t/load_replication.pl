# What a load writes reaches subscribers, survives a crash, and holds against other transactions.
use strict;
use warnings;

use LuGates;
use LuLoad;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair(init => [ allows_streaming => 'logical' ]);
my $subscriber = start_node('subscriber');
$_->safe_psql('postgres', q{
    CREATE TABLE parent (id int PRIMARY KEY, body text);
    CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, body text);
    CREATE TABLE event (id int PRIMARY KEY, parent int) PARTITION BY HASH (id);
    CREATE TABLE event_0 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE event_1 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1)}) for $source, $target, $subscriber;
$source->safe_psql('postgres', q{
    INSERT INTO parent SELECT n, 'a' FROM generate_series(1, 3000) AS n;
    INSERT INTO parent SELECT 0, string_agg(md5(n::text), '') FROM generate_series(1, 1000) AS n;
    INSERT INTO child SELECT n, n, 'a' FROM generate_series(1, 2000) AS n;
    INSERT INTO event VALUES (1, 1), (2, 2), (3, 3)});
$target->safe_psql('postgres', 'CREATE PUBLICATION everything FOR TABLE parent, child, event');
$subscriber->safe_psql('postgres',
    "CREATE SUBSCRIPTION everything CONNECTION '@{[ $target->connstr ]} dbname=postgres' PUBLICATION everything WITH (copy_data = false)");

sub rows_in { return $_[0]->safe_psql('postgres', all_rows('public')) }

sub replicates {
    my ($tables, $mode, $method, $name) = @_;
    my $arguments = "'prod', tables => '{$tables}', when_not_empty => '$mode'";
    $source->safe_psql('postgres', 'UPDATE parent SET body = body || id WHERE id < 10');
    $source->safe_psql('postgres', 'DELETE FROM parent WHERE id = (SELECT max(id) FROM parent)') if $mode eq 'replace';
    is($target->safe_psql('postgres', "SELECT string_agg(DISTINCT method, ' and ') FROM lu.load_plan($arguments)"), $method, "$name: $method");
    $target->safe_psql('postgres', "SELECT lu.load($arguments)");
    $target->wait_for_catchup('everything');
    return is(rows_in($subscriber), rows_in($source), "$name: the subscriber has the source's rows");
}

replicates('parent, child, event', 'error', 'bulk', 'empty tables');
replicates('parent, child, event', 'replace', 'bulk', 'replacing all');
replicates('parent, child, event', 'merge', 'merge', 'merging');
$source->safe_psql('postgres', 'DELETE FROM child WHERE id = 7; DELETE FROM parent WHERE id = 7; UPDATE event SET id = 4 WHERE id = 3');
replicates('parent, child, event', 'mirror', 'mirror', 'mirroring');
$source->safe_psql('postgres', q{INSERT INTO parent VALUES (7, 'a'); INSERT INTO child VALUES (7, 7, 'a')});
replicates('parent, child', 'mirror', 'mirror', 'mirroring new rows');
replicates('parent', 'replace', 'insert', 'replacing a table that another references');
$_->safe_psql('postgres', 'ALTER TABLE event ADD CONSTRAINT link FOREIGN KEY (parent) REFERENCES parent') for $target, $subscriber;
replicates('parent, child, event', 'replace', 'bulk and insert', 'replacing a table that a partitioned one references');
$_->safe_psql('postgres', 'ALTER TABLE event DROP CONSTRAINT link') for $target, $subscriber;
$target->safe_psql('postgres', q{CREATE PUBLICATION other FOR TABLE event_0 WITH (publish = 'insert, delete')});
replicates('parent, child, event', 'replace', 'bulk and insert', 'replacing a table that another publication takes without TRUNCATE');
$target->safe_psql('postgres', q{DROP PUBLICATION other; CREATE PUBLICATION other FOR TABLE parent});
replicates('parent, child', 'replace', 'bulk and insert', 'replacing a table that is also published without its child');
$target->safe_psql('postgres', 'DROP PUBLICATION other');
$target->safe_psql('postgres', q{ALTER PUBLICATION everything SET (publish = 'insert, update, delete')});
replicates('parent, child, event', 'replace', 'insert', 'replacing where TRUNCATE is not published');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION everything');

$target->safe_psql('postgres', q{DROP PUBLICATION everything; SELECT lu.load('prod', 'public', when_not_empty => 'replace')});
$target->stop('immediate');
$target->start;
is(rows_in($target), rows_in($source), 'a committed load survives a crash');
passes_amcheck($target, 'public');

my ($loader, $other) = map { LuSession->new($target) } 1, 2;
my $merge = q{SELECT FROM lu.load('prod', tables => 'child', when_not_empty => 'merge')};
$source->safe_psql('postgres', 'INSERT INTO child VALUES (2500, 2500)');
$loader->value("BEGIN; $merge");
is($other->value('SELECT count(*) FROM child'), 2000, 'a merge does not block readers');
$other->start('DELETE FROM parent WHERE id = 2500');
await_waiting($target, 1);
$loader->value('COMMIT');
like($other->finish, qr/23503/, 'a parent outside the load cannot be deleted under it');

$source->safe_psql('postgres', 'INSERT INTO child VALUES (2501, 2501)');
$other->value('BEGIN; DELETE FROM parent WHERE id = 2501');
$loader->start("BEGIN ISOLATION LEVEL REPEATABLE READ; $merge");
await_waiting($target, 1);
$other->value('COMMIT');
like($loader->finish, qr/23503.*2501/s, 'nor just before it');

$loader->value('ROLLBACK; TRUNCATE child');
$loader->value(q{BEGIN; SELECT FROM lu.load('prod', 'public', when_not_empty => 'mirror')});
is($other->value('SELECT count(*) FROM child JOIN parent USING (id)'), 0, 'a mirror blocks no reader, even of an empty table');

$loader->value('ROLLBACK; TRUNCATE parent, child, event');
$other->value('BEGIN; INSERT INTO parent VALUES (-1)');
$loader->start(q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM lu.load('prod', 'public')});
await_waiting($target, 1);
$other->value('COMMIT');
like($loader->finish, qr/55000: table public.parent is not empty/, 'a row that arrives while it waits for its lock counts');
$_->quit for $loader, $other;

done_testing();
