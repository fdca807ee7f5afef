// Finds the local rows that a merge's rows belong to.
#pragma once

#include "write/targets.hpp"

namespace lu::load {

// As write::match_by_key, for a chunk in which every row has a key. It looks for each key in one partition only.
void match_chunk(write::Target& chunk, Snapshot snapshot);

// A bit for each place, in words that cover 64 rows of a block.
class PlaceSet {
 public:
  // False if it was there already.
  bool insert(rows::Place place);

 private:
  static constexpr size_t blocks_per_page = 128;

  std::unordered_map<uint64, std::array<uint64, blocks_per_page>> pages_;  // by the number of their first place
};

}  // namespace lu::load
