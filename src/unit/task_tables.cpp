#include "unit/task_tables.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"

namespace lu::unit {
namespace {

using pg::Value;

// `loaded_into` is the identity of the database that a task put the root row in.
constexpr const char* placement_columns = R"(
    environment text COLLATE "C", id text COLLATE "C", loaded_into text, holder regrole, reserved_at timestamptz,
    expires_at timestamptz, note text, PRIMARY KEY (environment, id))";

// `cells` holds the rows one after another, each with a value for each of `columns`.
constexpr const char* version_columns = R"(
    version text COLLATE "C", id text COLLATE "C", target regclass, owned boolean, columns text[] NOT NULL,
    cells text[] NOT NULL, created_by regrole NOT NULL, created_at timestamptz NOT NULL, expires_at timestamptz,
    PRIMARY KEY (version, id, target, owned))";

constexpr const char* history_columns = R"(
    task bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, ran_by text, action text, environment text, version text,
    sync_policy text, started_at timestamptz, finished_at timestamptz, done bigint, rejected bigint, result jsonb)";

// See target_remote/delivered_rows. `number` only makes the key unique.
constexpr const char* delivery_columns = R"(
    key_hash bigint, number bigint GENERATED ALWAYS AS IDENTITY, target regclass NOT NULL,
    loaded_into text COLLATE "C" NOT NULL, environment text COLLATE "C" NOT NULL, role text NOT NULL,
    entity text COLLATE "C", PRIMARY KEY (key_hash, number))";

// See testdata/copies.
constexpr const char* copy_columns = R"(
    environment text COLLATE "C", id text COLLATE "C", copy_number integer, loaded_into text COLLATE "C" NOT NULL,
    new_id text COLLATE "C" NOT NULL, expressions jsonb, old_hashes bigint[] NOT NULL, new_values text[] NOT NULL,
    PRIMARY KEY (environment, id, copy_number), UNIQUE (environment, new_id))";

std::vector<TaskTables> read_task_tables(std::string_view condition, const pg::Row& parameters) {
  const catalog::AsExtensionOwner as_owner;
  const auto later_table = [](const char* column) {
    return cat(", (SELECT oid FROM pg_class WHERE oid = ", catalog::has_current_schema() ? column : "NULL", ")");
  };
  const auto label = [](const Value& table) { return table.is_null() ? "" : catalog::table_label(table.oid()); };
  std::vector<TaskTables> states;
  for (const pg::Row& row : pg::query(
           cat("SELECT placements, versions, history, relowner, unit", later_table("deliveries"), later_table("copies"),
               " FROM lu.task_tables t JOIN pg_class ON oid = versions WHERE ", condition, " ORDER BY unit"),
           parameters, pg::HeldSnapshot::latest().get())) {
    states.push_back(
        {row[4].text(), row[3].oid(), label(row[0]), label(row[1]), label(row[2]), label(row[5]), label(row[6])});
  }
  return states;
}

}  // namespace

std::vector<pg::Row> TaskTables::query(const std::string& sql, const pg::Row& parameters) const {
  const pg::RunAs as_owner(owner, "pg_catalog, pg_temp");
  return pg::query(sql, parameters);
}

Names first_texts(const std::vector<pg::Row>& rows) {
  Names texts;
  std::ranges::transform(rows, std::back_inserter(texts), [](const pg::Row& row) { return row.front().text(); });
  return texts;
}

std::optional<TaskTables> find_task_tables(const std::string& unit) {
  std::vector<TaskTables> states = read_task_tables("unit = $1", {Value::of(unit)});
  return states.empty() ? std::nullopt : std::optional(std::move(states.front()));
}

std::vector<TaskTables> task_tables_with_versions_of(const std::vector<Oid>& tables) {
  return tables.empty() ? std::vector<TaskTables>{}
                        : read_task_tables("versioned_tables::oid[] && $1", {Value::of(tables)});
}

std::vector<TaskTables> task_tables_sharing(const std::string& unit, const std::string& environment,
                                            const std::string& identity) {
  std::vector<TaskTables> states = read_task_tables(R"(EXISTS (
      SELECT FROM lu.environment_definition own, lu.environment_definition other
      WHERE (own.unit, own.name, other.unit) = ($1, $2, t.unit)
        AND (other.identity IN (own.identity, $3) OR other.server = own.server)))",
                                                    {Value::of(unit), Value::of(environment), Value::of(identity)});
  std::erase_if(states, [](const TaskTables& tables) { return tables.deliveries.empty(); });
  return states;
}

void forget_deliveries_of_dropped_tables(const std::string& unit) {
  if (const std::optional<TaskTables> tables = find_task_tables(unit); tables && !tables->deliveries.empty()) {
    tables->query(
        cat("DELETE FROM ", tables->deliveries, " WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = target)"));
  }
}

void note_versioned_tables(const std::string& unit, const std::vector<Oid>& tables) {
  const catalog::AsExtensionOwner as_owner;
  pg::query(R"(
      UPDATE lu.task_tables SET versioned_tables = ARRAY(SELECT DISTINCT unnest(versioned_tables::oid[] || $2))
      WHERE unit = $1 AND NOT versioned_tables::oid[] @> $2)",
            {Value::of(unit), Value::of(tables)});
}

TaskTables make_task_tables(const std::string& unit) {
  if (std::optional<TaskTables> state = find_task_tables(unit);
      state && !state->deliveries.empty() && !state->copies.empty()) {
    return std::move(*state);
  }
  catalog::check_schema();
  catalog::lock_definition(unit);
  const std::optional<TaskTables> state = find_task_tables(unit);
  const Unit definition = catalog::read_unit(unit);
  const auto create = [&](const char* kind, const char* columns) {
    return Value::of(catalog::create_private_table(definition, kind, cat("(", columns, ") USING heap")));
  };
  if (!state) {
    const pg::Row row{Value::of(unit), Value::of(definition.instance_table), create("placements", placement_columns),
                      create("versions", version_columns), create("tasks", history_columns)};
    const catalog::AsExtensionOwner as_owner;
    pg::query("INSERT INTO lu.task_tables VALUES ($1, $2, $3, $4, $5)", row);
  }
  const auto add_later_table = [&](const char* kind, const char* columns) {
    const Value table = create(kind, columns);
    catalog::tie_to_table(table.oid(), definition.instance_table);
    const catalog::AsExtensionOwner as_owner;
    pg::query(cat("UPDATE lu.task_tables SET ", kind, " = $2 WHERE unit = $1"), {Value::of(unit), table});
  };
  if (!state || state->deliveries.empty()) {
    add_later_table("deliveries", delivery_columns);
  }
  if (!state || state->copies.empty()) {
    add_later_table("copies", copy_columns);
  }
  return read_task_tables("unit = $1", {Value::of(unit)}).at(0);
}

}  // namespace lu::unit
