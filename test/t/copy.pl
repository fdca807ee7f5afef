# lu_copy: its arguments, logins, result, and that it leaves nothing behind.
use strict;
use warnings;

use File::Temp 'tempdir';
use LuCopy;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

my $node = start_node('main');
my $folder = tempdir(CLEANUP => 1);
my $tmp = "$folder/a long, odd 'folder' " . 'x' x 100;
mkdir $_ or die for $tmp, "$folder/out", "$folder/home";
local @ENV{qw(TMPDIR HOME)} = ($tmp, "$folder/home");

sub write_file {
    my ($name, $text, $mode) = @_;
    unlink "$folder/$name";
    append_to_file("$folder/$name", $text);
    chmod $mode // 0600, "$folder/$name";
    return "$folder/$name";
}
sub listing { return join ' ', sort grep { !/^\.\.?$/ } slurp_dir($_[0]) }

$node->safe_psql('postgres', q{
    CREATE ROLE reader LOGIN PASSWORD 'sesame@1' BYPASSRLS IN ROLE pg_read_all_data;
    CREATE ROLE dev LOGIN PASSWORD 'a"b c'; CREATE ROLE app;
    CREATE DATABASE shop TEMPLATE template0 ENCODING 'LATIN1';
    CREATE DATABASE restored OWNER dev; CREATE DATABASE managed OWNER dev});
$node->safe_psql('shop', q{
    CREATE EXTENSION citext; CREATE EXTENSION pg_buffercache;
    COMMENT ON SCHEMA public IS 'ours';
    CREATE TABLE customer (id serial PRIMARY KEY, email text, town citext, photo oid);
    CREATE TABLE audit_log (line text);
    CREATE SEQUENCE invoice_number; SELECT setval('invoice_number', 500);
    INSERT INTO customer (email, town, photo)
    VALUES ('ada@real.test', 'K' || chr(246) || 'ln', lo_from_bytea(7001, 'face')), ('bob@real.test', 'Bonn', NULL);
    GRANT SELECT ON LARGE OBJECT 7001 TO reader; GRANT SELECT ON customer TO app;
    CREATE MATERIALIZED VIEW b_emails AS SELECT email FROM customer;
    CREATE MATERIALIZED VIEW a_count AS SELECT count(*) FROM b_emails;
    CREATE MATERIALIZED VIEW unfilled AS SELECT 1 WITH NO DATA;
    ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON customer TO app USING (id > 0);
    CREATE POLICY all_of_them ON customer FOR UPDATE TO dev USING (true) WITH CHECK (town <> '')});
$node->safe_psql('managed', 'CREATE EXTENSION citext');
my $hba = slurp_file($node->data_dir . '/pg_hba.conf');
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all reader,dev scram-sha-256\n$hba");
$node->reload;

my $source = uri_of($node, 'reader:sesame%401', 'shop');
my $target = sprintf q{host=%s port=%d dbname=managed user=dev password='a"b c'}, $node->host, $node->port;
my $out = "$folder/out/dev.sql";
my $script = write_file('subset.sql', q{
    SELECT lu.set_masking_key('a-secret-that-is-long-enough-for-a-key');
    SELECT lu.mask_column('customer', 'email', 'email');
    SELECT * FROM lu.create_unit('customer', 'customer', source => 'source');
    SELECT * FROM lu.sync('customer', 1);});

my ($status, $output, $errors) = lu_copy('--help');
ok($status == 0 && $output =~ /--unmasked/, '--help');
for (
    [ qr/--source is missing/, '--unmasked' ],
    [ qr/give --script, or --unmasked/, '--source', $source, '--output', $out ],
    [ qr/only one of --script/, '--source', $source, '--unmasked', '--script', $script, '--output', $out ],
    [ qr/give --output or --target/, '--source', $source, '--unmasked' ],
    [ qr/--output needs a value/, '--source', $source, '--output', '--unmasked' ],
    [ qr/unknown option --sorce$/m, "--sorce=$source" ],
    [ qr/belongs to no option/, $source ],
    [ qr/cannot read the script/, '--source', $source, '--script', "$folder/none", '--output', $out ],
    [ qr/is the script/, '--source', $source, '--script', $script, '--output', $script ],
    [ qr/cannot write/, '--source', $source, '--unmasked', '--output', "$folder/none/dev.sql" ])
{
    my ($expected, @arguments) = @$_;
    ($status, undef, $errors) = lu_copy(@arguments);
    ok($status != 0 && $errors =~ $expected && $errors !~ /sesame/, "refused: $expected") or diag($errors);
}

# A dump, over a file that others can read, with variables that would lead the throwaway server's clients astray.
write_file('out/dev.sql', 'old', 0644);
($status, $output, $errors) = lu_copy({ PGUSER => 'none', PGDATABASE => 'none', PGPORT => 1, PGCLIENTENCODING => 'SJIS' },
    "--source=$source", "--script=$script", "--output=$out", '--exclude=audit_*');
is("$status $output", '0 ', 'it writes a dump, and nothing to standard output') or diag($errors);
like($errors, qr/^lu_copy: cloning.*^lu_copy: running.*inserted.*^lu_copy: done/ms, 'it shows progress');
is((stat $out)[2] & 0777, 0600, 'only the caller can read the dump');
my $host = $node->host;
unlike(slurp_file($out), qr/lu_pop|\blu\b|fdw|dblink|sesame|reader|\Q$host\E|a-secret|real\.test|audit_log|^(GRANT|COMMIT)|OWNER TO/m,
    'which has no trace of the extension, the source, the key or raw values');
($status, undef, $errors) = $node->psql('restored', slurp_file($out), extra_params => [ '-1', '-f-' ],
    connstr => $target =~ s/managed/restored/r);
is($status, 0, 'an ordinary role restores it') or diag($errors);
like($errors, qr/extension pg_buffercache is left out/, 'without an extension that nothing needs and that it may not create');
is( $node->safe_psql('restored', q{
        SELECT email LIKE '%@example.com', town = ('K' || chr(246) || 'LN')::citext,
               encode(lo_get(photo), 'escape'), nextval('customer_id_seq'), nextval('invoice_number'), (TABLE a_count),
               ARRAY(SELECT matviewname FROM pg_matviews WHERE NOT ispopulated),
               ARRAY(SELECT policyname || roles::text FROM pg_policies ORDER BY 1)
        FROM customer}),
    't|t|face|3|501|1|{unfilled}|{"all_of_them{dev}","own{app}"}',
    'with its rows, large objects, sequences, materialized views and policies');

# A failure keeps the old file. The password comes from a service's password file.
write_file('out/dev.sql', 'old');
write_file('passwords', "*:*:shop:reader:sesame\@1\n");
write_file('home/.pg_service.conf', "[shop]\ndbname=shop\nuser=reader\npassfile=$folder/passwords\n");
($status, undef, $errors) = lu_copy({ PGPORT => $node->port },
    '--source', 'service=shop', '--script', write_file('bad.sql', 'SELECT 1/0;'), '--output', $out);
ok($status == 1 && $errors =~ /bad.sql:1: ERROR:  division by zero/, 'a script fails, after a login by a service') or diag($errors);
is(listing("$folder/out") . ' ' . slurp_file($out), 'dev.sql old', 'and leaves the old file');

# A target. Its role may not restore an event trigger, which comes after the large objects.
write_file('home/.pgpass', "*:*:shop:reader:sesame\@1\n");
my $by_file = uri_of($node, 'reader', 'shop');
my $late = write_file('late.sql', q{
    SELECT FROM lu.load('source', tables => '{customer}');
    CREATE FUNCTION late() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
    CREATE EVENT TRIGGER late ON sql_drop WHEN TAG IN ('DROP RULE') EXECUTE FUNCTION late()});
($status, undef, $errors) = lu_copy('--source', $by_file, '--script', $late, '--target', $target);
ok($status == 1 && $errors =~ /masked nothing.*permission denied to create event trigger/s, 'a restore fails at its end')
  or diag($errors);
is($node->safe_psql('managed', q{SELECT to_regclass('customer'), count(*) FROM pg_largeobject_metadata}), '|0', 'and leaves nothing');
unlink "$folder/home/.pgpass";
($status, undef, $errors) = lu_copy({ PGPASSWORD => 'sesame@1' }, '--source', $by_file, '--unmasked', '--target', $target);
is($status, 0, '--unmasked into a target that has only an extension') or diag($errors);
is($node->safe_psql('managed', 'SELECT min(email), count(*), (TABLE a_count) FROM customer'), 'ada@real.test|2|2', 'copies everything');
($status, undef, $errors) = lu_copy({ PGPASSWORD => 'a"b c', PGUSER => 'dev', PGPORT => $node->port },
    '--source', $source, '--unmasked', '--target', 'managed');
ok($status == 1 && $errors =~ /target is not empty/ && $errors !~ /cloning/, 'a target that is not empty is refused at once')
  or diag($errors);
($status, undef, $errors) = lu_copy('--source', $source, '--unmasked', '--target', uri_of($node, 'dev:sesame%zz', 'managed'));
ok($status == 1 && $errors =~ /malformed/ && $errors !~ /sesame/, 'a malformed target is not quoted') or diag($errors);
is(listing($tmp), '', 'none of those has left a file');

# Interruptions, while the script waits.
my $waiting = write_file('waiting.sql', q{
    SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1) AS pid, current_setting('unix_socket_directories') AS socket \gset
    \echo server :pid :socket
    DO $$ BEGIN FOR i IN 1 .. 6000 LOOP RAISE NOTICE 'waiting'; PERFORM pg_sleep(0.1); END LOOP; END $$});
for my $signal (qw(INT TERM HUP KILL PIPE)) {
    local @SIG{qw(INT HUP PIPE)} = ('DEFAULT') x 3;
    my $process = open(my $pipe, '-|', 'bash', '-c', 'exec lu_copy "$@" 2>&1', '-',
        '--source', $source, '--script', $waiting, '--output', $out) or die;
    my ($server, $socket);
    while (<$pipe>) { last if ($server, $socket) = /^server (\d+) (.*)/ }
    defined $server or die 'lu_copy did not reach its script';
    if ($signal eq 'INT') {
        is_deeply([ grep { /\Q$source\E/ } map { eval { slurp_file($_) } // '' } glob '/proc/[0-9]*/cmdline' ], [],
            'no command line has the password');
        is((stat $socket)[2] & 0777, 0700, 'the socket is private');
    }
    kill $signal, $process if $signal ne 'PIPE';
    close $pipe if $signal eq 'PIPE';
    waitpid $process, 0 if $signal ne 'PIPE';
    my $ended = $?;
    for (1 .. ($signal eq 'KILL' ? 10 * $PostgreSQL::Test::Utils::timeout_default : 0)) {
        last if listing("$folder/out") eq 'dev.sql';
        usleep(100_000);
    }
    ok($ended != 0 && await_exit($server) && !-e $socket, "SIG$signal ends it and its server");
    is(listing($tmp) . listing("$folder/out") . slurp_file($out), 'dev.sqlold', 'and leaves no file');
}

done_testing();
