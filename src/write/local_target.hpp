// Local tables as a target, by difference: the rows staged for them, and the write that makes them hold those.
//
// The snapshot is taken before any source's. So a row that it sees was written from a source state no newer than ours,
// and may be overwritten. Meeting any other version of a row that has to change means that somebody may know better,
// and is a concurrent change. All row locks come before any write, and in one order.
#pragma once

#include "transform/row_expression.hpp"
#include "write/change_writer.hpp"

namespace lu::write {

// One open table, with the rows staged for it.
struct TargetTable {
  TargetTable(const TableDef& table, const Columns& key, std::span<const rows::Supplier> suppliers,
              rows::RowStore& store)
      : local(table), staged(table, local.layout(), key, suppliers, store) {}

  [[nodiscard]] const TableDef& table() const { return local.table(); }
  // Looks for the local row of each wanted one in the whole table, since rows move between instances.
  void match_by_key(Snapshot snapshot);

  LocalTable local;
  rows::StagedTable staged;
  transform::DrawnValues drawn;
  std::set<uint32> found_on_source;  // entries without a key that were not fetched, but have an equal there
  uint32 matched = 0;                // the entries before this one have been looked for by key
  bool rows_may_be_shared = false;   // between instances, so concurrent calls must insert them in one order
  bool reports_owned_inserts = false;
};

// A local row that the call does not write, and that holds a unique value which one of its rows needs.
struct Conflict {
  size_t table;
  uint32 entry;
  Error error;  // to report if the row has to stay as it is
};

struct Inserted {
  size_t table;
  uint32 entry;
  int64 fingerprint;  // of the row as it was written
};

struct Written {
  std::vector<Conflict> conflicts;  // if there are any, the write has been rolled back
  std::vector<Sequences> sequences;
  std::vector<Inserted> inserted;  // the referenced rows, and the updates that were written as a delete and an insert
};

struct IndexTask;
using IndexRunner = std::function<void(std::span<const IndexTask>)>;

class LocalTarget : public Target {
 public:
  using TableFilter = std::function<bool(const TableDef&)>;

  // The tables are in OID order, which is the order in which all calls take their locks. `keys` is by table. Without
  // suppliers, rows come through add().
  LocalTarget(std::span<const TableDef> definitions, const References& references,
              std::span<const SkippedColumn> skipped, Triggers triggers, const std::vector<Columns>& keys,
              std::span<const rows::Supplier> suppliers);

  [[nodiscard]] const TableDef& table(size_t table) const override { return definitions[table]; }
  void add(size_t table, const rows::MappedRow& row, Scope scope) override {
    tables[table].staged.add_wanted(row, scope.entity, scope.is_owned);
  }
  // A conflict is an error, and no sequence moves.
  std::vector<Counts> finish() override;

  // Lets the wanted rows break these constraints. They must outlive the target.
  void tolerate(const Tolerated& constraints);

  // Lets a large write make its index entries after its rows, with this. See LateIndexes.
  void index_late(IndexRunner run) { index_runner_ = std::move(run); }

  // A sync takes the steps of finish() itself, since it may have to read more between them.
  void match_by_key();
  void match_by_value();
  std::vector<Changes> diff(int64 below_order = rows::StagedTable::every_order, const TableFilter& is_needed = nullptr);
  Written write(std::vector<Changes>& changes);
  // Lets `read` see the tables that it needs with the changes of the orders below one, unless there are conflicts, and
  // then takes the changes back.
  Written try_out(int64 below_order, const TableFilter& is_needed, const std::function<void()>& read);

  // Throws concurrent_change() if one of the rows is not as the snapshot sees it.
  void lock(size_t table, std::span<const rows::Place> places, LockTupleMode mode);

  TargetTable& operator[](size_t table) { return tables[table]; }
  [[nodiscard]] size_t size() const { return tables.size(); }
  [[nodiscard]] RowReader reader(size_t table) const { return {tables[table].local, snapshot, &memos_}; }

 private:
  class TableChange;

  Written apply(std::vector<Changes>& changes, int64 below_order, const std::function<void()>& read);
  void write_tables(const std::vector<Changes>& changes, const std::function<void(size_t table)>& write_table);
  Written apply_once(std::vector<Changes>& changes, int64 below_order, bool is_trial);

  pg::HeldSnapshot held_snapshot_ = pg::HeldSnapshot::of_statement();
  mutable ScanMemos memos_;  // for that snapshot
  rows::RowStore store_;
  std::span<const SkippedColumn> skipped_;
  Triggers triggers_;
  IndexRunner index_runner_;
  // Avoids unique violations, at some cost: a row whose unique values change is deleted and inserted again, and each
  // insert first looks for a row in its way.
  bool careful_ = false;

 public:
  std::span<const TableDef> definitions;
  const References& references;
  const Tolerated* tolerated = nullptr;
  Snapshot snapshot = held_snapshot_.get();
  std::deque<TargetTable> tables;
};

}  // namespace lu::write
