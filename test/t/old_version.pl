# What the library of version 0.1.0 has stored works in this version, after an update and after a restore of its dump.
# test/old_version.sh supplies that library and its script.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $old_library = "$ENV{LU_CLUSTER}/old_version";
plan(skip_all => 'version 0.1.0 is built from git, and this checkout lacks its commit') unless -d $old_library;

my $source = start_node('source');
my $target = start_node('target', conf => "dynamic_library_path = '$old_library:\$libdir'");
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
my $database = 'postgres';
my %job;

sub as { return $target->safe_psql($database, "SET statement_timeout = '3min'; SET ROLE $_[0]; $_[1]") }
sub messages { return ($target->psql($database, "\\set VERBOSITY verbose\n$_[0]"))[2] }

# The rows of all the views and of the user's tables.
sub report { return [ split /\n/, $target->safe_psql($database, slurp_file('test/survival/report.psql')) ] }

sub pause_when {
    my ($name, $role, $call, $condition) = @_;
    $job{$name} = as($role, "SELECT lu.$call");
    await_job($target, $job{$name}, $condition);
    as($role, "SELECT lu.pause_job($job{$name})");
    return;
}

sub resumed {
    my ($role, $name) = @_;
    as($role, "SELECT lu.resume_job($job{$name})");
    return as($role, "SELECT state, total, done, failed FROM lu.wait_for_job($job{$name})");
}

sub fill_with_old_version {
    sql($target, q{
        CREATE EXTENSION lu_population VERSION old;
        CREATE EXTENSION postgres_fdw;
        CREATE ROLE app;
        CREATE ROLE ann;
        ALTER DATABASE postgres OWNER TO app;
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO app});
    create_customers($source, $target);
    sql($source, 'CREATE DATABASE qa TEMPLATE postgres');
    $source->safe_psql('qa', 'TRUNCATE product, customer CASCADE');
    my $tables = 'CREATE TABLE %s.country (id int PRIMARY KEY); CREATE TABLE %1$s.city (id int PRIMARY KEY, up int REFERENCES %1$s.country);';
    sql($source, 'CREATE SCHEMA far;' . sprintf($tables, 'far') . q{
        CREATE TABLE far."odd, ""name""" () INHERITS (far.city);
        INSERT INTO far.country VALUES (1);
        INSERT INTO far.city VALUES (1, 1);
        INSERT INTO far."odd, ""name""" VALUES (2, 1)});
    sql($target, 'CREATE SCHEMA near AUTHORIZATION app');
    as('app', sprintf($tables, 'near') . 'CREATE TABLE near."odd, ""name""" () INHERITS (near.city)');
    for my $server (qw(prod qa)) {
        add_server($target, $server, $source, dbname => $server eq 'qa' ? 'qa' : 'postgres');
        sql($target, qq{
            GRANT USAGE ON FOREIGN SERVER $server TO app;
            CREATE USER MAPPING FOR app SERVER $server OPTIONS (user '${\ sql($source, 'SELECT user')}', password_required 'false')});
    }
    define_customers($target, 'SET ROLE app;');
    sql($target, q{SELECT lu.mask_column('customer', 'name', 'name')});
    as('app', q{
        SELECT lu.grant_unit('customer', 'ann'), lu.add_environment('customer', 'qa', 'qa');
        SELECT lu.sync('customer', ARRAY[1, 2, 3])});
    as('ann', q{
        SELECT lu.run_task('customer', 'extract', 1, version => 'v1');
        SELECT lu.run_task('customer', 'reserve', 1, 'qa', note => 'mine')});
    $job{failed} = as('ann', q{SELECT lu.start_batch('customer', ARRAY[4, 777])});
    outcome($target, $job{failed});

    my $gate = close_gates($source, 1);
    pause_when('batch', 'app', q{start_batch('customer', id_query => 'SELECT generate_series(51, 60) UNION SELECT 888',
                                             on_missing => 'skip', workers => 1, chunk_size => 4)}, 'done = 4');
    pause_when('task', 'ann', q{start_task('customer', 'extract', ARRAY[54, 55], version => 'v2', expires_in => '3 days',
                                           chunk_size => 1)}, 'done = 1');
    my $keeper = LuSession->new($target);
    $keeper->value('BEGIN; LOCK near.city IN ACCESS SHARE MODE');
    pause_when('load', 'app', q{start_load('prod', 'near', source_schema => 'far', exclude => 'near."odd, ""name"""',
                                           workers => 0, slices => 3, chunk_rows => 77)}, 'done = 1');
    await($target, "count(*) = 0 FROM $JOB_WORKERS");
    $keeper->quit;
    $job{interrupted} = as('app', q{SELECT lu.start_batch('customer', 55)});
    await_job($target, $job{interrupted}, q{state = 'running'});
    $target->restart;
    $gate->quit;
    $job{unlisted} = as('app', q{
        BEGIN;
        SELECT lu.start_batch('customer', id_query => 'SELECT 70') AS job \gset
        SELECT lu.pause_job(:job) \gset
        COMMIT;
        SELECT :job});
    $job{generate} = as('ann', q{
        BEGIN;
        SELECT lu.start_task('customer', 'generate', count => 2, seed => 7, counts => '{"orders": 4}') AS job \gset
        SELECT lu.pause_job(:job) \gset
        COMMIT;
        SELECT :job});
    return;
}

sub use_everything {
    my ($before) = @_;
    # Views have gained columns: a mask's path, a unit's patterns and whole tables, and a follow's figures.
    my @widened = map { s/^(lu\.masked_columns\|.*)\)$/$1,)/r =~ s/^(lu\.units\|.*)\)$/$1,{},{})/r =~ s/^(lu\.jobs\|.*)\)$/$1,,)/r } @$before;
    is_deeply(report(), \@widened, 'every view shows what it did');
    is(as('NONE', q{SELECT count(*), count(DISTINCT relowner) FROM pg_class WHERE relkind = 'r' AND relname ~ '^jobs?_\d'}),
        '4|2', 'each owner has two tables of jobs');
    is(as('NONE', "SELECT arguments - 'known_tables' FROM lu.jobs_$job{batch} WHERE job = $job{load}"),
        '{"schema": "near", "slices": "3", "workers": "0", "chunk_rows": "77", "exact_counts": "0", "source_schema": "far", '
          . '"min_slice_rows": "100000", "when_not_empty": "error"}', 'in which the arguments have names');
    like(messages("SET ROLE ann; TABLE lu.jobs_$job{batch}"), qr/42501/, 'and which others cannot read');

    is(as('ann', q{SELECT sum(inserted + updated + deleted) FROM lu.sync('customer', ARRAY[1, 2, 3])}), 0,
        'the instances, with their masked names, are up to date');
    is(resumed('app', 'batch'), 'done|11|11|0', 'the batch goes on, and still skips a missing id');
    isnt(as('app', 'SELECT name FROM customer WHERE id = 60'), sql($source, 'SELECT name FROM customer WHERE id = 60'),
        'and masks what it copies');
    is(resumed('app', 'interrupted'), 'done|1|1|0', 'so does one that a restart cut off');
    is(resumed('app', 'unlisted'), 'done|1|1|0', 'a batch that had no items yet runs its query');
    is(resumed('app', 'load'), 'done|2|2|0', 'the load goes on');
    is(as('app', 'TABLE near.city'), '1|1', 'and leaves out the table that it excluded');
    is(resumed('ann', 'task'), 'done|2|2|0', 'the task goes on');
    is(as('ann', q{SELECT entities, expires_at > now() + '2 days' FROM lu.versions WHERE version = 'v2'}), '2|t', 'into its version');
    is(resumed('ann', 'generate'), 'done|2|2|0', 'a task generates');
    is(as('app', 'SELECT count(*) FROM orders WHERE customer_id < 0'), 8, 'by its counts');
    as('ann', "SELECT lu.retry_job($job{failed})");
    is(as('ann', "SELECT state, done, failed FROM lu.wait_for_job($job{failed})"), 'failed|1|1', 'a failed job is retried');

    like(as('app', q{SELECT reason FROM lu.run_task('customer', 'load', 1, 'qa')}), qr/reserved by role "ann"/, 'the reservation holds');
    $source->safe_psql('qa', 'DELETE FROM orders');
    is(as('ann', q{SELECT status FROM lu.run_task('customer', 'load', 1, 'qa', version => 'v1', adopt => true)}), 'done', 'the version loads');
    is($source->safe_psql('qa', 'SELECT count(*) FROM orders'), 3, 'with its rows');

    sql($source, 'ALTER TABLE customer ADD IF NOT EXISTS later text');
    as('NONE', 'ALTER TABLE customer ADD later text');
    like(messages(q{SELECT lu.sync('customer', 1)}), qr/55000: column "later" of table public.customer must be masked/,
        'the columns that a masked table had have passed, but a new one does not');
    as('NONE', 'ALTER TABLE customer DROP later');

    my ($new_dump) = run_command([ 'pg_dump', $target->connstr($database) ]);
    like($new_dump, qr/^COPY lu\.jobs_$job{batch}_items /m, 'a dump holds the moved jobs');
    is(as('NONE', q{DROP EXTENSION lu_population; SELECT count(*) FROM pg_class WHERE relnamespace = 'lu'::regnamespace}),
        0, 'all tables go with the extension');
    return;
}

fill_with_old_version();
is(sql($target, "SELECT arguments[2] FROM lu.job_$job{batch}"), 'skip', 'the old library has stored the jobs');
my $before = report();
$target->command_ok([ 'pg_dump', '-Fc', '--file', $dump, 'postgres' ], 'they are dumped');

# From here on, the database is as if the new library had been installed over the old one.
sql($target, q{
    UPDATE pg_proc SET probin = '$libdir/lu_population' WHERE probin = 'lu_population';
    UPDATE pg_extension SET extversion = '0.1.0' WHERE extname = 'lu_population'});
$target->append_conf('postgresql.conf', q{dynamic_library_path = '$libdir'});
$target->restart;
$target->safe_psql('template1', 'CREATE DATABASE altered TEMPLATE postgres');

subtest 'an update' => sub {
    like(messages($_), qr/55000.*ALTER EXTENSION lu_population UPDATE/s, "is asked for by: $_")
      for 'TABLE lu.jobs', q{SELECT lu.start_batch('customer', 1)}, q{SELECT lu.sync('customer', 1)},
      q{SELECT lu.run_task('customer', 'extract', 1)};
    is(messages('CREATE TABLE passing (a int, b int); ALTER TABLE passing RENAME a TO c; ALTER TABLE passing DROP b; DROP TABLE passing'),
        '', 'is not needed by DDL');
    is(messages('ALTER EXTENSION lu_population UPDATE'), '', 'runs without a message');
    use_everything($before);
};

subtest 'a restore' => sub {
    $database = 'restored';
    sql($target, 'CREATE DATABASE restored TEMPLATE template0');
    $target->command_ok([ qw(pg_restore --exit-on-error -j2 -d restored), $dump ], 'has no error');
    like(messages("SELECT lu.resume_job($job{batch})"), qr/55000.*lu\.update_jobs/s, 'a job says what it needs');
    like(messages('TABLE lu.job_items'), qr/WARNING.*lu\.update_jobs/s, 'and so do the views');
    as('ann', 'SELECT lu.update_jobs()');
    is(as('NONE', "SELECT to_regclass('lu.job_$job{task}'), to_regclass('lu.job_$job{batch}')"), "|lu.job_$job{batch}",
        'a role moves only its own jobs');
    is(messages('SELECT lu.update_jobs()'), '', 'a superuser moves the rest');
    use_everything($before);
};

subtest 'old tables that their owner has altered' => sub {
    $database = 'altered';
    as('NONE', 'CREATE SCHEMA ann AUTHORIZATION ann');
    as('ann', qq{
        CREATE TABLE ann.readers (who name);
        CREATE FUNCTION ann.note() RETURNS boolean LANGUAGE sql AS 'INSERT INTO ann.readers VALUES (user) RETURNING true';
        CREATE POLICY note ON lu.job_$job{task} USING (ann.note());
        ALTER TABLE lu.job_$job{task} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        ALTER TABLE lu.job_$job{failed}_items DROP chunk});
    like(messages('ALTER EXTENSION lu_population UPDATE'), qr/^[^\n]*WARNING:  01000: cannot move job $job{failed}\n/,
        'a damaged job gives a warning');
    is(as('ann', 'SELECT DISTINCT who FROM ann.readers'), 'ann', 'a policy runs as its owner');
    as('ann', "SELECT lu.drop_job($job{failed})");
    is(as('NONE', q{SELECT count(*) FROM pg_class WHERE relname ~ '^job_\d'}), 0, 'the damaged job can be dropped');
    is(resumed('ann', 'task'), 'done|2|2|0', 'and the others were moved');
};

done_testing();
