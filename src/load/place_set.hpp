// A set of a table's rows, at a bit for each.
#pragma once

#include <bit>

#include "rows/row.hpp"

namespace lu::load {

class PlaceSet {
 public:
  // False if it was there already.
  bool insert(rows::Place place) {
    const Bit bit(place);
    uint64& word = pages_[bit.page].at(bit.word);
    return (std::exchange(word, word | bit.mask) & bit.mask) == 0;
  }

  [[nodiscard]] bool contains(rows::Place place) const {
    const Bit bit(place);
    const auto page = pages_.find(bit.page);
    return page != pages_.end() && (page->second.at(bit.word) & bit.mask) != 0;
  }

  // In physical order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    std::vector<uint64> places;
    for (const auto& [first, words] : pages_) {
      for (uint64 block = 0; block < blocks_per_page; ++block) {
        for (uint64 word = words.at(block); word != 0; word &= word - 1) {
          places.push_back(first + (block << 16U) + std::countr_zero(word));
        }
      }
    }
    std::ranges::sort(places);
    for (const uint64 place : places) {
      visit(rows::Place::of(place));
    }
  }

  [[nodiscard]] bool empty() const { return pages_.empty(); }

 private:
  // A word covers 64 rows of a block.
  struct Bit {
    explicit Bit(rows::Place place) {
      constexpr unsigned rows_per_word = 64;
      const BlockNumber block = ItemPointerGetBlockNumber(&place.tid);
      const OffsetNumber row = ItemPointerGetOffsetNumber(&place.tid);
      ItemPointerSet(&place.tid, block - block % blocks_per_page, row - row % rows_per_word);
      page = place.number();
      word = block % blocks_per_page;
      mask = uint64{1} << row % rows_per_word;
    }

    uint64 page;
    size_t word;
    uint64 mask;
  };

  static constexpr size_t blocks_per_page = 128;

  std::unordered_map<uint64, std::array<uint64, blocks_per_page>> pages_;  // by the number of their first place
};

}  // namespace lu::load
