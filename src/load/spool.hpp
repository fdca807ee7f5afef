// Rows that are put aside, each with a number, and read back in the order of the numbers.
#pragma once

#include "rows/key_type.hpp"

struct Tuplesortstate;

namespace lu::load {

class Spool {
 public:
  // Beyond `kilobytes` it uses a temporary file of `owner`, so it can outlive the subtransaction that fills it.
  Spool(TupleDesc layout, int kilobytes, ResourceOwner owner = CurrentResourceOwner);
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  void add(int64 tag, rows::Row row);
  [[nodiscard]] bool empty() const { return is_empty_; }
  // May be repeated, but ends the adding. What `visit` allocates in the current memory context is freed after each row.
  void for_each(const std::function<void(int64 tag, rows::Row row)>& visit);

 private:
  template <typename Fn>
  void as_owner(Fn fn);

  pg::Memory memory_;
  ResourceOwner owner_;
  int width_;
  TupleTableSlot* incoming_ = nullptr;
  TupleTableSlot* outgoing_ = nullptr;
  Tuplesortstate* sort_ = nullptr;
  bool is_empty_ = true;
  bool is_sorted_ = false;
};

}  // namespace lu::load
