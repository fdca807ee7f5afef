// What one B-tree lacks once rows have been added to its table's heap alone. Any process of the transaction can make
// that up, with the server's own calls.
#pragma once

#include "pg/base.hpp"

namespace lu::write {

// New rows that follow each other on a page.
struct RowRun {
  BlockNumber block = 0;
  OffsetNumber first = 0;
  uint16 count = 0;
};

struct IndexTask {
  Oid index = InvalidOid;
  int64 entries = 0;
  bool is_build = false;     // of an index that has been reset, instead of inserts
  bool is_unique = false;    // so an insert may wait for another transaction
  bool keeps_order = false;  // the entries are inserted in the order of the rows, instead of the index's
  std::vector<RowRun> rows{};
};

// It runs at most `processes` at once, which share the memory. `meanwhile` is called often while entries are inserted.
void run_index_task(const IndexTask& task, int processes, const std::function<void()>& meanwhile);

}  // namespace lu::write
