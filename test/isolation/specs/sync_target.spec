# Syncs beside other syncs, readers, writers and DDL in the target.
#
# The source is the schema "src" of the same database, so that a session can write to it and hold its locks.
setup
{
    CREATE EXTENSION postgres_fdw;
    CREATE EXTENSION lu_population;
    CREATE SCHEMA src;
    CREATE SCHEMA app;
    DO $$ BEGIN
        EXECUTE format('CREATE SERVER prod FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L)',
                       current_setting('unix_socket_directories'), current_setting('port'), current_database());
        EXECUTE format('CREATE USER MAPPING FOR CURRENT_USER SERVER prod OPTIONS (user %L)', current_user);
    END $$;
    CREATE TABLE app.customer (id int PRIMARY KEY, name text);
    CREATE TABLE app.product (id int PRIMARY KEY, name text);
    CREATE TABLE app.orders (id int PRIMARY KEY, customer_id int REFERENCES app.customer,
                             product_id int REFERENCES app.product, note text);
    CREATE TABLE src.product (LIKE app.product INCLUDING ALL);
    CREATE TABLE src.customer (LIKE app.customer INCLUDING ALL);
    CREATE TABLE src.orders (LIKE app.orders INCLUDING ALL);
    INSERT INTO src.product VALUES (1, 'old'), (2, 'old');
    INSERT INTO src.customer VALUES (1, 'old'), (2, 'old'), (3, 'old');
    INSERT INTO src.orders VALUES (10, 1, 1, 'old'), (20, 2, 1, 'old'), (30, 3, 2, 'old');
    CREATE FUNCTION app.sync(VARIADIC ids int[]) RETURNS text LANGUAGE sql AS $$
        SELECT format('+%s ~%s -%s', sum(inserted), sum(updated), sum(deleted)) FROM lu.sync('customer', ids) $$;
    CREATE VIEW app.rows AS
    SELECT (SELECT string_agg(c::text, ' ' ORDER BY id) FROM app.customer AS c) AS customers,
           (SELECT string_agg(o::text, ' ' ORDER BY id) FROM app.orders AS o) AS orders,
           (SELECT string_agg(p::text, ' ' ORDER BY id) FROM app.product AS p) AS products;
    -- Waits while a session holds advisory lock 1.
    CREATE FUNCTION app.gate() RETURNS boolean LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock_shared(1); SELECT true $$;
}
setup { DO $$ BEGIN PERFORM lu.create_unit('customer', 'app.customer', 'prod', source_schema => 'src'); END $$; }

teardown
{
    SET client_min_messages = warning;
    DROP EXTENSION lu_population, postgres_fdw CASCADE;
    DROP SCHEMA app, src CASCADE;
}

session a
step a_begin { BEGIN; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM app.rows; END $$; }
step a_sync_1 { SELECT app.sync(1); }
step a_sync_2 { SELECT app.sync(2); }
step a_sync_1_2_3 { SELECT app.sync(1, 2, 3); }
step a_delete_1 { SELECT sum(deleted) FROM lu.delete_instance('customer', 1); }
step a_sync_product { SELECT sum(inserted) FROM lu.sync('product', 2); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_sync_1 { SELECT app.sync(1); }
step b_sync_2 { SELECT app.sync(2); }
step b_sync_3 { SELECT app.sync(3); }
step b_sync_3_2_1 { SELECT app.sync(3, 2, 1); }
step b_delete_3 { SELECT sum(deleted) FROM lu.delete_instance('customer', 3); }
step b_prune { SELECT sum(deleted) FROM lu.prune('customer'); }
step b_sync_product { SELECT sum(inserted) FROM lu.sync('product', 1); }
step b_refresh { SELECT sum(fetched) FROM lu.refresh('customer'); }

session c
step c_begin { BEGIN; }
step c_commit { COMMIT; }
step c_read { TABLE app.rows; }
step c_sync_2 { SELECT app.sync(2); }
step c_change_source {
    UPDATE src.customer SET name = 'new'; UPDATE src.orders SET note = 'new'; UPDATE src.product SET name = 'new';
}
step c_change_again { UPDATE src.product SET name = 'newest'; }
step c_move_order { UPDATE src.orders SET customer_id = 3 WHERE id = 10; }
step c_new_order { INSERT INTO src.orders VALUES (21, 2, 2, 'new'); }
step c_edit { UPDATE app.orders SET note = 'local' WHERE id = 10; }
step c_lock_customer { DO $$ BEGIN PERFORM FROM app.customer WHERE id = 1 FOR UPDATE; END $$; }
step c_add_review_table { CREATE TABLE app.review (order_id int REFERENCES app.orders ON DELETE CASCADE); }
step c_review { INSERT INTO app.review VALUES (10); }
step c_count_reviews { SELECT count(*) FROM app.review; }
step c_delete_product { DELETE FROM app.orders WHERE id = 30; DELETE FROM app.product WHERE id = 2; }
step c_add_column { ALTER TABLE app.orders ADD extra text DEFAULT 'extra'; }
step c_drop_orders { SET client_min_messages = warning; DROP TABLE app.orders CASCADE; }
step c_partition {
    CREATE TABLE app.visit (customer_id int, year int) PARTITION BY LIST (year);
    CREATE TABLE app.visit_1 PARTITION OF app.visit FOR VALUES IN (1);
    CREATE TABLE app.visit_2 (LIKE app.visit);
    CREATE TABLE src.visit AS SELECT 1 AS customer_id, 2 AS year;
}
step c_add_visits { DO $$ BEGIN PERFORM lu.add_population('customer', 'visit', 'app.visit', 'app.customer', ARRAY['customer_id'], ARRAY['id']); END $$; }
step c_attach { ALTER TABLE app.visit ATTACH PARTITION app.visit_2 FOR VALUES IN (2); }
step c_add_keyless {
    CREATE TABLE app.label (product_id int, label text);
    CREATE TABLE app.transfer (payer int, payee int, amount int);
    CREATE TABLE src.label AS SELECT 1 AS product_id, 'twice' AS label UNION ALL VALUES (1, 'twice'), (2, 'once');
    CREATE TABLE src.transfer AS SELECT 1 AS payer, 3 AS payee, 0 AS amount;
}
step c_add_labels {
    DO $$ BEGIN
        PERFORM lu.add_population('customer', 'label', 'app.label', 'app.product', ARRAY['product_id'], ARRAY['id'], owned => false);
    END $$;
}
step c_add_transfers {
    DO $$ BEGIN
        PERFORM lu.add_population('customer', role, 'app.transfer', 'app.customer', ARRAY[role], ARRAY['id'])
        FROM unnest(ARRAY['payer', 'payee']) AS role;
    END $$;
}
step c_add_notes {
    CREATE TABLE app.remark (name text, words text);
    CREATE TABLE src.remark AS SELECT 'old' AS name, 'for both' AS words;
}
step c_link_notes {
    DO $$ BEGIN PERFORM lu.add_population('customer', 'remark', 'app.remark', 'app.customer', ARRAY['name'], ARRAY['name']); END $$;
}
step c_read_notes { SELECT count(*) FROM app.remark; }
step c_add_product_unit {
    DO $$ BEGIN
        PERFORM lu.create_unit('product', 'app.product', 'prod', source_schema => 'src', discover => false);
        PERFORM lu.add_population('product', 'transfer', 'app.transfer', 'app.product', ARRAY['payer'], ARRAY['id']);
    END $$;
}
step c_many_labels { INSERT INTO src.label SELECT 1, n FROM generate_series(1, 20000) AS n; }
step c_own_transfers {
    TRUNCATE src.transfer;
    INSERT INTO src.transfer SELECT id, CASE WHEN n % 2 = 0 THEN id END, n FROM src.customer, generate_series(1, 500) AS n;
}
step c_read_keyless { SELECT (SELECT count(*) FROM app.label) AS labels, (SELECT count(*) FROM app.transfer) AS transfers; }
step c_close_gate {
    CREATE FUNCTION app.wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM app.gate(); RETURN NEW; END';
    CREATE TRIGGER wait BEFORE UPDATE ON app.orders FOR EACH ROW EXECUTE FUNCTION app.wait();
    ALTER TABLE app.orders ENABLE ALWAYS TRIGGER wait;
    DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$;
}
step c_open_gate { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

# Syncs of one instance take turns, and the second reads the source only when its turn comes.
permutation a_begin a_sync_1 b_sync_1 c_change_source a_commit c_read
permutation a_begin a_sync_1 b_sync_1 a_rollback c_read

# Other instances wait only for a row that both write.
permutation a_begin a_sync_1 b_sync_3 b_sync_2 a_commit c_read
permutation a_begin a_sync_1 b_sync_2 a_rollback c_read
permutation b_sync_1 c_change_source b_sync_1 a_begin a_sync_1 b_sync_2 a_commit

# So they do where the row has no key, be it referenced or owned by both.
permutation a_sync_1 c_add_keyless c_add_labels a_begin a_sync_1 b_sync_3 b_sync_2 a_commit c_read_keyless
permutation c_add_keyless c_add_transfers a_begin a_sync_1 b_sync_3 a_commit c_read_keyless
permutation c_add_keyless c_add_transfers a_begin a_sync_1 b_sync_3 a_rollback c_read_keyless
# Or where it is reached by a value that is no key, or by two units.
permutation c_add_notes c_link_notes a_begin a_sync_1 b_sync_3 a_commit c_read_notes
permutation a_sync_1 c_add_keyless c_add_transfers c_add_product_unit a_begin a_sync_1 b_sync_product a_commit c_read_keyless
# More such rows than there are locks, and many that no other instance could bring.
permutation a_sync_1 c_add_keyless c_add_labels c_many_labels a_begin a_sync_1 b_sync_2 a_commit c_read_keyless
permutation c_add_keyless c_add_transfers c_own_transfers a_begin a_sync_1 b_sync_3 a_commit c_read_keyless

# Overlapping lists in opposite order, both held up at the id in the middle.
permutation c_begin c_sync_2 a_sync_1_2_3 b_sync_3_2_1(a_sync_1_2_3) c_commit c_read

# An older source snapshot does not overwrite what a newer one wrote. The customer is locked before the product.
permutation a_sync_1 c_change_source c_begin c_lock_customer a_sync_1 c_change_again b_sync_2 c_commit c_read

# A reader neither waits for a sync that is half-way through its writes, nor sees them.
permutation a_sync_1 c_change_source c_close_gate a_sync_1 c_read c_open_gate c_read

# A local write waits for the sync, or the sync for it.
permutation a_sync_1 c_change_source a_begin a_sync_1 c_edit a_commit c_read
permutation a_sync_1 c_change_source c_begin c_edit a_sync_1 c_commit c_read
permutation a_sync_1 c_change_source a_repeatable c_edit a_sync_1 a_rollback

# A new local child keeps its parent, whether it comes just before the deletion or just after.
permutation c_add_review_table a_sync_1 c_move_order c_begin c_review a_sync_1 c_commit c_read c_count_reviews
permutation c_add_review_table a_sync_1 c_move_order a_repeatable c_review a_sync_1 a_rollback c_count_reviews
permutation c_add_review_table a_sync_1 c_move_order a_begin a_sync_1 c_review a_commit

# A referenced row that is deleted meanwhile is brought again.
permutation b_sync_3 c_new_order c_begin c_delete_product a_sync_2 c_commit c_read

# DDL and syncs wait for each other.
permutation a_sync_1 c_begin c_add_column a_sync_2 c_commit c_read
permutation a_begin a_sync_1 c_add_column a_commit a_sync_2 c_read
permutation a_sync_1 c_begin c_drop_orders a_sync_2 c_commit

# A sync does not know the rows of a partition that is attached while it runs.
permutation a_sync_1 c_partition c_add_visits c_change_source c_begin c_lock_customer a_sync_1 c_attach c_commit a_sync_1

# A refresh does not bring back an instance that is deleted while it waits.
permutation a_sync_1 a_sync_2 a_begin a_delete_1 b_refresh a_commit c_read

# A row that two instances own goes with the second of them, and stays for one whose first sync has found it here.
permutation c_add_keyless c_add_transfers a_sync_1 b_sync_3 a_begin a_delete_1 b_delete_3 a_commit c_read_keyless
permutation c_add_keyless c_add_transfers b_sync_3 a_begin a_sync_1 b_delete_3 a_commit c_read_keyless

# So does a row that is about to be pruned.
permutation c_add_keyless c_add_product_unit b_sync_3 b_delete_3 a_begin a_sync_product b_prune a_commit c_read
