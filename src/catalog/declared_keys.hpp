// The stored foreign keys that only the application knows.
#pragma once

#include "pg/base.hpp"

#include "plan/definition.hpp"

namespace lu::catalog {

using plan::DeclaredKey;

// These give the latest committed keys with this transaction's own changes. Their tables need not exist any more.
std::vector<DeclaredKey> read_declared_keys();
std::vector<DeclaredKey> declared_keys_from(std::span<const Oid> targets);
std::vector<DeclaredKey> declared_keys_to(std::span<const Oid> parents);
std::vector<DeclaredKey> declared_keys_at(std::span<const Oid> tables);  // at either end

// The columns that its filter names.
Names filter_columns(const DeclaredKey& key);

// The caller has checked the user's rights.
void save_declared_key(const DeclaredKey& key);
void delete_declared_key(const DeclaredKey& key);

}  // namespace lu::catalog
