// The rules that a unit's definition obeys, and how edits and discovery change it.
#pragma once

#include <compare>
#include "core/base.hpp"

namespace lu::plan {

// In links.cpp.

// The rows of `target` whose `columns` equal the `parent_columns` of a row of `parent`.
struct Link {
  Oid target = 0;
  Oid parent = 0;
  Names columns;
  Names parent_columns;

  [[nodiscard]] Link mirror() const { return {parent, target, parent_columns, columns}; }
  // With its pairs of columns sorted, so that links which mean the same are equal.
  [[nodiscard]] Link canonical() const;
  auto operator<=>(const Link&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>
};

Link link_of(const Population& population);
void set_link(Population& population, const Link& link);

struct SchemaTable {
  std::string schema;
  std::string name;
  Oid partition_root = 0;     // set for a partition
  std::vector<Oid> children;  // inheritance children, at any depth
};

// A foreign key that only the application knows, as lu.declare_key records it.
struct DeclaredKey {
  Oid target = 0;
  Oid parent = 0;
  Names columns;
  Names parent_columns;
  std::string filter;
  bool owned = true;
  bool has_array = false;  // among `columns`; it is not stored

  [[nodiscard]] Link link() const { return {target, parent, columns, parent_columns}; }
  bool operator==(const DeclaredKey&) const = default;
};

// The local foreign keys. `tables` has both ends of each, and their partition roots and children.
struct Schema {
  std::map<Oid, SchemaTable> tables;
  std::vector<ForeignKey> foreign_keys;
  std::vector<DeclaredKey> declared_keys = {};
};

enum class KeyOrigin : std::uint8_t { declared, partition, inherited };

struct Key {
  Link link;  // its target is the table that the key leaves
  bool clears_on_delete = false;
  KeyOrigin origin = KeyOrigin::declared;
  // The rest is for a key that no constraint backs. It stands for all that are declared along its link.
  bool is_constraint = true;
  bool has_array = false;
  std::string filter = {};         // which rows point at the parent; all, if it is empty
  std::string owning_filter = {};  // which of those the parent owns, unless the key clears on delete
};

// By their canonical links, and for the same tables as effective_keys().
using DeclaredKeys = std::map<Link, Key>;
DeclaredKeys merge_declared_keys(const Schema& schema);

struct KeyBehind {
  const Key* key = nullptr;
  bool leaves_target = false;  // of the link, or else its parent
  std::string filter = {};     // on the table that it leaves
};

// The declared key that a population's link follows, in either direction.
KeyBehind key_behind(const DeclaredKeys& keys, const Link& link, bool owned);

// The keys as they count for a unit: a partition's for its partitioned table, and an inheritance parent's for its
// children too. Each comes once, in an order that depends on names alone.
std::vector<Key> effective_keys(const Schema& schema);

// The links from `parent` to `target` that follow a key in either direction. A table's key to itself leads to the rows
// that point at the parent row for an owned link, and to the row that it points at otherwise.
std::vector<Link> links_between(const std::vector<Key>& keys, Oid target, Oid parent, bool owned);

// In order.cpp.

// Indexes into unit.populations: by order, then by name, bytewise.
std::vector<size_t> running_order(const Unit& unit);

struct GroupedPopulation {
  size_t population = 0;
  int parallel_group = 0;  // from 1 within each order; 0 for a disabled population
};

// The running order, in groups of up to `parallel` populations that fetch at once.
std::vector<GroupedPopulation> parallel_groups(const Unit& unit, int parallel);

// Each table's lowest order, disabled populations included.
using TableOrders = std::map<Oid, int>;
TableOrders table_orders(const Unit& unit);

// The order for a new population. It may lie beyond what an order can hold.
std::int64_t default_order(const TableOrders& orders, const Population& population);

// The tables that can hold owned rows.
std::set<Oid> owned_tables(const Unit& unit);

// In rules.cpp.

inline constexpr size_t max_populations = 10'000;

// A table's name, for messages.
using TableLabel = std::function<std::string(Oid)>;

// What is being tried, for the error that refuses it.
struct Attempt {
  std::string refusal;     // `cannot drop population "a" of unit "b"`
  std::string population;  // the one being edited, if any
  TableLabel label;
};

void check_rules(const Unit& unit, const Attempt& attempt);

// Refuses an order below 1, and one that an integer cannot hold.
int checked_order(std::int64_t order, const Attempt& attempt);

// In edits.cpp.

struct Move {
  std::string population;
  int old_order = 0;
  int new_order = 0;

  bool operator==(const Move&) const = default;
};

// By its name as people type it. An unknown name is an error.
const Population& find_population(const Unit& unit, std::string_view name);

void check_name_is_free(const Unit& unit, const std::string& name);

void add_population(Unit& unit, Population population, std::optional<std::int64_t> order, const TableLabel& label);
// Replaces the population of the same name. `verb` names the edit in an error.
void replace_population(Unit& unit, const Population& population, std::string_view verb, const TableLabel& label);
void drop_population(Unit& unit, std::string_view name, const TableLabel& label);

// These return the populations that moved, in their new running order.
std::vector<Move> set_order(Unit& unit, std::string_view name, std::int64_t order, const TableLabel& label);
std::vector<Move> link_population(Unit& unit, std::string_view name, const Link& link, const TableLabel& label);

// Takes out the populations of dropped tables and those below them, and raises any that is no longer above its parent.
void remove_tables(Unit& unit, const std::set<Oid>& dropped);

// Numbers the new populations of `after`, and raises its revisions as far as the edit from `before` calls for.
void stamp_edit(const Unit& before, Unit& after, int& last_population_id);

// In discovery.cpp.

struct Discovered {
  Population population;
  KeyOrigin origin = KeyOrigin::declared;
};

// Says whether a link that discovery wants can be followed. What lies behind one that cannot is left out with it.
using Usable = std::function<bool(const Link&)>;

// The populations to add to `unit`, with names and orders. `made_before` has the canonical links that discovery has
// made for it earlier: none is made twice, so one that the user dropped or relinked stays away. It stops soon after the
// unit would pass max_populations.
std::vector<Discovered> discover(const Unit& unit, const Schema& schema, const std::set<Link>& made_before,
                                 const Usable& usable, const Attempt& attempt);

}  // namespace lu::plan
