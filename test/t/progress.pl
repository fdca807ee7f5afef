# lu.progress and the progress line, while a call is held at a chosen row.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair(conf => 'autovacuum = off');
create_shop($source, $target);
$source->safe_psql('postgres', 'ANALYZE');
define_shop($target, 'prod');
$target->safe_psql('postgres', q{
    CREATE ROLE onlooker; CREATE ROLE monitor IN ROLE pg_read_all_stats; CREATE DATABASE elsewhere TEMPLATE template0});
$target->safe_psql('elsewhere', 'CREATE EXTENSION lu_population');

my $REPORT = 'SELECT command, subject, phase, target, rows_done, rows_expected FROM lu.progress';
my $OTHER_VIEWS = join ' + ', map { "(SELECT count(*) FROM pg_stat_progress_$_)" }
  qw(copy create_index vacuum analyze cluster basebackup);

sub ask { return $target->safe_psql('postgres', $_[0]) }

sub start_held {
    my ($sql, $gate_node, $gate) = @_;
    my ($session, $keeper) = (LuSession->new($target), close_gates($gate_node, $gate));
    $session->start($sql);
    await_waiting($gate_node, 1);
    return ($session, $keeper);
}

my ($session, $keeper) = start_held($SYNC, $source, $INVOICE_GATE);
await($target, 'rows_done > 3000 FROM lu.progress');
like(ask($REPORT), qr/^sync\|shop\|fetching\|invoice\|\d{4}\|5005$/, 'a fetch shows its table and rows');
is(ask('SELECT pid FROM lu.progress WHERE started_at < now()'), $session->pid, 'and its session');
is(ask("SELECT $OTHER_VIEWS"), 0, 'the views of the server do not show it');
is(ask("SET ROLE onlooker; $REPORT"), '', 'another role does not see it');
like(ask("SET ROLE monitor; $REPORT"), qr/^sync/, 'a member of pg_read_all_stats does');
is($target->safe_psql('elsewhere', $REPORT), '', 'another database does not');
ask('SELECT pg_cancel_backend(' . $session->pid . ')');
like($session->finish, qr/57014/, 'the sync is cancelled');
is(ask($REPORT), '', 'a call that failed is gone');

$session->start($SYNC);
await($target, 'count(*) = 1 FROM lu.progress');
ask('SELECT pg_terminate_backend(' . $session->pid . ', 100000)');
$session->last_words;
my @successors = map { LuSession->new($target) } 1 .. 3;
is(ask($REPORT), '', 'no later session inherits the row of one that was terminated');
$_->quit for @successors, $keeper;

ask('ALTER TABLE invoice ADD CONSTRAINT held CHECK (pass(gate))');
($session, $keeper) = start_held("COPY ($SYNC) TO STDOUT", $target, $INVOICE_GATE);
like(ask($REPORT), qr/^sync\|shop\|writing\|invoice\|3\d{3}\|5005$/, 'a write counts its rows, within a COPY');
is(ask('SELECT command FROM pg_stat_progress_copy'), 'COPY TO', 'which reports as well');
$keeper->quit;
is($session->finish, '', 'the sync ends');
is(ask($REPORT), '', 'and is gone');

ask(q{CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pass(OLD.gate); RETURN OLD; END';
      CREATE TRIGGER hold BEFORE DELETE ON invoice FOR EACH ROW EXECUTE FUNCTION hold();
      ALTER TABLE invoice ENABLE ALWAYS TRIGGER hold});
$keeper = close_gates($target, $INVOICE_GATE);
$session->start(q{BEGIN; SELECT count(*) FROM lu.delete_instance('shop', 1); ROLLBACK});
await_waiting($target, 1);
like(ask($REPORT), qr/^delete\|shop\|writing\|invoice\|\d{4}\|\d{4}$/, 'so does a delete');
$keeper->quit;
$session->finish;
$session->quit;
ask('DROP TRIGGER hold ON invoice');

my $LOAD = q{SELECT count(*) FROM lu.load('prod', 'public', when_not_empty => 'replace', workers => 0)};
($session, $keeper) = start_held($LOAD, $target, $INVOICE_GATE);
like(ask($REPORT), qr/^load\|prod\|copying\|invoice\|\d{4}\|5005$/, 'a load counts its rows');
$keeper->quit;
is($session->finish, '', 'the load ends');
$session->quit;

ask(q{
    ALTER TABLE invoice DROP CONSTRAINT held;
    CREATE FUNCTION pass_quietly(gate int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.pass(gate); END'});
for my $step ([ 'an index build', 'INDEX held ON invoice (pass_quietly(gate))' ],
    [ 'ANALYZE', 'STATISTICS held ON (pass_quietly(gate)) FROM invoice' ]) {
    ask("CREATE $step->[1]");
    ($session, $keeper) = start_held($LOAD, $target, $INVOICE_GATE);
    like(ask($REPORT), qr/^load\|prod\|indexing\|invoice\|500\d\|5005$/, "a load stays in view during $step->[0]");
    $keeper->quit;
    is($session->finish, '', 'and ends');
    $session->quit;
    ask('DROP INDEX IF EXISTS held');
}

$source->safe_psql('postgres', q{INSERT INTO customer VALUES (0, 'Bo')});
$keeper = close_gates($source, $NOTE_GATE);
my $job = ask(q{SELECT lu.start_batch('shop', '{0,1}', workers => 1, chunk_size => 1)});
await_waiting($source, 1);
is(ask("$REPORT WHERE job = $job AND pid IS NULL"), 'job|shop|running||1|2', 'a job counts its items');
like(ask("$REPORT WHERE job = $job AND pid IS NOT NULL"), qr/^sync\|shop\|fetching/, 'and its worker has a row');
$session = LuSession->new($target);
$session->start("SET lu.show_progress = on; SET client_min_messages = notice; SET lu.progress_interval = 20;
                 SELECT count(*) FROM lu.wait_for_job($job)");
ok($session->await_message(qr/job $job: running \[#{10}-{10}\] 50%, 1 of 2 items/), 'waiting for it prints a line');
$keeper->quit;
$session->finish;
$session->quit;
is(ask($REPORT), '', 'a job that is done is gone');

# The line comes while the source is silent, too.
$keeper = close_gates($source, $INVOICE_GATE);
$session = LuSession->new($target);
$session->start("SET application_name = psql; SET client_min_messages = notice; SET lu.progress_interval = 20; $SYNC");
ok($session->await_message(qr/NOTICE: .*sync shop: fetching invoice \[#+-+\] \d\d%, \d+ of \d+ rows, \d+ s left/),
    'psql gets a bar and the time left');
$keeper->quit;
$session->finish;
is($session->value('RESET lu.progress_interval; SHOW lu.progress_interval'), '2s', 'by default, after two seconds');
$session->value(q{SET lu.progress_interval = '1h'});
is($session->error($SYNC), '', 'a call that ends within the interval prints nothing');
$session->value('SET lu.progress_interval = 1; SET lu.show_progress = off');
is($session->error($SYNC), '', 'it can be switched off');
$session->value('RESET lu.show_progress; SET application_name = shop');
is($session->error($SYNC), '', 'other clients get no line');
$session->value('SET lu.show_progress = on');
like($session->error($SYNC), qr/sync shop: /, 'unless they ask');
$session->quit;

done_testing();
