#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lu {

// ` [#####---------------] 25%, 50 of 200 rows, 6 s left`. With `expected` zero, it gives only the count.
std::string progress_line(std::int64_t done, std::int64_t expected, double per_second, std::string_view things);

}  // namespace lu
