# A target in LATIN1, and keys whose collation ignores letter case.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair();

sub changes {
    my ($call) = @_;
    return "SELECT concat_ws(' ', sum(inserted), sum(updated), sum(deleted)) FROM $call";
}

subtest 'a LATIN1 target' => sub {
    $target->safe_psql('postgres', q{CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'});
    my $tables = q{
        CREATE TYPE sign AS (words text[]);
        CREATE TABLE city (name text PRIMARY KEY);
        CREATE TABLE street (city text REFERENCES city, name varchar(6), sign sign, PRIMARY KEY (city, name));
        CREATE TABLE sight (city text REFERENCES city, about jsonb)};
    my ($host, $port) = ($source->host, $source->port);
    $source->safe_psql('postgres', $tables . q{;
        INSERT INTO city VALUES (U&'Z\00FCrich'), ('Oslo');
        INSERT INTO street VALUES (U&'Z\00FCrich', U&'Stra\00DFe', ROW(ARRAY[U&'\00FF'])), ('Oslo', U&'\20AC', NULL);
        INSERT INTO sight VALUES (U&'Z\00FCrich', to_jsonb(U&'caf\00E9'::text))});
    $target->safe_psql('latin', qq{
        CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw;
        CREATE SERVER prod FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
        CREATE USER MAPPING FOR CURRENT_USER SERVER prod;
        $tables;
        SELECT lu.create_unit('city', 'city', 'prod')});
    my $sync = changes(q{lu.sync('city', U&'Z\00FCrich')});
    my $bytes = q{SELECT convert_to(concat(s, g), 'UTF8') FROM street s JOIN sight g USING (city)};
    my $exact = $source->safe_psql('postgres', $bytes);
    for my $parallel (1, 4) {
        my $start = "SET client_encoding = UTF8; SET lu.max_parallel_sync_same_order = $parallel; BEGIN";
        is($target->safe_psql('latin', "$start; $sync; $sync; $bytes"), "3 0 0\n0 0 0\n$exact", "is exact at $parallel");
        my (undef, undef, $error) = $target->psql('latin', "$start; SELECT lu.sync('city', 'Oslo')");
        like($error, qr/has no equivalent in encoding "LATIN1".*column "name" of table public.street/s, 'and refuses what it cannot hold');
    }
    $source->safe_psql('postgres', q{DELETE FROM street WHERE city = 'Oslo';
        INSERT INTO street VALUES ('Oslo', 'Ring', ROW(ARRAY[U&'\20AC'])), ('Oslo', 'Gate', NULL)});
    for my $call (q{lu.sync('city', 'Oslo')}, q{lu.load('prod', 'public')}) {
        my (undef, undef, $error) = $target->psql('latin', "SELECT $call");
        like($error, qr/column "sign" of table public.street, in row \(city, name\)=\(Oslo, Ring\)/, "$call names the row");
    }
    my (undef, undef, $refusal) = $target->psql('latin', q{
        BEGIN; SELECT lu.mask_column('city', 'name', 'key'); SELECT lu.sync('city', U&'Z\00FCrich')});
    like($refusal, qr/method 'key' cannot mask a value of column "name".*takes a database in UTF8/s, 'a masked key must be ASCII');
    my $masked = $target->safe_psql('latin', q{
        CREATE TABLE note (id int PRIMARY KEY, doc json);
        INSERT INTO note VALUES (1, format('{"\u00e9": "\u00fc\u20ac", "%s": "%s\u20ac", "\u20ac": 1}', chr(233), chr(252))::json);
        SELECT FROM lu.mask_column('note', 'doc', 'city', path => '$.' || chr(233));
        SELECT replace(doc::text, chr(233), 'e') FROM note});
    like($masked, qr/\{"\\u00e9": "([A-Za-z ]+)", "e": "\1", "\\u20ac": 1\}/, 'a mask reads escapes in that encoding');
};

subtest 'a nondeterministic collation' => sub {
    my $collation = q{CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)};
    my (undef, undef, $error) = $source->psql('postgres', $collation);
    plan(skip_all => 'the server lacks ICU') if $error =~ /ICU is not supported/;
    $target->safe_psql('postgres', $collation);
    $_->safe_psql('postgres', q{
        CREATE TABLE tag (name text COLLATE nocase PRIMARY KEY);
        CREATE TABLE member (login text COLLATE nocase PRIMARY KEY);
        CREATE TABLE post (id int PRIMARY KEY, login text COLLATE nocase REFERENCES member, tag text COLLATE nocase REFERENCES tag);
        CREATE TABLE alias (login text COLLATE nocase REFERENCES member, name text COLLATE nocase, PRIMARY KEY (login, name))})
      for $source, $target;
    $target->safe_psql('postgres', q{SELECT lu.create_unit('member', 'member', 'prod')});
    my $rows = 'TABLE tag; TABLE member; SELECT * FROM post ORDER BY id; TABLE alias';
    my $session = LuSession->new($target);
    for my $parallel (1, 4) {
        $source->safe_psql('postgres', q{
            TRUNCATE tag, member CASCADE;
            INSERT INTO tag VALUES ('News');
            INSERT INTO member VALUES ('Ada');
            INSERT INTO post VALUES (1, 'ADA', 'news'), (2, 'ada', 'NEWS');
            INSERT INTO alias VALUES ('aDa', 'Countess')});
        $session->value("SET lu.max_parallel_sync_same_order = $parallel");
        is($session->value(changes(q{lu.sync('member', ARRAY['ada', 'ADA'])})), '5 0 0', "links ignore case at $parallel");
        is($session->value($rows), $source->safe_psql('postgres', $rows), 'and values keep it');
        $source->safe_psql('postgres', q{
            UPDATE member SET login = 'ADa'; UPDATE alias SET name = 'COUNTESS'; DELETE FROM post WHERE id = 1});
        is($session->value(changes(q{lu.sync('member', 'AdA')})), '0 2 1', 'a key that changes its case is updated');
        is($session->value($rows), $source->safe_psql('postgres', $rows), 'exactly');
        is($session->value('SELECT count(*) FROM lu.instances'), 1, 'every spelling is one instance');
        is($session->value(changes(q{lu.delete_instance('member', 'adA')})), '0 0 3', 'which any of them deletes');
        $session->value('DELETE FROM tag');
    }
    ok($session->value("SELECT count(*) FROM $WORKERS AND datname = 'postgres'"), 'workers took part');
    if ($session->value('SHOW server_version_num') < 180000) {    # which refuses such a key itself
        $session->value('ALTER TABLE post ALTER login TYPE text COLLATE "C"');
        like($session->error(q{SELECT lu.sync('member', 'ada')}), qr/42804.*column "login", which lacks the nondeterministic/,
            'a link that would miss other spellings is refused');
    }
    $session->quit;
};

done_testing();
