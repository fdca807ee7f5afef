#include "rows/row_store.hpp"

namespace lu::rows {
namespace {

constexpr size_t block_size = 64 * size_t{1024};
constexpr size_t window_size = 8 * size_t{1024};
constexpr unsigned offset_bits = 16;

// Moves all of `length` bytes. A short write that sets no errno means a full disk.
template <typename Transfer>
void transfer(const char* verb, size_t length, Transfer some) {
  for (size_t done = 0; done < length;) {
    errno = 0;
    const auto moved = pg::call([&]() noexcept { return some(done, static_cast<int>(length - done)); });
    if (moved <= 0) {
      const int cause = errno == 0 ? ENOSPC : errno;
      throw Error(cause == ENOSPC ? "53100" : "58030",
                  cat("could not ", verb, " a temporary file of fetched rows: ", pg_strerror(cause)))
          .with_hint("Make room in the temporary tablespace, or sync fewer instances in each call.");
    }
    done += moved;
  }
}

// A tuple that was formed in memory starts with its length.
HeapTupleData tuple_at(const char* data) {
  HeapTupleData tuple{};
  tuple.t_data = reinterpret_cast<HeapTupleHeader>(const_cast<char*>(data));
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  return tuple;
}

}  // namespace

RowStore::~RowStore() {
  if (file_ >= 0) {
    pg::release([&]() noexcept { FileClose(file_); });
  }
}

RowAddress RowStore::add(const HeapTupleData& tuple) {
  const size_t length = MAXALIGN(tuple.t_len);
  if (blocks_.empty() || blocks_.back().used + length > blocks_.back().capacity) {
    start_block(length);
  }
  Block& block = blocks_.back();
  const RowAddress address = (blocks_.size() - 1) << offset_bits | block.used;
  memcpy(block.data.get() + block.used, tuple.t_data, tuple.t_len);
  memset(block.data.get() + block.used + tuple.t_len, 0, length - tuple.t_len);
  block.used += length;
  return address;
}

void RowStore::start_block(size_t min_capacity) {
  if (in_memory_ > budget_) {
    spill(blocks_.back());
  }
  const size_t capacity = std::max(block_size, min_capacity);
  blocks_.push_back({std::make_unique_for_overwrite<char[]>(capacity), capacity, 0, 0});
  in_memory_ += capacity;
}

void RowStore::spill(Block& block) {
  if (file_ < 0) {
    file_ = pg::call([&]() noexcept {
      ResourceOwner current = std::exchange(CurrentResourceOwner, owner_);
      PrepareTempTablespaces();
      const File file = OpenTemporaryFile(false);
      CurrentResourceOwner = current;
      return file;
    });
  }
  block.file_offset = file_size_;
  transfer("write", block.used, [&](size_t done, int rest) noexcept {
    return FileWrite(file_, block.data.get() + done, rest, file_size_ + static_cast<off_t>(done),
                     WAIT_EVENT_BUFFILE_WRITE);
  });
  file_size_ += static_cast<off_t>(block.used);
  block.data.reset();
  in_memory_ -= block.capacity;
}

HeapTupleData RowStore::get(RowAddress address) {
  const size_t block = address >> offset_bits;
  const size_t start = address & (block_size - 1);
  if (blocks_[block].data != nullptr) {
    return tuple_at(blocks_[block].data.get() + start);
  }
  const size_t length = tuple_at(read_spilled(block, start, SizeofHeapTupleHeader)).t_len;
  return tuple_at(read_spilled(block, start, length));
}

const char* RowStore::read_spilled(size_t block, size_t start, size_t length) {
  if (window_.block != block || start < window_.start || start + length > window_.start + window_.data.size()) {
    window_.block = SIZE_MAX;
    window_.data.resize(std::min(std::max(length, window_size), blocks_[block].used - start));
    transfer("read", window_.data.size(), [&](size_t done, int rest) noexcept {
      const off_t offset = blocks_[block].file_offset + static_cast<off_t>(start + done);
      return FileRead(file_, window_.data.data() + done, rest, offset, WAIT_EVENT_BUFFILE_READ);
    });
    window_.block = block;
    window_.start = start;
  }
  return window_.data.data() + (start - window_.start);
}

}  // namespace lu::rows
