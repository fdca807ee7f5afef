#include "plan/sample.hpp"

namespace lu::plan {
namespace {

// One step of SplitMix64.
std::uint64_t scrambled(std::uint64_t state) {
  state += 0x9E3779B97F4A7C15ULL;
  state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  state = (state ^ (state >> 27U)) * 0x94D049BB133111EBULL;
  return state ^ (state >> 31U);
}

}  // namespace

bool Sample::has(std::string_view id) const {
  std::uint64_t hash = scrambled(static_cast<std::uint64_t>(seed));
  for (const char byte : id) {
    hash = scrambled(hash ^ static_cast<unsigned char>(byte));
  }
  // A double holds 53 bits exactly.
  return static_cast<double>(hash >> 11U) < percent / all * 0x1p53;
}

}  // namespace lu::plan
