-- lu.suggest_masks on odd JSON keys, binary tokens, and names that only their neighbors give away.
\i test/regress/setup.psql
CALL test.on_both($$
    CREATE TABLE accounts (id int PRIMARY KEY, name text, display_name text, email text, network cidr,
                           token bytea NOT NULL UNIQUE, settings jsonb);
    CREATE TABLE plans (id int PRIMARY KEY, name text, api_token text) $$);
CALL test.on_source($$
    INSERT INTO accounts SELECT i, 'Zed Quux ' || i, 'Zeddy ' || i, i || '@mail.test', ('10.0.0.' || i)::cidr,
        set_byte('\x00', 0, i), jsonb_build_object('theme', 'dark', '@reply.to', 'r' || i || '@mail.test') ||
        CASE i WHEN 7 THEN jsonb '{"rescue": "x@mail.test"}' ELSE '{}' END
    FROM generate_series(0, 255) i;
    INSERT INTO plans VALUES (1, 'Gold') $$);
SELECT target, "column", method, reason FROM lu.suggest_masks('prod');
\o /dev/null
SELECT lu.mask_column('accounts', 'email', 'email');
SELECT statement FROM lu.suggest_masks('prod') \gexec
\o
SELECT count(*) FROM lu.create_unit('a', 'accounts', source => 'prod');
SELECT inserted FROM lu.sync('a', lu.source_ids('a'));
SET bytea_output = 'escape';
SELECT unchanged FROM lu.sync('a', lu.source_ids('a'));
SELECT settings ->> 'theme', length(token), bool_or(get_byte(token, 0) = id OR a::text ~ 'Zed |Zeddy|mail\.test')
FROM accounts AS a GROUP BY 1, 2;
\i test/regress/teardown.psql
