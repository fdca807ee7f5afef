// Rows that are put aside in bounded memory, and read back in the order of a number that each was given.
#pragma once

#include "rows/key_type.hpp"

namespace lu::rows {

class Spool : NonCopyable {
 public:
  // Beyond `kilobytes` it uses a temporary file of `owner`, so it can outlive the subtransaction that fills it.
  Spool(TupleDesc layout, int kilobytes, ResourceOwner owner = CurrentResourceOwner);
  ~Spool();

  // `tag` is the caller's to use.
  void add(int64 order, Row row, int64 tag = 0);
  void add(Row row) { add(count_, row); }
  [[nodiscard]] bool empty() const { return count_ == 0; }
  // May be repeated, but ends the adding. What `visit` allocates in the current memory context is freed after each row.
  void for_each(const std::function<void(int64 order, Row row, int64 tag)>& visit);

 private:
  template <typename Fn>
  void as_owner(Fn fn);

  pg::Memory memory_;
  ResourceOwner owner_;
  int width_;
  TupleTableSlot* incoming_ = nullptr;
  TupleTableSlot* outgoing_ = nullptr;
  Tuplesortstate* sort_ = nullptr;
  int64 count_ = 0;
  bool is_sorted_ = false;
};

}  // namespace lu::rows
