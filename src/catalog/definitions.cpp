// Writes the definitions of units and skipped columns.
//
// The tables are the extension owner's, so the caller has checked the user's rights. Every change is announced, because
// sessions keep what they have derived from a definition.
#include "catalog/definitions.hpp"

#include "catalog/table_rules.hpp"

namespace lu::catalog {
namespace {

using pg::Value;

template <typename Enum>
Value word_for(Enum value, const std::vector<std::string_view>& words) {
  // One that was read as unknown stays so.
  return Value::of(static_cast<size_t>(value) < words.size() ? words[static_cast<size_t>(value)] : "unknown");
}

constexpr const char* unit_values = R"(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, justify_hours($13 * interval '1 us'), $14,
    justify_hours($15 * interval '1 us'), $16, $17)";

pg::Row unit_row(const Definition& definition) {
  const Unit& unit = definition.unit;
  return {Value::of(unit.name),
          Value::of(unit.instance_table),
          Value::of(unit.runners),
          Value::of(unit.root),
          Value::of(id_columns_text(unit.id_columns)),
          Value::of(unit.source),
          Value::text_or_null(unit.source_schema),
          Value::of(unit.excluded),
          Value::of(unit.search_path),
          Value::of(unit.fire_triggers),
          Value::of(unit.allow_row_security),
          word_for(unit.freshness.method, sync_method_names),
          Value::of(unit.freshness.max_age_us),
          Value::text_or_null(unit.freshness.decision),
          Value::of(unit.sync_timeout_us),
          Value::of(unit.revision),
          Value::of(definition.last_population_id)};
}

pg::Row population_row(const std::string& unit, const Population& population) {
  const Freshness freshness = population.freshness.value_or(Freshness{});
  return {Value::of(unit),
          Value::of(population.id),
          Value::of(population.name),
          Value::of(population.target),
          population.is_root() ? Value::null(OIDOID) : Value::of(population.parent),
          Value::of(population.columns),
          Value::of(population.parent_columns),
          Value::of(population.owned),
          Value::text_or_null(population.source),
          Value::text_or_null(population.source_schema),
          Value::text_or_null(population.source_table),
          Value::text_or_null(population.filter),
          Value::text_or_null(population.source_filter),
          Value::text_or_null(population.query),
          Value::of(population.local),
          word_for(population.mode, mode_names),
          Value::of(population.order),
          Value::of(population.enabled),
          population.freshness ? word_for(freshness.method, sync_method_names) : Value::null(TEXTOID),
          Value::of(freshness.max_age_us),
          Value::text_or_null(freshness.decision),
          Value::of(population.linked_revision)};
}

// The populations of `unit` that `other` does not have in the same form.
std::vector<const Population*> differing(const Unit& unit, const Unit& other) {
  std::map<int, const Population*> by_id;
  for (const Population& population : other.populations) {
    by_id[population.id] = &population;
  }
  std::vector<const Population*> result;
  for (const Population& population : unit.populations) {
    if (const Population* const same = by_id[population.id]; same == nullptr || *same != population) {
      result.push_back(&population);
    }
  }
  return result;
}

void save_populations(const Unit& stored, const Unit& edited) {
  std::vector<Datum> outdated;
  for (const Population* population : differing(stored, edited)) {
    outdated.push_back(Int32GetDatum(population->id));
  }
  pg::query("DELETE FROM lu.population_definition WHERE unit = $1 AND id = ANY ($2)",
            {Value::of(stored.name), Value::array(INT4OID, outdated)});
  pg::KeptStatement insert(R"(
      INSERT INTO lu.population_definition
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
              justify_hours($20 * interval '1 us'), $21, $22))");
  for (const Population* population : differing(edited, stored)) {
    insert.run(population_row(edited.name, *population));
  }
}

// Runs `sql` for each discovered link of `definition` that `other` lacks.
void for_extra_links(const Definition& definition, const Definition& other, const char* sql) {
  pg::KeptStatement statement(sql);
  for (const plan::Link& link : definition.discovered) {
    if (!other.discovered.contains(link)) {
      statement.run({Value::of(definition.unit.name), Value::of(link.target), Value::of(link.parent),
                     Value::of(link.columns), Value::of(link.parent_columns)});
    }
  }
}

// Sessions that have kept a definition read it again: this one at once, and others after the commit.
void announce_change() {
  pg::call(CacheInvalidateRelcacheByRelid, definitions_table());
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

}  // namespace

void write_definition(const std::string& sql, const pg::Row& parameters) {
  const AsExtensionOwner as_owner;
  pg::query(sql, parameters);
  announce_change();
}

// Every edit updates the unit's row, so above read committed this fails unless the snapshot has the latest definition.
std::optional<Definition> lock_definition(const std::string& name) {
  const AsExtensionOwner as_owner;
  if (!pg::query("SELECT FROM lu.unit_definition WHERE name = $1 FOR UPDATE", {Value::of(name)}).empty()) {
    return read_definition(name);
  }
  if (read_definition(name)) {
    throw Error(sqlstate::serialization_failure,
                cat("unit ", in_quotes(name), " was created by a concurrent transaction"))
        .with_hint("Retry the transaction.");
  }
  return std::nullopt;
}

void insert_definition(const Definition& definition) {
  const AsExtensionOwner as_owner;
  const std::string sql =
      cat("INSERT INTO lu.unit_definition VALUES (", unit_values, ") ON CONFLICT DO NOTHING RETURNING true");
  if (pg::query(sql, unit_row(definition)).empty()) {
    throw Error(sqlstate::duplicate_object, cat("unit ", in_quotes(definition.unit.name), " already exists"))
        .with_hint("Choose another name, or remove it with lu.drop_unit.");
  }
}

void save_definition(const Definition& stored, const Definition& edited) {
  if (stored == edited) {
    return;
  }
  const AsExtensionOwner as_owner;
  pg::query(cat(R"(
      UPDATE lu.unit_definition
      SET (name, instance_table, runners, root, id_column, source, source_schema, excluded, search_path, fire_triggers,
           allow_row_security, sync_method, max_age, decision, sync_timeout, revision, last_population_id) = ()",
                unit_values, ") WHERE name = $1"),
            unit_row(edited));
  save_populations(stored.unit, edited.unit);
  save_table_rules(stored.unit, edited.unit);
  for_extra_links(
      stored, edited,
      "DELETE FROM lu.discovered_link WHERE (unit, target, parent, columns, parent_columns) = ($1, $2, $3, $4, $5)");
  for_extra_links(edited, stored, "INSERT INTO lu.discovered_link VALUES ($1, $2, $3, $4, $5)");
  announce_change();
}

void delete_definition(const std::string& name) {
  write_definition("DELETE FROM lu.unit_definition WHERE name = $1", {Value::of(name)});
}

void save_skipped_column(const SkippedColumn& column) {
  write_definition(R"(
      INSERT INTO lu.skipped_column_definition VALUES ($1, $2, $3, $4)
      ON CONFLICT (target, column_name) DO UPDATE SET fill = $3, search_path = $4)",
                   {Value::of(column.table), Value::of(column.column), Value::text_or_null(column.fill),
                    Value::of(column.search_path)});
}

void delete_skipped_column(Oid table, const std::string& column) {
  write_definition("DELETE FROM lu.skipped_column_definition WHERE target = $1 AND column_name = $2",
                   {Value::of(table), Value::of(column)});
}

}  // namespace lu::catalog
