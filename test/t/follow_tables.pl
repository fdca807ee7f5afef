# Following whole tables: what is refused, every shape of table and change, drift, and the commands of a job.
use strict;
use warnings;

use LuFollow;
use LuGates;
use LuJobs qw(sql await_job refusal);
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils 'slurp_file';
use Test::More;

my ($source, $target) = start_feed_pair();
sub there { return sql($source, $_[0]) }
sub here { return sql($target, "SET statement_timeout = '2min'; $_[0]") }
sub start { return here("SELECT lu.start_follow('prod', publication => 'lu', $_[0])") }
sub refused { return refusal($target, "SELECT lu.start_follow($_[0])") }
sub run_hint { return there(($_[0] =~ /run: (.*;)/)[0]) }

on_both(q{
    CREATE TABLE customer (id serial PRIMARY KEY, email text UNIQUE, notes text);
    ALTER TABLE customer ALTER notes SET STORAGE EXTERNAL;
    CREATE TABLE orders (customer_id int REFERENCES customer, code text, amount numeric, PRIMARY KEY (customer_id, code));
    CREATE TABLE log (customer_id int REFERENCES customer, line text);
    CREATE TABLE tally (n int, label text);
    ALTER TABLE tally REPLICA IDENTITY FULL;
    CREATE TABLE event (at date, id int, what text, PRIMARY KEY (at, id)) PARTITION BY RANGE (at);
    CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
    CREATE TABLE event_new PARTITION OF event FOR VALUES FROM ('2020-01-01') TO ('2030-01-01');
    CREATE TABLE wide (id text PRIMARY KEY, n int)});
there(q{
    INSERT INTO customer (email, notes) SELECT i || '@example.com', repeat(md5(i::text), 300) FROM generate_series(1, 20) i;
    INSERT INTO orders SELECT i, code, i FROM generate_series(1, 20) i, unnest(ARRAY['a', 'b"\,']) code;
    INSERT INTO log VALUES (20, 'x'), (20, 'x');
    INSERT INTO tally VALUES (1, 'a'), (1, 'a'), (2, NULL);
    INSERT INTO event VALUES ('2019-01-01', 1, 'a'), ('2021-01-01', 2, 'b');
    CREATE ROLE reader LOGIN IN ROLE pg_read_all_data});

# What is refused.
my $ALL = q{'prod', 'LU ', schema => 'public'};
my $error = refused($ALL);
like($error, qr/42704: publication "lu" .* does not exist\nDETAIL: .*interval: public\.log\.\n/, 'a missing publication');
run_hint($error);
is(there('SELECT string_agg(prrelid::regclass::text, \' \' ORDER BY prrelid) FROM pg_publication_rel WHERE prattrs IS NULL'),
    'customer orders tally event wide', 'its statement leaves out the table without an identity, and lists no columns');
there('ALTER PUBLICATION lu DROP TABLE wide');
like($error = refused($ALL), qr/55000: .* does not cover public\.wide/, 'one that lacks a table');
run_hint($error);
there(q{CREATE PUBLICATION filtered FOR TABLE wide WHERE (id > 'a'); CREATE PUBLICATION few FOR TABLE wide WITH (publish = 'insert');
        SELECT pg_create_physical_replication_slot('taken')});
add_server($target, 'plain', $source);
here(q{ALTER USER MAPPING FOR CURRENT_USER SERVER plain OPTIONS (user 'reader'); INSERT INTO wide VALUES ('stray')});
like(refused($_->[0]), $_->[1], $_->[0]) for (
    [ q{'prod', 'filtered', tables => 'tally'}, qr/55000: .* has a row filter on table public\.wide/ ],
    [ q{'prod', 'few', tables => 'tally'}, qr/55000: .* does not publish all operations/ ],
    [ q{'plain', 'lu', tables => 'tally'}, qr/42501: .*ALTER ROLE reader REPLICATION/s ],
    [ $ALL, qr/55000: table public\.wide is not empty.*'mirror'/s ],
    [ "$ALL, when_not_empty => 'merge'", qr/22023/ ],
    [ q{'prod', 'lu', tables => 'tally', slot => 'taken'}, qr/42710: .* already has a slot/ ],
    [ q{'prod', 'lu', tables => 'tally', slot => 'a b'}, qr/22023: invalid name/ ],
    [ q{'prod', 'lu', tables => 'tally', condition => 'true'}, qr/22023: .* cannot take condition/ ],
    [ q{'prod', 'lu', tables => 'tally', unit => 'u'}, qr/22023: .* cannot take tables/ ],
    [ q{'prod', 'lu'}, qr/22023: a follow needs unit/ ],
    [ q{'prod', NULL, tables => 'tally'}, qr/22004/ ]);
there(q{DROP PUBLICATION filtered, few; SELECT pg_drop_replication_slot('taken')});
like(refusal($target, "BEGIN; SELECT lu.catch_up(lu.start_follow('prod', tables => 'tally'))"),
    qr/55000: .* until this transaction commits/, 'a wait that could never end');

# Changes of every shape.
my $job = start(q{schema => 'public', when_not_empty => 'mirror'});
is(differences($job), '', 'it begins with a mirror');
is(there('SELECT temporary FROM pg_replication_slots'), 't', 'the slot is temporary');
is(here("SELECT kind, state, lag < '1 min', retained_bytes >= 0 FROM lu.jobs"), 'follow|running|t|t', 'lu.jobs shows it');
like(refused(q{'prod', tables => 'wide', when_not_empty => 'mirror'}), qr/55006: job $job already follows table public\.wide/,
    'a second follow of a table');

there(q{UPDATE customer SET email = 'live' WHERE id = 1});
ok(await($target, q{email = 'live' AND length(notes) = 9600 FROM customer WHERE id = 1}), 'a change arrives by itself');
here(q{UPDATE customer SET notes = 'local' WHERE id = 9});
there(q{UPDATE customer SET email = 'again' WHERE id = 1});
is(differences($job), 'customer', 'a round reads only the rows that have changed');

for my $change (
    q{UPDATE customer SET notes = notes WHERE id = 9},
    q{BEGIN; UPDATE customer SET email = NULL WHERE id = 2; UPDATE customer SET email = '2@example.com' WHERE id = 3;
      UPDATE customer SET email = '3@example.com' WHERE id = 2; COMMIT},
    q{UPDATE orders SET code = code || '''' WHERE customer_id < 4; DELETE FROM orders WHERE customer_id = 5},
    q{BEGIN; DELETE FROM log; DELETE FROM orders WHERE customer_id = 20; DELETE FROM customer WHERE id = 20; COMMIT},
    q{INSERT INTO log VALUES (1, 'y'); DELETE FROM tally WHERE ctid = '(0,1)'; UPDATE tally SET n = 3 WHERE label IS NULL},
    q{UPDATE event SET at = '2022-01-01' WHERE id = 1; INSERT INTO event_old VALUES ('2001-01-01', 3)},
    q{BEGIN; TRUNCATE orders, event_old; INSERT INTO orders VALUES (1, 'z', 1); COMMIT},
    q{ALTER TABLE event DETACH PARTITION event_new; DELETE FROM event_new WHERE id = 2;
      ALTER TABLE event ATTACH PARTITION event_new FOR VALUES FROM ('2020-01-01') TO ('2030-01-01')},
    q{ALTER TABLE orders ALTER amount TYPE numeric USING amount + 1},
    q{ALTER PUBLICATION lu SET (publish_via_partition_root = true); UPDATE event SET id = id + 10},
    q{DELETE FROM event},
    q{INSERT INTO wide SELECT i, i FROM generate_series(1, 12000) i})
{
    there($change);
    is(differences($job), '', (split /\n/, $change)[0]);
}

my $worker = here("SELECT pid FROM $FOLLOW_WORKER");
sub peak_megabytes { return (slurp_file("/proc/$worker/status") =~ /VmHWM:\s*(\d+)/)[0] / 1024 }
my $peak = peak_megabytes();
there(q{BEGIN; INSERT INTO wide SELECT i || repeat('x', 100000) FROM generate_series(1, 1200) i;
        DELETE FROM wide WHERE n > 3 OR n IS NULL; COMMIT});
is(differences($job), '', 'a transaction with 240 MB of keys');
cmp_ok(peak_megabytes() - $peak, '<', 100, 'takes far less memory')
  if ($ENV{LU_CXXFLAGS} // '') !~ /sanitize/;    # which keeps freed memory

my $writer = LuSession->new($source);
$writer->value(q{BEGIN; UPDATE wide SET n = 0});
is(differences($job), '', 'an open transaction on the source delays nothing');
$writer->value('COMMIT');
my $end = there('CREATE SCHEMA other; CREATE TABLE other.noise AS SELECT 1; SELECT pg_current_wal_lsn()');
ok(await($source, "confirmed_flush_lsn >= '$end' FROM pg_replication_slots"), 'an idle follower advances its slot');
ok(await($source, q{count(backend_xmin) = 0 FROM pg_stat_activity WHERE application_name = 'lu_population'}),
    'and holds no snapshot');

$writer->value(q{BEGIN; TRUNCATE wide; INSERT INTO wide VALUES ('new')});
there(q{UPDATE customer SET email = 'blocked' WHERE id = 1});
ok(await_job($target, $job, q{state = 'running' AND sqlstate = '55P03'}), 'it waits out a lock on the source');
$writer->value(q{TRUNCATE customer CASCADE; INSERT INTO customer (email) VALUES ('a'), ('b'); COMMIT});
is(differences($job), '', 'without a deadlock');

# Drift.
there(q{CREATE TABLE tier (id int PRIMARY KEY); INSERT INTO tier VALUES (1); ALTER PUBLICATION lu ADD TABLE tier;
        ALTER TABLE customer ADD tier int DEFAULT 1 REFERENCES tier});
like(refusal($target, "SELECT lu.catch_up($job)"), qr/55000: .*'paused'.*"tier" of table public\.customer is new.*lu\.migrate/s,
    'a new column pauses the job');
ok(await($source, 'count(*) = 0 FROM pg_replication_slots'), 'which then retains nothing');
here("SELECT FROM lu.migrate('prod', 'public'); SELECT lu.resume_job($job)");
is(differences($job), '', 'after a migration it goes on, with the new table');
there('ALTER TABLE wide DROP n');
like(here("SELECT state, reason FROM lu.wait_for_job($job)"), qr/^paused\|column "n" .* is gone/, 'so does a lost one');
here("ALTER TABLE wide DROP n; SELECT lu.resume_job($job)");

there(q{CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1); ALTER PUBLICATION lu ADD TABLE late});
here("SELECT lu.catch_up($job)");
here(q{SELECT FROM lu.migrate('prod', 'public')});
is(differences($job), '', 'lu.catch_up takes up a table that both sides have gained');

# The end.
there(q{INSERT INTO customer (email) VALUES ('last'); SELECT setval('customer_id_seq', 500)});
here("SELECT lu.end_follow($job)");
is(slots(), 0, 'lu.end_follow releases the slot');
is(differences(0), '', 'has caught up');
is(here(q{SELECT nextval('customer_id_seq')}), 501, 'and moves the sequences');
is(here("SELECT lu.resume_job($job), lu.retry_job($job), lu.end_follow($job); SELECT state, lag FROM lu.jobs"),
    "||\ndone|", 'it never starts again');
like(refusal($target, "SELECT lu.catch_up($job)"), qr/55000: .*never starts again/s, 'and cannot catch up');

# Masks, skipped columns and filters, with a lasting slot.
here(q{
    TRUNCATE customer, wide CASCADE;
    ALTER TABLE wide DROP CONSTRAINT wide_pkey;
    SELECT lu.mask_column('wide', 'id', 'text'), lu.mask_column('customer', 'email', 'email');
    ALTER TABLE wide ADD PRIMARY KEY (id);
    SELECT lu.skip_column('customer', 'notes')});
my $SOME = q{tables => '{customer, wide}', filters => '{"customer": "tier = 1"}'};
$job = start("$SOME, slot => ' Kept'");
is(differences($job, $SOME), '', 'a load begins it');
there(q{INSERT INTO wide VALUES ('first secret'), ('second secret'); INSERT INTO customer VALUES (7, 'secret@example.com', 'secret', 1);
        UPDATE customer SET tier = NULL WHERE email = 'a'});
is(differences($job, $SOME), '', 'rows enter and leave a filter');
here("SELECT lu.pause_job($job); UPDATE customer SET email = 'local' WHERE id = 7");
await($source, 'NOT active FROM pg_replication_slots');
my $retained = here("SELECT retained_bytes FROM lu.jobs WHERE job = $job");
there(q{DELETE FROM wide WHERE id = 'first secret'; UPDATE wide SET id = 'third secret' WHERE id = 'new'});
cmp_ok(here("SELECT retained_bytes FROM lu.jobs WHERE job = $job"), '>', $retained, 'a paused job shows what its slot retains');
here("SELECT lu.resume_job($job)");
is(differences($job, $SOME), 'customer', 'it goes on where it stopped, by masked keys too');
is(here('SELECT count(*) FROM customer WHERE tier IS NULL'), 0, 'the filter holds');
unlike(here('TABLE customer; TABLE wide'), qr/secret/, 'and so do the masks');
here("SELECT lu.cancel_job($job)");
is(slots(), 0, 'a cancel releases the slot');
like(refusal($target, "SELECT lu.retry_job($job)"), qr/55000: .*never starts again/, 'and is final');

$job = start(q{tables => 'tally', when_not_empty => 'mirror', slot => 'kept'});
here("SELECT lu.catch_up($job); SELECT lu.pause_job($job)");
$writer->quit;
$source->stop;
like(refusal($target, "SELECT lu.cancel_job($job)"), qr/WARNING: .*could not release slot "kept"/, 'or names it');
$source->start;
here("SELECT lu.drop_job($job)");
is(slots(), 0, 'and a drop releases it then');

# Servers that give no feed.
my $TALLY = q{'prod', tables => 'tally', when_not_empty => 'mirror'};
there(q{ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (*)'; ALTER SYSTEM SET synchronous_commit = local});
$source->restart;
like(refused($TALLY), qr/55000: .* synchronous standby/, 'a source that would wait for us');
there('ALTER SYSTEM SET wal_level = replica');
$source->restart;
like(refused($TALLY), qr/55000: .*ALTER SYSTEM SET wal_level = logical/s, 'one without a logical WAL');
$source->set_standby_mode;
$source->restart;
like(refused($TALLY), qr/55000: .*which is a standby/, 'a standby');

done_testing();
