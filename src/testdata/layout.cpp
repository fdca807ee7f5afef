#include "testdata/layout.hpp"

namespace lu::testdata {
namespace {

// By name in the catalogs, since to_regclass would fail for a schema that the role may not use.
constexpr std::string_view unit_tables_sql = R"(
    WITH unit AS (
      SELECT w.number - 1 AS number, c.oid, c.relkind
      FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w(schema, name, number)
      JOIN pg_namespace n ON n.nspname = w.schema
      JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name AND c.relkind IN ('r', 'p')))";

constexpr std::string_view columns_sql = R"(
    SELECT number, relkind = 'p', has_any_column_privilege(unit.oid, 'INSERT'), attname,
           (WITH RECURSIVE chain AS (
              SELECT oid, typbasetype FROM pg_type WHERE oid = atttypid
              UNION ALL SELECT t.oid, t.typbasetype FROM chain JOIN pg_type t ON t.oid = chain.typbasetype)
            SELECT format_type(oid, -1) FROM chain WHERE typbasetype = 0),
           attgenerated <> '', attidentity = 'a'
    FROM unit JOIN pg_attribute ON attrelid = unit.oid AND attnum > 0 AND NOT attisdropped)";

// A row for each column of each end, the child's first.
constexpr std::string_view foreign_keys_sql = R"(
    SELECT k.oid, side.is_parent, own.number, side.rel::regclass, c.relkind = 'p',
           has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
             AND NOT row_security_active(c.oid),
           (SELECT attname FROM pg_attribute WHERE attrelid = side.rel AND attnum = part.attnum),
           k.confdeltype NOT IN ('a', 'r') OR k.confupdtype NOT IN ('a', 'r')
    FROM pg_constraint k
    CROSS JOIN LATERAL (VALUES (false, k.conrelid, k.conkey), (true, k.confrelid, k.confkey)) side(is_parent, rel, key)
    JOIN pg_class c ON c.oid = side.rel
    LEFT JOIN unit own ON own.oid = coalesce(pg_partition_root(side.rel), side.rel)
    CROSS JOIN LATERAL unnest(side.key) WITH ORDINALITY part(attnum, place)
    WHERE k.contype = 'f' AND k.conparentid = 0
      AND (coalesce(pg_partition_root(k.conrelid), k.conrelid) IN (SELECT oid FROM unit)
           OR coalesce(pg_partition_root(k.confrelid), k.confrelid) IN (SELECT oid FROM unit))
    ORDER BY k.oid, side.is_parent, part.place)";

constexpr std::string_view sequences_sql = R"(
    SELECT number, attname, seqrelid, seqincrement, seqmin || ' AND ' || seqmax,
           has_sequence_privilege(seqrelid, 'SELECT, USAGE')
    FROM unit
    CROSS JOIN LATERAL (
      SELECT refobjsubid, objid FROM pg_depend
      WHERE refclassid = 'pg_class'::regclass AND refobjid = unit.oid AND classid = refclassid AND deptype = 'i'
      UNION
      SELECT adnum, refobjid FROM pg_attrdef d
      JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
      WHERE adrelid = unit.oid) feed(column_number, sequence)
    JOIN pg_sequence ON seqrelid = feed.sequence
    JOIN pg_attribute ON attrelid = unit.oid AND attnum = feed.column_number
    WHERE has_sequence_privilege(seqrelid, 'UPDATE'))";

// A deferrable unique constraint is checked by a trigger, so it would be suppressed with the others.
std::string facts_sql(int server_version) {
  constexpr int first_with_parameter_privileges = 150000;
  return cat(
      " SELECT ", identity_sql, ", pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool, ",
      server_version >= first_with_parameter_privileges ? "has_parameter_privilege('session_replication_role', 'SET')"
                                                        : "current_setting('is_superuser')::bool",
      R"( AND NOT EXISTS (
                   SELECT FROM pg_index WHERE NOT indimmediate
                   AND coalesce(pg_partition_root(indrelid), indrelid) IN (SELECT oid FROM unit)))");
}

struct Answer {
  [[nodiscard]] std::string text(int column) const { return std::string(source_pg::text_at(result, row, column)); }
  [[nodiscard]] bool flag(int column) const { return text(column) == "t"; }
  [[nodiscard]] size_t table(int column) const { return text(column).empty() ? unit::none : std::stoul(text(column)); }

  const source_pg::Result& result;
  int row;
};

std::vector<Answer> answers(const source_pg::Result& result) {
  std::vector<Answer> rows;
  rows.reserve(PQntuples(result.get()));
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    rows.push_back({result, row});
  }
  return rows;
}

void take_columns(const source_pg::Result& result, const unit::Model& model, Layout& layout) {
  layout.tables.resize(model.tables.size());
  for (const Answer& row : answers(result)) {
    Layout::Table& table = layout.tables.at(row.table(0));
    table.name_sql = sql_name(model.tables[row.table(0)].schema, model.tables[row.table(0)].name);
    table.relation_sql = cat(row.flag(1) ? "" : "ONLY ", table.name_sql);
    table.may_insert = row.flag(2);
    table.columns[row.text(3)] = {row.text(4), row.flag(5), row.flag(6)};
  }
}

void take_foreign_keys(const source_pg::Result& result, Layout& layout) {
  std::string last;
  for (const Answer& row : answers(result)) {
    if (std::exchange(last, row.text(0)) != row.text(0)) {
      layout.foreign_keys.emplace_back().has_action = row.flag(7);
    }
    Layout::KeyEnd& end = row.flag(1) ? layout.foreign_keys.back().parent : layout.foreign_keys.back().child;
    end.table = row.table(2);
    end.label = row.text(3);
    end.relation_sql = cat(row.flag(4) ? "" : "ONLY ", end.label);
    end.is_readable = row.flag(5);
    end.columns.push_back(row.text(6));
    // Suppressing triggers suppresses foreign keys too, and then we must be able to check them.
    layout.suppresses_triggers = layout.suppresses_triggers && end.is_readable;
  }
}

std::vector<std::string> table_parameters(const unit::Model& model) {
  Names schemas;
  Names names;
  for (const TableDef& table : model.tables) {
    schemas.emplace_back(table.schema);
    names.emplace_back(table.name);
  }
  return {array_literal(schemas), array_literal(names)};
}

}  // namespace

Layout read_layout(Remote& remote, const Environment& environment, const unit::Model& model) {
  const std::vector<std::string> tables = table_parameters(model);
  const std::vector<source_pg::Result> results =
      remote.read({{cat(unit_tables_sql, facts_sql(remote.server_version())), tables},
                   {cat(unit_tables_sql, columns_sql), tables},
                   {cat(unit_tables_sql, foreign_keys_sql), tables},
                   {cat(unit_tables_sql, sequences_sql), tables}});
  const Answer facts{results.at(0), 0};
  Layout layout;
  layout.identity = facts.text(0);
  check_may_be_written(environment, layout.identity);
  if (facts.flag(1)) {
    throw Error(sqlstate::wrong_state, cat("environment ", in_quotes(environment.name), " is read-only"))
        .with_hint("It must not be a standby, or have default_transaction_read_only on.");
  }
  layout.suppresses_triggers = facts.flag(2);
  take_columns(results.at(1), model, layout);
  take_foreign_keys(results.at(2), layout);
  for (const Answer& row : answers(results.at(3))) {
    layout.sequences.push_back({row.table(0), row.text(1), row.text(2), row.text(3), row.text(4), row.flag(5)});
  }
  for (size_t table = 0; table < model.tables.size(); ++table) {
    if (layout.tables[table].columns.empty()) {
      throw Error(sqlstate::undefined_table,
                  cat("environment ", in_quotes(environment.name), " has no table ", model.tables[table].label))
          .with_hint("Create the unit's tables there, for example from pg_dump --schema-only.");
    }
  }
  return layout;
}

}  // namespace lu::testdata
