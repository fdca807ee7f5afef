// How large a source table is, and where a load cuts it.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct TableStatistics {
  double counted_rows = -1;  // by the last ANALYZE or VACUUM; negative if there was none
  std::int64_t counted_blocks = 0;
  std::int64_t blocks = 0;  // now
};

// As the server's planner estimates: the counted density at today's size, or else `guessed_rows_per_block`.
std::int64_t estimate_rows(const TableStatistics& table, double guessed_rows_per_block);

// At most `most`, and so few that each has `min_rows`.
int slice_count(std::int64_t rows, int most, std::int64_t min_rows);

// The values at which the second and each later slice start, for even slices of `lowest` to `highest`, both included.
// There are fewer slices than `count` if there are fewer values. The first and the last slice are open-ended.
std::vector<std::int64_t> slice_bounds(std::int64_t lowest, std::int64_t highest, int count);

}  // namespace lu::plan
