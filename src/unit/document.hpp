#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"

extern "C" {
#include "utils/snapshot.h"
}

namespace lu::unit {

// The local rows of the one instance in `id`, as a jsonb value in `memory`: the root row, with each owned row under the
// first parent that reaches it, and the referenced rows by table under "_referenced". Zero if there is no root row.
Datum read_document(const Model& model, const rows::KeySet& id, Snapshot snapshot, MemoryContext memory);

}  // namespace lu::unit
