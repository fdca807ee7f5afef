// Sorts the ids that a source sends, on disk when they outgrow work_mem, and lists each once.
#pragma once

#include "rows/key_set.hpp"

namespace lu::sync {

class IdSorter : NonCopyable {
 public:
  explicit IdSorter(const Columns& id);
  ~IdSorter();

  void add(rows::Key id);
  void list(const std::function<void(std::string)>& add);

 private:
  pg::Memory last_memory_;
  std::optional<rows::KeySet> last_;  // the id that was listed last
  TupleTableSlot* incoming_ = nullptr;
  TupleTableSlot* outgoing_ = nullptr;
  Tuplesortstate* sort_ = nullptr;
  ResourceOwner owner_ = CurrentResourceOwner;
};

}  // namespace lu::sync
