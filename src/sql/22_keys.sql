
CREATE TABLE lu.key_definition (
    target         regclass,
    columns        text[],
    parent         regclass,
    parent_columns text[],
    filter         text,
    owned          boolean NOT NULL,
    PRIMARY KEY (target, columns, parent, parent_columns, filter)
);
CREATE INDEX ON lu.key_definition (parent);
COMMENT ON TABLE lu.key_definition IS 'internal: the declared keys; read lu.keys instead';

CREATE VIEW lu.keys WITH (security_invoker) AS
SELECT target, columns, parent, parent_columns,
       nullif(filter, '') AS filter, owned
FROM lu.key_definition;
COMMENT ON VIEW lu.keys IS 'the foreign keys that only the application knows';
GRANT SELECT ON lu.keys TO PUBLIC;

CREATE FUNCTION lu.declare_key(
    target anycompatible, columns lu.name_list, parent lu.name_list, parent_columns lu.name_list DEFAULT NULL,
    filter text DEFAULT NULL, owned boolean DEFAULT true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_declare_key';
COMMENT ON FUNCTION lu.declare_key IS 'record a foreign key that only the application knows';

CREATE FUNCTION lu.drop_key(
    target anycompatible, columns lu.name_list, parent lu.name_list DEFAULT NULL, parent_columns lu.name_list DEFAULT NULL,
    filter text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_drop_key';
COMMENT ON FUNCTION lu.drop_key IS 'remove declared keys, and the populations that discovery made along them';
