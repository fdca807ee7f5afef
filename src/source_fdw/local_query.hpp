// A SELECT in this database, on its own tables or on foreign ones. Its rows come in the binary form that a remote
// source would send, so nothing downstream can tell them apart.
#pragma once

#include "source/snapshot.hpp"

namespace lu::source_fdw {

class LocalQuery {
 public:
  // Parses it and locks its tables, without calling a wrapper. It may name `rows` as a table.
  explicit LocalQuery(const std::string& sql, EphemeralNamedRelation rows = nullptr);

  // With their names, base types and typmods only.
  [[nodiscard]] std::vector<Column> columns() const;
  [[nodiscard]] bool reads_only_foreign_tables() const;
  // Whether it calls a function of the user's that is not IMMUTABLE.
  [[nodiscard]] bool may_read_through_functions() const;
  // With their partitions and inheritance children, sorted.
  [[nodiscard]] std::vector<Oid> named_tables() const;
  // The same, but nothing if it calls a function that could read others.
  [[nodiscard]] std::optional<std::vector<Oid>> tables() const;
  // By table, the numbers of the columns that it names. Zero stands for the whole row.
  [[nodiscard]] std::map<Oid, std::set<int>> columns_read() const;

  // Runs it read-only, on what this transaction has written so far or on a snapshot. `sink` is called in the memory
  // context that was current when the query was made.
  void run(source::RowSink& sink) { run(sink, pg::HeldSnapshot::of_statement().get()); }
  void run(source::RowSink& sink, Snapshot snapshot);

 private:
  MemoryContext caller_memory_ = CurrentMemoryContext;
  pg::SpiConnection connection_;
  SPIPlanPtr plan_ = nullptr;
  CachedPlanSource* parsed_ = nullptr;
};

}  // namespace lu::source_fdw
