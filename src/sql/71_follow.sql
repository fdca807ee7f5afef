
CREATE FUNCTION lu.start_follow(
    source text, publication text DEFAULT 'lu', unit text DEFAULT NULL, condition text DEFAULT NULL,
    on_missing text DEFAULT NULL, slot text DEFAULT NULL,
    schema text DEFAULT NULL, tables "any" DEFAULT NULL::text[], exclude "any" DEFAULT NULL::text[],
    source_schema text DEFAULT NULL, when_not_empty text DEFAULT NULL,
    schemas "any" DEFAULT NULL::text[], filters jsonb DEFAULT NULL, workers integer DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'lu_start_follow';
COMMENT ON FUNCTION lu.start_follow IS 'keep a unit or whole tables live from a source''s change feed, and return the job''s id';

CREATE FUNCTION lu.catch_up(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_catch_up';
COMMENT ON FUNCTION lu.catch_up IS 'wait until a follow has brought all that its source had committed before this call';

CREATE FUNCTION lu.end_follow(job bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_end_follow';
COMMENT ON FUNCTION lu.end_follow IS 'catch up, move the sequences to the source''s, release the slot, and end the follow';
