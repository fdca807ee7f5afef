-- A small social network as Rails would make it, with no foreign keys. Each personal text has "real" in it.
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);
CREATE TABLE ar_internal_metadata (key varchar PRIMARY KEY, value varchar);
CREATE TABLE settings (id bigserial PRIMARY KEY, var varchar NOT NULL UNIQUE, value text);
CREATE TABLE accounts (
    id bigserial PRIMARY KEY, username varchar NOT NULL, display_name varchar NOT NULL, note text, url varchar,
    private_key text, moved_to_account_id bigint, created_at timestamp NOT NULL DEFAULT '2024-01-01',
    search tsvector);
CREATE UNIQUE INDEX ON accounts (lower(username));
CREATE TABLE users (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL, email varchar NOT NULL UNIQUE, encrypted_password varchar NOT NULL,
    reset_password_token varchar UNIQUE, sign_up_ip inet, settings jsonb, chosen_languages varchar[]);
CREATE TABLE statuses (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL, text text NOT NULL, in_reply_to_id bigint,
    media_attachment_ids bigint[], created_at timestamp NOT NULL);
CREATE TABLE media_attachments (id bigserial PRIMARY KEY, account_id bigint NOT NULL, status_id bigint, file_file_name varchar);
CREATE TABLE tags (id bigserial PRIMARY KEY, name varchar NOT NULL UNIQUE);
CREATE TABLE statuses_tags (status_id bigint NOT NULL, tag_id bigint NOT NULL);
CREATE TABLE follows (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL, target_account_id bigint NOT NULL, UNIQUE (account_id, target_account_id));
CREATE TABLE notifications (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL, activity_type varchar NOT NULL, activity_id bigint NOT NULL);
CREATE TABLE audit_events (id bigserial PRIMARY KEY, account_id bigint, message text);

INSERT INTO schema_migrations VALUES ('20240101000000'), ('20240202000000');
INSERT INTO ar_internal_metadata VALUES ('environment', 'production');
INSERT INTO settings (var, value) VALUES ('site_title', 'Flock'), ('registrations', 'open');
INSERT INTO accounts (username, display_name, note, url, private_key)
SELECT 'realuser' || n, (ARRAY['Mary', 'James', 'Linda', 'Robert'])[1 + n % 4] || ' Realson', 'I am the real number ' || n,
       'https://flock.test/@realuser' || n, '-----BEGIN RSA PRIVATE KEY----- real' || md5(n::text)
FROM generate_series(1, 200) AS n;
UPDATE accounts SET search = to_tsvector('simple', username || ' ' || display_name);
INSERT INTO users (account_id, email, encrypted_password, reset_password_token, sign_up_ip, settings, chosen_languages)
SELECT id, 'person' || id || '@real.test', '$2a$10$real' || md5(id::text) || left(md5(username), 17),
       CASE WHEN id % 2 = 0 THEN 'real' || md5(url) END, inet '203.0.113.0' + id,
       jsonb_build_object('theme', 'dark', 'billing', jsonb_build_object('email', 'bills' || id || '@real.test')), '{en,de}'
FROM accounts ORDER BY id;
INSERT INTO statuses (account_id, text, media_attachment_ids, created_at)
SELECT 1 + n % 200, 'Post ' || n, CASE WHEN n <= 200 THEN ARRAY[n] END, CASE WHEN n <= 600 THEN now() ELSE '2020-01-01' END
FROM generate_series(1, 1000) AS n;
INSERT INTO media_attachments (account_id, status_id, file_file_name) SELECT account_id, id, id || '.png' FROM statuses WHERE id <= 200 ORDER BY id;
INSERT INTO tags (name) SELECT 'tag' || generate_series(1, 50);
INSERT INTO statuses_tags SELECT id, 1 + id % 50 FROM statuses;
INSERT INTO follows (account_id, target_account_id) SELECT id, 1 + (id + step) % 200 FROM accounts, unnest('{10,20}'::int[]) AS step ORDER BY 1, 2;
INSERT INTO notifications (account_id, activity_type, activity_id)
SELECT target_account_id, 'Follow', id FROM follows UNION ALL SELECT account_id, 'Status', id FROM statuses WHERE id <= 200;
INSERT INTO audit_events (account_id, message) SELECT account_id, 'signed in as ' || email FROM users;
