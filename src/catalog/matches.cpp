#include "catalog/matches.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"

namespace lu::catalog {

std::map<Oid, Names> read_matches(std::span<const Oid> tables) {
  std::map<Oid, Names> matches;
  if (table_in_our_schema("match_definition") == InvalidOid) {
    return matches;
  }
  const AsExtensionOwner as_owner;
  for (const pg::Row& row : pg::query("SELECT target, columns FROM lu.match_definition WHERE target::oid = ANY ($1)",
                                      {pg::Value::of(tables)}, pg::HeldSnapshot::latest().get())) {
    matches[row[0].oid()] = row[1].texts();
  }
  return matches;
}

void save_match(Oid table, const Names& columns) {
  const AsExtensionOwner as_owner;
  pg::query(columns.empty()
                ? "DELETE FROM lu.match_definition WHERE target::oid = $1"
                : "INSERT INTO lu.match_definition VALUES ($1, $2) ON CONFLICT (target) DO UPDATE SET columns = $2",
            {pg::Value::of(table), pg::Value::of(columns)});
}

void rename_in_matches(std::span<const Oid> tables, const std::string& old_name, const std::string& new_name) {
  for (auto& [table, columns] : read_matches(tables)) {
    if (const auto column = std::ranges::find(columns, old_name); column != columns.end()) {
      *column = new_name;
      save_match(table, columns);
    }
  }
}

void follow_drops_in_matches(std::span<const Oid> altered) {
  for (const auto& [table, columns] : read_matches(altered)) {
    const auto has_gone = [oid = table](const std::string& name) {
      return pg::call(get_attnum, oid, name.c_str()) == InvalidAttrNumber;
    };
    if (std::ranges::any_of(columns, has_gone)) {
      save_match(table, {});
    }
  }
}

}  // namespace lu::catalog
