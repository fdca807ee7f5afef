// What a sync and a deletion have in common: the open tables, the rows staged for them, and the write.
#pragma once

#include "rows/row_store.hpp"
#include "unit/model.hpp"
#include "write/apply.hpp"

namespace lu::unit {

struct TableResult {
  Oid table = InvalidOid;
  int64 fetched = 0;
  int64 inserted = 0;
  int64 updated = 0;
  int64 deleted = 0;
  int64 unchanged = 0;
};

// In running order.
std::vector<TableResult> summarize(const Model& model, const std::vector<write::Changes>& changes);

class Workspace {
 public:
  // It takes its snapshot now. `keys` is by table.
  Workspace(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers);

  write::Targets& targets() { return targets_; }
  std::vector<write::Changes> diff();

  // Writes the changes, unless there are blockers.
  write::Applied write(std::vector<write::Changes>& changes);
  // Lets `read` see the tables that it needs with the changes of the orders below one, unless there are blockers, and
  // then takes the changes back.
  write::Applied try_out(int64 below_order, const std::function<bool(const TableDef&)>& is_needed,
                         const std::function<void()>& read);

  // After write(). `still_here` are further root rows that a sync wrote and no stored instance owns.
  void record_roots(const write::Changes& root_changes, rows::KeySet still_here);

 private:
  write::Applied apply(std::vector<write::Changes>& changes, write::WriteOptions options,
                       const std::function<void()>& read);

  const Model& model_;
  pg::HeldSnapshot snapshot_ = pg::HeldSnapshot::of_statement();
  rows::RowStore store_;
  write::Targets targets_;
  bool careful_ = false;
};

}  // namespace lu::unit
