// Decides which ids are in a sample.
//
// That depends on an id's text and the seed alone, so a sample stays the same as other ids come and go, and holds every
// smaller one. Users keep such samples for years: the hash must never change.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct Sample {
  static constexpr double all = 100;

  [[nodiscard]] bool has(std::string_view id) const;

  double percent = all;
  std::int64_t seed = 0;
};

}  // namespace lu::plan
