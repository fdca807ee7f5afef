# lu.unload: its files and manifest, its choice of tables, masks, units, rights, and what a failure leaves.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use LuUnload;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my ($source, $target) = start_pair();
create_shop($source);
$source->safe_psql('postgres', <<'SQL');
CREATE SCHEMA crm;
SET search_path = crm;
CREATE TYPE mood AS ENUM ('calm', 'tense');
CREATE TYPE stamp AS (at timestamptz);
CREATE TABLE sample (id int PRIMARY KEY, note varchar(20), at timestamptz, day date, span interval, ratio float8,
                     price money, raw bytea, mood mood, stamp stamp, tags text[], twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO sample VALUES (1, E'a,"b"\né', '2024-03-01 12:00+02', '2024-03-02', '1 day 2:00', 0.1::float8 + 0.2, 1234.5,
                           '\x00ff', 'calm', ROW('2024-03-01 12:00+02'), '{x,NULL}');
INSERT INTO sample (id, note) VALUES (2, ''), (3, NULL);
CREATE TABLE person (id int PRIMARY KEY, email text, ssn text, credit money, shout text GENERATED ALWAYS AS (upper(email)) STORED,
                     tail text GENERATED ALWAYS AS (right(ssn, 4)) STORED, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO person SELECT i, 'raw' || i || '@real.example', 'ssn-' || i, i FROM generate_series(1, 3000) i;
CREATE TABLE product (id int PRIMARY KEY);
INSERT INTO product VALUES (1), (2), (3);
CREATE TABLE sale (id int PRIMARY KEY, person_id int NOT NULL REFERENCES person, product_id int REFERENCES product);
INSERT INTO sale VALUES (1, 1, 1), (2, 2, 1), (3, 3, 2);
CREATE TABLE big AS SELECT i AS id, md5(i::text) || repeat('x', i % 400) AS body FROM generate_series(1, 20000) i;
CREATE VIEW unsliced AS TABLE big;
CREATE TABLE empty (id int);
CREATE SCHEMA family;
SET search_path = family;
CREATE TABLE event (year int) PARTITION BY LIST (year);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2, 3);
INSERT INTO event VALUES (1), (2), (3);
CREATE TABLE animal (id int, secret text);
CREATE TABLE dog () INHERITS (animal);
INSERT INTO animal VALUES (1), (2);
INSERT INTO dog VALUES (3), (4), (5);
CREATE SCHEMA "../odd";
CREATE TABLE "../odd"."../../a" AS SELECT 1 AS "a,""b";
CREATE TABLE "../odd"."..\..\A" AS SELECT 2 AS id;
CREATE TABLE "../odd".bare ();
INSERT INTO "../odd".bare DEFAULT VALUES;
ANALYZE;
SQL

my $session = LuSession->new($target);
$session->value('SET client_min_messages = warning');

sub call { return "SELECT count(*) FROM lu.unload('prod', '$_[0]', $_[1])" }

sub unload {
    my $directory = new_directory();
    $session->value(call($directory, $_[0]));
    return tables_in($directory);
}

sub rows_of {
    my $tables = unload($_[0]);
    return join ' ', map { "$_:$tables->{$_}{rows}" } sort keys %$tables;
}

sub is_refused {
    my ($arguments, $expected) = @_;
    my $directory = new_directory();
    like($session->error(call($directory, $arguments)), $expected, "refused: $arguments");
    ok(!-e $directory, 'and nothing is left');
    return;
}

sub rows_by_file { return [ map { $_->{rows} } @{ $_[0]{files} } ] }
sub copied { return $_[0]->safe_psql('postgres', "COPY ($_[1]) TO STDOUT (FORMAT csv, HEADER)") . "\n" }

# Values, with no local table, whatever the session's settings are.
$session->value(q{SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET IntervalStyle = sql_standard;
                  SET extra_float_digits = -3; SET bytea_output = escape; SET client_encoding = 'LATIN1'});
my $tables = unload(q{'crm', workers => 2});
is(text_of($tables->{'crm.sample'}), <<'CSV', 'values are exact, times are ISO in UTC, and NULL is not the empty string');
id,note,at,day,span,ratio,price,raw,mood,stamp,tags,twice
1,"a,""b""
é",2024-03-01 10:00:00+00,2024-03-02,1 day 02:00:00,0.30000000000000004,1234.50,\x00ff,calm,"(""2024-03-01 10:00:00+00"")","{x,NULL}",2
2,"",,,,,,,,,,4
3,,,,,,,,,,,6
CSV
is($session->value('SHOW TimeZone'), 'Asia/Tokyo', 'the session keeps its settings');
is(rows_of(q{tables => 'crm.sample', filters => '{"sample": "at = ''2024-03-01 19:00''"}'}), 'crm.sample:1', 'which a filter uses');
$session->value('RESET ALL; SET client_min_messages = warning');
is(join(', ', map { $_->{type} } @{ $tables->{'crm.sample'}{columns} }),
    'integer, character varying(20), timestamp with time zone, date, interval, double precision, numeric, bytea, text, text, text[], integer',
    'the types are those of the files');
is($tables->{'crm.sample'}{columns}[6]{source_type}, 'money', q{with the source's where they differ});
is_deeply([ map { [ @{ $tables->{"crm.$_"} }{qw(key wave distribution)} ] } qw(big person sale) ],
    [ [ [], 1, 'replicate' ], [ ['id'], 1, 'replicate' ], [ ['id'], 2, 'replicate' ] ], 'keys, waves and distributions');
is_deeply([ map { scalar @{ $_->{files} } } values %$tables ], [ (1) x 6 ], 'a small table has one file');
like($tables->{'crm.big'}{files}[0]{path}, qr/^crm\.big\.\w+\.csv\.gz$/, 'which is compressed');
is(text_of($tables->{'crm.empty'}), "id\n", 'an empty one has its header');
my $big = copied($source, 'TABLE crm.big');
ok(text_of($tables->{'crm.big'}) eq $big, 'a file of several megabytes is one gzip member');

$tables = unload(q{tables => '{crm.person, crm.sale, crm.product}', replicate_below => '100 kB'});
is_deeply([ map { [ @{ $tables->{"crm.$_"} }{qw(distribution distribution_columns follows)} ] } qw(person sale product) ],
    [ [ 'hash', ['id'], undef ], [ 'follow', ['person_id'], 'crm.person' ], [ 'replicate', [], undef ] ],
    'a large table is hashed, and its child follows it');
is(unload(q{tables => 'crm.big', distribute => '{"crm.big": "round_robin"}'})->{'crm.big'}{distribution}, 'round_robin', 'a choice');
is_refused(q{'crm', distribute => '{"crm.person": "id", "crm.sale": "replicate"}'}, qr/sale_person_id_fkey/);

# Slices and files.
for my $workers (0, 2) {
    $tables = unload("tables => 'crm.big', workers => $workers, slices => 4, min_slice_rows => 1000, compression => 'none'");
    ok(text_of($tables->{'crm.big'}) eq $big, "four slices with $workers workers");
    is(scalar @{ $tables->{'crm.big'}{files} }, $workers ? 4 : 1, 'a worker writes a file for its slice');
}
$tables = unload(q{tables => 'crm.unsliced', workers => 2, min_slice_rows => 1000, file_rows => 8000, compression => ' GZIP:1'});
is_deeply(rows_by_file($tables->{'crm.unsliced'}), [ 8000, 8000, 4000 ], 'a view is cut into files of file_rows');
ok(text_of($tables->{'crm.unsliced'}) eq $big, 'which hold its rows');
is_deeply(rows_by_file(unload(q{tables => 'crm.person', file_rows => 1500})->{'crm.person'}), [ 1500, 1500 ], 'no file is empty');
is($session->value(qq{SELECT target, wave, slices, rows, files, bytes > 0 FROM lu.unload('prod', '@{[ new_directory() ]}',
                          tables => '{crm.sale, crm.person}', file_rows => 2000)}),
    "crm.person|1|1|3000|2|t\ncrm.sale|2|1|3|1|t", 'the result');

# The choice of tables and rows.
is(rows_of(q{' Family'}), 'family.animal:2 family.dog:3 family.event:3', 'each row comes once');
is(rows_of(q{tables => '{family.animal, family.event, family.event_1}'}), 'family.animal:2 family.dog:3 family.event:3', 'also by name');
is(rows_of(q{'family', exclude => '{animal, event_1}'}), 'family.event:2', 'excluding a parent and a partition');
is(rows_of(q{exclude => '{crm.*, public.*, *odd.*, d?g}'}), 'family.animal:2 family.event:3', 'all schemas, less patterns');
is(rows_of(q{tables => 'family.event_2'}), 'family.event_2:2', 'one partition');
is(rows_of(q{schemas => '{family}', filters => '{"animal": "animal.id % 2 = 1", "family.event_2": "year = 3"}'}),
    'family.animal:1 family.dog:2 family.event:2', 'filters');
is(rows_of(q{tables => 'customer'}), 'public.customer:1', 'a name without a schema');
is(rows_of(q{tables => 'stage.product', source_schema => 'crm'}), 'stage.product:3', 'source_schema');
is(rows_of(q{tables => '{}'}), '', 'no table');
$tables = unload(q{'../odd'});
is_deeply([ sort map { $_->{files}[0]{path} } values %$tables ],
    [ sort map { "___odd.$_.0001_000001.csv.gz" } qw(______a ______A-2 bare) ],
    'names do not become paths');
is(text_of($tables->{'"../odd"."../../a"'}), qq{"a,""b"\n1\n}, 'and a header is quoted');

my $exporter = LuSession->new($source);
my $snapshot = $exporter->value('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
$source->safe_psql('postgres', 'DELETE FROM crm.big WHERE id % 2 = 0');
is(rows_of(qq{tables => 'crm.big', snapshot => '$snapshot', workers => 2, min_slice_rows => 1000}), 'crm.big:20000', 'a snapshot');
$exporter->quit;

my $items = new_directory();
append_to_file($items, "1,\n2,\"\"\n");
$session->value(qq{
    CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw; CREATE SCHEMA remote;
    CREATE FOREIGN TABLE remote.item (id int, label text) SERVER files OPTIONS (filename '$items', format 'csv')});
my $directory = new_directory();
$session->value("SELECT lu.unload('files', '$directory', file_rows => 1)");
is(text_of(tables_in($directory)->{'public.item'}), qq{id,label\n1,\n2,""\n}, q{a wrapper's table});

is_refused(q{'nowhere'}, qr/3F000.*has no tables in schema "nowhere"/);
is_refused(q{tables => 'crm.nothing'}, qr/42P01.*table "crm.nothing" does not exist on server "prod"/);
is_refused(q{'crm', exclude => 'nothing'}, qr/42P01.*excluded table "nothing"/);
is_refused(q{'crm', filters => '{"dog": "true"}'}, qr/22023.*not among the selected tables/);
is_refused(q{'crm', tables => 'big'}, qr/22023.*cannot take both/);
is_refused(q{'crm', compression => 'zip'}, qr/22023.*invalid value "zip" for compression/);
is_refused(q{'crm', file_rows => 0}, qr/22023.*invalid value 0 for file_rows/);
like($session->error('SELECT * FROM lu.unloaded_rows() AS t(id int)'), qr/55000.*only lu.unload/, 'the internal function');

# The directory, and rights.
like($session->error(call($directory, q{'family'})), qr/55000.*is not empty/, 'a directory that is not empty is refused');
tables_in($directory);
like($session->error(call('here', q{'family'})), qr/42602.*not an absolute path/, 'so is a relative path');
like($session->error(call("$directory/a/b", q{'family'})), qr/58P01.*could not create directory/, 'one without a parent');
like($session->error(call($items, q{'family'})), qr/42809.*Not a directory/, 'and a file');
$session->value(qq{
    CREATE ROLE clerk; GRANT USAGE ON FOREIGN SERVER prod TO clerk;
    CREATE USER MAPPING FOR clerk SERVER prod OPTIONS (user '@{[ $session->value('SELECT user') ]}', password_required 'false');
    SET ROLE clerk});
is_refused(q{'family'}, qr/42501.*pg_write_server_files/s);
$session->value('RESET ROLE; GRANT pg_write_server_files TO clerk; SET ROLE clerk; BEGIN READ ONLY');
is(rows_of(q{tables => 'crm.person', workers => 1}), 'crm.person:3000', 'that role is enough, also in a read-only transaction');
$session->value('COMMIT; RESET ROLE');

# Failures, once some files have been written.
my $gated = q{tables => '{invoice, customer}', filters => '{"invoice": "pass(gate)"}', file_rows => 500, workers => };
my $admin = LuSession->new($target);
for my $case (
    [ 'a cancel', 0, 'pg_cancel_backend(%d)', qr/57014/ ],
    [ 'a cancel beside workers', 2, 'pg_cancel_backend(%d)', qr/57014/ ],
    [ 'a killed worker', 2, 'pg_terminate_backend(pid) FROM pg_stat_activity WHERE leader_pid = %d', qr/57P01|58000/ ],
    [ 'a killed session', 2, 'pg_terminate_backend(%d)', undef ])
{
    my ($name, $workers, $blow, $expected) = @$case;
    my $keeper = close_gates($source, $INVOICE_GATE);
    my $caller = LuSession->new($target);
    mkdir($directory = new_directory());
    $caller->start(call($directory, $gated . $workers));
    await_waiting($source, 1);
    for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default) {
        last if entries_of($directory) > 3;
        usleep(10_000);
    }
    ok(entries_of($directory) > 3 && !-e "$directory/manifest.json", "$name: there are files, and no manifest");
    is($admin->value('SELECT command, subject FROM lu.progress'), 'unload|prod', 'lu.progress shows the call');
    $admin->value(sprintf "SELECT $blow", $caller->pid);
    if ($expected) {
        like($caller->finish, $expected, 'it fails');
        $caller->quit;
    } else {
        $caller->last_words;
        await_exit($caller->pid);
    }
    is_deeply([ -d $directory, entries_of($directory) ], [1], 'and leaves the directory empty');
    $keeper->quit;
    await_quiet($source, $target);
}
is_refused(q{tables => 'crm.big', filters => '{"big": "1 / (id - 19999) < 9"}', file_rows => 500, workers => 2, min_slice_rows => 1000},
    qr/22012/);

# Skipped columns, masks and guards.
$session->value(q{CREATE SCHEMA family; CREATE TABLE family.animal (id int, secret text);
                  SELECT lu.skip_column('family.animal', 'secret')});
is_refused(q{'family'}, qr/55000.*source table family.dog has no local counterpart/);
$session->value(q{CREATE TABLE family.dog () INHERITS (family.animal)});
is(text_of(unload(q{'family'})->{'family.dog'}), "id\n3\n4\n5\n", q{a parent's skipped column is left out});

$session->value(q{SELECT lu.clone('prod', 'crm', rows => false); SELECT lu.skip_column('crm.person', 'ssn');
                  SELECT lu.mask_column('crm.person', 'email', 'email')});
$session->value(q{SELECT lu.create_unit('person', 'crm.person', 'prod'); SELECT lu.sync('person', ARRAY[1, 2]);
                  INSERT INTO crm.product VALUES (99)});
$tables = unload(q{unit => 'person'});
my $people = 'SELECT id, email, credit::numeric, upper(email) AS shout, twice FROM crm.person ORDER BY id';
is_deeply({ map { $_ => text_of($tables->{$_}) } keys %$tables },
    { 'crm.person' => copied($target, $people), 'crm.product' => "id\n1\n", 'crm.sale' => "id,person_id,product_id\n1,1,1\n2,2,1\n" },
    'a unit gives its stored instances, a shared row once, and no other row');
is($tables->{'crm.sale'}{wave}, 2, 'with their waves');
is_refused(q{'crm', unit => 'person'}, qr/22023.*takes no choice/);
is_refused(q{unit => 'nobody'}, qr/42704/);

$session->value(q{SELECT lu.load('prod', tables => 'crm.person', when_not_empty => 'merge')});
my $masked = copied($target, 'SELECT id, email, credit::numeric, twice FROM crm.person ORDER BY id');
unlike($masked, qr/real\.example/, 'a load masks');
for my $workers (0, 2) {
    $tables = unload("tables => 'crm.person'::regclass, workers => $workers, min_slice_rows => 1000");
    ok(text_of($tables->{'crm.person'}) eq $masked, "so does an unload with $workers workers, which leaves out what is computed from raw values");
}
is_refused(q{schemas => '{crm, public}'}, qr/55000.*source tables public.address, .* have no local counterpart/);
is_refused(q{tables => 'crm.unsliced'}, qr/55000.*no local counterpart/);

$source->safe_psql('postgres', q{ALTER TABLE crm.person ADD phone text DEFAULT '555'});
my (undef, undef, $notice) = $target->psql('postgres', call($directory = new_directory(), q{tables => 'crm.person'}));
ok(text_of(tables_in($directory)->{'crm.person'}) eq $masked, 'a column that only the source has stays out');
like($notice, qr/no local column.*crm.person.phone\.\n.*computed from.*crm.person.shout, crm.person.tail\./, 'with a notice');
$session->value('ALTER TABLE crm.person ADD phone text');
is_refused(q{tables => 'crm.person'}, qr/55000.*column "phone" of table crm.person must be masked, skipped or allowed/);
$session->value(q{SELECT lu.allow_column('crm.person', 'phone')});
like(text_of(unload(q{tables => 'crm.person'})->{'crm.person'}), qr/\Aid,email,credit,twice,phone\n1,.*,555\n/, 'until it is allowed');

$_->safe_psql('postgres', q{CREATE SCHEMA club; CREATE TABLE club.member (id int PRIMARY KEY, sponsor bigint REFERENCES club.member)})
    for $source, $target;
$source->safe_psql('postgres', 'INSERT INTO club.member VALUES (123456789, 123456789)');
$session->value(q{SELECT lu.mask_column('club.member', 'id', 'key'); SELECT FROM lu.create_unit('member', 'club.member', 'prod');
                  SELECT FROM lu.sync('member', 123456789)});
my $key = $session->value(q{SELECT nullif(lu.mask_id('member', 123456789), '123456789')});
is(text_of(unload($_)->{'club.member'}), "id,sponsor\n$key,$key\n", "keys are masked with $_") for q{'club'}, q{unit => 'member'};

done_testing();
