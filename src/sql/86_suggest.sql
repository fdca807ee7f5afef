CREATE FUNCTION lu.suggest_keys(source text)
RETURNS TABLE (target regclass, columns text[], parent regclass, filter text, confidence numeric, statement text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'lu_suggest_keys';
COMMENT ON FUNCTION lu.suggest_keys IS 'list the keys that a source''s names and values suggest, and that are not declared';

CREATE FUNCTION lu.suggest_masks(source text, unit text DEFAULT NULL)
RETURNS TABLE (target regclass, "column" text, method text, reason text, statement text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'lu_suggest_masks';
COMMENT ON FUNCTION lu.suggest_masks IS 'list the columns that seem to hold personal data in a source, and have no mask';

CREATE FUNCTION lu.find_leaks(source text)
RETURNS TABLE (target regclass, "column" text, rows bigint, copied_from text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'lu_find_leaks';
COMMENT ON FUNCTION lu.find_leaks IS 'count the stored rows that hold a source''s raw value of a column that is masked';

