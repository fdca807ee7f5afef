
CREATE TABLE lu.excluded_pattern (
    unit    text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    pattern text COLLATE "C",
    PRIMARY KEY (unit, pattern)
);
COMMENT ON TABLE lu.excluded_pattern IS 'internal: the patterns that each unit excludes; read lu.units instead';

CREATE TABLE lu.table_rule_definition (
    unit          text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    target        regclass,
    source_filter text,
    owning_key    text[] NOT NULL,
    whole         boolean NOT NULL,
    PRIMARY KEY (unit, target)
);
COMMENT ON TABLE lu.table_rule_definition IS 'internal: the units'' rules for single tables; read lu.table_rules instead';

CREATE VIEW lu.table_rules WITH (security_invoker) AS
SELECT unit, target, source_filter, nullif(owning_key, '{}') AS owning_key, whole FROM lu.table_rule_definition;
COMMENT ON VIEW lu.table_rules IS 'the tables that a unit filters, owns by one key or keeps whole';
GRANT SELECT ON lu.table_rules TO PUBLIC;

-- An argument that takes names, patterns and regclass values, alone or in an array. Unlike "any", it also gives a type
-- to a parameter that has none, which is how many drivers send arrays.
CREATE TYPE lu.name_list;
CREATE FUNCTION lu.name_list_in(cstring) RETURNS lu.name_list LANGUAGE internal IMMUTABLE STRICT AS 'textin';
COMMENT ON FUNCTION lu.name_list_in IS 'internal: the input function of lu.name_list';
CREATE FUNCTION lu.name_list_out(lu.name_list) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
COMMENT ON FUNCTION lu.name_list_out IS 'internal: the output function of lu.name_list';
CREATE TYPE lu.name_list (INPUT = lu.name_list_in, OUTPUT = lu.name_list_out, LIKE = text);
COMMENT ON TYPE lu.name_list IS 'one name or an array of names, as an argument';
DO $$
DECLARE
    given regtype;
BEGIN
    FOREACH given IN ARRAY '{text, varchar, name, regclass, oid, text[], varchar[], name[], regclass[], oid[],
                             smallint[], integer[], bigint[]}'::regtype[] LOOP
        EXECUTE format('CREATE CAST (%s AS lu.name_list) WITH INOUT AS IMPLICIT', given);
        EXECUTE format('COMMENT ON CAST (%s AS lu.name_list) IS %L', given, 'lets it be given as a list of names');
    END LOOP;
END
$$;

CREATE FUNCTION lu.filter_table(unit text, target anycompatible, source_filter text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'lu_filter_table';
COMMENT ON FUNCTION lu.filter_table IS 'limit the owned rows of a table, by whichever link they come; NULL removes the filter';

CREATE FUNCTION lu.choose_owner(unit text, target anycompatible, columns lu.name_list)
RETURNS TABLE (exec_order integer, parallel_group integer, population text, target regclass, parent regclass,
               link text, owned boolean, source text, enabled boolean, other_owners text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'lu_choose_owner';
COMMENT ON FUNCTION lu.choose_owner IS 'let only one of a table''s keys own its rows, and return the plan';
