
CREATE FUNCTION lu.add_source(source text, uri text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_add_source';
COMMENT ON FUNCTION lu.add_source IS 'make or change a foreign server and your user mapping from a connection string';

CREATE FUNCTION lu.mysql_validator(options text[], catalog oid)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'lu_mysql_validator';
COMMENT ON FUNCTION lu.mysql_validator IS 'check the options of a server or user mapping of the wrapper lu_mysql';
CREATE FOREIGN DATA WRAPPER lu_mysql VALIDATOR lu.mysql_validator;
COMMENT ON FOREIGN DATA WRAPPER lu_mysql IS 'MySQL and MariaDB servers as sources';
