// A unit as one call uses it.
#pragma once

#include "plan/definition.hpp"
#include "source/source.hpp"
#include "write/holder_columns.hpp"

namespace lu::sync {
struct ReadPlan;
}

namespace lu::unit {

// In model.cpp.

inline constexpr size_t none = SIZE_MAX;

// The end of a link whose rows point at those of the other end, as if by a foreign key.
enum class Pointing : std::uint8_t { neither, table, parent };

// A way from the rows of the parent table to those of `table` that have the same values in the columns.
struct Link {
  [[nodiscard]] bool is_root() const { return population != nullptr && parent == none; }
  [[nodiscard]] bool owns() const { return population != nullptr && population->owned; }
  // What its rows of `table` pass: the population's filter, and that of a declared key. Empty if all do.
  [[nodiscard]] std::string condition() const;
  // From the rows of `table` to their parents.
  [[nodiscard]] Link reversed() const { return {nullptr, parent, table, parent_columns, columns}; }

  const Population* population = nullptr;  // null for a link that the engine makes for itself
  size_t table = none;
  size_t parent = none;  // none for a root population
  Columns columns;       // the id columns, for a root population
  Columns parent_columns;
  bool follows_key = false;   // a foreign key leads from the table to the parent
  bool needs_parent = false;  // and it holds for every row, so a parent that is not here has no rows here
  bool is_required = false;   // a foreign key leads from the parent to the table
  const ForeignKey* unfollowable_key = nullptr;  // one of these keys, if it has an obstacle()
  Pointing declared_key = Pointing::neither;     // where no foreign key joins the ends
};

// What a population does in one call. One that does not run keeps its stored rows.
enum class Duty : std::uint8_t {
  runs,
  rests,  // not due, but runs after all if its stored rows do not fit the others
  held,   // its decision function said no
  disabled,
};

struct Model {
  [[nodiscard]] const Columns& id_columns() const { return id_parts; }
  // `id`, or `(tenant, code)`, for messages.
  [[nodiscard]] std::string id_label() const;
  [[nodiscard]] size_t table_number(Oid table) const;
  // The first root link that is enabled and adds rows, or none.
  [[nodiscard]] size_t first_root_link() const;
  // Those whose population passes a test such as owns_rows().
  [[nodiscard]] std::vector<Link> links_where(bool (Population::*test)() const) const;

  Unit unit;
  std::vector<TableDef> tables;  // in OID order
  size_t root = none;
  Columns id_parts;
  std::vector<Link> links;  // in running order
  // By table: the links that own rows of it, and those that own rows below it.
  std::vector<std::vector<size_t>> owning_links;
  std::vector<std::vector<size_t>> owning_links_below;
  write::References references;
  write::StandIns stand_ins;  // of the links that follow an inherited key
  // The declared keys that point at the unit's tables. Those that also start at one are links from holder to parent.
  plan::DeclaredKeys declared_keys;
  std::vector<Link> key_links;
  write::HolderColumns holder_columns;
  std::vector<SkippedColumn> skipped_columns;
  TableDef instance_table;
  bool has_whole_tables = false;

  // Kept from call to call.
  std::shared_ptr<const sync::ReadPlan> read_plan;
  std::unique_ptr<pg::KeptStatement> lock_instances;
  int cautious_syncs = 0;  // so many more keep the source's transaction open after their flight

  std::set<Oid> watched;  // a change of one of these tables makes it invalid
  bool is_complete = false;
  bool has_checked_masks = false;
  bool is_valid = true;
};

// Only the calls that fill or prune the unit's whole tables have them in their model. They are no part of an instance.
enum class Extent : bool { instances, with_whole_tables };

// Checks that the current role may run the unit, and locks its tables. For a sync, the source gets ready while the
// tables are first described here.
std::shared_ptr<Model> open_model(std::string_view unit, LOCKMODE lock, bool is_for_sync = false,
                                  Extent extent = Extent::instances);
// The same for a unit that is only consulted, whoever may run it.
std::shared_ptr<Model> consult_model(std::string_view unit);

// In origins.cpp.

// The server's name, or nothing for a local population.
std::string source_name(const Unit& unit, const Population& population);
std::shared_ptr<const source::Source> find_source(const std::string& name);
// That of the first population that runs. Whatever stands in the way is left for the sync to report.
void get_source_ready(const Unit& unit);
source::Origin origin_of(const Unit& unit, const Population& population, const TableDef& target);

// `population "orders" of unit "customer"`
std::string population_label(const Unit& unit, const Population& population);

// The target's columns that the parent keys, or the instance ids, restrict.
Names link_columns(const Unit& unit, const Population& population);

// Refuses a source table that is missing, and a table or query that lacks a link column or has a target's column twice.
void check_shape(const Unit& unit, const Population& population, const TableDef& target, const TableDef& from);

// In retry.cpp.

// Runs `attempt` in a subtransaction, and again if it fails for a reason that a new start can cure: a change of the
// source's tables, a dead kept connection, or another transaction's write to the same rows.
void with_retries(const Model& model, const std::function<void()>& attempt);

// Runs `work`, and rolls it back with an error if it takes longer than the unit's sync_timeout.
void within_timeout(const Unit& unit, const std::function<void()>& work);

}  // namespace lu::unit
