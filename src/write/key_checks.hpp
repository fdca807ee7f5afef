#pragma once

#include "write/targets.hpp"

namespace lu::write {

// Checks foreign keys as a set, after all rows are written: once for each distinct key, and with no referential action.
class KeyChecks {
 public:
  explicit KeyChecks(Targets& targets);

  // `old` is the row that was replaced, and `replacement` the one that replaced it.
  void note_written(size_t target, uint16 leaf, rows::Row row, const rows::Row* old);
  void note_removed(size_t target, uint16 leaf, rows::Row old, const rows::Row* replacement);
  void run();

 private:
  struct Side {
    explicit Side(const Columns& columns) : reader(columns), keys(columns) {}

    rows::KeyReader reader;
    rows::KeySet keys;
    // Set where a parent row can be found among the staged ones.
    std::optional<rows::KeyReader> to_staged_key;
  };

  Side& needed(size_t reference);
  Side& removed(size_t reference);
  rows::Entry* staged_parent(const Reference& reference, Side& side, rows::Key key);
  rows::KeySet lock_staged_parents(const Reference& reference, Side& side);
  void check_parents_exist(const Reference& reference, const rows::KeySet& needed, Snapshot snapshot);
  void check_no_children(const Reference& reference, const rows::KeySet& removed, Snapshot snapshot);

  Targets& targets_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<std::optional<Side>> needed_;  // by reference
  std::vector<std::optional<Side>> removed_;
};

}  // namespace lu::write
