\echo Use "CREATE EXTENSION lu_population" to load this file. \quit

GRANT USAGE ON SCHEMA lu TO PUBLIC;

-- Only the extension's functions write these tables. Everybody may read them, or pg_dump would fail for a database's
-- owner. A unit has no owner column: it belongs to the owner of its instance table, so it follows REASSIGN OWNED.
CREATE TABLE lu.unit_definition (
    name               text COLLATE "C" PRIMARY KEY,
    instance_table     regclass NOT NULL,
    runners            regrole[] NOT NULL,
    root               regclass NOT NULL,
    id_column          text NOT NULL,
    source             text NOT NULL,
    source_schema      text,
    excluded           regclass[] NOT NULL,
    search_path        text NOT NULL,
    fire_triggers      boolean NOT NULL,
    allow_row_security boolean NOT NULL,
    sync_method        text NOT NULL,
    max_age            interval NOT NULL,
    decision           text,
    sync_timeout       interval NOT NULL,
    revision           bigint NOT NULL,
    last_population_id integer NOT NULL
);
COMMENT ON TABLE lu.unit_definition IS 'internal: the units; read lu.units instead';

CREATE TABLE lu.population_definition (
    unit            text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    id              integer,
    name            text COLLATE "C" NOT NULL,
    target          regclass NOT NULL,
    parent          regclass,
    columns         text[] NOT NULL,
    parent_columns  text[] NOT NULL,
    owned           boolean NOT NULL,
    source          text,
    source_schema   text,
    source_table    text,
    filter          text,
    source_filter   text,
    query           text,
    local           boolean NOT NULL,
    mode            text NOT NULL,
    exec_order      integer NOT NULL,
    enabled         boolean NOT NULL,
    sync_method     text,
    max_age         interval NOT NULL,
    decision        text,
    linked_revision bigint NOT NULL,
    PRIMARY KEY (unit, id)
);
CREATE INDEX ON lu.population_definition (target);
COMMENT ON TABLE lu.population_definition IS 'internal: the populations; read lu.populations instead';

CREATE TABLE lu.discovered_link (
    unit           text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    target         regclass,
    parent         regclass,
    columns        text[],
    parent_columns text[],
    PRIMARY KEY (unit, target, parent, columns, parent_columns)
);
COMMENT ON TABLE lu.discovered_link IS 'internal: the links that discovery has made, and will not make again';

CREATE TABLE lu.copied_columns (
    unit           text COLLATE "C" NOT NULL REFERENCES lu.unit_definition ON DELETE CASCADE,
    target         regclass NOT NULL,
    origin         text NOT NULL,
    columns        text[] NOT NULL,
    source_columns text[] NOT NULL
);
CREATE INDEX ON lu.copied_columns (unit);
ALTER TABLE lu.copied_columns REPLICA IDENTITY FULL;
COMMENT ON TABLE lu.copied_columns IS 'internal: the columns that each unit has copied, so that it notices drift';

CREATE TABLE lu.skipped_column_definition (
    target      regclass,
    column_name text COLLATE "C",
    fill        text,
    search_path text NOT NULL,
    PRIMARY KEY (target, column_name)
);
COMMENT ON TABLE lu.skipped_column_definition IS 'internal: the skipped columns; read lu.skipped_columns instead';
