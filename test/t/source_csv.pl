# CSV files are read by their header on every path, and one that differs from its table's options is refused.
use strict;
use warnings;

use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('target');
my $folder = PostgreSQL::Test::Utils::tempdir();
my $session = LuSession->new($node);
my $is_18 = $session->value('SHOW server_version_num') >= 180000;
my $MARK = "\xef\xbb\xbf";

sub save {
    my ($name, $content) = @_;
    unlink "$folder/$name.csv";
    return append_to_file("$folder/$name.csv", $content);
}

# Makes a foreign table and an empty local one.
sub offer {
    my ($name, $columns, $options) = @_;
    return $session->value(qq{
        DROP FOREIGN TABLE IF EXISTS imports.$name; DROP TABLE IF EXISTS $name;
        CREATE FOREIGN TABLE imports.$name ($columns) SERVER files
            OPTIONS (filename '$folder/$name.csv', format 'csv', @{[ $options // "header 'true'" ]});
        CREATE TABLE $name (LIKE imports.$name)});
}

sub rows { return $session->value("SELECT string_agg(t::text, ' ' ORDER BY t::text) FROM $_[0] AS t") }

my $load = q{SELECT FROM lu.load('files', tables => 'contact', when_not_empty => 'mirror')};
sub loaded { save(contact => $_[0]); $session->value("TRUNCATE contact; $load"); return rows('contact') }
sub refusal { save(contact => $_[0]); return $session->error($load) }

$session->value(q{
    CREATE EXTENSION lu_population; CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw; CREATE SCHEMA imports});
my $CONTACT = 'id int, name text, city text';
my $CONTACTS = '(1,Ada,Oslo) (2,Bo,Lima)';
my $REORDERED = "city,id,name\nOslo,1,Ada\nLima,2,Bo\n";

subtest 'forms that make no difference' => sub {
    offer(contact => $CONTACT);
    is(loaded($REORDERED), $CONTACTS, 'another order');
    is(loaded(qq{ NAME\t, "Id" , City\nAda,1,Oslo\nBo,2,Lima}), $CONTACTS, 'letter case, spaces, quotes, no last line end');
    is(loaded(qq{$MARK"city",id,name\r\nOslo,1,Ada\r\nLima,2,Bo\r\n\r\n\n}), $CONTACTS, 'a mark, CRLF and empty lines');
    is(loaded($REORDERED =~ tr/\n/\r/r . "\r"), $CONTACTS, 'CR alone');
    is(loaded($REORDERED . "\n" x 200_000), $CONTACTS, 'more empty lines than a block holds');
    is(loaded("id,name,city\n"), '', 'a header alone');
    is(loaded(qq{id, name, city\n1, Ada ,Oslo\n}), '(1," Ada ",Oslo)', 'a value keeps its spaces');
    save(contact => qq{id,name,city\r\n1,Ada,"} . "\n" x 200_000 . qq{"\r\n} . "2,Bo,Lima\r\n" x 30_000);
    is($session->value("$load; SELECT count(*), max(length(city)) FROM contact"), '30001|200000', 'a value keeps its empty lines');

    offer(contact => $CONTACT, "header 'match'");
    is(loaded("$MARK$REORDERED"), $CONTACTS, "header 'match'");
    offer(contact => $CONTACT, "header 'false'");
    is(loaded("${MARK}1,Ada,Oslo\n2,Bo,Lima\n\n"), $CONTACTS, 'without a header, the position counts');
    offer(contact => 'id int');
    is(loaded("id\n1\n\n2\n\n"), '() (1) (2)', 'in one column, an empty line is NULL, except at the end');
    offer(contact => 'id int', "header 'false'");
    is(loaded("1\n\n"), '() (1)', 'and without a header there too');
    offer(contact => '"Name" text, name text, ' . 'n' x 63 . ' int');
    is(loaded('N' x 70 . ",name,Name\n1,b,a\n"), '(a,b,1)', 'names that differ only in case, and a long one');
    offer(contact => q{id int, U&"pr\00e9nom" text}, "header 'true', encoding 'LATIN1'");
    my $name = $session->value(q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'}) ? "PR\xc9NOM" : "PR\xe9NOM";
    is(loaded("$name,id\nAda,1\n"), '(1,Ada)', 'a name beyond ASCII, in the table\'s encoding');
};

subtest 'the table\'s options' => sub {
    offer(contact => "gone int, $CONTACT", q{header 'true', delimiter ';', quote '''', null '-'});
    $session->value(q{
        ALTER TABLE contact DROP gone;
        ALTER FOREIGN TABLE imports.contact DROP gone, ALTER name OPTIONS (force_null 'true'), ALTER city OPTIONS (force_not_null 'true')});
    is(loaded("city;name;id\n-;'-';1\n'a;b';-;-\n"), '(,,a;b) (1,,-)', 'hold for the column of that name');

    save(contact => $REORDERED);
    offer(contact => $CONTACT);
    $session->value(qq{ALTER FOREIGN TABLE imports.contact OPTIONS (DROP filename, program 'echo >>$folder/runs; cat $folder/contact.csv')});
    is(loaded($REORDERED), $CONTACTS, 'a program');
    is(slurp_file("$folder/runs"), "\n", 'which runs once');
    for my $command ('exit 3', "cat $folder/contact.csv; exit 3") {
        like($session->error("ALTER FOREIGN TABLE imports.contact OPTIONS (SET program '$command'); $load"),
            qr/38000: program .* failed.*exit code 3/s, 'and may fail');
    }
    if ($is_18) {
        offer(contact => $CONTACT, "header 'true', on_error 'ignore', reject_limit '1'");
        is(loaded("${REORDERED}Rome,x,Cy\n"), $CONTACTS, 'on_error');
        like(refusal("${REORDERED}Rome,x,Cy\nRome,y,Di\n"), qr/22P04: .*more than 1 rows/, 'reject_limit');
    }
};

subtest 'refusals' => sub {
    offer(contact => $CONTACT);
    loaded($REORDERED);
    for (
        [ "id;name;city\n1;Ada;Oslo\n", qr/another separator: ";" instead of ",".*delimiter ';'/s ],
        [ "id\tname\tcity\n", qr/another separator: tabs.*delimiter E'\\t'/s ],
        [ "Name of each city,,\n\n$REORDERED", qr/title .* in line 3.*Remove the 2 lines/s ],
        [ "sep=;\nid;name;city\n", qr/title .* in line 2/ ],
        [ "1,Ada,Oslo\n2,Bo,Lima\n", qr/no header that names its columns "id", "name", "city"/ ],
        [ "id,team,name\n1,red,Ada\n", qr/is missing column "city"/ ],
        [ "id,name,city,team\n", qr/extra column "team"/ ],
        [ "id,name,city,\n", qr/no name for its column 4/ ],
        [ "id,name,city,Name\n", qr/column "name" more than once/ ],
        [ "$REORDERED,,\n", qr/empty row, of separators only, in line 4/ ],
        [ "id, name, city\n1, Ada, Oslo\n", qr/space after each separator.* line 2/ ],
        [ "${REORDERED}Rome,3,Cy\r\n", qr/carriage return.*two kinds of line end.*line 4/s ],
        [ "${REORDERED}Rome,3\n", qr/missing data for column "name".*line 4/s ],
        [ "${REORDERED}\\.\nRome,3,Cy\n", $is_18 ? qr/missing data for column "id".*line 4/s : qr/line 4/ ])
    {
        my ($content, $cause) = @$_;
        my ($first) = $content =~ /(.*)/;
        my $error = refusal($content);
        like($error, qr/22P04: .*$cause/, "the cause: $cause");
        like($error, qr/^DETAIL:  The first line was read as: \Q$first\E$/m, 'and the first line');
    }
    like(refusal("$REORDERED$MARK$REORDERED"), qr/22P02: .*every header but the first.*line 4/s, 'joined files');
    like(refusal(''), qr/22P04: the file of foreign table imports.contact is empty/, 'an empty file');
    like(refusal("\n$REORDERED"), qr/above its header.*read as: \(an empty line\)/s, 'an empty first line');
    like(refusal("${REORDERED}K\xf6ln,3,Cy\n"), qr/22021: .*read as: city,id,name.*another encoding/s, 'another encoding');
    like(refusal("\xff\xfei\0d\0\n\0"), qr/22021: .*read as: \\xff\\xfei\\x00d\\x00.*UTF-16/s, 'UTF-16');
    is(rows('contact'), $CONTACTS, 'no refusal has changed the table');

    offer(contact => $CONTACT, "header 'true', encoding 'LATIN1'");
    like(refusal("$MARK$REORDERED"), qr/22P04: .*mark of UTF-8.*LATIN1/, 'a mark that contradicts the encoding');
    offer(contact => $CONTACT, "header 'false'");
    like(refusal($REORDERED), qr/22P02: .*header 'true'/s, 'a header that the table does not expect');
    offer(contact => 'id text, name text, city text');
    like(refusal("$REORDERED$MARK$REORDERED"), qr/22P04: .*header again in line 4/, 'joined files whose header fits the types');
    offer(contact => 'id text, name text, city text', "header 'false'");
    like(refusal($REORDERED), qr/22P04: .*begins with a header/, 'also where it would fit the types');
};

offer(contact => $CONTACT);
offer(visit => 'contact_id int, day int');
save(contact => $REORDERED);
save(visit => "day,contact_id\n2,1\n3,1\n1,2\n");
$session->value('ALTER TABLE contact ADD PRIMARY KEY (id)');

subtest 'whole tables' => sub {
    $session->value(q{SELECT FROM lu.load('files', tables => 'contact', filters => '{"contact": "city = ''Lima''"}')});
    is(rows('contact'), '(2,Bo,Lima)', 'a filter');
    my $job = $session->value(q{TRUNCATE contact; SELECT lu.start_load('files', 'public')});
    $session->value("SELECT FROM lu.wait_for_job($job)");
    is(rows('contact') . ' ' . rows('visit'), "$CONTACTS (1,2) (1,3) (2,1)", 'a job');
    is($session->value(q{SELECT bool_and(equal), count(*) FROM lu.compare('files')}), 't|2', 'a comparison');
    like($session->value(q{SELECT * FROM lu.suggest_keys('files')}), qr/visit.*contact_id.*contact/, 'a suggestion');
};

$session->value(q{
    TRUNCATE contact, visit;
    SELECT lu.create_unit('contact', 'contact', 'files');
    SELECT lu.add_population('contact', 'visits', 'visit', parent => 'contact', columns => '{contact_id}', parent_columns => '{id}')});
my $sync = q{SELECT FROM lu.sync('contact', 1)};
sub visits { $session->value($sync); return rows('visit') }
sub use_query { return $session->value("SELECT lu.alter_population('contact', 'visits', query => \$\$$_[0]\$\$)") }

subtest 'units' => sub {
    is(visits(), '(1,2) (1,3)', 'a sync');
    $session->value(q{SELECT lu.alter_population('contact', 'visits', source_filter => 'day > 2')});
    is(visits(), '(1,3)', 'a filter');
    $session->value(q{SELECT lu.alter_population('contact', 'visits', source_filter => '')});
    use_query(q{
        WITH v AS MATERIALIZED (TABLE imports.visit)
        SELECT contact_id, (SELECT sum(day)::int FROM imports.visit w WHERE w.contact_id = 1 AND w.day <= v.day) AS day FROM v});
    is(visits(), '(1,2) (1,5)', 'a query that scans the file again for each row');

    save(early => "day,contact_id\n4,1\n");
    save(late => "contact_id,day\n1,14\n");
    $session->value(qq{
        CREATE TABLE imports.visits (contact_id int, day int) PARTITION BY RANGE (day);
        CREATE FOREIGN TABLE imports.early PARTITION OF imports.visits FOR VALUES FROM (0) TO (10) SERVER files
            OPTIONS (filename '$folder/early.csv', format 'csv', header 'true');
        CREATE FOREIGN TABLE imports.late PARTITION OF imports.visits DEFAULT SERVER files
            OPTIONS (filename '$folder/late.csv', format 'csv', header 'true');
        CREATE VIEW imports.every_visit AS SELECT * FROM imports.visits WHERE tableoid <> 0;
        CREATE FUNCTION imports.last_day() RETURNS int STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN max(day) FROM imports.early; END'});
    use_query('TABLE imports.every_visit');
    is(visits(), '(1,14) (1,4)', 'a view of partitions, each with its own order');

    is($session->value('SELECT imports.last_day()'), 1, 'outside a fetch, file_fdw goes by position');
    $session->value(q{SELECT lu.alter_population('contact', 'visits', local => true, query => 'SELECT 1 AS contact_id, imports.last_day() AS day')});
    is(visits(), '(1,4)', 'a local query\'s function does not, though it has a plan already');
    is($session->value('SELECT imports.last_day()'), 1, 'and its plan is as it was');
};

subtest 'privileges' => sub {
    $session->value(q{
        CREATE ROLE clerk; CREATE SCHEMA desk AUTHORIZATION clerk; GRANT USAGE ON SCHEMA imports TO clerk;
        GRANT USAGE ON FOREIGN SERVER files TO clerk; SET ROLE clerk; CREATE TABLE desk.contact (id int, city text)});
    my $copy = q{SET ROLE clerk; SELECT FROM lu.load('files', 'desk', when_not_empty => 'mirror')};
    like($session->error($copy), qr/42501: permission denied for foreign table contact/, 'it takes SELECT');
    $session->value("RESET ROLE; GRANT SELECT (id, city) ON imports.contact TO clerk; $copy");
    is(rows('desk.contact'), '(1,Oslo) (2,Lima)', 'on the columns that are read, and no right to read files');
    save(contact => "1,Ada,Oslo\n");
    like($session->error($copy), qr/\A(?!.*Ada).*no header/s, 'such a role is not shown a line');
    $session->value('RESET ROLE');
};

subtest 'masks' => sub {
    my $log_start = -s $node->logfile;
    like($session->error(q{SELECT lu.suggest_masks('files')}), qr/\A(?!.*Ada).*no header/s, 'a suggestion shows no line');
    $session->value(q{SELECT lu.mask_column('contact', 'name', 'constant', 'hidden')});
    like($session->error($_), qr/\A(?!.*Ada).*22P04: .*no header.*withheld.*HINT/s, 'with a mask, only the cause is shown')
      for $load, $sync;
    like(refusal("${REORDERED}Ada,Ada\n"), qr/\A(?!.*Ada).*22P02: .*withheld/s, 'nor is a bad row');
    save(contact => $REORDERED);
    save(early => "Ada,1\n");
    like($session->error($sync), qr/\A(?!.*Ada).*imports.early has no header/s, 'nor a line that a local query reads');
    unlike(slurp_file($node->logfile, $log_start), qr/Ada/, 'and the log has none');
    $session->value($load);
    is(rows('contact'), '(1,hidden,Oslo) (2,hidden,Lima)', 'the mask is on the column of that name');
};

$session->quit;
done_testing();
