# Where MySQL differs from MariaDB: its login, its information_schema and its JSON. test/run.sh provides the server.
use strict;
use warnings;

use LuMariaDB;
use LuSession;
use LuTest;
use Test::More;

plan(skip_all => 'MySQL needs micromamba, or its mysqld in LU_MYSQLD') unless is_mysql();
mariadb_or_skip();
start_mariadb();
mariadb(<<'SQL');
    CREATE USER plain IDENTIFIED WITH caching_sha2_password BY 'secret';
    GRANT SELECT ON *.* TO plain;
    CREATE DATABASE shop;
    USE shop;
    SET time_zone = '+00:00';
    CREATE TABLE Customer (
        id int unsigned AUTO_INCREMENT PRIMARY KEY,
        Name varchar(20) NOT NULL DEFAULT 'it''s new' COMMENT 'as given',
        profile json,
        active tinyint(1) NOT NULL DEFAULT 1,
        size enum('small', 'large') DEFAULT 'small',
        flags bit(3) DEFAULT b'101',
        ratio float,
        home point SRID 4326,
        seen timestamp(6) DEFAULT CURRENT_TIMESTAMP(6),
        score int DEFAULT (2 + 3),
        CONSTRAINT positive CHECK (score >= 0 AND Name <> ''),
        UNIQUE KEY by_name (Name),
        KEY by_lower ((lower(Name)))) COMMENT 'who buys';
    CREATE TABLE sale (id bigint unsigned PRIMARY KEY, customer_id int unsigned NOT NULL, total decimal(8, 2),
        FOREIGN KEY (customer_id) REFERENCES Customer (id) ON DELETE CASCADE);
    INSERT INTO Customer (id, Name, profile, ratio, home, seen) VALUES
        (1, 'Zoë', '{"mood": "🙂", "n": [1, 2.5, 18446744073709551615]}', 1.2345678,
         ST_GeomFromText('POINT(13.4 52.5)', 4326, 'axis-order=long-lat'), '2024-06-01 12:00:00.000123'),
        (2, 'Al', NULL, NULL, NULL, NULL);
    INSERT INTO sale VALUES (18446744073709551615, 1, 9.99), (2, 2, 1);
    ANALYZE TABLE Customer;
    SELECT auto_increment FROM information_schema.tables WHERE table_name = 'Customer';
    INSERT INTO Customer (id, Name) VALUES (40, 'gone');
    DELETE FROM Customer WHERE id = 40;
SQL
my $target = start_node('target', conf => "timezone = 'Asia/Tokyo'");
my $session = LuSession->new($target);
$session->value('CREATE EXTENSION lu_population');

is(mariadb(q{SELECT DISTINCT plugin FROM mysql.user WHERE user IN ('reader', 'plain')}), 'caching_sha2_password', 'the login');
sub add_source { return $session->error("SELECT lu.add_source('legacy', '" . mariadb_uri(@_) . "')") }
is(add_source('shop?sslmode=disable', 'plain:secret'), '', 'works the first time without TLS');
like(add_source('shop', 'reader:wrong'), qr/08001: .*Access denied/s, 'fails with a wrong password');
is(add_source('shop'), '', 'and works with TLS');
kill_mariadb();
start_mariadb('--tls-version=');
is(add_source('shop'), '', 'and by default where the source has none');

$session->value(q{SELECT FROM lu.clone('legacy'); SET search_path = shop});
is( $session->value(q{SELECT name, profile, pg_typeof(profile), active, size, flags, ratio, home, seen FROM customer WHERE id = 1}),
    'Zoë|{"n": [1, 2.5, 18446744073709551615], "mood": "🙂"}|jsonb|t|small|101|1.2345678|(13.4,52.5)|2024-06-01 21:00:00.000123+09',
    'a clone has the values');
is($session->value('SELECT max(id) FROM sale'), '18446744073709551615', 'also unsigned ones');
is($session->value(q{SELECT count(*), bool_and(equal) FROM lu.compare('legacy')}), '2|t', 'it compares equal');
is($session->value(q{SELECT count(*) FROM lu.schema_diff('legacy')}), 0, 'as does its schema');
is($session->value(q{SELECT obj_description('customer'::regclass), col_description('customer'::regclass, 2)}),
    'who buys|as given', 'comments');
is( $session->value(q{WITH new AS (INSERT INTO customer DEFAULT VALUES RETURNING *)
                      SELECT id, name, active, size, flags, seen > '2025-01-01', score FROM new}),
    "41|it's new|t|small|101|t|5", 'defaults, and the identity although MySQL caches its statistics');
like($session->error(q{INSERT INTO customer (name, score) VALUES ('x', -1)}), qr/23514/, 'a check');
like($session->error(q{INSERT INTO customer (name) VALUES ('Al')}), qr/23505/, 'a unique key');
like($session->error(q{INSERT INTO sale VALUES (3, 99, 0)}), qr/23503/, 'a foreign key');

$session->value(q{SELECT FROM lu.create_unit('customer', 'customer', 'legacy')});
mariadb(q{UPDATE shop.Customer SET profile = JSON_OBJECT('a', 1) WHERE id = 1; DELETE FROM shop.sale WHERE customer_id = 1});
is($session->value(q{SELECT sum(updated), sum(deleted) FROM lu.sync('customer', 1)}), '1|1', 'a sync brings the changes');
is($session->value(q{SELECT profile FROM customer WHERE id = 1}), '{"a": 1}', 'of JSON too');
$session->quit;

done_testing();
