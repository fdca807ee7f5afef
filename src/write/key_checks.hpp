#pragma once

#include <optional>

#include "write/targets.hpp"

namespace lu::write {

// Checks foreign keys as a set, after all rows are written: once for each distinct key, and with no referential action.
class KeyChecks {
 public:
  explicit KeyChecks(Targets& targets);

  // `old` is the row that was replaced, and `replacement` the one that replaced it.
  void note_written(size_t target, uint16 leaf, stage::Row row, const stage::Row* old);
  void note_removed(size_t target, uint16 leaf, stage::Row old, const stage::Row* replacement);
  void run();

 private:
  struct Side {
    explicit Side(const stage::Columns& columns) : reader(columns), keys(columns) {}

    stage::KeyReader reader;
    stage::KeySet keys;
    // Set where a parent row can be found among the staged ones.
    std::optional<stage::KeyReader> to_staged_key;
  };

  Side& needed(size_t reference);
  Side& removed(size_t reference);
  stage::Entry* staged_parent(const Reference& reference, Side& side, stage::Key key);
  stage::KeySet lock_staged_parents(const Reference& reference, Side& side);
  void check_parents_exist(const Reference& reference, const stage::KeySet& needed, Snapshot snapshot);
  void check_no_children(const Reference& reference, const stage::KeySet& removed, Snapshot snapshot);

  Targets& targets_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<std::optional<Side>> needed_;  // by reference
  std::vector<std::optional<Side>> removed_;
};

}  // namespace lu::write
