# Background loads: their order, their one snapshot, and faults.
use strict;
use warnings;

use LuGates;
use LuJobs;
use LuSession;
use LuTest;
use Test::More;

my ($source, $target) = start_pair();
my @TABLES = qw(country city street alone hen egg nest);
sql($_, q{
    CREATE TABLE country (id int PRIMARY KEY, v int);
    CREATE TABLE city (id int PRIMARY KEY, v int, up int REFERENCES country);
    CREATE TABLE street (id int PRIMARY KEY, v int, up int REFERENCES city);
    CREATE TABLE alone (id int PRIMARY KEY, v int);
    CREATE TABLE hen (id int PRIMARY KEY, v int, up int NOT NULL);
    CREATE TABLE egg (id int PRIMARY KEY, v int, up int NOT NULL REFERENCES hen);
    CREATE TABLE nest (id int PRIMARY KEY, v int, up int REFERENCES egg)}) for $source, $target;
sql($source, join '', map {
    "INSERT INTO $_ SELECT i, 0" . (/country|alone/ ? '' : ', i') . ' FROM generate_series(1, 3000) i;'
} @TABLES);
sql($_, 'ALTER TABLE hen ADD FOREIGN KEY (up) REFERENCES egg; ANALYZE') for $source, $target;

sub tables { return sql($_[0], join ';', map { "SELECT count(*), md5(string_agg(t::text, ',' ORDER BY id)) FROM $_ t" } @TABLES) }
sub change { return sql($source, join ';', map { "UPDATE $_ SET v = v + 1" } @TABLES) }
sub empty { return sql($target, 'TRUNCATE ' . join ',', @TABLES) }
sub start { return sql($target, "SELECT lu.start_load('prod', 'public', when_not_empty => '$_[0]')") }

sub items {
    my ($job, $state) = @_;
    return sql($target, qq{
        SELECT string_agg(substr(item, 8), ' ' ORDER BY item) FROM lu.job_items WHERE job = $job AND state = '$state'});
}

# Returns a job that has loaded all but city and street, and the session that holds city up.
sub start_held {
    my ($when_not_empty) = @_;
    empty();
    my $keeper = LuSession->new($target);
    $keeper->value('BEGIN; LOCK city IN ACCESS SHARE MODE');
    my $job = start($when_not_empty);
    await_job($target, $job, 'done = 5');
    return ($job, $keeper);
}

subtest 'writers follow the keys, and share a snapshot' => sub {
    my $before = tables($source);
    my ($job, $keeper) = start_held('error');
    is(items($job, 'done'), 'alone country egg hen nest', 'other tables pass one that is held up');
    is(items($job, 'running') . '/' . items($job, 'waiting'), 'city/street', 'its child waits');
    is(sql($target, 'SELECT count(*) FROM hen JOIN egg USING (id)'), 3000, 'the cycle has committed');
    change();
    $keeper->quit;
    is(outcome($target, $job), 'done|7|7|0', 'the job is done');
    is(tables($target), $before, 'every table is as the source was at the start');
};

subtest 'tables that have rows' => sub {
    like(refusal($target, q{SELECT lu.start_load('prod', 'public')}), qr/55000.*are not empty/, 'are refused at once');
    like(refusal($target, q{SELECT lu.start_load('prod', 'public', writers => 0)}), qr/22023/, 'as are no writers');
    is(outcome($target, start('merge')), 'done|7|7|0', 'or merged');
    is(tables($target), tables($source), 'exactly');
    sql($target, 'TRUNCATE street');
    is(outcome($target, start('skip')), 'done|1|1|0', 'or skipped');
    is(tables($target), tables($source), 'while the empty one is filled');
};

subtest 'no tables' => sub {
    like(refusal($target, "SELECT lu.start_load('prod', tables => $_)"), qr/22023: a load needs schema, schemas or tables/, "$_ is refused")
      for 'NULL', 'NULL::regclass[]';
    like(refusal($target, q{SELECT lu.start_load('prod', tables => '{NULL}')}), qr/ERROR:  22004/, 'as is a NULL among them');
    is(outcome($target, sql($target, "SELECT lu.start_load('prod', tables => $_)")), 'done|0|0|0', "$_ makes a job with nothing to do")
      for q{'{}'}, 'ARRAY[]::regclass[]', q{'alone', exclude => 'alone'};
};

subtest 'a source child of two tables that commit apart' => sub {
    sql($_, 'CREATE SCHEMA zoo; CREATE TABLE zoo.swimmer (id int); CREATE TABLE zoo.flyer (id int)') for $source, $target;
    sql($source, 'CREATE TABLE zoo.duck () INHERITS (zoo.swimmer, zoo.flyer); INSERT INTO zoo.duck VALUES (1)');
    is(outcome($target, sql($target, q{SELECT lu.start_load('prod', 'zoo')})), 'done|2|2|0', 'is loaded');
    is(sql($target, 'SELECT ARRAY(TABLE zoo.flyer), ARRAY(TABLE zoo.swimmer)'), '{1}|{}', 'once');
};

subtest 'a failure' => sub {
    change();
    sql($target, 'ALTER TABLE street ADD CONSTRAINT old CHECK (v < 2)');
    my $job = start('replace');
    is(outcome($target, $job), 'failed|7|4|3', "with 'replace', tables joined by keys fail as one");
    is(sql($target, 'SELECT count(*), max(v) FROM country'), '3000|1', 'and keep their rows');
    is(sql($target, "SELECT DISTINCT sqlstate FROM lu.job_items WHERE job = $job AND state = 'failed'"), 23514, 'with the error');
    sql($target, 'ALTER TABLE street DROP CONSTRAINT old');

    empty();
    sql($target, 'ALTER TABLE city ADD CONSTRAINT old CHECK (v < 2)');
    $job = start('error');
    is(outcome($target, $job), 'failed|7|5|1', 'otherwise one table fails');
    is(items($job, 'waiting'), 'street', 'and its child never runs');
    sql($target, 'ALTER TABLE city DROP CONSTRAINT old');
    change();
    sql($target, "SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'a retry finishes it');
    is(tables($target), tables($source), 'with no mixture of snapshots');
};

subtest 'a finished table that has been written since' => sub {
    for my $write ('INSERT INTO country VALUES (-1)', 'UPDATE country SET id = id WHERE id = 1') {
        empty();
        sql($target, 'ALTER TABLE city ADD CONSTRAINT never CHECK (v < 0)');
        my $job = start('error');
        is(outcome($target, $job), 'failed|7|5|1', 'has finished some tables');
        sql($target, "ALTER TABLE city DROP CONSTRAINT never; $write");
        like(refusal($target, "SELECT lu.retry_job($job)"),
            qr/55000: job \d+ cannot go on without undoing changes to table public.country/, "keeps: $write");
    }
};

subtest 'a restart' => sub {
    my ($job, $keeper) = start_held('error');
    $target->stop('immediate');
    $keeper->quit;
    change();
    sql($source, 'DELETE FROM nest WHERE id = 1; INSERT INTO country VALUES (0); INSERT INTO city VALUES (0, 0, 0)');
    $target->start;
    is(outcome($target, $job), 'interrupted|7|5|0', 'interrupts the load');
    sql($target, "SELECT lu.resume_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'which is resumed');
    is(tables($target), tables($source), 'and ends exactly');
};

subtest 'killed writers' => sub {
    my ($job, $keeper) = start_held('error');
    change();
    sql($target, "SELECT pg_terminate_backend(pid, 60000) FROM $JOB_WORKERS");
    $keeper->quit;
    is(outcome($target, $job), 'done|7|7|0', 'are replaced');
    is(tables($target), tables($source), 'and every table comes from the new snapshot');
};

subtest 'a lost snapshot' => sub {
    my ($job, $keeper) = start_held('error');
    $source->restart;
    change();
    $keeper->quit;
    is(outcome($target, $job), 'paused|7|5|0', 'pauses the load');
    like(sql($target, "SELECT reason FROM lu.jobs WHERE job = $job"), qr/lost the load's snapshot/, 'with the reason');
    sql($target, "SELECT lu.resume_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'which is resumed');
    is(tables($target), tables($source), 'and ends exactly');
};

subtest 'a load that keeps old rows' => sub {
    my ($job, $keeper) = start_held('append');
    sql($target, "SELECT lu.pause_job($job)");
    $keeper->quit;
    like(refusal($target, "SELECT lu.resume_job($job)"), qr/55000: job \d+ cannot go on without its source snapshot/,
        'refuses to go on, and says why');
};

subtest 'a merge that has failed' => sub {
    empty();
    sql($target, 'INSERT INTO country VALUES (-1); ALTER TABLE city ADD CONSTRAINT never CHECK (v < 0)');
    my $log_size = -s $target->logfile;
    my $job = start('merge');
    is(outcome($target, $job), 'failed|7|5|1', 'has finished some tables');
    my $log = PostgreSQL::Test::Utils::slurp_file($target->logfile, $log_size);
    like($log, qr/LOG:  lu_population job $job started: load of "prod"/, 'logs its start');
    like($log, qr/LOG:  lu_population job $job failed on public\.city\n.*DETAIL:  23514: .*"never"/, 'the failure');
    like($log, qr/LOG:  lu_population job $job stopped in state 'failed'\n.*DETAIL:  public\.city: .*"never"/, 'and its end');
    sql($target, 'ALTER TABLE city DROP CONSTRAINT never');
    change();
    for my $write ('UPDATE country SET v = -1 WHERE id = 1', 'DELETE FROM alone WHERE id = 1') {
        like(refusal($target, "BEGIN; $write; SELECT lu.retry_job($job); ROLLBACK"),
            qr/55000: job \d+ cannot go on without undoing changes/, "keeps: $write");
    }
    sql($target, 'INSERT INTO country VALUES (-2)');
    sql($target, "SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'is retried');
    is(sql($target, 'DELETE FROM country WHERE id < 0 RETURNING true'), "t\nt", 'keeps the local rows');
    is(tables($target), tables($source), 'and has every table from the new snapshot');
    like(PostgreSQL::Test::Utils::slurp_file($target->logfile, $log_size),
        qr/job $job started: .*It goes on after 5 of 7 items.*job $job stopped in state 'done'/s, 'which is logged too');
};

subtest 'a mirror that has failed' => sub {
    sql($target, q{INSERT INTO country VALUES (-1); INSERT INTO city VALUES (-1, 0, -1); INSERT INTO alone VALUES (-1);
                   ALTER TABLE street ADD CONSTRAINT never CHECK (v < 0) NOT VALID});
    change();
    my $job = start('mirror');
    is(outcome($target, $job), 'failed|7|4|3', 'fails as one with the tables that keys join');
    sql($target, 'ALTER TABLE street DROP CONSTRAINT never');
    like(refusal($target, "BEGIN; INSERT INTO alone VALUES (-2); SELECT lu.retry_job($job); ROLLBACK"),
        qr/55000: job \d+ cannot go on without undoing changes/, 'keeps a row that was inserted since');
    sql($source, 'DELETE FROM alone WHERE id = 2');
    sql($target, "SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'is retried');
    is(tables($target), tables($source), 'and mirrors its finished tables again');
};

subtest 'a mirror that is paused' => sub {
    my $keeper = LuSession->new($target);
    $keeper->value('BEGIN; LOCK alone IN SHARE MODE');
    my $job = start('mirror');
    await_job($target, $job, 'done = 6');
    my $log_size = -s $target->logfile;
    sql($target, "SELECT lu.pause_job($job)");
    like(PostgreSQL::Test::Utils::slurp_file($target->logfile, $log_size), qr/job $job stopped in state 'paused'/, 'is logged');
    $keeper->quit;
    sql($source, 'DELETE FROM alone WHERE id = 3; DELETE FROM nest WHERE id = 3');
    sql($target, "SELECT lu.resume_job($job)");
    is(outcome($target, $job), 'done|7|7|0', 'is resumed');
    is(tables($target), tables($source), 'and ends exactly');
};

subtest 'a mirror of tables that no key joins' => sub {
    sql($_, q{
        CREATE SCHEMA loose;
        CREATE TABLE loose.memo (id int PRIMARY KEY, about int); CREATE TABLE loose.client (id int PRIMARY KEY);
        CREATE TABLE loose.line (sale int); CREATE TABLE loose.sale (id int); CREATE TABLE loose.other (id int);
        INSERT INTO loose.memo VALUES (1, 1); INSERT INTO loose.client VALUES (1);
        INSERT INTO loose.line VALUES (1), (2); INSERT INTO loose.sale VALUES (1)}) for $source, $target;
    sql($source, 'TRUNCATE loose.memo, loose.client, loose.line, loose.sale; INSERT INTO loose.other VALUES (1)');
    sql($target, q{
        SELECT lu.create_unit('client', 'loose.client', source => 'prod');
        SELECT lu.add_population('client', 'memos', 'loose.memo', parent => 'loose.client',
                                 columns => '{about}', parent_columns => '{id}');
        CREATE FUNCTION loose.refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'});
    sql($target, "CREATE TRIGGER refuse BEFORE DELETE ON loose.$_ EXECUTE FUNCTION loose.refuse();
                  ALTER TABLE loose.$_ ENABLE ALWAYS TRIGGER refuse") for qw(memo line);
    my $job = sql($target, q{
        SELECT lu.start_load('prod', 'loose', when_not_empty => 'mirror',
                             filters => '{"line": "sale IN (SELECT id FROM loose.sale)"}')});
    is(outcome($target, $job), 'failed|5|1|4', 'commits a link, and a filter with what it reads, as one');
    sql($target, "DROP FUNCTION loose.refuse() CASCADE; SELECT lu.retry_job($job)");
    is(outcome($target, $job), 'done|5|5|0', 'is retried');
    is(sql($target, 'TABLE loose.client; TABLE loose.line'), 2, 'and deletes what lu.load would');
    sql($target, q{SELECT lu.drop_unit('client')});
};

subtest 'schemas, a partition, a filter and a snapshot' => sub {
    sql($_, q{
        CREATE SCHEMA a; CREATE SCHEMA b;
        CREATE TABLE a.kind (id int PRIMARY KEY); CREATE TABLE a.audit_log (id int);
        CREATE TABLE b.event (id int REFERENCES a.kind) PARTITION BY RANGE (id);
        CREATE TABLE b.old PARTITION OF b.event FOR VALUES FROM (0) TO (3);
        CREATE TABLE b.new PARTITION OF b.event DEFAULT}) for $source, $target;
    sql($source, join ';', map { "INSERT INTO $_ SELECT generate_series(1, 6)" } qw(a.kind a.audit_log b.event));
    my $exporter = LuSession->new($source);
    my $snapshot = $exporter->value('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
    sql($source, 'DELETE FROM b.event');
    my $keeper = LuSession->new($target);
    $keeper->value('BEGIN; LOCK a.kind IN ACCESS SHARE MODE');
    my $job = sql($target, qq{
        SELECT lu.start_load('prod', schemas => '{a, b}', exclude => '{audit_*, old}', filters => '{"event": "id < 6"}',
                             snapshot => '$snapshot')});
    await($target, "EXISTS (SELECT FROM pg_locks WHERE relation = 'a.kind'::regclass AND NOT granted)");
    $exporter->quit;
    $keeper->quit;
    is(outcome($target, $job), 'done|2|2|0', 'the job holds the snapshot once it runs');
    is(sql($target, 'SELECT ARRAY(TABLE b.event), ARRAY(TABLE a.audit_log)'), '{3,4,5}|{}', 'and takes the chosen rows');
};

subtest 'with the library preloaded' => sub {
    my ($job, $keeper) = start_held('error');
    $target->append_conf('postgresql.conf', "shared_preload_libraries = 'lu_population'");
    $target->stop('immediate');
    $keeper->quit;
    change();
    $target->start;
    is(outcome($target, $job), 'done|7|7|0', 'a load goes on by itself');
    is(tables($target), tables($source), 'and ends exactly');
};

done_testing();
