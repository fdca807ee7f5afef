// REINDEX in parts, so that a parallel worker, which may change no catalog, can do the one that takes the time.
//
// The table's indexes have been rebuilt once since it got its new file. That has moved their predicate locks to the
// table and settled indcheckxmin, which a further rebuild does not change.
#pragma once

#include "pg/base.hpp"

namespace lu::write {

struct IndexSize {
  BlockNumber pages = 0;
  double entries = 0;
};

// Otherwise the caller rebuilds it.
bool worker_can_build(Relation index);

// In the caller: gives it a file without any page, and marks it invalid, so that nothing reads or writes it. A
// rebuild takes the place of the next two steps, too. No scan may have it open.
void reset_index(Oid index);
// In a worker, once the table is full. It checks a unique constraint.
IndexSize build_index(Oid index, int memory_kilobytes);
// In the caller, once the workers have gone.
void validate_index(Oid index);
void record_index_size(Oid index, IndexSize size);

}  // namespace lu::write
