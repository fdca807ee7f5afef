// What a worker lacks of the caller's session.
#pragma once

#include "pool/messages.hpp"

namespace lu::pool {

// For when the library is loaded.
void watch_catalog_changes();

// Whether this transaction may have changed a definition or a privilege, which no other process would see yet.
bool may_hold_catalog_changes();

// While it lives, the changes that this transaction makes do not count: they are to tables that no worker reads.
struct UnreadCatalogChanges : pg::LocalFlag {
  UnreadCatalogChanges();
};

// Whether a query could read other rows in this session than in a worker.
bool may_have_private_rows();

// While it lives, the rows that this transaction writes do not count: a sync writes its tables after it has fetched.
struct UnreadRows : pg::LocalFlag {
  UnreadRows();
};

// The settings that can change what a query returns.
Settings result_settings();
// Those of them that a PostgreSQL source is given.
Settings calendar_settings();

}  // namespace lu::pool
