# A source whose tables change between syncs, or during one, while a session remembers their shapes and plans.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair();
create_shop($source, $target);
define_shop($target, 'prod');

for my $parallel (1, 3) {
    my $session = LuSession->new($target);
    $session->value("SET lu.max_parallel_sync_same_order = $parallel; $SYNC");
    my $after = sub {
        my ($change, $name) = @_;
        $source->safe_psql('postgres', $change);
        change_source($source);
        is($session->error($SYNC), '', "$name, at $parallel");
        is(contents($target), contents($source), 'gives the source\'s rows');
    };
    $after->('ALTER TABLE invoice ALTER id TYPE bigint', 'a column with another type');
    $after->('ALTER TABLE invoice ALTER id TYPE int', 'and with its old type again');
    $source->safe_psql('postgres', 'ALTER TABLE note RENAME body TO hidden');
    like($session->error($SYNC), qr/55000.*body/s, 'a column that has gone is an error');
    $after->('ALTER TABLE note RENAME hidden TO body', 'a column that has appeared');

    $source->safe_psql('postgres', 'ALTER TABLE note RENAME TO hidden');
    like($session->error($SYNC), qr/42P01.*note/s, 'a table that has gone is an error');
    $after->('ALTER TABLE hidden RENAME TO note', 'until it is back');
    $session->quit;
}

# No lock keeps out a table's first child. Its rows are the table's only in a snapshot that has it as a child.
for my $parallel (1, 3) {
    my $session = LuSession->new($target);
    $session->value("SET lu.max_parallel_sync_same_order = $parallel; $SYNC");
    $source->safe_psql('postgres', 'CREATE TABLE late (LIKE note); INSERT INTO late VALUES (9, 1)');
    my $keeper = close_gates($source, $ADDRESS_GATE);
    $session->start($SYNC);
    await_waiting($source, 1);
    $source->safe_psql('postgres', 'ALTER TABLE late INHERIT note');
    $keeper->quit;
    is($session->finish, '', "a first child during a sync, at $parallel");
    is($session->value('SELECT count(*) FROM note WHERE id = 9'), 0, 'is left out');
    $session->value($SYNC);
    is(contents($target), contents($source), 'until the next sync');
    $source->safe_psql('postgres', 'DROP TABLE late');
    $session->value($SYNC);
    $session->quit;
}

# The sync cannot lock a table that only a query names, so its snapshot is older than this reload.
$source->safe_psql('postgres', 'CREATE TABLE hidden_note AS TABLE note');
$target->safe_psql('postgres', q{
    SELECT lu.drop_population('shop', 'note');
    SELECT lu.add_population('shop', 'note', 'note', parent => 'customer', query => 'SELECT * FROM hidden_note')});
for my $parallel (1, 3) {
    my $session = LuSession->new($target);
    $session->value("SET lu.max_parallel_sync_same_order = $parallel; $SYNC");
    my $loader = LuSession->new($source);
    $loader->value('BEGIN; TRUNCATE hidden_note; INSERT INTO hidden_note TABLE note');
    $session->start($SYNC);
    await($source, "count(*) = 1 FROM $SOURCE_SESSIONS AND wait_event_type = 'Lock'");
    $loader->value('COMMIT');
    is($session->finish, '', "a truncate and reload during a sync, at $parallel");
    is(contents($target), contents($source), 'deletes nothing');
    $_->quit for $session, $loader;
}

# No lock keeps these changes out. A load that waits between two tables gets both from the same side of
# the change.
my $books = q{
    CREATE TABLE book (id int PRIMARY KEY, total int); INSERT INTO book VALUES (1, 1);
    CREATE TABLE entry (book_id int, amount int) %s; CREATE TABLE first %s; INSERT INTO first VALUES (1, 1)};
my $partitioned = sprintf $books, 'PARTITION BY LIST (amount)', 'PARTITION OF entry FOR VALUES IN (1)';
my $inherited = sprintf $books, '', '() INHERITS (entry)';
$target->safe_psql('postgres', q{
    CREATE SCHEMA books; SET search_path = books;
    CREATE TABLE book (id int PRIMARY KEY, total int); CREATE TABLE entry (book_id int REFERENCES book, amount int);
    CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.pass(9); RETURN NEW; END'} . join '', map {
    "; CREATE TRIGGER stop BEFORE INSERT ON $_ FOR EACH ROW EXECUTE FUNCTION stop(); ALTER TABLE $_ ENABLE ALWAYS TRIGGER stop"
} qw(book entry));
for (
    [ 'an attached partition', $partitioned, 'ALTER TABLE entry ATTACH PARTITION late FOR VALUES IN (2); UPDATE book SET total = 3' ],
    [ 'a new inheritance child', $inherited, 'ALTER TABLE late INHERIT entry; UPDATE book SET total = 3' ],
    [ 'a first inheritance child', "$inherited; ALTER TABLE first NO INHERIT entry; INSERT INTO entry TABLE first",
      'ALTER TABLE late INHERIT entry; UPDATE book SET total = 3', '1|1' ],
    [ 'a swap of schemas', $inherited, "ALTER SCHEMA books RENAME TO old; CREATE SCHEMA books; $inherited; "
          . 'UPDATE book SET total = 3; UPDATE entry SET amount = 3' ],
    [ 'a partition that is attached behind a view',
      "$partitioned; ALTER TABLE entry RENAME TO hidden; CREATE VIEW entry AS TABLE hidden",
      'ALTER TABLE hidden ATTACH PARTITION late FOR VALUES IN (2); UPDATE book SET total = 3' ])
{
    my ($name, $before, $change, $sums) = @$_;
    $source->safe_psql('postgres', qq{
        DROP SCHEMA IF EXISTS books, old CASCADE; CREATE SCHEMA books; SET search_path = books; $before;
        CREATE TABLE late AS SELECT 1 AS book_id, 2 AS amount});
    my $keeper = close_gates($target, 9);
    my $session = LuSession->new($target);
    $session->start(q{SELECT count(*) FROM lu.load('prod', schema => 'books', when_not_empty => 'replace')});
    await_waiting($target, 1);
    $source->safe_psql('postgres', "SET search_path = books; BEGIN; $change; COMMIT");
    $keeper->quit;
    is($session->finish, '', "a load during $name");
    is($session->value('SELECT total, (SELECT sum(amount) FROM books.entry) FROM books.book'), $sums // '3|3', 'is not torn');
    $session->quit;
}

done_testing();
