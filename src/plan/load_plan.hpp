// Decides where a load cuts a table, in which order it fills the tables, and which of them gets the rows of a source's
// partition or inheritance child. A table never starts before those that it references, unless they share a cycle.
#pragma once

#include "plan/graph.hpp"

namespace lu::plan {

struct TableStatistics {
  double counted_rows = -1;  // by the last ANALYZE or VACUUM; negative if there was none
  std::int64_t counted_blocks = 0;
  std::int64_t blocks = 0;  // now
};

// As the server's planner estimates: the counted density at today's size, or else `guessed_rows_per_block`.
std::int64_t estimate_rows(const TableStatistics& table, double guessed_rows_per_block);

// At most `max_slices`, and so few that each has `min_rows`.
int slice_count(std::int64_t rows, int max_slices, std::int64_t min_rows);

// The values at which the second and each later slice start, for even slices of `lowest` to `highest`, both included.
// There are fewer slices than `count` if there are fewer values. The first and the last slice are open-ended.
std::vector<std::int64_t> slice_bounds(std::int64_t lowest, std::int64_t highest, int count);

// One table, or the tables of a cycle. It can start as soon as its own parents are done, whatever else their waves
// hold.
struct LoadGroup {
  std::vector<size_t> tables;
  std::vector<size_t> parents;  // earlier groups
  int wave = 1;                 // one more than the highest of its parents

  bool operator==(const LoadGroup&) const = default;
};

// `parents` lists, for each table, the tables that it references. Groups come by wave, then by their first table.
std::vector<LoadGroup> load_groups(const std::vector<std::vector<size_t>>& parents);

// Sorts the tables that must wait for their ancestors into turns, each into the first that follows all of those.
// `waits` is by table; the other tables are complete before the first turn.
std::vector<std::vector<size_t>> load_turns(const std::vector<LoadGroup>& groups, const std::vector<bool>& waits);

// A source table that has a local table.
struct Counterpart {
  std::pair<std::string, std::string> name;  // with its schema, on the source
  bool takes_children = true;                // it is read without ONLY
};

struct Lineage {
  Edges parents;
  std::map<Oid, Counterpart> counterparts;

  // The table itself if it has a counterpart. Else, among its nearest ancestors that have one, the first by name that
  // takes children. What is being loaded plays no part, so separate loads agree.
  [[nodiscard]] std::optional<Oid> read_through(Oid table) const;
};

}  // namespace lu::plan
