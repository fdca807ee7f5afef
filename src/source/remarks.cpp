#include "source/remarks.hpp"

namespace lu::source {
namespace {

// By message and subject. Never destroyed, since the server may call us until it has exited.
std::map<std::string, std::map<std::string, int64>>& remark_counts() {
  static auto* const counts = new std::map<std::string, std::map<std::string, int64>>;
  return *counts;
}

}  // namespace

void add_remark(const Remark& remark) { remark_counts()[remark.message][remark.subject] += remark.count; }

std::vector<Remark> take_remarks() {
  std::vector<Remark> remarks;
  for (const auto& [message, counts] : std::exchange(remark_counts(), {})) {
    for (const auto& [subject, count] : counts) {
      remarks.push_back({message, subject, count});
    }
  }
  return remarks;
}

void report_remarks() {
  const auto shown = [](const auto& one) { return one.second == 0 ? one.first : cat(one.second, " in ", one.first); };
  for (const auto& [message, counts] : std::exchange(remark_counts(), {})) {
    pg::report(NOTICE, Error(sqlstate::success, cat(message, ": ", join(counts, ", ", shown))));
  }
}

}  // namespace lu::source
