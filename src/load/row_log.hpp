// Rows that are put aside, and read back in the order in which they came.
#pragma once

#include "rows/key_type.hpp"

extern "C" {
#include "utils/tuplestore.h"
}

namespace lu::load {

class RowLog {
 public:
  // Beyond `kilobytes` it uses a temporary file of the resource owner that is current now.
  RowLog(TupleDesc layout, int kilobytes);
  ~RowLog();
  RowLog(const RowLog&) = delete;
  RowLog& operator=(const RowLog&) = delete;

  void add(rows::Row row);
  [[nodiscard]] bool empty() const { return tuplestore_tuple_count(store_) == 0; }
  // May be repeated. What `visit` allocates in the current memory context is freed after each row.
  void for_each(const std::function<void(rows::Row row)>& visit);

 private:
  pg::Memory memory_;
  TupleTableSlot* outgoing_ = nullptr;
  Tuplestorestate* store_ = nullptr;
};

}  // namespace lu::load
