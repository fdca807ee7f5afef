#include "core/progress_line.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace lu {
namespace {

std::string rough_duration(double seconds) {
  constexpr double minute = 60;
  constexpr double hour = 60 * minute;
  const auto in = [&](double unit, std::string_view name) {
    return cat(static_cast<std::int64_t>(std::ceil(seconds / unit)), name);
  };
  return seconds < 2 * minute ? in(1, " s") : seconds < 2 * hour ? in(minute, " min") : in(hour, " h");
}

}  // namespace

std::string progress_line(std::int64_t done, std::int64_t expected, double per_second, std::string_view things) {
  if (expected <= 0) {
    return done == 0 ? "" : cat(", ", done, " ", things);
  }
  constexpr std::int64_t width = 20;
  const std::int64_t percent = std::min(done, expected) * 100 / expected;
  const std::int64_t filled = percent * width / 100;
  std::string line = cat(" [", std::string(filled, '#'), std::string(width - filled, '-'), "] ", percent, "%, ", done,
                         " of ", expected, " ", things);
  if (per_second > 0 && done < expected) {
    line += cat(", ", rough_duration(static_cast<double>(expected - done) / per_second), " left");
  }
  return line;
}

}  // namespace lu
