// Keeps fetched rows as heap tuples: in memory up to a budget, and then in a temporary file.
#pragma once

#include "rows/key_type.hpp"

namespace lu::rows {

using RowAddress = uint64;

class RowStore : NonCopyable {
 public:
  explicit RowStore(size_t budget) : budget_(budget) {}
  ~RowStore();

  RowAddress add(const HeapTupleData& tuple);
  // Valid until the next call of either function.
  HeapTupleData get(RowAddress address);

 private:
  // Rows never span blocks. One that is too long for a block has a block of its own size.
  struct Block {
    std::unique_ptr<char[]> data;  // null once it is in the file
    size_t capacity = 0;
    size_t used = 0;
    off_t file_offset = 0;
  };
  struct Window {
    size_t block = SIZE_MAX;
    size_t start = 0;
    std::vector<char> data;
  };

  void start_block(size_t min_capacity);
  void spill(Block& block);
  const char* read_spilled(size_t block, size_t start, size_t length);

  size_t budget_;
  size_t in_memory_ = 0;
  std::vector<Block> blocks_;
  Window window_;
  int file_ = -1;
  off_t file_size_ = 0;
  // The file must outlive any subtransaction that happens to be open when it is first needed.
  ResourceOwner owner_ = CurrentResourceOwner;
};

}  // namespace lu::rows
