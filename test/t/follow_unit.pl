# Following a unit: each kind of change, what costs no read, and one moment of the source at every commit.
use strict;
use warnings;

use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair(conf => "wal_level = logical\nmax_wal_senders = 4\nwal_writer_delay = 10ms\nlog_statement = all");
my ($there, $here) = map { LuSession->new($_) } $source, $target;

$_->value(q{
    CREATE TABLE maker (id int PRIMARY KEY, name text);
    CREATE TABLE product (id int PRIMARY KEY, maker_id int REFERENCES maker, name text);
    CREATE TABLE status (id int PRIMARY KEY, name text);
    CREATE TABLE tag (id int PRIMARY KEY, name text);
    CREATE TABLE customer (id serial PRIMARY KEY, region text, email text, balance int NOT NULL DEFAULT 0);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE,
                         status_id int DEFAULT 1 REFERENCES status, tag_ids int[], is_hidden boolean NOT NULL DEFAULT false);
    CREATE TABLE line (id int PRIMARY KEY, order_id int NOT NULL REFERENCES orders ON UPDATE CASCADE ON DELETE CASCADE,
                       product_id int REFERENCES product, amount int NOT NULL DEFAULT 0);
    CREATE TABLE login (id serial PRIMARY KEY, email text NOT NULL UNIQUE, n int,
                        customer_id int NOT NULL REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE);
    ALTER TABLE login REPLICA IDENTITY USING INDEX login_email_key;
    CREATE TABLE remark (id int PRIMARY KEY, about text, about_id int, body text);
    CREATE TABLE visit (customer_id int NOT NULL REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE, page text);
    ALTER TABLE visit REPLICA IDENTITY FULL;
    CREATE TABLE setting (name text PRIMARY KEY, value text);
    CREATE TABLE score (customer_id int PRIMARY KEY, lines bigint);
    INSERT INTO status VALUES (1, 'open'), (2, 'unused')}) for $there, $here;
$there->value(q{
    INSERT INTO maker SELECT i, 'maker' FROM generate_series(1, 3) i;
    INSERT INTO product SELECT i, 1 + i / 20, 'product' FROM generate_series(1, 40) i;
    INSERT INTO customer (region, email) SELECT 'US', i || '@real.example' FROM generate_series(1, 20) i;
    INSERT INTO orders (id, customer_id) SELECT 10 * c + i, c FROM generate_series(1, 20) c, generate_series(1, 2) i;
    INSERT INTO line SELECT 10 * o.id + i, o.id, o.customer_id FROM orders o, generate_series(1, 2) i;
    INSERT INTO login SELECT id, id || '@real.example', 0, id FROM customer;
    INSERT INTO visit SELECT id, 'home' FROM customer, generate_series(1, 2);
    INSERT INTO setting VALUES ('a', '1'), ('b', '2');
    CREATE PUBLICATION lu FOR ALL TABLES});
$here->value(q{
    SELECT lu.declare_key('orders', 'tag_ids', 'tag');
    SELECT lu.declare_key('remark', 'about_id', 'orders', filter => $$about = 'order'$$);
    SELECT FROM lu.create_unit('customer', 'customer', source => 'prod');
    SELECT lu.alter_unit('customer', whole_tables => '{setting}', max_age => '1 hour');
    SELECT lu.filter_table('customer', 'orders', 'NOT is_hidden');
    SELECT lu.mask_column('customer', 'email', 'email');
    SELECT lu.mask_column('login', 'email', 'email');
    SELECT FROM lu.sync('customer', ARRAY[1, 2, 3, 4, 5])});

my $job;

sub follow {
    my ($arguments) = @_;
    $job = $here->value("SELECT lu.start_follow('prod', publication => 'lu', unit => 'customer'$arguments)");
    return catch_up();
}

sub catch_up { return $here->value("SELECT lu.catch_up($job)") }
sub end_follow { return $here->value("SELECT lu.end_follow($job)") }
sub stored { return $here->value(q{SELECT string_agg(id, ',' ORDER BY id::int) FROM lu.instances}) }

sub differences {
    return $here->value(q{SELECT string_agg(target::text, ',') FROM lu.compare('prod', unit => 'customer') WHERE NOT equal});
}

# The tables whose rows are asked of the source while $work runs.
sub tables_read {
    my ($work) = @_;
    my $start = -s $source->logfile;
    $work->();
    my $log = PostgreSQL::Test::Utils::slurp_file($source->logfile, $start);
    my %tables = map { $_ => 1 } $log =~ /SELECT "\w+"\..*? FROM (?:ONLY )?"?public"?\."?(\w+)/g;
    return join ',', sort keys %tables;
}

# Runs SQL on the source, catches up, and returns the tables that were read for that.
sub change {
    my ($sql) = @_;
    return tables_read(sub { $there->value($sql); catch_up() });
}

# No other instance may be synced for it, or a refresh would pass every test.
sub follows {
    my ($name, $sql, $synced, $query, $expected) = @_;
    my $before = $here->value('SELECT clock_timestamp()');
    change($sql);
    my $ids = $here->value("SELECT string_agg(id, ',' ORDER BY id::int) FROM lu.instances WHERE synced_at > '$before'");
    return is_deeply([ $here->value($query), $ids, differences() ], [ $expected, $synced, '' ], $name);
}

sub ids { return "SELECT string_agg(id::text, ',' ORDER BY id) FROM $_[0]" }

$there->value(q{UPDATE customer SET region = 'early' WHERE id = 1});
follow('');
is($here->value('SELECT region FROM customer WHERE id = 1'), 'early', 'a follow begins with a refresh');

follows('an insert with its children',
    'INSERT INTO orders VALUES (13, 1); INSERT INTO line VALUES (131, 13, 1), (213, 21, 2)',
    '1,2', ids('line WHERE id IN (131, 213)'), '131,213');
follows('an update deep down', 'UPDATE line SET amount = 5 WHERE id = 311', '3', 'SELECT sum(amount) FROM line', 5);
follows('a delete deep down', 'DELETE FROM line WHERE id = 311', '3', ids('line WHERE order_id = 31'), '312');
follows('a row moves in, with its children and what they need',
    'UPDATE orders SET customer_id = 1 WHERE id = 201',
    '1', ids('product WHERE id = 20 AND maker_id IN (SELECT id FROM maker)'), '20');
follows('a row moves out', 'UPDATE orders SET customer_id = 19 WHERE id = 12', '1', ids('line WHERE order_id = 12'), '');
follows('a row moves between instances', 'UPDATE line SET order_id = 41 WHERE id = 211', '2,4', ids('line WHERE order_id = 41'), '211,411,412');
follows('a changed key', 'UPDATE orders SET id = 49 WHERE id = 42', '4', ids('orders WHERE customer_id = 4'), '41,49');
follows('a row without a key', q{DELETE FROM visit WHERE ctid = (SELECT min(ctid) FROM visit WHERE customer_id = 2)},
    '2', 'SELECT count(*) FROM visit WHERE customer_id = 2', 1);

follows('a referenced row changes, and no instance is read for it',
    q{UPDATE product SET name = 'new', maker_id = 3 WHERE id = 1}, '', ids('maker'), '1,2,3');
follows('a seeded row follows only if an instance uses it',
    q{UPDATE status SET name = 'changed'}, '', 'SELECT string_agg(name, \',\' ORDER BY id) FROM status', 'changed,unused');
follows('a referenced row that the source has lost goes',
    'UPDATE line SET product_id = 1 WHERE product_id = 20; DELETE FROM product WHERE id = 20',
    '1', ids('product WHERE id = 20'), '');

follows('a declared key without its parent', q{UPDATE orders SET tag_ids = '{7,8}' WHERE id = 51}, '5', ids('tag'), '');
follows('whose parent comes later', q{INSERT INTO tag VALUES (7, 'a'), (9, 'b')}, '5', ids('tag'), '7');
follows('and changes', q{UPDATE tag SET name = 'c'}, '', 'SELECT name FROM tag', 'c');
follows('a polymorphic key', q{INSERT INTO remark VALUES (1, 'order', 51), (2, 'photo', 41)}, '5', ids('remark'), '1');
follows('a row stops passing a filter', 'UPDATE orders SET is_hidden = true WHERE id = 52', '5', ids('line WHERE order_id = 52'), '');
follows('and passes it again', 'UPDATE orders SET is_hidden = false WHERE id = 52', '5', ids('line WHERE order_id = 52'), '521,522');
follows('a whole table', q{DELETE FROM setting WHERE name = 'a'; INSERT INTO setting VALUES ('c', '3')},
    '', 'SELECT string_agg(name, \',\' ORDER BY name) FROM setting', 'b,c');
follows('a masked replica identity is found, and masks hold',
    q{DELETE FROM login WHERE customer_id = 3; UPDATE customer SET email = 'new@real.example' WHERE id = 4},
    '3,4', q{SELECT count(*), count(*) FILTER (WHERE l.email || c.email LIKE '%real%') FROM login l JOIN customer c ON c.id = customer_id},
    '4|0');
follows('a truncate', 'TRUNCATE visit', '1,2,3,4,5', 'SELECT count(*) FROM visit', 0);

is(change(q{
    UPDATE customer SET region = 'EU' WHERE id = 18;
    INSERT INTO orders VALUES (183, 18); INSERT INTO line VALUES (1831, 183, 1); DELETE FROM orders WHERE id = 171;
    UPDATE login SET n = 1 WHERE customer_id = 18; INSERT INTO visit VALUES (18, 'x');
    UPDATE product SET name = 'x' WHERE id = 39; INSERT INTO product VALUES (41)}), '', 'changes to other customers cost no read');
is(change(q{UPDATE product SET name = 'y' WHERE id = 2}), 'maker,product', 'a referenced row costs only its own reads');

# The sync has read the source before the change, and the follower passes the change before the sync commits.
my $other = LuSession->new($target);
$other->value(q{BEGIN; SELECT FROM lu.sync('customer', 6)});
change(q{UPDATE line SET amount = 6 WHERE id = 611; UPDATE product SET name = 'late' WHERE id = 6});
$other->value('COMMIT');
catch_up();
is($here->value('SELECT amount, name FROM line l JOIN product p ON p.id = product_id WHERE l.id = 611'),
    '6|late', 'an instance that is synced meanwhile misses no change');
$other->value(q{BEGIN; SELECT FROM lu.sync('customer', 6)});
$there->value('UPDATE line SET amount = 7 WHERE id = 611');
like($other->error("SELECT lu.catch_up($job)"), qr/55000: .* a lock that this transaction holds/, 'a wait that could never end');
$other->value('ROLLBACK');
like($here->error(q{SELECT lu.start_follow('prod', unit => 'customer')}), qr/55006: job $job already follows unit/, 'a second follow');
$here->value(q{SELECT FROM lu.delete_instance('customer', 6)});
follows('one that is deleted stays deleted', 'UPDATE line SET amount = 0 WHERE id = 611', '', ids('customer'), '1,2,3,4,5');

change('DELETE FROM customer WHERE id = 5');
is(stored() . '|' . $here->value(ids('orders WHERE customer_id = 5')), '1,2,3,4|', 'a deleted root takes its instance along');

my $get = sub { $here->value(q{SELECT lu.get('customer', 1)}) };
$here->value(q{SELECT lu.alter_unit('customer', max_age => '1 minute')});
my $instances = $here->value(q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'lu'::regnamespace AND relname ~ 'instances' AND relkind = 'r'});
$here->value("UPDATE $instances SET synced_at = synced_at - interval '1 day'");
catch_up();
is(tables_read($get), '', 'a followed instance is fresh, however long ago it last changed');
$here->value("SELECT lu.pause_job($job); SELECT lu.alter_unit('customer', max_age => '1 millisecond'); SELECT pg_sleep(0.002)");
like(tables_read($get), qr/customer/, 'but not once the lag is over its max_age');
$here->value("SELECT lu.alter_unit('customer', max_age => '1 hour'); SELECT lu.resume_job($job)");

$here->value(q{SELECT lu.filter_table('customer', 'orders', 'id <> 11')});
catch_up();
is($here->value(ids('orders WHERE id = 11')), '', 'an edit of the unit applies at once');
$there->value(q{SELECT setval('customer_id_seq', 500)});
end_follow();
is($here->value(q{SELECT nextval('customer_id_seq')}), 501, 'the end moves the sequences');

$here->value(q{SELECT lu.filter_table('customer', 'orders', NULL)});
follow(q{, condition => $$region = 'EU'$$, on_missing => 'skip'});
is(stored(), '1,2,3,4,18', 'a condition brings the root rows that match at the start');
is(change(q{INSERT INTO customer VALUES (30, 'US')}), 'customer', 'a new one that does not match costs one read');
follows('a new or changed one that matches comes',
    q{INSERT INTO customer VALUES (31, 'EU'); INSERT INTO orders VALUES (310, 31); UPDATE customer SET region = 'EU' WHERE id = 7},
    '7,31', ids('orders WHERE customer_id IN (7, 31)'), '71,72,310');
change('DELETE FROM customer WHERE id = 31');
is($here->value(ids('orders WHERE customer_id = 31')), '310', 'on_missing => skip leaves a lost instance');
follows('which may come back', q{INSERT INTO customer VALUES (31, 'US')}, '31', ids('orders WHERE customer_id = 31'), '');
end_follow();

follow(q{, on_missing => 'error'});
$there->value('DELETE FROM customer WHERE id = 31');
ok($target->poll_query_until('postgres', "SELECT state = 'paused' AND sqlstate = 'P0002' FROM lu.jobs WHERE job = $job"),
    'on_missing => error pauses the job');
$here->value("SELECT lu.cancel_job($job); SELECT FROM lu.delete_instance('customer', 31)");

add_server($target, 'other', $source);
my $start = q{SELECT lu.start_follow('prod', publication => 'lu', unit => 'customer'};
like($here->error("$start, condition => 'nonsense > 1')"), qr/42703.*nonsense/s, 'a wrong condition is refused at once');
like($here->error("$start, condition => 'true) OR (true')"), qr/42601/, 'so is one that is no expression');
like($here->error("$start)" =~ s/prod/other/r), qr/22023.*does not read its root table from/s, 'and the wrong source');
$here->value(q{CREATE ROLE runner; SELECT lu.grant_unit('customer', 'runner'); GRANT USAGE ON FOREIGN SERVER prod TO runner;
    CREATE USER MAPPING FOR runner SERVER prod OPTIONS (password_required 'false'); SET ROLE runner});
like($here->error("$start, condition => 'true')"), qr/42501.*must be owner/s, 'only the owner may give a condition');
$here->value('RESET ROLE');

$here->value(q{
    SELECT lu.add_population('customer', 'score', 'score', parent => 'customer', columns => '{customer_id}',
        parent_columns => '{id}',
        query => 'SELECT customer_id, count(*) AS lines FROM orders o JOIN line ON order_id = o.id GROUP BY 1');
    SELECT lu.alter_population('customer', 'remark', source => 'other')});
$target->psql('postgres', "$start)", stdout => \$job, stderr => \my $notice);
like($notice, qr/no feed covers populations (?=.*"score" \(is a query\))(?=.*"remark" \(reads source "other"\))/,
    'the populations without a feed are named');
catch_up();
my $score = 'SELECT lines FROM score WHERE customer_id = 7';
change(q{INSERT INTO line VALUES (713, 71, 1); INSERT INTO remark VALUES (3, 'order', 71)});
is($here->value("SELECT ($score), count(*) FROM line WHERE order_id = 71"), '4|3', 'they rest while they are fresh');
$here->value(q{SELECT lu.alter_unit('customer', max_age => '1 second')});
ok($target->poll_query_until('postgres', "SELECT ($score) = 5 AND EXISTS (SELECT FROM remark WHERE id = 3)"),
    'and are refreshed by their max_age');
end_follow();
$here->value(q{
    SELECT lu.drop_population('customer', 'score');
    SELECT lu.alter_population('customer', 'remark', source => 'prod');
    SELECT lu.alter_unit('customer', max_age => '1 hour')});

# Each transaction keeps a customer's balance equal to the sum of its lines, and the sum of two products' names fixed.
$source->safe_psql('postgres', q{ALTER SYSTEM SET log_statement = none; SELECT pg_reload_conf()});
$there->value(q{
    UPDATE line SET amount = 0;
    UPDATE product SET name = '0';
    CREATE SEQUENCE new_id START 10000;
    CREATE FUNCTION write(kind int, a int, b int, n int) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        some_order int;
    BEGIN
        PERFORM FROM customer WHERE id IN (a, b) ORDER BY id FOR NO KEY UPDATE;
        some_order := (SELECT id FROM orders WHERE customer_id = a ORDER BY random() LIMIT 1);
        CASE kind
        WHEN 0 THEN INSERT INTO orders VALUES (nextval('new_id'), a);
        WHEN 1, 2 THEN INSERT INTO line SELECT nextval('new_id'), some_order, 1 + n % 19, n WHERE some_order IS NOT NULL;
        WHEN 3 THEN UPDATE line SET amount = n WHERE order_id = some_order;
        WHEN 4 THEN UPDATE orders SET customer_id = b WHERE id = some_order;
        WHEN 5 THEN UPDATE orders SET id = nextval('new_id') WHERE id = some_order;
        WHEN 6 THEN DELETE FROM orders WHERE id = some_order AND n % 3 = 0;
        ELSE UPDATE product SET name = n WHERE id = 1; UPDATE product SET name = -n WHERE id = 2;
        END CASE;
        UPDATE customer c SET balance = s.total
        FROM (SELECT w, (SELECT coalesce(sum(amount), 0) FROM orders o JOIN line ON order_id = o.id WHERE customer_id = w)
              FROM unnest(ARRAY[a, b]) w) s (id, total)
        WHERE c.id = s.id AND balance <> total;
    END $$});
follow('');
$here->value(q{
    CREATE TABLE commits (xid xid8 PRIMARY KEY, is_consistent boolean);
    CREATE FUNCTION check_commit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF NOT EXISTS (SELECT FROM commits WHERE xid = pg_current_xact_id()) THEN
            INSERT INTO commits SELECT pg_current_xact_id(), (SELECT sum(name::int) = 0 FROM product WHERE id <= 2) AND bool_and(
                balance = (SELECT coalesce(sum(amount), 0) FROM orders o JOIN line ON order_id = o.id WHERE customer_id = c.id))
            FROM customer c;
        END IF;
        RETURN NULL;
    END $$;} . join '', map { qq{
    CREATE CONSTRAINT TRIGGER check_commit AFTER INSERT OR UPDATE OR DELETE ON $_ INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION check_commit();
    ALTER TABLE $_ ENABLE ALWAYS TRIGGER check_commit;} } qw(customer orders line product));

my $writer = q{
\set a random(1, 4) + 6 * random(0, 1)
\set b random(1, 4) + 6 * random(0, 1)
\set kind random(0, 7)
\set n random(1, 100)
SELECT write(:kind, :a, :b, :n);};

sub write_randomly {
    my ($name, %scripts) = @_;
    $source->pgbench('--no-vacuum --client=4 --transactions=100 --rate=400', 0, [qr{processed: 400/400}], [qr/\A\z/], $name,
        { "$name-sync\@5" => "SET synchronous_commit = on;$writer", "$name-async\@5" => "SET synchronous_commit = off;$writer", %scripts });
    catch_up();
    return is(differences(), '', "$name: the instances end up equal");
}

write_randomly('writers');
is($here->value('SELECT count(*) > 1, bool_and(is_consistent) FROM commits'), 't|t', 'every commit shows one moment');

# A sync by hand shows a moment of its own, so now only the end is checked.
$here->value('DROP FUNCTION check_commit CASCADE');
$there->value('CREATE EXTENSION dblink');
my $connection = $target->connstr('postgres');
write_randomly('meddlers', meddle => qq{
\\set id random(7, 10)
\\set removes random(0, 2)
SELECT pg_advisory_xact_lock(1), dblink_exec(\$\$$connection\$\$, format('SET client_min_messages = error; DO \$do\$ BEGIN PERFORM FROM lu.%s(''customer'', %s); END \$do\$',
    CASE :removes WHEN 0 THEN 'delete_instance' ELSE 'sync' END, :id));});
$target->pgbench('--no-vacuum --client=3 --transactions=60 --random-seed=1', 0, [qr{processed: 180/180}], [qr/seed/],
    'a stream of syncs does not starve the follower',
    { 'sync@30' => q{SELECT FROM lu.sync('customer', 1)}, 'wait@1' => "SELECT lu.catch_up($job)" });
ok($target->poll_query_until('postgres', "SELECT count(*) = 2 FROM pg_index WHERE indrelid = '$instances'::regclass"),
    'an index finds the instances that others have synced');
end_follow();

# Awkward shapes, for an owner who is no superuser, with a lasting slot.
$_->value(q{
    CREATE SCHEMA b;
    CREATE TABLE b.account (tenant text, number int, boss int, PRIMARY KEY (tenant, number),
                            FOREIGN KEY (tenant, boss) REFERENCES b.account);
    CREATE TABLE b.entry (id uuid, day date, tenant text NOT NULL, number int NOT NULL, state text, PRIMARY KEY (id, day),
                          FOREIGN KEY (tenant, number) REFERENCES b.account ON UPDATE CASCADE) PARTITION BY RANGE (day);
    CREATE TABLE b.old_entry PARTITION OF b.entry FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
    CREATE TABLE b.new_entry PARTITION OF b.entry DEFAULT;
    CREATE TABLE b.log (tenant text NOT NULL, number int NOT NULL, FOREIGN KEY (tenant, number) REFERENCES b.account)}) for $there, $here;
$there->value(q{
    INSERT INTO b.account VALUES ('a, b', 3, NULL), ('a, b', 1, 3), ('a, b', 2, NULL), ('a, b', 4, NULL);
    INSERT INTO b.entry SELECT md5(number::text)::uuid, '2019-01-01', tenant, number FROM b.account;
    CREATE TABLE b.closed (id uuid, day date, tenant text, number int, PRIMARY KEY (id, day));
    CREATE PUBLICATION b FOR TABLE b.account, b.entry, b.closed});
$here->value('ALTER SCHEMA b OWNER TO runner' . join('', map { "; ALTER TABLE b.$_ OWNER TO runner" } qw(account entry old_entry new_entry log)));
$here->value(qq{
    ALTER ROLE runner LOGIN;
    ALTER USER MAPPING FOR runner SERVER prod OPTIONS (ADD user '@{[ $here->value('SELECT current_user') ]}');
    SET ROLE runner;
    SELECT FROM lu.create_unit('account', 'b.account', source => 'prod');
    SELECT lu.add_population('account', 'closed', 'b.entry', parent => 'b.account', columns => '{tenant,number}',
        parent_columns => '{tenant,number}', source_table => 'closed', mode => 'delete');
    SELECT FROM lu.sync('account', ARRAY['("a, b",1)', '("a, b",2)'])});
$job = $here->value(q{SELECT lu.start_follow('prod', publication => 'b', unit => 'Account ', slot => 'account')});

sub leaves {
    my ($name, $sql, $query, $expected) = @_;
    change($sql);
    my $equal = $here->value(q{SELECT bool_and(equal) FROM lu.compare('prod', unit => 'account')});
    return is($here->value($query) . " $equal", "$expected t", $name);
}

my $entries = 'SELECT string_agg(tableoid::regclass || \':\' || number, \',\' ORDER BY number) FROM b.entry';
leaves('a table without a replica identity', q{INSERT INTO b.log VALUES ('a, b', 1), ('a, b', 4)}, 'SELECT count(*) FROM b.log', 1);
$there->value('ALTER TABLE b.log REPLICA IDENTITY FULL; ALTER PUBLICATION b ADD TABLE b.log');
catch_up();
leaves('a row changes its partition', q{UPDATE b.entry SET day = '2021-01-01' WHERE number <> 1}, $entries, 'b.old_entry:1,b.new_entry:2');
leaves('a delete-mode population', 'INSERT INTO b.closed SELECT id, day, tenant, number FROM b.entry WHERE number = 1', $entries, 'b.new_entry:2');
leaves('and its undoing', 'DELETE FROM b.closed', $entries, 'b.old_entry:1,b.new_entry:2');
leaves('a root row that is only referenced', 'UPDATE b.account SET boss = 4 WHERE number = 3',
    'SELECT count(*), (SELECT count(*) FROM b.entry) FROM b.account', '4|2');
leaves('a root whose id changes is lost', 'UPDATE b.account SET number = 5 WHERE number = 2', $entries, 'b.old_entry:1');

$there->value(q{ALTER TABLE b.entry ADD note text DEFAULT 'new'});
ok($target->poll_query_until('postgres', "SELECT state = 'paused' AND reason LIKE '%note%migrate(''prod'', ''b'')%' FROM lu.jobs WHERE job = $job"),
    'drift pauses the job');
$here->value(q{SELECT FROM lu.sync('account', '("a, b",4)')});
$here->value("SELECT FROM lu.migrate('prod', 'b'); SELECT lu.resume_job($job)");
leaves('which goes on after a migration', q{UPDATE b.entry SET state = 'late'}, 'SELECT count(*), min(note), min(state) FROM b.entry', '2|new|late');
$target->safe_psql('postgres', q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'lu_population job'});
leaves('and after its worker was ended', 'DELETE FROM b.entry WHERE number = 4', $entries, 'b.old_entry:1');
end_follow();

# Masked keys. The ids are dense, so each masked one is also the raw id of another member.
$_->value(q{
    RESET ROLE;
    CREATE SCHEMA c;
    CREATE TABLE c.club (code text PRIMARY KEY, name text);
    CREATE TABLE c.member (id int PRIMARY KEY, name text, club text REFERENCES c.club);
    CREATE TABLE c.fee (member int NOT NULL REFERENCES c.member, amount int);
    ALTER TABLE c.fee REPLICA IDENTITY FULL;
    CREATE INDEX ON c.fee (member)}) for $there, $here;
$there->value(q{
    INSERT INTO c.club VALUES ('secret', 'chess');
    INSERT INTO c.member SELECT i, 'm' || i, 'secret' FROM generate_series(10, 99) i;
    INSERT INTO c.fee SELECT id, id FROM c.member});
$here->value(q{
    SELECT FROM lu.create_unit('member', 'c.member', source => 'prod');
    SELECT lu.mask_column('c.member', 'id', 'key'), lu.mask_column('c.club', 'code', 'key');
    SELECT FROM lu.sync('member', ARRAY[10, 11])});
my $fees = q{SELECT string_agg(concat_ws(' ', lu.unmask_id('member', m.id), m.name, c.name, amount), ',' ORDER BY m.name, amount)
             FROM c.member m JOIN c.club c ON code = club JOIN c.fee ON member = m.id WHERE code <> 'secret' AND amount < 13};
for my $subject (q{unit => 'member', condition => 'id < 13'}, q{schema => 'c', when_not_empty => 'mirror'}) {
    $job = $here->value("SELECT lu.start_follow('prod', publication => 'lu', $subject)");
    catch_up();
    $there->value(q{UPDATE c.club SET name = 'go'; UPDATE c.fee SET member = 10 WHERE amount = 11; DELETE FROM c.fee WHERE amount = 12});
    catch_up();
    is($here->value($fees), '10 m10 go 10,10 m10 go 11', "masked keys are followed with $subject");
    $there->value(q{UPDATE c.club SET name = 'chess'; UPDATE c.fee SET member = 11 WHERE amount = 11; INSERT INTO c.fee VALUES (12, 12)});
    catch_up();
    is($here->value($fees), '10 m10 chess 10,11 m11 chess 11,12 m12 chess 12', 'and back');
    end_follow();
}

$_->quit for $there, $here, $other;
done_testing();
