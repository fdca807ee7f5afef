// A set of integers that can prove cheaply that every child's key has its parent. It never proves what is false.
#pragma once

#include "core/base.hpp"

#include <bitset>

namespace lu::plan {

// A bit for each value, so it is small for ids that lie close together. For others it runs out of room and gives up.
class IntegerSet {
 public:
  static constexpr size_t page_bytes = 4096;

  // Sets may share `free_pages`, which must outlive them.
  explicit IntegerSet(size_t& free_pages) : free_pages_(free_pages) {}

  void insert(std::int64_t value) {
    const auto bits = static_cast<std::uint64_t>(value);
    if ((last_ != nullptr && last_number_ == bits / page_bits) || turn_to(bits / page_bits)) {
      (*last_)[bits % page_bits] = true;
    }
  }

  // For merge(), in another process.
  [[nodiscard]] std::string pack() const;
  void merge(std::string_view packed);

  // False also if either has given up.
  [[nodiscard]] bool is_known_subset_of(const IntegerSet& other) const;

 private:
  static constexpr size_t page_bits = page_bytes * 8;
  using Page = std::bitset<page_bits>;

  bool turn_to(std::uint64_t number);
  void give_up();

  size_t& free_pages_;
  std::unordered_map<std::uint64_t, Page> pages_;
  Page* last_ = nullptr;
  std::uint64_t last_number_ = 0;
  bool has_given_up_ = false;
};

}  // namespace lu::plan
