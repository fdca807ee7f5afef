-- Masks on paths inside json and jsonb
\i test/regress/setup.psql
\i test/regress/refusal.psql
INSERT INTO lu.masking_key (key) VALUES ('fixed, so that a change of any result shows');
CREATE ROLE regress_app;
CALL test.on_both($$
    CREATE DOMAIN document AS jsonb CHECK (jsonb_typeof(VALUE) = 'object');
    CREATE TABLE account (id int PRIMARY KEY, email text, doc document NOT NULL, exact json, docs jsonb[]);
    CREATE UNIQUE INDEX ON account ((doc ->> 'handle')) $$);
CALL test.on_source($source$
    INSERT INTO account VALUES
        (1, 'a@raw.org', '{"billing": {"email": "a@raw.org", "plan": "gold"}, "name": "Raw", "handle": "raw", "n": 1.50,
                           "contacts": [{"phone": "555-0100", "kind": "home"}, {"phone": 5550101}, {"phone": null}, {}, 7]}',
         '{ "k" :"raw",  "n": 1e2, "k": "r\u0061w", "\u006b": 12e3, "z": "\u0000", "odd \"key\"": ["raw", "stays"] }',
         ARRAY['{"born": "2000-03-01T10:00:00Z"}', NULL, '[{"born": "2000-03-01"}, {"born": "raw day"}]']::jsonb[]),
        (2, NULL, '{"billing": {"email": {"work": "b@raw.org", "c@raw.org": [true, 123456, null]}},
                    "contacts": {"phone": "555-0100"}, "secret": {"raw": 1}, "deep": [[{"x": {"token": "raw", "pin": 1}}]]}',
         '"k"', NULL),
        (3, NULL, '{}', NULL, '{}') $source$);
ALTER TABLE account OWNER TO regress_app;
SELECT count(*) FROM lu.create_unit('a', 'account', source => 'prod');
SELECT count(*) FROM lu.run_task('a', 'extract', ARRAY[1, 2, 3], version => 'early');

CREATE FUNCTION length_of(value text) RETURNS text RETURN length(value)::text;
SELECT count(lu.mask_column('account', "column", method, value, path)) FROM (VALUES
    ('email', 'email', NULL, NULL), ('doc', 'email', NULL, '$.billing.email'), ('doc', 'phone', NULL, ' $."contacts" [*].phone'),
    ('doc', 'first_name', NULL, '$.name'), ('doc', 'first_name', NULL, '$.handle'), ('doc', 'null', NULL, '$.secret'),
    ('doc', 'constant', '0', '$..pin'), ('doc', 'length_of', NULL, '$.**.token'), ('exact', 'text', NULL, '$.k'),
    ('exact', 'constant', 'a "b"', '$."odd \"key\""[0]'), ('docs', 'date_shift', NULL, '$.*'))
    AS masks("column", method, value, path);
SELECT column_name, path, method, value FROM lu.masked_columns ORDER BY 1, 2;
SELECT unnest(ARRAY[email, doc::text, exact::text, docs::text]) FROM account ORDER BY id;

-- Each path was masked once, in the rows and the versions, as a sync and a load mask it.
SELECT lu.mask_column('account', 'doc', 'Email', path => '$["billing"].email');
SELECT * FROM lu.refresh('a');
SELECT count(*) FROM lu.a_versions AS v JOIN account AS a ON a.id::text = v.id WHERE a.doc::text = ANY (cells);
CREATE TABLE stored AS SELECT a::text FROM account AS a;
TRUNCATE account;
SELECT rows FROM lu.load('prod', tables => 'account', workers => 2);
SELECT count(*) FROM account AS t JOIN stored ON a = t::text;

-- Without a function, a source's jsonb is masked before it is parsed.
CALL test.on_both('CREATE TABLE plain (id int PRIMARY KEY, doc document)');
CALL test.on_source('INSERT INTO plain SELECT id, doc FROM account UNION ALL VALUES (4, NULL::jsonb)');
ALTER TABLE plain OWNER TO regress_app;
SELECT lu.mask_column('plain', 'doc', 'email', path => '$.billing');
SELECT rows FROM lu.load('prod', tables => 'plain');
SELECT p.doc #> '{billing,email}' = a.doc #> '{billing,email}', p.doc -> 'name' FROM plain AS p JOIN account AS a USING (id) ORDER BY id;

-- The masks travel, follow a rename, and go one by one.
CREATE TABLE masks AS TABLE lu.masked_columns;
SELECT lu.export_unit('a') AS script \gset
SELECT lu.unmask_column('account', 'exact'), lu.unmask_column('account', 'doc', path => '$."name"');
SELECT column_name, path FROM (TABLE masks EXCEPT TABLE lu.masked_columns) AS gone ORDER BY 1, 2;
SELECT count(*) FROM lu.refresh('a');
SELECT doc ->> 'name', doc #>> '{billing,email}' = email FROM account WHERE id = 1;
:script
SELECT count(*) FROM (TABLE masks INTERSECT TABLE lu.masked_columns) AS same;
SELECT count(*) FROM account AS t JOIN stored ON a = t::text;
CALL test.on_both('ALTER TABLE account RENAME doc TO profile');
SELECT count(*) FROM lu.masked_columns WHERE column_name = 'profile';

-- The nearer path counts, and then the one with fewer wildcards. A mask of the whole column comes last.
CREATE TABLE event (id int, doc jsonb) PARTITION BY LIST (id);
CREATE TABLE loose (id int, doc jsonb);
INSERT INTO loose VALUES (1, '{"a": {"b": "raw", "c": "raw"}, "d": "raw", "e": "raw"}');
CREATE FUNCTION wrapped(jsonb) RETURNS jsonb RETURN jsonb_build_array($1);
SELECT lu.mask_column('event', 'doc', 'constant', 'any', '$.*.*'), lu.mask_column('event', 'doc', 'length_of', path => '$'),
       lu.mask_column('event', 'doc', 'constant', 'b', '$.a.b'), lu.mask_column('event', 'doc', 'wrapped');
ALTER TABLE event ATTACH PARTITION loose FOR VALUES IN (1);
SELECT doc FROM event;
ALTER TABLE event DETACH PARTITION loose;
SELECT count(*) FROM lu.masked_columns WHERE target = 'loose'::regclass;
SELECT lu.unmask_column('event', 'doc'), lu.mask_column('event', 'doc', 'text', path => '$.a.b');
ALTER TABLE event ATTACH PARTITION loose FOR VALUES IN (1);

-- A child has its parent's paths beside its own.
CREATE TABLE parent (id int, doc jsonb);
CREATE TABLE child (id int, doc jsonb);
INSERT INTO child VALUES (1, '{"a": "raw", "b": "raw", "c": "raw"}');
SELECT lu.mask_column('child', 'doc', 'length_of', path => '$.a'), lu.mask_column('parent', 'doc', 'null', path => '$.b');
ALTER TABLE child INHERIT parent;
SELECT lu.mask_column('parent', 'doc', 'constant', 'c', '$.c');
SELECT doc FROM child;
SELECT test.refusal($$ lu.unmask_column('child', 'doc', '$.b') $$);

-- Refusals
SELECT split_part(test.refusal(format($$ lu.mask_column('account', 'profile', 'text', path => %L) $$, path)), E'\n', 1)
FROM unnest(ARRAY['', 'a.b', '{a,b}', '$.', '$.a[', '$.a[-1]', '$.a[last]', '$."a', '$.a ? (@ > 1)', '$.a.size()']) AS path;
SELECT test.refusal($$ lu.mask_column('account', 'email', 'text', path => '$.a') $$);
SELECT test.refusal($$ lu.mask_column('account', 'profile', 'email') $$);
SELECT test.refusal($$ lu.mask_column('account', 'profile', 'constant', 'x', '$.handle') $$);
CREATE UNIQUE INDEX whole ON parent (doc) WHERE id > 0;
SELECT test.refusal($$ lu.mask_column('parent', 'doc', 'null', path => '$.d') $$);
\i test/regress/teardown.psql
DROP ROLE regress_app;
