
CREATE FUNCTION lu.cluster_load(
    cluster text, source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[],
    exclude "any" DEFAULT NULL::text[], source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error',
    workers integer DEFAULT NULL, slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000,
    chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL,
    distribute jsonb DEFAULT NULL, replicate_below "any" DEFAULT '4 GB'::text)
RETURNS TABLE (node integer, target regclass, distribution text, rows bigint, sqlstate text, error text)
LANGUAGE c ROWS 40 AS 'MODULE_PATHNAME', 'lu_cluster_load';
COMMENT ON FUNCTION lu.cluster_load IS 'spread whole tables over the nodes, each of which reads its share from one snapshot';

CREATE FUNCTION lu.cluster_load_plan(
    cluster text, source text, schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[],
    exclude "any" DEFAULT NULL::text[], source_schema text DEFAULT NULL, when_not_empty text DEFAULT 'error',
    workers integer DEFAULT NULL, slices integer DEFAULT NULL, min_slice_rows bigint DEFAULT 100000,
    chunk_rows integer DEFAULT 10000, exact_counts boolean DEFAULT false,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, snapshot text DEFAULT NULL,
    distribute jsonb DEFAULT NULL, replicate_below "any" DEFAULT '4 GB'::text)
RETURNS TABLE (target regclass, distribution text, columns text[], parent regclass, bytes bigint, reason text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_cluster_load_plan';
COMMENT ON FUNCTION lu.cluster_load_plan IS 'show how lu.cluster_load would spread each table, and why';

CREATE TABLE lu.node_load (
    call     uuid PRIMARY KEY,
    begun_at timestamptz NOT NULL,
    pad      text NOT NULL,
    outcome  text
);
COMMENT ON TABLE lu.node_load IS 'internal: the outcome of this node''s loads, until their router fetches it; never dumped';

CREATE FUNCTION lu.load_on_node(step text, call text, orders text[]) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_load_on_node';
COMMENT ON FUNCTION lu.load_on_node IS 'internal: one node''s part of lu.cluster_load';
