-- Which rows a sync or a load brought, by fingerprints of their keys. src/write/provenance.hpp has the rules.
CREATE TABLE lu.provenance (
    target   regclass NOT NULL,
    kind     "char" NOT NULL,
    highest  bigint NOT NULL,
    lowest   bigint NOT NULL,
    noted_at bigint NOT NULL,
    ranges   bytea NOT NULL,
    next_oid oid NOT NULL
) USING heap;
CREATE INDEX provenance_by_fingerprint ON lu.provenance (target, kind, highest, lowest);
ALTER TABLE lu.provenance REPLICA IDENTITY FULL;
COMMENT ON TABLE lu.provenance IS 'internal: which rows were copied here, which only the database''s owner may read';

CREATE FUNCTION lu.follow_rewrites() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_rewrites';
COMMENT ON FUNCTION lu.follow_rewrites IS 'internal: keeps the provenance of a table that is rewritten';
CREATE EVENT TRIGGER lu_follow_rewrites ON table_rewrite EXECUTE FUNCTION lu.follow_rewrites();
ALTER EVENT TRIGGER lu_follow_rewrites ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_rewrites IS 'keeps what lu_population knows of the rows of a table that is rewritten';

CREATE FUNCTION lu.follow_columns() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_follow_columns';
COMMENT ON FUNCTION lu.follow_columns IS 'internal: keeps the provenance of rows without a key whose columns change';
CREATE EVENT TRIGGER lu_follow_columns ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION lu.follow_columns();
ALTER EVENT TRIGGER lu_follow_columns ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER lu_follow_columns IS 'keeps what lu_population knows of rows without a key whose columns change';
