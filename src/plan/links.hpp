// Links between tables, and the foreign keys that suggest them.
#pragma once

#include "core/base.hpp"

#include <compare>

namespace lu::plan {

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

// The local foreign keys. `tables` has both ends of each, and their partition roots and children.
struct Schema {
  std::map<Oid, SchemaTable> tables;
  std::vector<ForeignKey> foreign_keys;
};

enum class KeyOrigin : std::uint8_t { declared, partition, inherited };

struct Key {
  Link link;  // its target is the table that the key leaves
  bool clears_on_delete = false;
  KeyOrigin origin = KeyOrigin::declared;
};

// The keys as they count for a unit: a partition's for its partitioned table, and an inheritance parent's for its
// children too. Each comes once, in an order that depends on names alone.
std::vector<Key> effective_keys(const Schema& schema);

// The links from `parent` to `target` that follow a key in either direction. A table's key to itself leads to the rows
// that point at the parent row for an owned link, and to the row that it points at otherwise.
std::vector<Link> links_between(const std::vector<Key>& keys, Oid target, Oid parent, bool owned);

}  // namespace lu::plan
