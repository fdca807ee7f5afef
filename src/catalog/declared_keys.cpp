#include "catalog/declared_keys.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"

namespace lu::catalog {
namespace {

using pg::Value;

std::vector<DeclaredKey> keys_where(std::string_view condition, std::span<const Oid> tables) {
  if (!has_current_schema()) {
    return {};
  }
  const pg::ScratchMemory memory;
  const AsExtensionOwner as_owner;
  std::vector<DeclaredKey> keys;
  for (const pg::Row& row :
       pg::query(cat("SELECT target, parent, columns, parent_columns, filter, owned FROM lu.key_definition WHERE ",
                     condition),
                 {Value::of(tables)}, pg::HeldSnapshot::latest().get())) {
    DeclaredKey& key = keys.emplace_back(
        DeclaredKey{row[0].oid(), row[1].oid(), row[2].texts(), row[3].texts(), row[4].text(), row[5].boolean()});
    key.has_array = std::ranges::any_of(key.columns, std::bind_front(is_array_column, key.target));
  }
  return keys;
}

void write_key(const char* sql, const DeclaredKey& key) {
  write_definition(sql, {Value::of(key.target), Value::of(key.columns), Value::of(key.parent),
                         Value::of(key.parent_columns), Value::of(key.filter), Value::of(key.owned)});
}

}  // namespace

std::vector<DeclaredKey> read_declared_keys() { return keys_where("true", {}); }

std::vector<DeclaredKey> declared_keys_from(std::span<const Oid> targets) {
  return keys_where("target = ANY ($1)", targets);
}

std::vector<DeclaredKey> declared_keys_to(std::span<const Oid> parents) {
  return keys_where("parent = ANY ($1)", parents);
}

std::vector<DeclaredKey> declared_keys_at(std::span<const Oid> tables) {
  return keys_where("target = ANY ($1) OR parent = ANY ($1)", tables);
}

Names filter_columns(const DeclaredKey& key) { return key.filter.empty() ? Names{} : pg::columns_named_in(key.filter); }

void save_declared_key(const DeclaredKey& key) {
  write_key(R"(
      INSERT INTO lu.key_definition VALUES ($1, $2, $3, $4, $5, $6)
      ON CONFLICT (target, columns, parent, parent_columns, filter) DO UPDATE SET owned = $6)",
            key);
}

void delete_declared_key(const DeclaredKey& key) {
  write_key(
      "DELETE FROM lu.key_definition WHERE (target, columns, parent, parent_columns, filter) = ($1, $2, $3, $4, $5)",
      key);
}

}  // namespace lu::catalog
