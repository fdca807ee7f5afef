# lu.clone, lu.schema_diff and lu.migrate from MariaDB or MySQL, as a user who may only read there.
use strict;
use warnings;

use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

mariadb_or_skip();
start_mariadb();
my $long = 'n' x 63;
mariadb(<<~'SQL' =~ s/LONG_/$long/gr);
    SET sql_mode = '', time_zone = '+00:00', foreign_key_checks = 0;
    CREATE DATABASE Shop CHARACTER SET utf8mb4; USE Shop;
    CREATE TABLE Customer (
        ID bigint unsigned AUTO_INCREMENT PRIMARY KEY, Email varchar(80) NOT NULL COMMENT 'it''s \\ theirs',
        Active tinyint(1) NOT NULL DEFAULT 1, tier enum('basic', 'it''s', 'a\\b') DEFAULT 'it''s', tags set('a', 'b') DEFAULT 'a,b',
        born date NOT NULL, joined datetime NOT NULL DEFAULT CURRENT_TIMESTAMP,
        seen timestamp NOT NULL DEFAULT '2020-01-02 03:04:05' ON UPDATE CURRENT_TIMESTAMP,
        note varchar(40) DEFAULT '''); DROP TABLE x; -- \\', mood varchar(9) NOT NULL DEFAULT 'so? 🙂', token binary(3) DEFAULT x'00ff27',
        bits bit(5) DEFAULT b'101', wait time DEFAULT '-100:00:00', credit decimal(5, 2) DEFAULT -1.5, details json, xmin int unsigned,
        UNIQUE KEY email (Email) COMMENT 'one each', KEY by_date (born DESC, joined), FULLTEXT KEY words (note)) COMMENT 'who buys';
    CREATE TABLE `Order` (
        id int AUTO_INCREMENT PRIMARY KEY, customer_id bigint unsigned NOT NULL, state varchar(9), quantity smallint, price decimal(6, 2),
        total decimal(12, 2) AS (quantity * price) STORED, share decimal(9, 6) AS (price / 3) VIRTUAL, remark text,
        KEY by_date (state), KEY of_customer (customer_id), KEY remark (remark(10)),
        CONSTRAINT buyer FOREIGN KEY (customer_id) REFERENCES Customer (ID) ON DELETE CASCADE,
        CONSTRAINT positive CHECK (quantity > 0 AND price * quantity < 10000), CONSTRAINT known CHECK (state IN ('new', 'it''s é')),
        CONSTRAINT plain CHECK (remark = 'cafe'), CONSTRAINT odd CHECK (quantity & 1 = 1));
    CREATE TABLE `order` (day date PRIMARY KEY, LONG_a int, LONG_b int, `a"; b` int);
    CREATE VIEW rich AS SELECT ID FROM Customer;
    CREATE FUNCTION answer() RETURNS int DETERMINISTIC RETURN 42;
    CREATE TRIGGER stamp BEFORE UPDATE ON `order` FOR EACH ROW SET NEW.day = NEW.day;
    GRANT EXECUTE, TRIGGER ON Shop.* TO reader;
    INSERT INTO Customer (Email, born, details) VALUES ('a@x', '1990-01-01', '{"a": 1}'), ('b@x', '0000-00-00', NULL), ('gone', 0, NULL);
    DELETE FROM Customer WHERE ID = 3;
    INSERT INTO `Order` (customer_id, state, quantity, price, remark) VALUES (1, 'NEW', 3, 1, 'café');
    INSERT INTO `order` VALUES ('0000-00-00', 1, 2, 3);

    CREATE DATABASE worn; USE worn;
    CREATE TABLE parent (id int PRIMARY KEY, flag tinyint(1), size enum('s', 'm') DEFAULT 's', KEY (flag));
    CREATE TABLE child (id int PRIMARY KEY, a int, b int, c tinyint(1), CONSTRAINT kept FOREIGN KEY (a) REFERENCES parent (id),
                        CONSTRAINT broken FOREIGN KEY (b) REFERENCES parent (id));
    INSERT INTO parent VALUES (1, 2, 'm');
    INSERT INTO child VALUES (1, 1, 9, 0);
    SQL

my $target = start_node('target');
$target->safe_psql('postgres', qq{
    CREATE EXTENSION lu_population;
    CREATE ROLE mover;
    GRANT CREATE ON DATABASE postgres TO mover;
    SELECT lu.add_source('legacy', '@{[ mariadb_uri('Shop') ]}');
    GRANT USAGE ON FOREIGN SERVER legacy TO mover;
    CREATE USER MAPPING FOR mover SERVER legacy OPTIONS (user 'reader', password 'secret')});
my $session = LuSession->new($target);
$session->value("SET ROLE mover; SET TimeZone = 'Asia/Tokyo'");

sub notices { return $session->error("SET client_min_messages = notice; $_[0]; SET client_min_messages = warning") }

sub columns_of {
    return $session->value(qq{
        SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'not null' END)
        FROM pg_attribute WHERE attrelid = '$_[0]'::regclass AND attnum > 0 ORDER BY attnum}) =~ s/\n/, /gr;
}

sub changes { return $session->value("SELECT object, change, safe FROM lu.$_[0] ORDER BY object COLLATE \"C\", 2") }

subtest 'the tables are made and filled' => sub {
    my $notices = notices("SELECT count(*) FROM lu.clone('legacy')");
    my ($left_out) = $notices =~ /the clone leaves out part of server "legacy"\nDETAIL:  (.*?)\nLOCATION/s or diag $notices;
    is($left_out, <<~"TEXT" =~ s/\n\z//r, 'one notice lists what is not carried over');
        Any of these, which the source hides from a user without their privilege: events (EVENT).
        Checks that copied rows break: shop.order_2.plain.
        Checks that do not translate: shop.order_2.odd.
        Full-text indexes: shop.customer.words.
        NOT NULL of these columns, whose zero dates are NULL: shop."order".day, shop.customer.born.
        ON UPDATE CURRENT_TIMESTAMP of: shop.customer.seen.
        Renamed: Order to shop.order_2, ${long}a to shop."order".$long, ${long}b to shop."order".@{[ 'n' x 61 ]}_2, xmin to shop.customer.xmin_2.
        Routines: shop.answer.
        The expressions of these generated columns, whose values are copied: shop.order_2.share.
        The primary keys of these tables, which are unique keys for their zero dates: shop."order".
        Triggers: shop.stamp.
        Views: shop.rich.
        TEXT
    is(columns_of('shop.customer'),
        'id bigint not null, email character varying(80) not null, active boolean not null, tier shop.customer_tier, tags text, '
          . 'born date, joined timestamp without time zone not null, seen timestamp with time zone not null, '
          . 'note character varying(40), mood character varying(9) not null, token bytea, bits bit(5), wait interval, '
          . 'credit numeric(5,2), details jsonb, xmin_2 bigint', 'types, and NOT NULL but where a zero date is');
    is($session->value('TABLE shop."order"'), '|1|2|3', 'renamed columns have their values');
    is($session->value('TABLE shop.order_2'), '1|1|NEW|3|1.00|3.00|0.333333|café', 'and so has a renamed table');
    is($session->value(q{SELECT count(*), bool_and(equal) FROM lu.compare('legacy')}), '3|t', 'all compare equal');
    is($session->value(q{SELECT enum_range(NULL::shop.customer_tier)::text[] = ARRAY['basic', 'it''s', 'a\b']}), 't', 'labels');
    is($session->value(q{SELECT obj_description('shop.customer'::regclass), col_description('shop.customer'::regclass, 2),
                                obj_description('shop.email'::regclass)}), q{who buys|it's \ theirs|one each}, 'comments');
    is($session->value(q{SELECT string_agg(indexname, ' ' ORDER BY indexname) FROM pg_indexes WHERE schemaname = 'shop'}),
        'customer_by_date customer_pkey email of_customer order_2_by_date order_2_pkey order_pkey remark', 'indexes');
    is(changes(q{schema_diff('legacy')}), 'shop.order_2.plain|add constraint|f', 'only the broken check differs');
};

subtest 'new rows are treated as on the source' => sub {
    $session->value('BEGIN');
    is($session->value(q{INSERT INTO shop.customer (email) VALUES ('c@x')
                         RETURNING id, active, tier, tags, joined = localtimestamp, seen, note, mood, token, bits, wait, credit}),
        q{4|t|it's|a,b|t|2020-01-02 12:04:05+09|'); DROP TABLE x; -- \|so? 🙂|\x00ff27|00101|-100:00:00|-1.50},
        'defaults, and the id after that of a deleted row');
    is($session->value(q{INSERT INTO shop.order_2 (customer_id, state, quantity, price) VALUES (4, 'it''s é', 2, 4) RETURNING id, total}),
        '2|8.00', 'a generated column');
    is($session->value('DELETE FROM shop.customer; SELECT count(*) FROM shop.order_2'), 0, 'a foreign key\'s action');
    $session->value('ROLLBACK');
    like($session->error("UPDATE shop.$_->[0]"), qr/$_->[1]/, "$_->[0] is refused")
      for [ 'order_2 SET quantity = 0', '"positive"' ], [ "order_2 SET state = 'x'", '"known"' ],
      [ 'order_2 SET customer_id = 7', '"buyer"' ], [ "customer SET email = 'a\@x'", '"email"' ];
};

subtest 'the source changes' => sub {
    mariadb(q{
        USE Shop; SET sql_mode = '';
        ALTER TABLE `Order` DROP CONSTRAINT plain, MODIFY state varchar(20), ADD Rush enum('no', 'yes') NOT NULL DEFAULT 'no',
                            ADD payer bigint unsigned, ADD CONSTRAINT payer FOREIGN KEY (payer) REFERENCES Customer (ID),
                            ADD CONSTRAINT cheap CHECK (price < 100);
        ALTER TABLE Customer DROP xmin, MODIFY tier enum('basic', 'it''s', 'a\\\\b', 'gold') DEFAULT 'it''s';
        UPDATE Customer SET joined = 0 WHERE ID = 1;
        CREATE TABLE Visit (id int AUTO_INCREMENT PRIMARY KEY, who bigint unsigned, email varchar(9), KEY email (email),
                            CONSTRAINT who FOREIGN KEY (who) REFERENCES Customer (ID))});
    my $expected = <<~'TEXT' =~ s/\n\z//r;
        shop.customer.joined|drop not null|t
        shop.customer.xmin_2|drop column|f
        shop.customer_tier 'gold'|add label|t
        shop.order_2.cheap|add constraint|t
        shop.order_2.payer|add column|t
        shop.order_2.payer|add constraint|t
        shop.order_2.rush|add column|t
        shop.order_2.state|widen column|t
        shop.order_2_rush|create type|t
        shop.payer|create index|t
        shop.visit|create table|t
        shop.visit.visit_pkey|add constraint|t
        shop.visit.who|add constraint|t
        shop.visit_email|create index|t
        shop.who|create index|t
        TEXT
    $session->value('BEGIN READ ONLY');
    is(changes(q{schema_diff('legacy')}), $expected, 'lu.schema_diff lists the changes, and writes nothing');
    $session->value('ROLLBACK');
    is(changes(q{migrate('legacy')}), $expected, 'lu.migrate returns the same');
    is(changes(q{schema_diff('legacy')}), 'shop.customer.xmin_2|drop column|f', 'and has made the safe ones');
};

subtest 'casts, and rows that break a key' => sub {
    like($session->error(q{SELECT lu.clone('legacy', 'worn')}), qr/22\w{3}: .*flag.*casts/s, 'a tinyint(1) of 2 is no boolean');
    is($session->value(q{SELECT to_regnamespace('worn')}), '', 'and nothing is left');
    my $casts = q{casts => '{"TINYINT(1)": "smallint", "parent.size": "text", "worn.child.c": "int"}'};
    like(notices("SELECT lu.clone('legacy', 'worn', $casts)"), qr/which copied rows break: worn.child.broken\.$/m, 'a notice names the key');
    is(columns_of('worn.parent'), 'id integer not null, flag smallint, size text', 'a type and a column are cast');
    is($session->value('SELECT * FROM worn.parent, worn.child'), '1|2|m|1|1|9|0', 'all rows are here');
    is(changes("schema_diff('legacy', 'worn', $casts)"), 'worn.child.broken|validate constraint|f', 'only that key is not valid');
    is(changes("schema_diff('legacy', 'worn', 'parent', $casts)"), '', 'keys to an excluded table are not compared');
    $session->value('DROP SCHEMA worn CASCADE');
    like(notices(q{SELECT lu.clone('legacy', 'worn', exclude => 'Parent', rows => false)}),
        qr/tables that are left out: worn.child.broken, worn.child.kept\./, 'exclude');
    is($session->value('SELECT count(*) FROM worn.child'), 0, 'rows => false');
    $session->value('DROP SCHEMA worn CASCADE; RESET ROLE');
    my $job = $session->value("SELECT lu.start_clone('legacy', 'worn', $casts)");
    $session->value("SELECT lu.wait_for_job($job)");
    is($session->value('SELECT flag FROM worn.parent'), 2, 'a job takes its casts along');
};

like($session->error("SELECT lu.clone('legacy', $_->[0])"), qr/$_->[1]/s, "$_->[0] is refused")
  for [ 'rows => false', '42710: .*A clone replaces nothing' ], [ "'none'", '3F000: .*no schema "none"' ],
  [ "exclude => 'none'", '42P01' ], [ 'privileges => true', '0A000' ], [ q{casts => '[]'}, '22023: .*JSON object' ],
  [ q{casts => '{"int": 1}'}, '22023: .*name of a type' ], [ q{casts => '{"itn": "text"}'}, '22023: "itn"' ],
  [ q{casts => '{"customer.none": "text"}'}, '42703: .*customer.none' ], [ q{casts => '{"int": "absent"}'}, '42704: .*cast of "int"' ],
  [ q{casts => '{"int": "int); SELECT (1"}'}, '42601' ];
$session->quit;

done_testing();
