#include "write/tolerated.hpp"

namespace lu::write {
namespace {

bool is_unvalidated_key_of(const TableDef& table, const ForeignKey& key) {
  return !key.validated && key.child_table.root == table.oid;
}

// Tables and constraints may have other names on the source, but columns match by name.
bool has_twin(const TableDef& source, const ForeignKey& key) {
  return std::ranges::any_of(source.foreign_keys, [&](const ForeignKey& other) {
    return !other.validated && std::ranges::binary_search(source.family, other.child, {}, &Relative::oid) &&
           std::ranges::is_permutation(other.child_columns, key.child_columns) &&
           std::ranges::is_permutation(other.parent_columns, key.parent_columns);
  });
}

}  // namespace

void Tolerated::add(const TableDef& target, const TableDef& source) {
  for (const ForeignKey& key : target.foreign_keys) {
    if (is_unvalidated_key_of(target, key) && has_twin(source, key)) {
      constraints_.insert(key.oid);
    }
    is_one_sided_ = is_one_sided_ || (is_unvalidated_key_of(target, key) && !has(key));
  }
  // Versions of PostgreSQL spell some definitions differently, so the name counts too.
  std::set<std::string_view> names;
  std::set<std::string_view> definitions;
  for (const UnvalidatedCheck& check : source.unvalidated_checks) {
    names.insert(check.name);
    definitions.insert(check.definition);
  }
  for (const UnvalidatedCheck& check : target.unvalidated_checks) {
    if (names.contains(check.name) || definitions.contains(check.definition)) {
      constraints_.insert(check.oid);
    }
    is_one_sided_ = is_one_sided_ || !has(check);
  }
}

}  // namespace lu::write
