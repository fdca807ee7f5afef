#include "transform/changed_masks.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"

namespace lu::transform {
namespace {

// The event triggers also run before ALTER EXTENSION UPDATE has made the table.
std::vector<pg::Row> query_changed_masks(const std::string& sql, const pg::Row& parameters,
                                         Snapshot snapshot = nullptr) {
  if (!catalog::table_exists("lu", "changed_mask")) {
    return {};
  }
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, parameters, snapshot);
}

}  // namespace

void note_changed_mask(Oid table, const std::string& column) {
  query_changed_masks("INSERT INTO lu.changed_mask VALUES ($1, $2) ON CONFLICT DO NOTHING",
                      {pg::Value::of(table), pg::Value::of(column)});
}

Names changed_masks_of(Oid table) {
  Names columns;
  for (const pg::Row& row : query_changed_masks("SELECT column_name FROM lu.changed_mask WHERE target = $1",
                                                {pg::Value::of(table)}, pg::HeldSnapshot::latest().get())) {
    columns.push_back(row[0].text());
  }
  return columns;
}

void forget_changed_masks(const std::vector<Oid>& tables) {
  if (!tables.empty()) {
    query_changed_masks("DELETE FROM lu.changed_mask WHERE target::oid = ANY ($1)", {pg::Value::of(tables)});
  }
}

void rename_changed_mask(Oid table, const std::string& old_name, const std::string& new_name) {
  const bool was_noted =
      !query_changed_masks("DELETE FROM lu.changed_mask WHERE target = $1 AND column_name = $2 RETURNING true",
                           {pg::Value::of(table), pg::Value::of(old_name)})
           .empty();
  if (was_noted && !new_name.empty()) {
    note_changed_mask(table, new_name);
  }
}

}  // namespace lu::transform
