// Distinct keys, numbered in the order of their arrival. A set holds millions, so a key costs its datums and a slot.
#pragma once

#include "rows/key_type.hpp"

namespace lu::rows {

inline constexpr uint32 absent = UINT32_MAX;

class KeySet {
 public:
  // Values that are passed by reference are copied into the memory context that is current now.
  explicit KeySet(const Columns& columns);

  // The key's number, and whether it is new. A null key is left out, and is `absent`. `key` must not point into the
  // set.
  std::pair<uint32, bool> insert(Key key);
  [[nodiscard]] uint32 find(Key key) const;  // `absent` for a null key too
  // Takes the next number for something that has no key.
  uint32 skip_number();
  void clear();

  // Valid until the next insert.
  [[nodiscard]] Key operator[](uint32 number) const { return datums_.data() + number * types_.size(); }
  [[nodiscard]] uint32 size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::span<const KeyType> types() const { return types_; }
  [[nodiscard]] bool less(uint32 a, uint32 b) const;
  [[nodiscard]] std::vector<uint32> numbers() const;  // of all keys
  [[nodiscard]] std::string text(uint32 number) const { return key_text(types_, (*this)[number]); }
  // One column of all keys, as an array.
  [[nodiscard]] pg::Value array_of(size_t column) const;

 private:
  [[nodiscard]] uint64 hash_of(Key key) const;
  [[nodiscard]] uint32 tag_of(uint64 hash) const { return static_cast<uint32>(hash >> 32U) & ~mask_; }
  [[nodiscard]] uint32 number_in(size_t slot) const { return slots_[slot] & mask_; }
  [[nodiscard]] size_t slot_of(Key key, uint64 hash) const;
  uint32 next_number();
  void grow();

  std::vector<KeyType> types_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<Datum> datums_;
  // Open addressing, a power of two long and at most half full. The bits that a slot's number leaves free hold more of
  // the hash, so a probe seldom has to fetch another key.
  std::vector<uint32> slots_;
  uint32 mask_ = 0;
  std::vector<bool> is_skipped_;  // by number, up to the last one that was
  uint32 size_ = 0;
  uint32 last_ = absent;  // rows arrive grouped by their parent, so the same key often comes again at once
};

}  // namespace lu::rows
