# A clone by an ordinary role, its child processes, and sources that one server cannot play.
use strict;
use warnings;

use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

local $ENV{PGAPPNAME} = 'of the server';
my $source = start_node('source', init => [ allows_streaming => 1 ]);
my $target = start_node('target', conf => "max_locks_per_transaction = 10\nmax_connections = 10");
my ($bindir) = run_command([ 'pg_config', '--bindir' ]);
my $folder = PostgreSQL::Test::Utils::tempdir;
my $password = q{it's a \secret};

$source->safe_psql('postgres', qq{CREATE ROLE reader LOGIN PASSWORD \$\$$password\$\$} . q{;
    ALTER ROLE reader SET standard_conforming_strings = off;
    CREATE ROLE shop; CREATE ROLE clerk; CREATE ROLE guest;
    CREATE DATABASE shop TEMPLATE template0 ENCODING 'LATIN1'});
local $ENV{PGCLIENTENCODING} = 'UTF8';
$source->safe_psql('shop', q{
    CREATE EXTENSION citext;
    CREATE TABLE café (id serial PRIMARY KEY, name citext DEFAULT 'é\n');
    CREATE UNLOGGED TABLE crème (id serial);
    INSERT INTO café DEFAULT VALUES;
    INSERT INTO crème DEFAULT VALUES;
    CREATE POLICY clerks ON café TO clerk USING (true);
    ALTER TABLE café ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO shop;
    CREATE MATERIALIZED VIEW menu AS TABLE café;
    CREATE FUNCTION open() RETURNS int SECURITY DEFINER RETURN 1;
    COMMENT ON SCHEMA public IS 'ours';
    SELECT lo_from_bytea(900001, 'logo');
    ALTER LARGE OBJECT 900001 OWNER TO shop;
    GRANT SELECT ON café TO clerk WITH GRANT OPTION;
    SET ROLE clerk;
    GRANT SELECT ON café TO guest});
$target->safe_psql('postgres', 'CREATE ROLE dev; ALTER DATABASE postgres OWNER TO dev;
                                CREATE EXTENSION lu_population; CREATE EXTENSION postgres_fdw');
add_server($target, 'prod', $source, dbname => 'shop');
$target->safe_psql('postgres', qq{
    GRANT USAGE ON FOREIGN SERVER prod TO dev;
    CREATE USER MAPPING FOR dev SERVER prod OPTIONS (user 'reader', password \$\$$password\$\$)});

# Returns the rows and the messages of statements that are rolled back.
sub attempt {
    my ($sql) = @_;
    my (undef, $rows, $messages) = $target->psql('postgres', "\\set VERBOSITY verbose\nBEGIN; $sql; ROLLBACK");
    return $messages . $rows;
}

sub as_dev { return attempt("SET ROLE dev; $_[0]") }

# Returns SQL that has a clone run these shell commands, and then the real pg_dump.
sub before_pg_dump {
    my ($commands) = @_;
    unlink "$folder/pg_dump";
    append_to_file("$folder/pg_dump", qq{#!/bin/sh\n[ "\$1" = --version ] || { $commands; }\nexec $bindir/pg_dump "\$@"\n});
    chmod 0700, "$folder/pg_dump";
    return "SET lu.pg_dump = '$folder/pg_dump'";
}

my $clone = q{SELECT sum(rows) FROM lu.clone('prod')};
like(as_dev($clone), qr/2F003: a password is required/, 'a source that asks for no password is refused');
unlink $source->data_dir . '/pg_hba.conf';
$source->append_conf('pg_hba.conf', "local all reader scram-sha-256\nlocal all all trust\nlocal replication all trust");
$source->restart;
like(as_dev("ALTER USER MAPPING FOR dev SERVER prod OPTIONS (SET password 'wrong'); $clone"),
    qr/08001: .*password authentication failed/s, 'and so is a wrong password');
like(as_dev(q{SELECT lu.clone('prod', '{}'); SET lu.pg_dump = '/bin/true'}),
    qr/42501: permission denied to set/, 'an ordinary role chooses no program');

like(as_dev($clone), qr/42501: permission denied for table public."café", table public."crème"/, 'missing rights');
is(as_dev(q{SELECT count(*) FROM lu.clone('prod', exclude => '{café, crème, menu}')}), 0, 'an excluded table needs none');
$source->safe_psql('shop', 'GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader');
like(as_dev($clone), qr/42501: row security may hide rows of table public."café"/, 'hidden rows');
$source->safe_psql('shop', 'ALTER ROLE reader BYPASSRLS');
like(as_dev($clone), qr/42704: role "clerk" does not exist.*policy clerks.*CREATE ROLE/s, 'the role of a policy');
$target->safe_psql('postgres', 'CREATE ROLE clerk');
like(as_dev($clone), qr/42501: permission denied for sequence public."café_id_seq"/, 'an unreadable sequence');
$source->safe_psql('shop', 'GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO reader');
like(as_dev($clone), qr/42501: .*large object 900001/, 'an unreadable large object');
$source->safe_psql('shop', q{GRANT SELECT ON LARGE OBJECT 900001 TO reader;
                             UPDATE pg_extension SET extname = 'rare' WHERE extname = 'citext'});
like(as_dev($clone), qr/0A000: extension "rare" is not available/, 'a missing extension');
$source->safe_psql('shop', q{UPDATE pg_extension SET extname = 'citext' WHERE extname = 'rare'});

my $psql = "env -u PGREQUIREAUTH $bindir/psql -Xq -d \"" . $source->connstr('shop') . '"';
my $spy = before_pg_dump(qq{echo "\$@" >$folder/arguments; env >$folder/environment; ls -l /proc/\$\$/fd >$folder/files;
                            $psql -c 'CREATE TABLE late (); INSERT INTO crème DEFAULT VALUES' -c 'DROP TABLE late'});
is( attempt(qq{$spy; SET ROLE dev; $clone; TABLE menu; SELECT count(*) FROM café; SELECT obj_description(2200);
               SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adnum = 2}),
    "2\n1|é\\n\n0\nours\n'é\\n'::citext",
    'the owner of a database clones one snapshot, across encodings and past forced row security');
unlike(slurp_file("$folder/arguments"), qr/secret/, 'the password is no argument');
is(join(' ', sort(slurp_file("$folder/environment") =~ /^(PG\w+)/mg)), 'PGPASSWORD PGREQUIREAUTH', 'nothing is inherited');
unlike(slurp_file("$folder/files"), qr/socket/, 'no connection either');

my $privileges = q{SELECT sum(rows) FROM lu.clone('prod', privileges => true)};
like(attempt($privileges), qr/42704: roles "guest", "reader", "shop" do not exist/, 'privileges need their roles');
my $grants = q{
    SELECT relname, relowner::regrole, relacl FROM pg_class WHERE relnamespace = 2200 AND relkind <> 'i' ORDER BY 1;
    SELECT lomowner::regrole, lomacl, has_function_privilege('public', 'open()', 'EXECUTE') FROM pg_largeobject_metadata};
is(attempt("CREATE ROLE shop; CREATE ROLE guest; CREATE ROLE reader; $privileges; $grants"),
    "3\n" . $source->safe_psql('shop', $grants), 'owners, grants and grantors are copied');

append_to_file("$folder/old", "#!/bin/sh\necho 'pg_dump (PostgreSQL) 11.22'\n");
chmod 0700, "$folder/old";
like(attempt("SET lu.pg_dump = '$folder/old'; $clone"), qr/0A000: .*newer than pg_dump 11.*lu.pg_dump/s, 'an old pg_dump');
like(attempt(before_pg_dump('echo broken >&2; exit 1') . "; $clone"), qr/38000: pg_dump could not.*broken/s, 'a failing one');

for my $ending (qw(cancel terminate)) {
    unlink "$folder/pid";
    my $stubborn = before_pg_dump("trap '' INT TERM; echo \$\$ >$folder/pid; exec sleep 600");
    my $messages = '';
    my $session = IPC::Run::start([ 'psql', '-X', '-d', $target->connstr('postgres'), '-c', $stubborn, '-c', $clone ], '>&', \$messages);
    $target->poll_query_until('postgres', qq{
        SELECT pg_${ending}_backend(pid) FROM lu.progress
        WHERE (command, subject, phase) = ('clone', 'prod', 'dumping') AND pg_read_file('$folder/pid', 0, 9, true) <> ''}) or die;
    $session->finish;
    like($messages, qr/due to (user request|administrator command)/, "a clone that shows its phase obeys $ending");
    ok(await_exit(slurp_file("$folder/pid") =~ s/\s//r), 'its child ends');
    ok($target->poll_query_until('postgres', 'SELECT count(*) = 0 FROM pg_ls_tmpdir()'), 'and its files go');
}

my $queued = before_pg_dump(qq{mkdir $folder/once || exec $bindir/pg_dump "\$@"
    $psql -c 'ALTER TABLE crème ADD fat int' >/dev/null 2>&1 &
    until $psql -Atc 'SELECT granted FROM pg_locks' | grep -q '^f'; do sleep 0.1; done});
is(attempt("$queued; $clone; SELECT count(fat) FROM crème"), "3\n0", 'a clone gives way to DDL that waits for it');

$source->safe_psql('shop', q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE far LOCATION '';
                             CREATE TABLE away (id int PRIMARY KEY USING INDEX TABLESPACE far) TABLESPACE far;
                             GRANT SELECT ON away TO reader});
is(attempt("$clone; SELECT reltablespace FROM pg_class WHERE relname IN ('away', 'away_pkey')"),
    "3\n0\n0", 'tablespaces are left out');
$source->safe_psql('shop', 'DROP TABLE away; DROP TABLESPACE far');

$source->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($source, 'base', has_streaming => 1);
$standby->start;
like(attempt("ALTER SERVER prod OPTIONS (SET port '" . $standby->port . "'); $clone"),
    qr/public."crème", which is unlogged on a standby.*\D1$/s, 'a standby gives all that it has');

$source->safe_psql('shop', q{DO $$ BEGIN FOR i IN 1..300 LOOP EXECUTE format('CREATE TABLE t%s (a text PRIMARY KEY, b serial UNIQUE)', i); COMMIT; END LOOP; END $$});
like(attempt($clone), qr/53200: .*Raise max_locks_per_transaction/s, 'too many tables for the lock table');

done_testing();
