// The age and the growth of a table's file.
#pragma once

#include "pg/server.hpp"

namespace lu::pg {

// Whether this transaction has created, truncated or rewritten the table, and so keeps all others out of it.
inline bool has_new_file(Relation table) {
#if PG_VERSION_NUM >= 160000
  const SubTransactionId renewed_in = table->rd_firstRelfilelocatorSubid;
#else
  const SubTransactionId renewed_in = table->rd_firstRelfilenodeSubid;
#endif
  return table->rd_createSubid != InvalidSubTransactionId || renewed_in != InvalidSubTransactionId;
}

// Without buffers. The caller holds the extension lock.
inline void add_zeroed_pages(Relation table, BlockNumber first, int count) {
#if PG_VERSION_NUM >= 160000
  smgrzeroextend(RelationGetSmgr(table), MAIN_FORKNUM, first, count, false);
#else
  PGAlignedBlock zeros{};
  for (int i = 0; i < count; ++i) {
    smgrextend(RelationGetSmgr(table), MAIN_FORKNUM, first + i, zeros.data, false);
  }
#endif
}

}  // namespace lu::pg
