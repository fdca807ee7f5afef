-- We are on the router. It and both nodes have the extension and a server prod. Only it has the shop's empty tables.
CREATE EXTENSION plproxy;
SELECT lu.enable_cluster();
CREATE SERVER shop FOREIGN DATA WRAPPER plproxy OPTIONS (p0 :'node0', p1 :'node1');
CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (user 'postgres');
--
-- 1. Plan a load across the nodes. A customer's rows go with it, and the small tables go everywhere.
SELECT target, distribution, reason FROM lu.cluster_load_plan('shop', 'prod', distribute => '{"customer": "customer_id"}');
-- 2. Run it. Each node creates the tables, and reads its share from one snapshot of the source.
SELECT * FROM lu.cluster_load('shop', 'prod', distribute => '{"customer": "customer_id"}');
-- 3. Define a unit here, and copy the definition to every node.
SELECT exec_order, population FROM lu.create_unit('customer', 'public.customer', source => 'prod');
SELECT * FROM lu.cluster_copy_unit('shop', 'customer');
-- 4. Sync some customers, each on its own node, with the nodes in parallel. The load has put them there.
SELECT * FROM lu.cluster_sync('shop', 'customer', ARRAY[1, 2, 3, 4, 42]);
SELECT node, id FROM lu.cluster_instances('shop', 'customer');
-- 5. Get one from its node. Any spelling of the id finds it.
SELECT left(lu.cluster_get('shop', 'customer', '042')::text, 100) AS document;
-- 6. Start a background batch on each node for all the source's customers, and wait for them.
SELECT node, job, lu.cluster_control_job('shop', node, job, 'wait') AS state
FROM lu.cluster_start_batch('shop', 'customer', lu.source_ids('customer'));
SELECT node, job, state, total, done, failed FROM lu.cluster_jobs('shop');
SELECT node, count(*) FROM lu.cluster_instances('shop', 'customer') GROUP BY node ORDER BY node;
