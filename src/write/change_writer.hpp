// Carries out changes to one local table, for a sync, a load and a new mask alike.
//
// Whatever it writes or removes is noted for the key checks and the sequences, so no caller can forget that. The caller
// has locked the rows, and collects the AFTER triggers.
#pragma once

#include "write/key_checks.hpp"
#include "write/rights.hpp"
#include "write/row_reader.hpp"
#include "write/sequences.hpp"
#include "write/table_writer.hpp"

namespace lu::write {

class ChangeWriter {
 public:
  struct Options {
    Triggers triggers = Triggers::replica;
    KeyChecks* keys = nullptr;
    size_t table = 0;  // its number there
    Sequences* sequences = nullptr;
    Rights* rights = nullptr;  // for the columns that an update changes
    // The server keeps waiting AFTER triggers in memory. Unless this is zero, they are fired after so many rows.
    int64 rows_per_firing = 0;
  };

  ChangeWriter(const LocalTable& table, Snapshot snapshot, const Options& options)
      : table_(table), snapshot_(snapshot), options_(options), reader_(table, snapshot) {}

  // Each kind of change is one statement, with its statement triggers. `late` is as for a TableWriter.
  void begin(CmdType command, LateLeaf* late = nullptr);
  void end() { std::exchange(writer_, nullptr)->finish(); }

  void remove(rows::Place place);
  // Makes `wanted` the whole new row. Returns false, and writes nothing, if the row has to be deleted and inserted
  // again instead: it moves to another partition, or, if `careful`, one of its unique values changes.
  bool update(rows::Place place, rows::MergedRow& wanted, bool careful);
  // Returns the row as it was written, unless a trigger skipped it.
  std::optional<rows::Row> insert(rows::Row row);
  // The row that stands in the way of inserting this one, under a unique or exclusion constraint.
  std::optional<rows::Place> find_conflict(rows::Row row);

  // The snapshot still sees a row after this call has deleted it.
  rows::Row merge_with_old(rows::Place place, rows::MergedRow& wanted);

 private:
  void note(uint16 leaf, const rows::Row* written, const rows::Row* old);
  bool may_await_check(rows::Place place);

  const LocalTable& table_;
  Snapshot snapshot_;
  Options options_;
  RowReader reader_;
  std::unique_ptr<TableWriter> writer_;
  std::vector<int> changed_;
  std::map<uint16, bool> has_waiting_triggers_;  // by leaf, as far as it has been asked
  int64 rows_ = 0;
};

}  // namespace lu::write
