#include "rows/key_set.hpp"

namespace lu::rows {
namespace {

constexpr uint32 max_keys = 1'000'000'000;
constexpr size_t first_slots = 64;
// Ids tend to arrive in runs, so consecutive ones share a cache line. A probe steps past such a run, and since the step
// is odd it reaches every slot.
constexpr uint64 neighbours = 16;
constexpr size_t probe_step = neighbours + 1;

inline bool equal(std::span<const KeyType> types, Key a, Key b) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (!types[i].equal(a[i], b[i])) {
      return false;
    }
  }
  return true;
}

}  // namespace

KeySet::KeySet(const Columns& columns) {
  types_.reserve(columns.size());
  for (const Column* column : columns) {
    types_.emplace_back(*column);
  }
}

// Keys that are neighbours differ only in the low bits.
inline uint64 KeySet::hash_of(Key key) const {
  uint64 hash = 0;
  uint64 offset = 0;
  for (size_t i = 0; i < types_.size(); ++i) {
    const uint64 part = types_[i].hash(key[i]);
    offset = i + 1 == types_.size() ? part % neighbours : 0;
    hash = (hash ^ (part - offset)) * 0x9E3779B97F4A7C15ULL;
    hash ^= hash >> 32U;
  }
  return hash + offset;
}

inline size_t KeySet::slot_of(Key key, uint64 hash) const {
  size_t slot = hash & mask_;
  while (slots_[slot] != absent &&
         ((slots_[slot] & ~mask_) != tag_of(hash) || !equal(types_, (*this)[number_in(slot)], key))) {
    slot = (slot + probe_step) & mask_;
  }
  return slot;
}

uint32 KeySet::find(Key key) const {
  if (key == nullptr || slots_.empty()) {
    return absent;
  }
  const size_t slot = slot_of(key, hash_of(key));
  return slots_[slot] == absent ? absent : number_in(slot);
}

std::pair<uint32, bool> KeySet::insert(Key key) {
  if (key == nullptr) {
    return {absent, false};
  }
  if (last_ != absent && equal(types_, (*this)[last_], key)) {
    return {last_, false};
  }
  while (size_t{size_} * 2 >= slots_.size()) {
    grow();
  }
  const uint64 hash = hash_of(key);
  const size_t slot = slot_of(key, hash);
  const bool is_new = slots_[slot] == absent;
  if (is_new) {
    for (size_t i = 0; i < types_.size(); ++i) {
      datums_.push_back(types_[i].copy(key[i], memory_));
    }
    slots_[slot] = tag_of(hash) | next_number();
  }
  last_ = number_in(slot);
  return {last_, is_new};
}

uint32 KeySet::skip_number() {
  datums_.resize(datums_.size() + types_.size());
  is_skipped_.resize(size_);
  is_skipped_.push_back(true);
  return next_number();
}

uint32 KeySet::next_number() {
  if (size_ == max_keys) {
    throw Error(sqlstate::limit_exceeded, cat("a call can hold ", max_keys, " rows of one table"))
        .with_hint("Sync fewer instances in each call.");
  }
  return size_++;
}

void KeySet::grow() {
  const size_t length = std::max(first_slots, slots_.size() * 2);
  slots_ = std::vector<uint32>();
  slots_.assign(length, absent);
  mask_ = length - 1;
  for (uint32 number = 0; number < size_; ++number) {
    if (number >= is_skipped_.size() || !is_skipped_[number]) {
      const uint64 hash = hash_of((*this)[number]);
      size_t slot = hash & mask_;
      while (slots_[slot] != absent) {
        slot = (slot + probe_step) & mask_;
      }
      slots_[slot] = tag_of(hash) | number;
    }
  }
}

void KeySet::clear() {
  datums_ = std::vector<Datum>();
  slots_ = std::vector<uint32>();
  is_skipped_.clear();
  size_ = 0;
  last_ = absent;
}

bool KeySet::less(uint32 a, uint32 b) const {
  for (size_t i = 0; i < types_.size(); ++i) {
    if (const int order = types_[i].compare((*this)[a][i], (*this)[b][i]); order != 0) {
      return order < 0;
    }
  }
  return false;
}

pg::Value KeySet::array_of(size_t column) const {
  std::vector<Datum> values(size_);
  for (uint32 number = 0; number < size_; ++number) {
    values[number] = (*this)[number][column];
  }
  return pg::Value::array(types_[column].type(), values);
}

std::vector<uint32> KeySet::numbers() const {
  std::vector<uint32> all(size_);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace lu::rows
