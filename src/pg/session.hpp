// What a worker lacks of the caller's session: its uncommitted changes, its temporary tables and its settings.
//
// The answers err on the side of "may", which only costs the caller the help of a worker.
#pragma once

#include "pg/scopes.hpp"

namespace lu::pg {

using Settings = std::vector<std::pair<std::string, std::string>>;

// For when the library is loaded.
void watch_catalog_changes();

// Whether this transaction may have changed a definition or a privilege, which no other process would see yet.
bool may_hold_catalog_changes();

// While it lives, the changes that this transaction makes do not count: they are to tables that no worker reads.
struct UnreadCatalogChanges : LocalFlag {
  UnreadCatalogChanges();
};

// Whether a query could read other rows in this session than in a worker.
bool may_have_private_rows();

// While it lives, the rows that this transaction writes do not count: a sync writes its tables after it has fetched.
struct UnreadRows : LocalFlag {
  UnreadRows();
};

// The settings that can change what a query returns.
Settings result_settings();

}  // namespace lu::pg
