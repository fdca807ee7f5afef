// Decides which index entries of a large write wait until the rows of several tables are in their heaps. They are then
// made index by index, in each one's own order and by several processes. An index of a table that this transaction has
// created or truncated, and that was empty, is built anew instead.
//
// Other transactions cannot see the rows yet, so only this one could miss an entry. Therefore the entries are made
// before anything that may read a table: a trigger, a user's check or default, the key checks. They are also
// made before any unique entry that does not wait, so that all calls meet each other's unique values in the order of
// the tables.
#pragma once

#include "write/index_task.hpp"
#include "write/local_target.hpp"

namespace lu::write {

struct LateLeaf {
  void note(ItemPointerData row);

  std::vector<Relation> indexes;  // that get no entry for now
  bool was_new = false;
  std::vector<RowRun> rows;
  int64 row_count = 0;
};

class LateIndexes : NonCopyable {
 public:
  LateIndexes(const IndexRunner& run, Triggers triggers, std::span<const SkippedColumn> skipped)
      : run_(run), triggers_(triggers), skipped_(skipped) {}

  // For fewer, the sorts would cost more than they save.
  static bool pays(const std::vector<Changes>& changes);
  // The rollback of a build leaves an open index with the file that has gone.
  static void reopen_indexes(const LocalTable& table);

  // Before a table is written. Returns an array with one for each leaf, or null if its entries cannot wait.
  LateLeaf* prepare(TargetTable& table, const Changes& changes);
  // Makes all entries that are waiting.
  void complete();

 private:
  struct Table {
    bool rows_may_be_shared;
    std::vector<LateLeaf> leaves;
  };

  [[nodiscard]] bool runs_reading_default(TargetTable& table, const Changes& changes) const;

  const IndexRunner& run_;
  Triggers triggers_;
  std::span<const SkippedColumn> skipped_;
  std::deque<Table> tables_;
};

}  // namespace lu::write
