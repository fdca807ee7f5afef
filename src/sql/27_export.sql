
CREATE TYPE lu.population_spec AS (
    population text, target text, exec_order integer, parent text, columns text[], parent_columns text[], owned boolean,
    enabled boolean, mode text, local boolean, source text, source_schema text, source_table text, filter text,
    source_filter text, query text);
COMMENT ON TYPE lu.population_spec IS 'one population, for lu.define_unit';

CREATE FUNCTION lu.population(
    population text, target text, exec_order integer DEFAULT 1, parent text DEFAULT NULL, columns text[] DEFAULT NULL,
    parent_columns text[] DEFAULT NULL, owned boolean DEFAULT true, enabled boolean DEFAULT true,
    mode text DEFAULT 'upsert', local boolean DEFAULT false, source text DEFAULT NULL, source_schema text DEFAULT NULL,
    source_table text DEFAULT NULL, filter text DEFAULT NULL, source_filter text DEFAULT NULL, query text DEFAULT NULL)
RETURNS lu.population_spec LANGUAGE sql IMMUTABLE
RETURN ROW(population, target, exec_order, parent, columns, parent_columns, owned, enabled, mode, local, source,
           source_schema, source_table, filter, source_filter, query)::lu.population_spec;
COMMENT ON FUNCTION lu.population IS 'describe one population, for lu.define_unit';

CREATE TYPE lu.table_rule_spec AS (target text, source_filter text, owning_key text[], whole boolean);
COMMENT ON TYPE lu.table_rule_spec IS 'the rules for one table, for lu.define_unit';

CREATE FUNCTION lu.table_rule(
    target text, source_filter text DEFAULT NULL, owning_key text[] DEFAULT NULL, whole boolean DEFAULT false)
RETURNS lu.table_rule_spec LANGUAGE sql IMMUTABLE
RETURN ROW(target, source_filter, owning_key, whole)::lu.table_rule_spec;
COMMENT ON FUNCTION lu.table_rule IS 'describe the rules for one table, for lu.define_unit';

CREATE FUNCTION lu.define_unit(
    unit text, root text, id_column text, source text, populations lu.population_spec[],
    source_schema text DEFAULT NULL, search_path text DEFAULT NULL, runners text[] DEFAULT NULL,
    dropped_links lu.population_spec[] DEFAULT NULL, table_rules lu.table_rule_spec[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_define_unit';
COMMENT ON FUNCTION lu.define_unit IS 'create a unit, or change it, to have exactly these populations and runners';

CREATE FUNCTION lu.export_unit(unit text) RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'lu_export_unit';
COMMENT ON FUNCTION lu.export_unit IS 'return a SQL script that recreates a unit';
