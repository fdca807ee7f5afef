# The guide to a development database runs as it stands, and so does the script that lu_copy --init prints.
use strict;
use warnings;

use File::Temp 'tempdir';
use LuCopy;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
$node->safe_psql('postgres', 'CREATE DATABASE flock; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data; CREATE ROLE dev LOGIN CREATEDB');
$node->safe_psql('flock', slurp_file('test/t/lib/rails.sql'));
my $source = uri_of($node, 'reader', 'flock');

my ($commands) = slurp_file('docs/dev-database.md') =~ /^```sh\n(.*?)^```$/ms;
cmp_ok($commands =~ tr/\n//, '<', 20, 'the guide has under 20 lines');
$commands =~ s{postgresql://reader\@db\.example\.com/flock}{$source} or die 'the guide names another source';
my $folder = tempdir(CLEANUP => 1);
{
    local @ENV{qw(PGPORT PGUSER)} = ($node->port, 'dev');
    my (undef, $errors) = run_command([ 'bash', '-ec', "cd '$folder'\n$commands echo followed >&2" ]);
    like($errors, qr/copied_from *\n[-+]+\n\(0 rows\).*followed\z/s, 'it runs, and finds no leak');
}
is_deeply([ slurp_file("$folder/dev.sql") =~ /real(?:user|son|\.test|[0-9a-f]{32}| number)|203\.0\.113/gi ], [], 'the dump has nothing personal');

sub ask { return $node->safe_psql('flock_dev', $_[0]) }
my $users = ask('SELECT count(*) FROM users');
ok($users > 2 && $users < 25, "it has about 5% of the users: $users");
is(ask('SELECT count(*), count(DISTINCT account_id) FROM statuses'), 3 * $users . "|$users", 'with their recent posts only');
is(ask('SELECT count(*) FROM follows JOIN users USING (account_id)'), 2 * $users, 'and whom they follow');
is(ask('SELECT (SELECT count(*) FROM schema_migrations), (SELECT count(*) FROM settings), count(*) FROM audit_events'),
    '2|2|0', 'whole and excluded tables');
is( ask(q{
        SELECT 'follow' FROM follows WHERE NOT ARRAY[account_id, target_account_id] <@ ARRAY(SELECT id FROM accounts)
        UNION SELECT 'media' FROM statuses WHERE NOT media_attachment_ids <@ ARRAY(SELECT id FROM media_attachments)
        UNION SELECT 'tag' FROM statuses_tags WHERE tag_id NOT IN (SELECT id FROM tags)
        UNION SELECT 'activity' FROM notifications WHERE (activity_type, activity_id) NOT IN (
            SELECT 'Follow', id FROM follows UNION SELECT 'Status', id FROM statuses)}),
    '', 'no key dangles');
is(ask(q{SELECT DISTINCT settings ->> 'theme' FROM users}), 'dark', 'JSON keeps what is not personal');

my ($status, $script, $errors) = lu_copy('--source', $source, '--init');
is($status, 0, '--init') or diag($errors);
like($script, qr/\A-- .*declare_key.*mask_column.*create_unit\('accounts'.*schema_migrations.*lu\.sync/s, 'prints a commented script');
unlike($script, qr/real|reader/, 'with no value of the source');
append_to_file("$folder/init.sql", $script);
($status, my $dump, $errors) = lu_copy('--source', $source, '--script', "$folder/init.sql", '--output', '-');
is($status, 0, 'which runs as it is') or diag($errors);
my ($rows) = $dump =~ /^COPY public\.users .*\n((?s:.*?))^\\\.$/m;
is(scalar(() = $rows =~ /^\d+\t\d+\t\S+\@example\.com\t/gm), 10, 'and copies ten masked users');
$node->safe_psql('flock', 'ALTER TABLE users ADD nickname text');
($status, undef, $errors) = lu_copy('--source', $source, '--script', "$folder/init.sql", '--output', '-');
ok($status == 1 && $errors =~ /"nickname" of table public.users must be masked/, 'until a masked table gains a column') or diag($errors);

done_testing();
