// SQL in this database.
#pragma once

#include "pg/values.hpp"

namespace lu::pg {

// Runs a statement and returns its rows, copied into the current memory context. With a snapshot, it only reads.
std::vector<Row> query(const std::string& sql, const Row& parameters = {}, SnapshotData* snapshot = nullptr);

// Adds the rows of a SELECT to a tuplestore, which may spill them to disk.
void query_into(Tuplestorestate* rows, const std::string& sql);

// A statement that is planned once, on first use, and kept across transactions.
class KeptStatement : NonCopyable {
 public:
  explicit KeptStatement(std::string sql) : sql_(std::move(sql)) {}
  ~KeptStatement();

  std::vector<Row> run(const Row& parameters, SnapshotData* snapshot = nullptr);

 private:
  std::string sql_;
  _SPI_plan* plan_ = nullptr;
};

// A snapshot that stays valid for the length of a scope.
class HeldSnapshot : NonCopyable {
 public:
  // What the next statement would see: its own transaction's writes, and others' as the isolation level allows.
  static HeldSnapshot of_statement();
  // Everything committed by now, at any isolation level.
  static HeldSnapshot latest();
  ~HeldSnapshot();

  [[nodiscard]] SnapshotData* get() const { return snapshot_; }

 private:
  explicit HeldSnapshot(SnapshotData* (*take)());

  SnapshotData* snapshot_;
};

}  // namespace lu::pg
