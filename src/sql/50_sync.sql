
-- Each function that takes ids has a twin for text, which a quoted literal and a parameter of no type resolve to.
CREATE FUNCTION lu.sync(
    unit text, ids "any", on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, "any", text, boolean, boolean, bigint) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.sync(
    unit text, ids text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_sync';
COMMENT ON FUNCTION lu.sync(text, text, text, boolean, boolean, bigint) IS 'make the given instances equal to the source''s';

CREATE FUNCTION lu.refresh(
    unit text, on_missing text DEFAULT 'error', adopt boolean DEFAULT false, dry_run boolean DEFAULT false,
    max_rows bigint DEFAULT NULL)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_refresh';
COMMENT ON FUNCTION lu.refresh IS 'sync every stored instance';

CREATE FUNCTION lu.delete_instance(unit text, ids "any")
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_delete_instance';
COMMENT ON FUNCTION lu.delete_instance(text, "any") IS 'remove stored instances and the rows that they own';

CREATE FUNCTION lu.delete_instance(unit text, ids text)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_delete_instance';
COMMENT ON FUNCTION lu.delete_instance(text, text) IS 'remove stored instances and the rows that they own';

CREATE FUNCTION lu.prune(unit text, dry_run boolean DEFAULT false)
RETURNS TABLE (target regclass, fetched bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_prune';
COMMENT ON FUNCTION lu.prune IS 'remove the rows that a sync brought and that nothing needs any more';

CREATE FUNCTION lu.source_ids(
    unit text, condition text DEFAULT NULL, max_count bigint DEFAULT NULL, percent double precision DEFAULT NULL,
    seed bigint DEFAULT NULL)
RETURNS text[] LANGUAGE c AS 'MODULE_PATHNAME', 'lu_source_ids';
COMMENT ON FUNCTION lu.source_ids IS 'list the ids of the source''s root rows that match a condition';

CREATE FUNCTION lu.mask_id(unit text, id anycompatible)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'lu_mask_id';
COMMENT ON FUNCTION lu.mask_id IS 'give the masked id under which an instance of the source is stored';

CREATE FUNCTION lu.unmask_id(unit text, id anycompatible)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'lu_unmask_id';
COMMENT ON FUNCTION lu.unmask_id IS 'give the id that a stored instance has on the source';
