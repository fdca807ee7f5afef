-- A Rails-style schema of 800 tables with no foreign key, and :accounts accounts.
--
-- 20 tables are lookups. The first 100 of the rest belong to accounts, and each later one to one of those. All have a
-- row for each account, and point at a lookup. Every 20th is polymorphic, and every 25th has an array of ids.
CREATE TABLE accounts (id bigserial PRIMARY KEY, username varchar NOT NULL, email varchar NOT NULL, created_at timestamp);
INSERT INTO accounts (username, email, created_at)
SELECT 'user' || n, 'person' || n || '@mail.test', '2024-01-01' FROM generate_series(1, :accounts) AS n;
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);
INSERT INTO schema_migrations SELECT 20240101000000 + generate_series(1, 500);

CREATE TEMP TABLE model AS
SELECT row_number() OVER (ORDER BY j, i)::int AS n, prefix || '_' || noun AS singular,
       prefix || '_' || regexp_replace(regexp_replace(noun, 's$', 'se'), 'y$', 'ie') || 's' AS plural
FROM unnest('{project,issue,merge,build,deploy,wiki,board,package,release,alert,epic,design,cluster,runner,snippet,group,
              billing,report,import,review,search,badge,topic,chat,poll,media,list,filter,invite,export,audit,feature,
              incident,metric,pipeline,registry,scan,team,theme,webhook}'::text[]) WITH ORDINALITY AS p (prefix, i),
     unnest('{item,entry,status,event,note,setting,member,link,version,token,policy,label,upload,comment,address,rule,
              request,change,summary,detail}'::text[]) WITH ORDINALITY AS w (noun, j)
ORDER BY 1 LIMIT 798;

SELECT format('CREATE TABLE %I (id bigserial PRIMARY KEY, title varchar NOT NULL)', plural),
       format($$INSERT INTO %I (title) SELECT 'kind ' || generate_series(1, 20)$$, plural)
FROM model WHERE n <= 20 ORDER BY n \gexec

SELECT format('CREATE TABLE %I (id bigserial PRIMARY KEY, %I bigint NOT NULL, %I bigint, state int, title varchar, body text, %s, '
              'created_at timestamp NOT NULL, updated_at timestamp NOT NULL)', m.plural, owner_id, lookup.singular || '_id', extra),
       format($$INSERT INTO %I SELECT n, n, 1 + n %% 20, n %% 4, 'Title ' || n, repeat('some words ', 8), %s, '2024-01-01', '2024-02-01'
                FROM generate_series(1, %s) AS n$$, m.plural, extra_values, :accounts),
       format('CREATE INDEX ON %I (%I)', m.plural, owner_id),
       CASE WHEN m.n % 20 = 0 THEN format('CREATE INDEX ON %I (subject_id, subject_type)', m.plural) END
FROM model AS m
JOIN model AS lookup ON lookup.n = 1 + m.n % 20
JOIN model AS parent ON parent.n = 21 + m.n % 100,
LATERAL (SELECT CASE WHEN m.n <= 120 THEN 'account' ELSE parent.singular END || '_id') AS o (owner_id),
LATERAL (SELECT extra, extra_values FROM (VALUES
    (20, 'subject_type varchar, subject_id bigint', $$'Account', n$$),
    (25, 'project_item_ids bigint[]', 'ARRAY[1 + n % 20, 1 + n % 7]'),
    (7, 'contact_email varchar, last_ip inet', $$'contact' || n || '@mail.test', inet '10.0.0.0' + n$$),
    (3, 'settings jsonb', $$jsonb_build_object('theme', 'dark', 'phone', '+1 202 555 ' || 1000 + n % 9000)$$),
    (1, 'position int', 'n')) AS e (every, extra, extra_values)
    WHERE m.n % every = 0 ORDER BY every = 20 DESC, every DESC LIMIT 1) AS e
WHERE m.n > 20 ORDER BY m.n \gexec
ANALYZE;
