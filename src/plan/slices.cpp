// How large a source table is, and where a load cuts it.
#include "plan/load_plan.hpp"

#include <cmath>

namespace lu::plan {

std::int64_t estimate_rows(const TableStatistics& table, double guessed_rows_per_block) {
  const bool is_counted = table.counted_rows > 0 && table.counted_blocks > 0;
  const double density =
      is_counted ? table.counted_rows / static_cast<double>(table.counted_blocks) : guessed_rows_per_block;
  return std::llround(density * static_cast<double>(table.blocks));
}

int slice_count(std::int64_t rows, int most, std::int64_t min_rows) {
  return static_cast<int>(std::clamp<std::int64_t>(rows / min_rows, 1, most));
}

std::vector<std::int64_t> slice_bounds(std::int64_t lowest, std::int64_t highest, int count) {
  __extension__ using Wide = __int128;
  const Wide values = Wide{highest} - lowest + 1;
  const Wide slices = std::min<Wide>(count, values);
  std::vector<std::int64_t> bounds;
  for (Wide slice = 1; slice < slices; ++slice) {
    bounds.push_back(static_cast<std::int64_t>(lowest + values * slice / slices));
  }
  return bounds;
}

}  // namespace lu::plan
