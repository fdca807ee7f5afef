CREATE TABLE lu.environment_definition (
    unit          text COLLATE "C" REFERENCES lu.unit_definition ON DELETE CASCADE,
    name          text COLLATE "C",
    server        text NOT NULL,
    identity      text NOT NULL,
    other_servers text[] NOT NULL,
    PRIMARY KEY (unit, name)
);
COMMENT ON TABLE lu.environment_definition IS 'internal: the environments; read lu.environments instead';

CREATE TABLE lu.task_tables (
    unit             text COLLATE "C" PRIMARY KEY REFERENCES lu.unit_definition ON DELETE CASCADE,
    instance_table   regclass NOT NULL,
    placements       regclass NOT NULL,
    versions         regclass NOT NULL,
    history          regclass NOT NULL,
    versioned_tables regclass[] NOT NULL DEFAULT '{}',
    deliveries       regclass,
    copies           regclass
);
COMMENT ON TABLE lu.task_tables IS 'internal: where each unit keeps its reservations, versions and past tasks';

CREATE FUNCTION lu.tie_task_tables() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'lu_tie_task_tables';
COMMENT ON FUNCTION lu.tie_task_tables IS 'internal: makes a unit''s task tables go with it, also after a restore';
-- It fires for a unit that is being dropped too, because pg_upgrade forgets the ties.
CREATE TRIGGER tie AFTER INSERT OR DELETE ON lu.task_tables FOR EACH ROW EXECUTE FUNCTION lu.tie_task_tables();
COMMENT ON TRIGGER tie ON lu.task_tables IS 'makes a unit''s task tables go with it, also after a restore';

CREATE TABLE lu.match_definition (
    target  regclass PRIMARY KEY,
    columns text[] NOT NULL
);
COMMENT ON TABLE lu.match_definition IS 'internal: the match columns of referenced tables; read lu.matches instead';

CREATE TABLE lu.masked_column_definition (
    target      regclass,
    column_name text COLLATE "C",
    method      text NOT NULL,
    value       text,
    is_unique   boolean NOT NULL,
    key_name    text COLLATE "C" NOT NULL,
    path        text COLLATE "C" NOT NULL DEFAULT '',  -- empty for the whole column
    PRIMARY KEY (target, column_name, path)
);
COMMENT ON TABLE lu.masked_column_definition IS 'internal: the masks; read lu.masked_columns instead';

-- A mask's key is derived from this one and its key_name. The first mask makes it, so a restore finds it empty.
CREATE TABLE lu.masking_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key      text NOT NULL
);
COMMENT ON TABLE lu.masking_key IS 'internal: the secret of the masks, which only the database''s owner may read';
