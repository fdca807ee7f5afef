// Reads the stored definitions, and decides who may run or change a unit.
//
// Every read takes the latest snapshot, so no transaction works with a definition that has been replaced.
#include "catalog/definitions.hpp"

#include "catalog/extension_schema.hpp"
#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"

namespace lu::catalog {
namespace {

using pg::Value;

// Gives a row's values one after another.
class Cursor {
 public:
  explicit Cursor(const pg::Row& row) : row_(row) {}
  const Value& next() { return row_.at(position_++); }

  std::vector<Oid> next_oids() {
    std::vector<Oid> oids;
    for (const Value& element : next().elements()) {
      oids.push_back(element.oid());
    }
    return oids;
  }

  template <typename Enum>
  Enum next_word(const std::vector<std::string_view>& words) {
    return static_cast<Enum>(std::ranges::find(words, next().text()) - words.begin());
  }

  std::optional<Freshness> next_freshness() {
    const bool is_set = !row_.at(position_).is_null();
    const Freshness freshness{next_word<SyncMethod>(sync_method_names), next().integer(), next().text()};
    return is_set ? std::optional(freshness) : std::nullopt;
  }

 private:
  const pg::Row& row_;
  size_t position_ = 0;
};

constexpr const char* select_unit = R"(
    SELECT name, instance_table, runners, root, id_column, source, source_schema, excluded, search_path, fire_triggers,
           allow_row_security, sync_method, (extract(epoch FROM max_age) * 1000000)::bigint, decision,
           (extract(epoch FROM sync_timeout) * 1000000)::bigint, revision, last_population_id
    FROM lu.unit_definition WHERE name = $1)";

Definition definition_from(const pg::Row& row) {
  Cursor columns(row);
  Definition definition;
  Unit& unit = definition.unit;
  unit.name = columns.next().text();
  unit.instance_table = columns.next().oid();
  unit.owner = table_owner(unit.instance_table);
  unit.runners = columns.next_oids();
  unit.root = columns.next().oid();
  unit.id_columns = parse_id_columns(columns.next().text());
  unit.source = columns.next().text();
  unit.source_schema = columns.next().text();
  unit.excluded = columns.next_oids();
  unit.search_path = columns.next().text();
  unit.fire_triggers = columns.next().boolean();
  unit.allow_row_security = columns.next().boolean();
  unit.freshness = columns.next_freshness().value_or(Freshness{});
  unit.sync_timeout_us = columns.next().integer();
  unit.revision = columns.next().integer();
  definition.last_population_id = static_cast<int>(columns.next().integer());
  return definition;
}

constexpr const char* select_populations = R"(
    SELECT id, name, target, parent, columns, parent_columns, owned, source, source_schema, source_table, filter,
           source_filter, query, local, mode, exec_order, enabled, sync_method,
           (extract(epoch FROM max_age) * 1000000)::bigint, decision, linked_revision
    FROM lu.population_definition WHERE unit = $1 ORDER BY id)";

Population population_from(const pg::Row& row) {
  Cursor columns(row);
  Population population;
  population.id = static_cast<int>(columns.next().integer());
  population.name = columns.next().text();
  population.target = columns.next().oid();
  population.parent = columns.next().oid();
  population.columns = columns.next().texts();
  population.parent_columns = columns.next().texts();
  population.owned = columns.next().boolean();
  population.source = columns.next().text();
  population.source_schema = columns.next().text();
  population.source_table = columns.next().text();
  population.filter = columns.next().text();
  population.source_filter = columns.next().text();
  population.query = columns.next().text();
  population.local = columns.next().boolean();
  population.mode = columns.next_word<Mode>(mode_names);
  population.order = static_cast<int>(columns.next().integer());
  population.enabled = columns.next().boolean();
  population.freshness = columns.next_freshness();
  population.linked_revision = columns.next().integer();
  return population;
}

constexpr const char* select_links =
    "SELECT target, parent, columns, parent_columns FROM lu.discovered_link WHERE unit = $1";

std::vector<pg::Row> query_latest(const std::string& sql, const pg::Row& parameters) {
  const AsExtensionOwner as_owner;
  return pg::query(sql, parameters, pg::HeldSnapshot::latest().get());
}

Names query_names(const std::string& sql, const pg::Row& parameters) {
  Names names;
  for (const pg::Row& row : query_latest(sql, parameters)) {
    names.push_back(row.front().text());
  }
  return names;
}

bool acts_as(Oid role) { return pg::call(has_privs_of_role, GetUserId(), role); }

bool may_run(const Unit& unit) { return acts_as(unit.owner) || std::ranges::any_of(unit.runners, acts_as); }

// Whoever owns schema lu could put another schema in its place, with definitions of their own making.
Oid extension_owner() {
  const Oid table = definitions_table();
  const Oid extension = pg::call(get_extension_oid, "lu_population", false);
  if (pg::call(getExtensionOfObject, RelationRelationId, table) != extension) {
    throw Error(sqlstate::wrong_state, "schema lu does not hold the tables of extension lu_population")
        .with_hint("If the schema was renamed, give it its name back.");
  }
  return table_owner(table);
}

bool is_known(const Freshness& freshness) {
  return static_cast<size_t>(freshness.method) < sync_method_names.size() &&
         (freshness.method != SyncMethod::decision || !freshness.decision.empty());
}

// What no edit would have stored, if anything.
std::string_view fault_in(const Population& population) {
  if (static_cast<size_t>(population.mode) >= mode_names.size() ||
      !is_known(population.freshness.value_or(Freshness{}))) {
    return "an unknown mode or sync method";
  }
  if (population.columns.size() != population.parent_columns.size() || population.columns.size() > INDEX_MAX_KEYS ||
      population.columns.empty() != population.is_root()) {
    return "a link with the wrong number of columns";
  }
  if (population.id < 1 || population.order < 1) {
    return "a number or an order below 1";
  }
  return population.local && population.query.empty() ? "no query, though it is local" : "";
}

// The engine relies on the rules that edits obey. A restore that was cut short, or a superuser, may have broken them.
void check_is_undamaged(const Unit& unit) {
  const auto refuse = [&](std::string detail) {
    throw Error(sqlstate::wrong_state, cat("the definition of unit ", in_quotes(unit.name), " is damaged"))
        .with_detail(std::move(detail))
        .with_hint("If a restore was cut short, repeat it. Otherwise drop the unit and create it again.");
  };
  if (!is_known(unit.freshness) || unit.sync_timeout_us < 0) {
    refuse("It has an unknown sync method, or a negative timeout.");
  }
  for (const Population& population : unit.populations) {
    if (const std::string_view fault = fault_in(population); !fault.empty()) {
      refuse(cat("Population ", in_quotes(population.name), " has ", fault, "."));
    }
  }
  try {
    plan::check_rules(unit, {.refusal = {}, .population = {}, .label = table_label});
  } catch (const Error& error) {
    refuse(error.detail);
  }
}

}  // namespace

std::string id_columns_text(const Names& columns) {
  return columns.size() == 1 && !columns.front().starts_with('{') ? columns.front() : pg::Value::of(columns).text();
}

Names parse_id_columns(const std::string& text) {
  Names columns = text.starts_with('{') ? pg::Value::parse(TEXTARRAYOID, text).texts() : Names{};
  return columns.empty() ? Names{text} : columns;
}

AsExtensionOwner::AsExtensionOwner() : run_as_(extension_owner(), "pg_catalog, pg_temp") {}

Oid definitions_table() { return table_in_our_schema("unit_definition"); }

Names unit_names() { return query_names("SELECT name FROM lu.unit_definition ORDER BY 1", {}); }

std::string unit_name(std::string_view given) {
  if (!query_names("SELECT name FROM lu.unit_definition WHERE name = $1", {Value::of(given)}).empty()) {
    return std::string(given);
  }
  if (auto name = match_name(unit_names(), given)) {
    return *name;
  }
  throw Error(sqlstate::undefined_object, cat("unit ", in_quotes(given), " does not exist"))
      .with_hint("The view lu.units lists the units, and lu.create_unit makes one.");
}

std::optional<Definition> read_definition(const std::string& name) {
  const pg::ScratchMemory memory;
  const AsExtensionOwner as_owner;
  const auto snapshot = pg::HeldSnapshot::latest();
  const pg::Row key{Value::of(name)};
  const std::vector<pg::Row> units = pg::query(select_unit, key, snapshot.get());
  if (units.empty()) {
    return std::nullopt;
  }
  Definition definition = definition_from(units.front());
  for (const pg::Row& row : pg::query(select_populations, key, snapshot.get())) {
    definition.unit.populations.push_back(population_from(row));
  }
  for (const pg::Row& row : pg::query(select_links, key, snapshot.get())) {
    definition.discovered.insert({row[0].oid(), row[1].oid(), row[2].texts(), row[3].texts()});
  }
  read_table_rules(definition.unit, snapshot.get());
  return definition;
}

void forget_links_of_lost_populations(const Unit& before, Definition& definition) {
  for (const Population& population : before.populations) {
    if (std::ranges::count(definition.unit.populations, population.id, &Population::id) == 0) {
      definition.discovered.erase(plan::link_of(population).canonical());
    }
  }
}

void forget_dropped_tables(Definition& definition) {
  std::set<Oid> dropped(definition.unit.excluded.begin(), definition.unit.excluded.end());
  for (const Population& population : definition.unit.populations) {
    dropped.insert(population.target);
  }
  for (const plan::Link& link : definition.discovered) {
    dropped.insert({link.target, link.parent});
  }
  for (const auto& [table, rule] : definition.unit.table_rules) {
    dropped.insert(table);
  }
  std::erase_if(dropped, [](Oid table) { return table_exists(table); });
  if (dropped.empty()) {
    return;
  }
  const Unit before = definition.unit;
  plan::remove_tables(definition.unit, dropped);
  plan::stamp_edit(before, definition.unit, definition.last_population_id);
  forget_links_of_lost_populations(before, definition);
  std::erase_if(definition.discovered,
                [&](const plan::Link& link) { return dropped.contains(link.target) || dropped.contains(link.parent); });
}

bool is_intact(const Unit& unit) { return table_exists(unit.root) && table_exists(unit.instance_table); }

void check_is_intact(const Unit& unit) {
  if (!is_intact(unit)) {
    throw Error(sqlstate::wrong_state, cat("the ", table_exists(unit.root) ? "instance" : "root", " table of unit ",
                                           in_quotes(unit.name), " has been dropped"))
        .with_hint("Remove the unit with lu.drop_unit, and create it again.");
  }
  check_is_undamaged(unit);
}

Unit read_unit(std::string_view name) {
  std::optional<Definition> definition = read_definition(std::string(name));
  while (!definition) {
    definition = read_definition(unit_name(name));
  }
  check_is_intact(definition->unit);
  forget_dropped_tables(*definition);
  return std::move(definition->unit);
}

Names units_using_tables(const std::vector<Oid>& tables) {
  const char* const by_rules =
      has_table_rules() ? "UNION SELECT unit FROM lu.table_rule_definition WHERE target = ANY ($1) " : "";
  return query_names(cat(R"(
      SELECT name FROM lu.unit_definition WHERE instance_table = ANY ($1) OR excluded::oid[] && $1
      UNION SELECT unit FROM lu.population_definition WHERE target = ANY ($1)
      UNION SELECT unit FROM lu.discovered_link WHERE target = ANY ($1) OR parent = ANY ($1) )",
                         by_rules, "ORDER BY 1"),
                     {Value::of(tables)});
}

Names units_filling(std::span<const Oid> tables) {
  return query_names(R"(
      SELECT DISTINCT u.name
      FROM lu.population_definition p JOIN lu.unit_definition u ON u.name = p.unit
           JOIN pg_class instances ON instances.oid = u.instance_table JOIN pg_class root ON root.oid = u.root
      WHERE p.target = ANY ($1) AND has_any_column_privilege(instances.relowner, p.target, 'INSERT')
      ORDER BY 1)",
                     {Value::of(tables)});
}

Names units_using_server(const std::string& server) {
  return query_names(R"(
      SELECT name FROM lu.unit_definition WHERE source = $1
      UNION SELECT unit FROM lu.population_definition WHERE source = $1
      ORDER BY 1)",
                     {Value::of(server)});
}

std::vector<SkippedColumn> read_skipped_columns(std::span<const Oid> tables) {
  std::vector<Oid> children;
  std::vector<Oid> ancestors;
  for (const Oid table : tables) {
    ancestors.push_back(table);
    std::ranges::copy(ancestors_by_inheritance(table), std::back_inserter(ancestors));
    children.resize(ancestors.size(), table);
  }
  std::vector<SkippedColumn> columns;
  for (const pg::Row& row : query_latest(R"(
           SELECT DISTINCT ON (1, 2) child, column_name, fill, search_path, child <> ancestor
           FROM ROWS FROM (unnest($1), unnest($2)) WITH ORDINALITY AS line(child, ancestor, place)
           JOIN lu.skipped_column_definition ON target = ancestor ORDER BY 1, 2, place)",
                                         {Value::of(children), Value::of(ancestors)})) {
    columns.push_back({row[0].oid(), row[1].text(), row[2].text(), row[3].text(), row[4].boolean()});
  }
  return columns;
}

void check_may_run(const Unit& unit) {
  if (!may_run(unit)) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for unit ", in_quotes(unit.name)))
        .with_hint("Its owner can let you run it with lu.grant_unit.");
  }
}

void check_may_change(const Unit& unit) {
  if (!acts_as(unit.owner)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of unit ", in_quotes(unit.name)))
        .with_hint("The view lu.units shows its owner.");
  }
}

Oid visible_instance_table(const std::string& unit) {
  const std::vector<pg::Row> rows = query_latest(select_unit, {Value::of(unit)});
  if (rows.empty()) {
    return InvalidOid;
  }
  const Unit found = definition_from(rows.front()).unit;
  return may_run(found) ? found.instance_table : InvalidOid;
}

}  // namespace lu::catalog
