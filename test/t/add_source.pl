# lu.add_source: what it stores, who may call it, and where its password never shows.
use strict;
use warnings;

use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', conf => qq{
    log_statement = none
    log_min_error_statement = panic
    shared_preload_libraries = pg_stat_statements
    pg_stat_statements.track = all});
my ($host, $port) = ($node->host, $node->port);
my $socket = $host =~ s{/}{%2F}gr;
$node->safe_psql('postgres', q{
    CREATE DATABASE shop; CREATE DATABASE "other shop";
    CREATE ROLE reader LOGIN PASSWORD 'hush@1/''hush\ 2' IN ROLE pg_read_all_data;
    CREATE ROLE trusted LOGIN; CREATE ROLE ann; CREATE ROLE bob;
    CREATE EXTENSION lu_population; CREATE EXTENSION pg_stat_statements;
    CREATE TABLE item (id int PRIMARY KEY, name text)});
$node->safe_psql('shop', q{CREATE TABLE item AS SELECT 1 AS id, 'first' AS name});
$node->safe_psql('other shop', q{CREATE TABLE item AS SELECT 'second'::varchar AS name, 1::bigint AS id});
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', "local all reader scram-sha-256\nlocal all all trust");
$node->restart;

my ($admin, $ann, $bob) = map { LuSession->new($node) } 1 .. 3;
$admin->value('SELECT pg_stat_statements_reset()');
$ann->value('SET ROLE ann');
$bob->value('SET ROLE bob');

my $login = 'reader:hush%401%2F%27hush%5C%202';
my $uri = "postgresql://$login\@$socket:$port/shop";
my $keywords = "host=$host port=$port dbname=shop";
my $mapped = q{password=hush@1/'hush\ 2 user=reader};
sub add { return "SELECT lu.add_source('$_[0]', \$uri\$$_[1]\$uri\$)" }

sub options {
    my ($server, $role) = @_;
    my $list = $role ? "umoptions FROM pg_user_mappings WHERE usename = $role AND" : 'srvoptions FROM pg_foreign_server WHERE';
    return $admin->value("SELECT string_agg(o, ' ' ORDER BY o) FROM unnest((SELECT $list srvname = '$server')) AS o");
}

like($ann->error(add('prod', $uri)), qr/42501.*HINT:  Ask a superuser.*CREATE EXTENSION postgres_fdw; GRANT USAGE .* TO ann;/s,
    'a role that may not create postgres_fdw learns what to ask for');
like($admin->error(add('prod', "$uri-2")), qr/08001.*database "shop-2" does not exist/s, 'a mistake shows at once');
is($admin->value(q{SELECT count(*) FROM pg_foreign_data_wrapper WHERE fdwname = 'postgres_fdw'}), 0, 'and leaves nothing');

$admin->value(add(' prod ', " $uri?application_name=a%20b&client_encoding=LATIN1&sslpassword=hush3\n"));
is(options('prod'), "application_name=a b dbname=shop host=$host port=$port", 'a URI makes the server');
is(options('prod', 'user'), $mapped =~ s/user/sslpassword=hush3 user/r, 'and the mapping, which alone has the secrets');
my $sync = q{SELECT FROM lu.sync('item', 1); SELECT name FROM item};
$admin->value(q{SELECT lu.create_unit('item', 'item', 'prod')});
is($admin->value($sync), 'first', 'the source can be read');

$admin->value(q{ALTER SERVER prod OPTIONS (ADD fetch_size '5')});
$admin->value(add('PROD', qq{host=$host/none,$host port=$port dbname='other shop' user=reader password='hush\@1/\\'hush\\\\ 2'}));
is(options('prod'), "dbname=other shop fetch_size=5 host=$host/none,$host port=$port", "keywords replace libpq's options alone");
is(options('prod', 'user'), $mapped, 'in the mapping too');
is($admin->value($sync), 'second', 'the session reads the new database');
$admin->value(add('prod', "POSTGRES://$login\@$socket%2Fnone:1,$socket:$port/shop?fallback_application_name=x&sslcert=c"));
is(options('prod'), "application_name=x dbname=shop fetch_size=5 host=$host/none,$host port=1,$port", 'a URI with two hosts');
is(options('prod', 'user'), $mapped =~ s/user/sslcert=c user/r, 'a certificate is not shared');
$admin->value(add('prod', $uri) . "; $sync; ALTER ROLE reader NOLOGIN");
like($admin->error(add('prod', $uri)), qr/08001.*not permitted to log in/s, 'a kept connection proves nothing');
$admin->value('ALTER ROLE reader LOGIN');

# The last host parameter wins, so none of these could lead anywhere else.
my $here = "host=$socket&port=$port";
for (
    [ '', qr/22023.*empty/s ],
    [ "oracle://reader:hush\@$socket/shop", qr/22023.*scheme/s ],
    [ "postgresql:/reader:hush\@h/shop?$here", qr/22023.*keyword/s ],
    [ "postgresql://reader:hush%zz\@h/shop?$here", qr/22023.*hexadecimal/s ],
    [ "postgresql://reader:hush%00\@h/shop?$here", qr/22023.*%00/s ],
    [ "postgresql://reader:hush%ff\@h/shop?$here", qr/22023.*"password" is not valid/s ],
    [ "postgresql://reader:hush\@[::1/shop?$here", qr/22023.*IPv6/s ],
    [ "postgresql://h/shop?$here&password=a&hush=1", qr/22023.*parameter/s ],
    [ "postgresql://reader:hush/a\@h/shop?host=$socket", qr/22023.*port/s ],
    [ "postgresql://reader:a\@h/hush\@h/shop?$here", qr/08001.*withheld.*%40/s ],
    [ "postgresql://reader%3Ahush\@h/shop?$here", qr/08001.*withheld/s ],
    [ "postgresql://h/shop&password=hush?$here", qr/22023.*"dbname" seems/s ],
    [ "postgresql://reader:hush\@h/shop?$here", qr/08001.*password authentication failed/s ],
    [ "$keywords password=a hush", qr/22023.*single quotes/s ],
    [ "$keywords password='hush", qr/22023.*no end/s ],
    [ "$keywords application_name= password=hush", qr/22023.*"application_name" seems/s ],
    [ "$keywords dbname=postgresql://reader:hush\@h/shop", qr/22023.*"dbname" seems/s ],
    [ "$keywords host=$host,hush\@h", qr/22023.*host/s ],
    [ "$keywords password=hush replication=database", qr/0A000.*"replication"/s ])
{
    my ($string, $expected) = @$_;
    my $error = $admin->error('DO $do$ BEGIN ' . add('prod', $string) =~ s/SELECT/PERFORM/r . '; END $do$');
    like($error, $expected, "refused: $string");
    unlike($error, qr/hush/, 'with no part of the password');
}
like($admin->error(add($_->[0], $_->[1])), qr/\A(?!.*hush).*22023/s, 'a bad name is not shown')
  for [ $uri, 'prod' ], [ 'a://hush', $uri ], [ ' ', $uri ], [ 'hush' x 16, $uri ];
like($admin->error(q{SELECT lu.add_source('prod', NULL)}), qr/22004.*uri/, 'NULL is refused');
like($admin->error('BEGIN READ ONLY; ' . add('prod', $uri) . '; ROLLBACK'), qr/25006/, 'so is a read-only transaction');

$admin->value(q{
    CREATE FOREIGN DATA WRAPPER other; CREATE SERVER taken FOREIGN DATA WRAPPER other;
    CREATE EXTENSION dblink; CREATE SERVER linked FOREIGN DATA WRAPPER dblink_fdw;
    ALTER FOREIGN DATA WRAPPER postgres_fdw RENAME TO renamed});
like($admin->error(add('taken', $uri)), qr/42809: server "taken" exists already, with the wrapper "other"/, 'another wrapper');
$admin->value(add('linked', $uri));
is(options('linked', 'user'), $mapped, 'a dblink_fdw server is changed');
$admin->value(add('"My ""odd"" one"', $uri));
is(options('My "odd" one', 'user'), $mapped, 'a quoted name, and a renamed wrapper');

like($ann->error(add('ours', $uri)), qr/42501.*GRANT USAGE ON FOREIGN DATA WRAPPER renamed TO ann/s, 'no right to make a server');
$admin->value('GRANT USAGE ON FOREIGN DATA WRAPPER renamed TO ann');
like($ann->error(add('ours', "$keywords user=trusted")), qr/2F003.*must give a password/s, 'an ordinary role needs a password');
like($ann->error(add('ours', "$keywords user=trusted password=hush")), qr/2F003.*does not ask/s, 'that the source asks for');
like($ann->error(add('ours', "$uri?sslkey=k")), qr/\A(?!.*hush).*42501.*superuser/s, "and cannot use the server's keys");
$ann->value(add('ours', "$uri?connect_timeout=9") . ';' . add('ours', $uri));
like($bob->error(add('ours', $uri)), qr/42501.*GRANT USAGE ON FOREIGN SERVER ours TO bob/s, "another role's server needs USAGE");
$ann->value('GRANT USAGE ON FOREIGN SERVER ours TO bob');
my $elsewhere = $uri =~ s/shop$/other%20shop/r;
like($bob->error(add('ours', $elsewhere)), qr/42501: must be owner of server "ours".*dbname/s, 'which does not let one change it');
$bob->value(add('ours', $uri));
is(options('ours', "'bob'"), $mapped, 'but gives one a mapping');
like($ann->error(add('ours', $elsewhere)), qr/42501: cannot change server "ours".*"bob".*dbname/s, 'that the owner cannot redirect');
$admin->value(add('ours', $elsewhere));
like(options('ours'), qr/other shop/, 'a superuser can');
$admin->value(q{ALTER USER MAPPING FOR bob SERVER ours OPTIONS (ADD password_required 'false')});
like($bob->error(add('ours', "$keywords dbname='other shop' user=trusted")), qr/42501.*superuser/s, 'a waiver is for one login');

$admin->value(add('Mixed', $uri));
is($admin->value(q{SELECT source_rows FROM lu.compare('mixed')}), 1, 'a name with capitals is found without them');
for my $string ($uri, "$keywords password=hush") {
    like($admin->error("SELECT lu.clone('$string')"), qr/\A(?!.*hush).*42704.*lu.add_source/s,
        'a connection string in place of a name is not quoted');
}

$admin->value('BEGIN; ' . add('raced', $uri));
my $second = LuSession->new($node);
$second->start(add('raced', $elsewhere));
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or die 'nobody waits';
$admin->value('COMMIT');
is($second->finish, '', 'two calls for one name take turns');
like(options('raced'), qr/other shop/, 'and the second one counts');

is($admin->value(q{SELECT count(*) FROM pg_stat_statements WHERE query ~ '^(CREATE|ALTER) USER MAPPING' AND query ~ 'hush'}),
    0, 'pg_stat_statements has no mapping with a password');
# The node is the source too, where a failed login is FATAL.
unlike(slurp_file($node->logfile) =~ s/ FATAL: .*//gr, qr/hush/, 'nor has the log');
$_->quit for $admin, $ann, $bob, $second;

done_testing();
