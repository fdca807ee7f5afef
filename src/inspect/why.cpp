// Puts into words why a table is in a unit, or is not. plan/why.hpp finds the reasons.
//
// The source is asked only when nothing local explains the omission, and then only for a role that may run the unit.
#include "inspect/inspect.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/names.hpp"
#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"
#include "define/edit.hpp"
#include "pg/user_sql.hpp"
#include "plan/why.hpp"
#include "unit/table_rules.hpp"

namespace lu::inspect {
namespace {

std::string role_in_chain(const Population& population) {
  if (!population.enabled) {
    return "disabled: this population does not run";
  }
  if (!population.adds_rows()) {
    return population.mode == Mode::update ? "only updates rows that are here already" : "only deletes rows";
  }
  if (population.is_root()) {
    return "the root";
  }
  if (population.is_whole()) {
    return "kept whole";
  }
  return cat(population.owned ? "owned by " : "referenced by ", table_name(population.parent));
}

// What discovery would meet if it followed the link now.
std::string reason_on_source(const Unit& unit, const plan::Link& link) {
  if (const std::optional<SkippedColumn> skipped = define::find_skipped_column(link)) {
    return cat("column ", pg::identifier(skipped->column), " of ", table_name(skipped->table), " is skipped");
  }
  catalog::check_may_run(unit);
  std::vector<Population> readers(1);
  plan::set_link(readers[0], link);
  readers[0].name = table_name(link.target);
  const auto parent = std::ranges::find_if(unit.populations, [&](const Population& population) {
    return population.target == link.parent && population.enabled && population.query.empty();
  });
  if (parent != unit.populations.end()) {
    readers.push_back(*parent);
  }
  const source::TableDefs shapes = [&] {
    const pg::RunAs owner(unit.owner, unit.search_path);
    define::LockedTables tables;
    return define::describe_populations(unit, readers, tables);
  }();
  for (size_t side = 0; side < shapes.size(); ++side) {
    const std::string table = table_name(readers[side].target);
    if (!shapes[side]->exists) {
      return cat("the source lacks table ", table);
    }
    for (const std::string& column : side == 0 ? link.columns : link.parent_columns) {
      if (shapes[side]->find(column) == nullptr) {
        return cat("the source lacks column ", pg::identifier(column), " of ", table);
      }
    }
  }
  return "discovery has not followed this key yet, and lu.discover would";
}

std::string describe_omission(const Unit& unit, const plan::Schema& schema, const plan::Omission& omission) {
  using Kind = plan::Omission::Kind;
  const std::string parent = table_name(omission.link.parent);
  switch (omission.kind) {
    case Kind::behind:
      return cat("it is reached through ", parent, ", which is left out");
    case Kind::below_referenced:
      return cat(parent, " is only referenced, and nothing descends from a referenced row");
    case Kind::clears_on_delete:
      return cat("its key to ", parent, " is ",
                 plan::merge_declared_keys(schema).contains(omission.link.canonical())
                     ? "declared with owned => false"
                     : "ON DELETE SET NULL or SET DEFAULT",
                 ", so it does not belong to that row");
    case Kind::excluded:
      return "the unit excludes it";
    case Kind::child_of_root:
      return "it inherits from the root table, of which an instance owns no other row";
    case Kind::dropped:
      return "its population was dropped or relinked";
    default:
      return reason_on_source(unit, omission.link);
  }
}

std::vector<Reason> reasons_for_absence(const Unit& unit, const plan::Schema& schema, Oid table) {
  catalog::check_is_target(table);
  const std::optional<catalog::Definition> stored = catalog::read_definition(unit.name);
  const LinkTexts links;
  std::vector<Reason> reasons;
  for (const plan::Omission& omission :
       plan::omissions_of(unit, schema, stored ? stored->discovered : std::set<plan::Link>{}, table)) {
    reasons.push_back({omission.link.target,
                       {},
                       links.of(omission.link, false),
                       cat("left out: ", describe_omission(unit, schema, omission))});
  }
  if (reasons.empty()) {
    reasons.push_back({table, {}, {}, "left out: no foreign keys lead to it from the unit"});
  }
  return reasons;
}

}  // namespace

std::string table_name(Oid table) { return pg::Value(REGCLASSOID, ObjectIdGetDatum(table)).text(); }

LinkTexts::LinkTexts() : keys_(catalog::declared_links(catalog::read_declared_keys())) {}

std::string LinkTexts::of(const plan::Link& link, bool owned) const {
  const char* const parent = pg::call(get_rel_name, link.parent);
  if (parent == nullptr) {
    return {};
  }
  const auto in_parent = [&](const std::string& column) {
    return cat(pg::identifier(parent), ".", pg::identifier(column));
  };
  Names conditions;
  for (size_t i = 0; i < link.columns.size(); ++i) {
    const std::string own = pg::identifier(link.columns[i]);
    const std::string theirs = in_parent(link.parent_columns[i]);
    const bool is_array = catalog::is_array_column(link.target, link.columns[i]);
    if (is_array == catalog::is_array_column(link.parent, link.parent_columns[i])) {
      conditions.push_back(cat(own, " = ", theirs));
    } else {
      conditions.push_back(is_array ? cat(theirs, " = ANY (", own, ")") : cat(own, " = ANY (", theirs, ")"));
    }
  }
  if (const plan::KeyBehind behind = plan::key_behind(keys_, link, owned); !behind.filter.empty()) {
    conditions.push_back(
        cat("(", behind.leaves_target ? behind.filter : pg::with_columns_replaced(behind.filter, in_parent), ")"));
  }
  return join(conditions, " AND ");
}

std::vector<Reason> why(std::string_view unit_name, Oid table) {
  Unit unit = catalog::read_unit(unit_name);
  unit::add_whole_tables(unit);
  std::vector<Oid> named = unit.excluded;
  named.insert(named.end(), {unit.root, table});
  const plan::Schema schema = catalog::read_schema(named);
  const Oid partition_root = schema.tables.at(table).partition_root;
  const Oid whole = partition_root == InvalidOid ? table : partition_root;

  const LinkTexts links;
  std::vector<Reason> reasons;
  for (const size_t index : plan::chain_to(unit, whole)) {
    const Population& population = unit.populations[index];
    reasons.push_back({population.target, population.name, links.of(population), role_in_chain(population)});
  }
  if (reasons.empty()) {
    reasons = reasons_for_absence(catalog::with_patterns_resolved(unit, schema), schema, whole);
  }
  if (whole != table) {
    reasons.push_back({table, {}, {}, cat("a partition of ", table_name(whole))});
  }
  return reasons;
}

}  // namespace lu::inspect
