#include "load/leaf_keys.hpp"

#include "catalog/tables.hpp"

namespace lu::load {
namespace {

using rows::Place;
using rows::Row;
using IsSupplied = std::function<bool(const std::string&)>;

// One that every row has, if there is one.
LeafKey key_of_leaf(const TableDef& table, const TableDef& leaf, const IsSupplied& is_supplied) {
  LeafKey best;
  for (const Names& names : leaf.keys) {
    const Columns key = leaf.key_columns(names);
    const bool is_total = std::ranges::all_of(key, &Column::not_null) || leaf.nulls_are_equal(key);
    if (std::ranges::all_of(names, is_supplied) && (best.columns.empty() || (is_total && !best.is_total))) {
      best = {{}, is_total};
      for (const Column* column : key) {
        best.columns.emplace_back(*column).position = table.find(column->name)->position;
      }
    }
  }
  return best;
}

// Whether the source's values alone tell a row's partition.
bool can_route(const TableDef& table, const IsSupplied& is_supplied) {
  return std::ranges::all_of(table.columns, [&](const Column& column) {
    return is_supplied(column.name) || std::ranges::none_of(table.family, [&](const Relative& member) {
             return member.kind == RELKIND_PARTITIONED_TABLE && catalog::is_partition_key(member.oid, column.name);
           });
  });
}

}  // namespace

void choose_merge_keys(const TableDef& table, const IsSupplied& is_supplied, TablePlan& table_plan) {
  table_plan.key = table.first_key(is_supplied);
  const bool has_key = !table_plan.key.empty();
  if ((has_key && std::ranges::all_of(table_plan.key, &Column::not_null)) || !can_route(table, is_supplied)) {
    return;
  }
  std::vector<LeafKey> keys;
  for (const TableDef& leaf : table.partitioned ? catalog::read_tables(table.leaves) : std::vector{table}) {
    keys.push_back(key_of_leaf(table, leaf, is_supplied));
  }
  if (std::ranges::any_of(keys, [&](const LeafKey& key) { return has_key ? key.is_total : !key.columns.empty(); })) {
    table_plan.key.clear();
    table_plan.leaf_keys = std::move(keys);
  }
}

LeafKeyMatcher::LeafKeyMatcher(const write::LocalTable& table, const std::vector<LeafKey>& keys)
    : keys_(keys), leaves_(table.table()), pairer_(table.layout()) {
  for (const LeafKey& key : keys) {
    types_.emplace_back(key.columns.begin(), key.columns.end());
  }
}

Columns LeafKeyMatcher::key_of(uint16 leaf) const {
  Columns key;
  std::ranges::transform(keys_[leaf].columns, std::back_inserter(key), [](const Column& part) { return &part; });
  return key;
}

bool LeafKeyMatcher::has_key(uint16 leaf, Row row) const {
  const LeafKey& key = keys_[leaf];
  const auto is_null = [&](const Column& column) { return row.nulls[column.position]; };
  return key.is_total || (!key.columns.empty() && std::ranges::none_of(key.columns, is_null));
}

bool LeafKeyMatcher::add_wanted(Row row) {
  const std::optional<uint16> leaf = leaves_.find(row);
  return leaf && add({.leaf = *leaf}, row);
}

bool LeafKeyMatcher::add(Place place, Row row) {
  if (!has_key(place.leaf, row)) {
    return false;
  }
  uint64 hash = place.leaf;
  for (size_t part = 0; const rows::KeyType& type : types_[place.leaf]) {
    const int position = keys_[place.leaf].columns[part++].position;
    hash = hash_combine64(hash * UINT32_MAX, row.nulls[position] ? 0 : type.hash(row.values[position]));
  }
  pairer_.add(hash, !place.exists(), {row, static_cast<int64>(place.number())});
  return true;
}

bool LeafKeyMatcher::have_same_key(uint16 leaf, Row a, Row b) const {
  for (size_t part = 0; const rows::KeyType& type : types_[leaf]) {
    const int position = keys_[leaf].columns[part++].position;
    if (a.nulls[position] != b.nulls[position] ||
        (!a.nulls[position] && !type.equal(a.values[position], b.values[position]))) {
      return false;
    }
  }
  return true;
}

void LeafKeyMatcher::for_each_wanted(const Visitor& visit, const Refusal& refuse) {
  using Numbered = write::RowPairer::Numbered;
  const auto are_alike = [&](Numbered a, Numbered b) {
    const uint16 leaf = Place::of(a.number).leaf;
    return leaf == Place::of(b.number).leaf && have_same_key(leaf, a.row, b.row);
  };
  pairer_.for_each_wanted(are_alike, [&](Numbered wanted, std::optional<Numbered> present, bool is_repeated) {
    if (is_repeated) {
      throw refuse(key_of(Place::of(wanted.number).leaf), wanted.row);
    }
    visit(wanted.row, present ? &present->row : nullptr, Place::of(present.value_or(wanted).number));
  });
}

}  // namespace lu::load
