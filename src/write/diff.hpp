// The difference between the staged rows and the local ones.
#pragma once

#include "write/targets.hpp"

namespace lu::write {

// Entries of one staged table.
struct Changes {
  std::vector<uint32> inserts;
  std::vector<uint32> updates;
  std::vector<uint32> deletes;
  int64 fetched = 0;
  int64 unchanged = 0;

  [[nodiscard]] bool empty() const { return inserts.empty() && updates.empty() && deletes.empty(); }
};

// Stored images are compared, not values: json has no `=`, and 1.0 = 1.00.
bool same_value(TupleDesc layout, int position, rows::Row a, rows::Row b);
bool same_values(TupleDesc layout, std::span<const int> positions, rows::Row a, rows::Row b);
uint32 hash_values(TupleDesc layout, std::span<const int> positions, rows::Row row);

// Looks for the local row of each fetched one in the whole table, since rows move between instances.
void match_by_key(Target& target, Snapshot snapshot);
// Pairs fetched rows that have no key with equal local rows that were staged.
void match_by_value(Target& target, Snapshot snapshot);

// Whether the local row goes, as the entry stands.
bool is_leaving(const rows::Entry& entry, const rows::Verdict& verdict);

Changes diff(Target& target, Snapshot snapshot, int64 below_order);

// Makes `merged` the whole row as it will be written over `old`, and lists the positions that differ.
void merge_with_local(TupleDesc layout, rows::Row old, rows::MergedRow& merged, std::vector<int>& changed);

// Visits the rows that the call supplies or updates, as they will be once it has written them. New rows lack their
// defaults.
void for_each_final_row(Target& target, Snapshot snapshot,
                        const std::function<void(rows::Row, const rows::Verdict&)>& visit);

}  // namespace lu::write
