// Fills whole tables from a source, all or nothing.
#pragma once

#include "load/plan.hpp"

namespace lu::load {

struct TableReport {
  Oid table = InvalidOid;
  int wave = 0;
  Method method = Method::skip;
  int slices = 0;
  std::optional<int64> estimated_rows;
  int64 rows = 0;
  std::chrono::microseconds elapsed{};
};

// Both report by wave, and then by name.
std::vector<TableReport> explain(const Request& request, const std::function<void(const Plan&)>& inspect = nullptr);
std::vector<TableReport> load(const Request& request);

}  // namespace lu::load
