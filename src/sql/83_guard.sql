
CREATE TABLE lu.guard_definition (
    target  regclass PRIMARY KEY,
    known   text[] NOT NULL,
    allowed text[] NOT NULL
);
COMMENT ON TABLE lu.guard_definition IS 'internal: the columns that pass beside a mask; read lu.allowed_columns instead';

CREATE FUNCTION lu.start_missing_guards() RETURNS void LANGUAGE sql
SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE unguarded(relation) AS (
        SELECT target::oid FROM lu.masked_column_definition EXCEPT SELECT target::oid FROM lu.guard_definition
        UNION SELECT inhrelid FROM unguarded JOIN pg_inherits ON inhparent = relation)
    INSERT INTO lu.guard_definition
    SELECT oid, ARRAY(SELECT attname::text FROM pg_attribute
                      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY 1), '{}'
    FROM unguarded JOIN pg_class AS c ON c.oid = relation
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND NOT relispartition
    ON CONFLICT DO NOTHING;
$$;
COMMENT ON FUNCTION lu.start_missing_guards IS 'internal: guards the tables that version 0.1.0 masked, as they are now';

CREATE VIEW lu.allowed_columns WITH (security_invoker) AS
SELECT target, column_name FROM lu.guard_definition, unnest(allowed) AS column_name;
COMMENT ON VIEW lu.allowed_columns IS 'the columns that were allowed to be copied as they are, beside a mask';
GRANT SELECT ON lu.allowed_columns TO PUBLIC;

CREATE FUNCTION lu.allow_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_allow_column';
COMMENT ON FUNCTION lu.allow_column IS 'let a new column or a tsvector of a masked table be copied as it is';

CREATE FUNCTION lu.disallow_column(target anycompatible, "column" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_disallow_column';
COMMENT ON FUNCTION lu.disallow_column IS 'make a column of a masked table stop syncs and loads, as a new one does';

CREATE FUNCTION lu.guard_table(target anycompatible, columns text[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_guard_table';
COMMENT ON FUNCTION lu.guard_table IS 'say which columns of a masked table are not new; by default all that it has';

CREATE FUNCTION lu.set_masking_key(secret text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_set_masking_key';
COMMENT ON FUNCTION lu.set_masking_key IS 'derive the keys of all masks from a secret, so that databases mask alike';

CREATE FUNCTION lu.export_rules() RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_export_rules';
COMMENT ON FUNCTION lu.export_rules IS 'return a SQL script with the rules of the tables that are in no unit';
