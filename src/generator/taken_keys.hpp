// The unique values that stored rows hold, and those of the rows that this call has made.
#pragma once

#include "generator/draft.hpp"
#include "write/table_writer.hpp"

namespace lu::generator {

class TakenKeys {
 public:
  explicit TakenKeys(Snapshot snapshot) : snapshot_(snapshot) {}

  // A key that cannot be computed for the row counts as taken.
  [[nodiscard]] bool is_taken(Rule& key, const Trial& trial) const;
  // The row must have a partition.
  bool conflicts_with_stored(const Trial& trial);
  // Those that have all their parts. A row with deferred parents can release them again.
  void claim(const Trial& trial);
  void release(Draft& row);

 private:
  Snapshot snapshot_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::unordered_set<std::string> claims_;
  std::unordered_map<std::string, std::vector<std::vector<Datum>>> extents_;  // for keys with overlaps
  std::map<size_t, write::TableWriter> probes_;                               // by table. They write nothing.
};

}  // namespace lu::generator
