
-- A cluster is a PL/Proxy foreign server. PL/Proxy is optional, so the functions in its language are made on demand.
CREATE FUNCTION lu.enable_cluster(role regrole DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    proxy record;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_language WHERE lanname = 'plproxy') THEN
        RAISE 'PL/Proxy is not installed in this database'
        USING ERRCODE = 'undefined_object', HINT = 'Install its package, and run CREATE EXTENSION plproxy.';
    END IF;
    FOR proxy IN SELECT * FROM (VALUES
        ('lu.proxy_sync(cluster text, nodes integer[], unit text, ids text[], on_missing text, adopt boolean)',
         'SETOF lu.node_result',
         'SPLIT nodes, ids; RUN ON nodes; SELECT * FROM lu.sync_on_node(nodes, unit, ids, on_missing, adopt);'),
        ('lu.proxy_load(cluster text, nodes integer[], step text, call text, orders text[])', 'SETOF text',
         'SPLIT nodes, orders; RUN ON nodes; SELECT lu.load_on_node(step, call, orders);'),
        ('lu.proxy_run(cluster text, node integer, script text)', 'SETOF boolean',
         'RUN ON node; SELECT lu.run_on_node(script);'),
        ('lu.proxy_get(cluster text, node integer, unit text, id text, mode text, on_source_error text)', 'jsonb',
         'RUN ON node; SELECT lu.get(unit, id, mode, on_source_error);'),
        ('lu.proxy_start_batch(cluster text, node integer, unit text, ids text[], on_missing text, adopt boolean,
                               workers integer, chunk_size integer)', 'bigint',
         'RUN ON node; SELECT lu.start_batch(unit, ids, NULL, on_missing, adopt, workers, chunk_size);'),
        ('lu.proxy_refresh(cluster text, node integer, unit text, on_missing text, adopt boolean,
                           workers integer, chunk_size integer)', 'bigint',
         'RUN ON node; SELECT lu.refresh_on_node(unit, on_missing, adopt, workers, chunk_size);'),
        ('lu.proxy_control(cluster text, node integer, job bigint, command text)', 'text',
         'RUN ON node; SELECT lu.control_on_node(job, command);'),
        ('lu.proxy_jobs(cluster text, node integer)', 'SETOF jsonb',
         'RUN ON node; SELECT to_jsonb(j) FROM lu.jobs AS j;'),
        ('lu.proxy_job_items(cluster text, node integer, job_id bigint)',
         'TABLE (item text, state text, sqlstate text, error text)',
         'RUN ON node; SELECT * FROM lu.items_of_job(job_id);'),
        ('lu.proxy_instances(cluster text, node integer, unit_name text)',
         'TABLE (id text, synced_at timestamptz, definition_changed boolean)',
         'RUN ON node; SELECT i.id, i.synced_at, i.definition_changed FROM lu.instances AS i WHERE i.unit = unit_name;')
    ) AS proxies(signature, result, body) LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS %s LANGUAGE plproxy AS %L',
                       proxy.signature, proxy.result, 'CLUSTER lu.cluster_name(cluster); ' || proxy.body);
        EXECUTE format('ALTER FUNCTION %s DEPENDS ON EXTENSION lu_population', proxy.signature);
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', proxy.signature, 'internal: calls the nodes of a cluster');
        -- One of them runs any SQL on a node, as the mapped user.
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', proxy.signature);
        IF role IS NOT NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', proxy.signature, role);
        END IF;
    END LOOP;
END
$function$;
COMMENT ON FUNCTION lu.enable_cluster IS 'make this database a router, for superusers and the given role';
REVOKE ALL ON FUNCTION lu.enable_cluster FROM PUBLIC;

CREATE FUNCTION lu.cluster_name(cluster text) RETURNS text LANGUAGE sql IMMUTABLE RETURN cluster;
COMMENT ON FUNCTION lu.cluster_name IS 'internal: PL/Proxy takes the name of a cluster only from a function';

CREATE FUNCTION lu.cluster_partitions(cluster text) RETURNS TABLE (partition integer, node integer)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regproc('lu.proxy_sync') IS NULL THEN
        RAISE 'this database is not a router'
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Have a superuser call lu.enable_cluster().';
    ELSIF NOT has_function_privilege(to_regproc('lu.proxy_sync'), 'EXECUTE') THEN
        RAISE 'permission denied for cluster "%"', cluster USING ERRCODE = 'insufficient_privilege',
            HINT = format('Have a superuser call lu.enable_cluster(%L).', quote_ident(current_user));
    END IF;
    RETURN QUERY
        SELECT number, min(number) OVER (PARTITION BY option_value)
        FROM pg_foreign_server AS s JOIN pg_foreign_data_wrapper AS w ON w.oid = s.srvfdw,
             pg_options_to_table(s.srvoptions),
             CAST(substring(option_name FROM '^(?:p|partition_)(\d+)$') AS integer) AS number
        WHERE s.srvname = cluster AND w.fdwname = 'plproxy' AND number IS NOT NULL
        ORDER BY number;
    IF NOT FOUND THEN
        RAISE 'cluster "%" does not exist', cluster USING ERRCODE = 'undefined_object',
            HINT = 'Name a server of the wrapper plproxy that has the options p0, p1 and so on.';
    END IF;
END
$$;
COMMENT ON FUNCTION lu.cluster_partitions
IS 'list a cluster''s partitions; a node has the number of the first one with its connection string';

CREATE FUNCTION lu.hash_ids(unit text, ids "any") RETURNS TABLE (id text, hash bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_hash_ids';
COMMENT ON FUNCTION lu.hash_ids IS 'internal: each id in its one spelling, with the hash that routes it';

CREATE FUNCTION lu.cluster_route(cluster text, unit text, ids anycompatible) RETURNS TABLE (id text, node integer)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    nodes integer[] := ARRAY(SELECT p.node FROM lu.cluster_partitions(cluster) AS p);
BEGIN
    RETURN QUERY SELECT h.id, nodes[1 + h.hash % cardinality(nodes)] FROM lu.hash_ids(unit, ids) AS h;
END
$$;
COMMENT ON FUNCTION lu.cluster_route IS 'tell which node each id belongs on';

-- What runs on a node.

CREATE TYPE lu.node_result AS (
    node integer, instances bigint, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint,
    sqlstate text, error text);
COMMENT ON TYPE lu.node_result IS 'what lu.cluster_sync did on one node, or why it could not';

-- An error that reached PL/Proxy would make it cancel the other nodes' work. OTHERS leaves out a sync_timeout.
CREATE FUNCTION lu.sync_on_node(nodes integer[], unit text, ids text[], on_missing text, adopt boolean)
RETURNS lu.node_result LANGUAGE plpgsql AS $$
DECLARE
    result lu.node_result;
BEGIN
    SELECT nodes[1], cardinality(ids), sum(fetched), sum(inserted), sum(updated), sum(deleted), sum(unchanged)
    INTO result FROM lu.sync(unit, ids, on_missing, adopt);
    RETURN result;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    RETURN ROW(nodes[1], cardinality(ids), NULL, NULL, NULL, NULL, NULL, SQLSTATE, SQLERRM)::lu.node_result;
END
$$;
COMMENT ON FUNCTION lu.sync_on_node IS 'internal: one node''s part of lu.cluster_sync';

CREATE FUNCTION lu.refresh_on_node(unit text, on_missing text, adopt boolean, workers integer, chunk_size integer)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN lu.start_batch(unit, on_missing => on_missing, adopt => adopt, workers => workers, chunk_size => chunk_size);
END
$$;
COMMENT ON FUNCTION lu.refresh_on_node IS 'internal: one node''s part of lu.cluster_start_batch without ids';

CREATE FUNCTION lu.run_on_node(script text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE script;
    RETURN true;
END
$$;
COMMENT ON FUNCTION lu.run_on_node IS 'internal: one node''s part of lu.cluster_copy_unit';

CREATE FUNCTION lu.control_on_node(job bigint, command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CASE lower(trim(command))
        WHEN 'wait' THEN PERFORM lu.wait_for_job(job);
        WHEN 'pause' THEN PERFORM lu.pause_job(job);
        WHEN 'resume' THEN PERFORM lu.resume_job(job);
        WHEN 'cancel' THEN PERFORM lu.cancel_job(job);
        WHEN 'retry' THEN PERFORM lu.retry_job(job);
        WHEN 'drop' THEN PERFORM lu.drop_job(job);
        ELSE RAISE 'invalid value "%" for command', command USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Choose wait, pause, resume, cancel, retry or drop.';
    END CASE;
    RETURN (SELECT s.state FROM lu.summarize_job(job) AS s);
END
$$;
COMMENT ON FUNCTION lu.control_on_node IS 'internal: a node''s part of lu.cluster_control_job';

-- What runs on the router. Each node commits by itself.

CREATE FUNCTION lu.node_failed(node integer, error text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'the call failed on node %', node USING DETAIL = error, HINT = 'It is safe to repeat it.';
    RETURN error;
END
$$;
COMMENT ON FUNCTION lu.node_failed IS 'internal: warns a caller who does not read the result';

CREATE FUNCTION lu.cluster_copy_unit(cluster text, unit text) RETURNS TABLE (node integer, sqlstate text, error text)
LANGUAGE plpgsql AS $$
DECLARE
    script text := lu.export_unit(unit);
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        BEGIN
            RETURN QUERY SELECT node, NULL, NULL FROM lu.proxy_run(cluster, node, script);
        EXCEPTION WHEN OTHERS THEN
            RETURN QUERY SELECT node, SQLSTATE, lu.node_failed(node, SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_copy_unit IS 'give every node this database''s definition of a unit';

CREATE FUNCTION lu.cluster_sync(
    cluster text, unit text, ids anycompatible, on_missing text DEFAULT 'error', adopt boolean DEFAULT false)
RETURNS SETOF lu.node_result LANGUAGE plpgsql AS $$
DECLARE
    nodes integer[];
    texts text[];
    results lu.node_result[];
    share record;
BEGIN
    SELECT array_agg(node), array_agg(id) INTO nodes, texts FROM lu.cluster_route(cluster, unit, ids);
    IF nodes IS NULL THEN
        RETURN;
    END IF;
    BEGIN
        results := ARRAY(SELECT r FROM lu.proxy_sync(cluster, nodes, unit, texts, on_missing, adopt) AS r);
    EXCEPTION WHEN OTHERS THEN
        -- One node that cannot be reached fails the whole fan-out. The others then get their turn one by one.
        FOR share IN SELECT node, array_agg(node) AS its_nodes, array_agg(id) AS its_ids
                     FROM unnest(nodes, texts) AS routed(node, id) GROUP BY node LOOP
            BEGIN
                results := results || ARRAY(
                    SELECT r FROM lu.proxy_sync(cluster, share.its_nodes, unit, share.its_ids, on_missing, adopt) AS r);
            EXCEPTION WHEN OTHERS THEN
                results := results || ROW(share.node, cardinality(share.its_ids), NULL, NULL, NULL, NULL, NULL,
                                          SQLSTATE, SQLERRM)::lu.node_result;
            END;
        END LOOP;
    END;
    PERFORM lu.node_failed(node, error) FROM unnest(results) WHERE error IS NOT NULL;
    RETURN QUERY SELECT * FROM unnest(results) ORDER BY node;
END
$$;
COMMENT ON FUNCTION lu.cluster_sync IS 'sync each id on its own node, with the nodes in parallel';

CREATE FUNCTION lu.cluster_get(
    cluster text, unit text, id anycompatible, mode text DEFAULT 'on', on_source_error text DEFAULT 'error')
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    route record;
BEGIN
    SELECT count(*) AS ids, min(r.id) AS id, min(r.node) AS node INTO route FROM lu.cluster_route(cluster, unit, id) AS r;
    IF route.ids <> 1 THEN
        RAISE 'lu.cluster_get takes one id' USING ERRCODE = 'invalid_parameter_value', HINT = 'Call it for each.';
    END IF;
    RETURN lu.proxy_get(cluster, route.node, unit, route.id, mode, on_source_error);
END
$$;
COMMENT ON FUNCTION lu.cluster_get IS 'return an instance from its node as one document, after syncing what is due';

CREATE FUNCTION lu.cluster_start_batch(
    cluster text, unit text, ids anycompatible DEFAULT 'none'::lu.no_ids, on_missing text DEFAULT 'error',
    adopt boolean DEFAULT false, workers integer DEFAULT 2, chunk_size integer DEFAULT 500)
RETURNS TABLE (node integer, job bigint, sqlstate text, error text) LANGUAGE plpgsql AS $$
DECLARE
    shares refcursor;
    share text[];
BEGIN
    IF pg_typeof(ids) = 'lu.no_ids'::regtype AND ids IS NOT NULL THEN
        OPEN shares FOR SELECT DISTINCT p.node, NULL::text[] FROM lu.cluster_partitions(cluster) AS p ORDER BY 1;
    ELSE
        OPEN shares FOR SELECT r.node, array_agg(r.id) FROM lu.cluster_route(cluster, unit, ids) AS r GROUP BY 1 ORDER BY 1;
    END IF;
    LOOP
        FETCH shares INTO node, share;
        EXIT WHEN NOT FOUND;
        BEGIN
            RETURN QUERY SELECT node, CASE
                WHEN share IS NULL THEN lu.proxy_refresh(cluster, node, unit, on_missing, adopt, workers, chunk_size)
                ELSE lu.proxy_start_batch(cluster, node, unit, share, on_missing, adopt, workers, chunk_size)
            END, NULL, NULL;
        EXCEPTION WHEN OTHERS THEN
            RETURN QUERY SELECT node, NULL::bigint, SQLSTATE, lu.node_failed(node, SQLERRM);
        END;
    END LOOP;
    CLOSE shares;
END
$$;
COMMENT ON FUNCTION lu.cluster_start_batch IS 'start a batch on each node, for its share of the ids or all that it stores';

CREATE FUNCTION lu.check_node(cluster text, node integer) RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM lu.cluster_partitions(cluster) AS p WHERE p.node = check_node.node) THEN
        RAISE 'cluster "%" has no node %', cluster, node
        USING ERRCODE = 'undefined_object', HINT = 'lu.cluster_partitions lists its nodes.';
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION lu.check_node IS 'internal: PL/Proxy would take any number for some node';

CREATE FUNCTION lu.cluster_control_job(cluster text, node integer, job bigint, command text)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lu.check_node(cluster, node);
    RETURN lu.proxy_control(cluster, node, job, command);
END
$$;
COMMENT ON FUNCTION lu.cluster_control_job
IS 'wait for, pause, resume, cancel, retry or drop a node''s job, and return its state';

CREATE FUNCTION lu.cluster_jobs(cluster text)
RETURNS TABLE (node integer, job bigint, kind text, subject text, state text, total bigint, done bigint, failed bigint,
               remaining bigint, rate numeric, time_left interval, started_at timestamptz, reason text)
LANGUAGE plpgsql AS $$
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        BEGIN
            RETURN QUERY SELECT node, j.job, j.kind, j.subject, j.state, j.total, j.done, j.failed, j.remaining, j.rate,
                                j.time_left, j.started_at, j.reason
            FROM lu.proxy_jobs(cluster, node) AS summary,
                 jsonb_populate_record(NULL::lu.job_summary, summary - 'owner') AS j ORDER BY j.job;
        EXCEPTION WHEN OTHERS THEN
            state := 'unreachable';
            reason := SQLERRM;
            RETURN NEXT;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_jobs IS 'list the jobs of every node';

CREATE FUNCTION lu.cluster_job_items(cluster text, node integer, job bigint)
RETURNS TABLE (item text, state text, sqlstate text, error text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lu.check_node(cluster, node);
    RETURN QUERY SELECT * FROM lu.proxy_job_items(cluster, node, job);
END
$$;
COMMENT ON FUNCTION lu.cluster_job_items IS 'list the items of a node''s job';

CREATE FUNCTION lu.cluster_instances(cluster text, unit text)
RETURNS TABLE (node integer, id text, synced_at timestamptz, definition_changed boolean) LANGUAGE plpgsql AS $$
DECLARE
    unit_name text := lu.unit_name(unit);
BEGIN
    FOR node IN SELECT DISTINCT p.node FROM lu.cluster_partitions(cluster) AS p ORDER BY 1 LOOP
        RETURN QUERY SELECT node, i.* FROM lu.proxy_instances(cluster, node, unit_name) AS i;
    END LOOP;
END
$$;
COMMENT ON FUNCTION lu.cluster_instances IS 'list the stored instances of a unit on every node';

CREATE FUNCTION lu.unit_name(unit text) RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_unit_name';
COMMENT ON FUNCTION lu.unit_name IS 'internal: the real name of a unit, from its name as people type it';
