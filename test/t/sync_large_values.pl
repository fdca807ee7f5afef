# A sync's memory depends on its largest row, and not on how many rows there are.
use strict;
use warnings;

use LuGates;
use LuSession;
use LuTest;
use PostgreSQL::Test::Utils;
use Test::More;

plan(skip_all => 'there is no /proc to read a process\'s memory from') unless -r '/proc/self/status';

my ($source, $target) = start_pair(conf => "shared_buffers = 8MB\nlu.worker_idle_timeout = '1h'");
my $columns = join ', ', map { "c$_ text" } 1 .. 100;
$_->safe_psql('postgres', qq{
    CREATE TABLE folder (id int PRIMARY KEY);
    CREATE TABLE file (id int PRIMARY KEY, folder_id int REFERENCES folder, name text, body bytea);
    CREATE TABLE wide (id int PRIMARY KEY, folder_id int REFERENCES folder, $columns) WITH (toast_tuple_target = 8160)})
    for $source, $target;
my $values = join ', ', map { "repeat(md5(i || '/$_'), 2)" } 1 .. 100;
$source->safe_psql('postgres', qq{
    INSERT INTO folder VALUES (1), (2), (3);
    INSERT INTO file VALUES (0, 1, 'huge', convert_to(repeat('0123456789', 10000000), 'UTF8'));
    INSERT INTO file SELECT i, 2, 'large', convert_to(repeat(md5(i::text), 32768), 'UTF8') FROM generate_series(1, 150) AS i;
    INSERT INTO wide SELECT i, 3, $values FROM generate_series(1, 15000) AS i});
$target->safe_psql('postgres', q{SELECT lu.create_unit('folder', 'folder', 'prod')});

# Returns the rows that the sync wrote, by how many megabytes it raised the peak of a new backend's memory, and whether
# it used workers.
sub sync {
    my ($id) = @_;
    my $session = LuSession->new($target);
    my $peak = sub { (slurp_file('/proc/' . $session->pid . '/status') =~ /VmHWM:\s*(\d+)/)[0] / 1024 };
    my $before = $peak->();
    my $written = $session->value("SELECT sum(inserted + updated + deleted) FROM lu.sync('folder', $id)");
    my $growth = $peak->() - $before;
    my $has_workers = $session->value("SELECT count(*) > 0 FROM $WORKERS");
    $session->quit;
    return ($written, $growth, $has_workers);
}

# A sanitizer keeps freed memory.
my $measures = ($ENV{LU_CXXFLAGS} // '') !~ /sanitize/;

sub syncs_within {
    my ($name, $id, $rows, $megabytes) = @_;
    my ($written, $growth, $has_workers) = sync($id);
    is($has_workers, 't', "$name: they took part") if $name =~ /worker/;
    is($written, $rows, "$name: rows written");
    cmp_ok($growth, '<', $megabytes, "$name: memory") if $measures;
    note "$name: $growth MB";
    return;
}

syncs_within('a value of 100 MB', 1, 2, 800);
syncs_within('the same, unchanged', 1, 0, 800);
syncs_within('150 values of 1 MB', 2, 151, 48);
syncs_within('100 MB of wide rows', 3, 15001, 48);
$source->safe_psql('postgres', q{UPDATE file SET name = 'renamed' WHERE id > 0; UPDATE wide SET c50 = '' WHERE id % 10 = 0});
syncs_within('updates of both', 'ARRAY[2, 3]', 1650, 48);

# The two tables are of one order, so a worker reads each.
$target->safe_psql('postgres', q{
    SELECT FROM lu.delete_instance('folder', ARRAY[1, 2, 3]);
    ALTER DATABASE postgres SET lu.max_parallel_sync_same_order = 2});
syncs_within('a value of 100 MB through a worker', 1, 2, 800);
syncs_within('the others through workers', 'ARRAY[2, 3]', 15152, 48);

my $digest = q{SELECT sum(hashtext(name || md5(body))) FROM file; SELECT sum(hashtext(wide::text)) FROM wide};
is($target->safe_psql('postgres', $digest), $source->safe_psql('postgres', $digest), 'the values are exact');

done_testing();
