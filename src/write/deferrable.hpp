// Finds conflicts under a deferrable unique or exclusion constraint, which the executor's own search refuses.
#pragma once

#include "pg/base.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace lu::write {

// A row that is committed, or this transaction's, and that index number `index` of the table does not allow beside
// `row`. It waits for nobody: the constraint's own check meets what other transactions have yet to commit.
// Needs pg::call, and for a unique index BuildSpeculativeIndexInfo.
std::optional<ItemPointerData> find_deferred_conflict(ResultRelInfo* table, int index, TupleTableSlot* row,
                                                      EState* state) noexcept;

}  // namespace lu::write
