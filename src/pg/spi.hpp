// SQL in this database.
#pragma once

#include "pg/values.hpp"

namespace lu::pg {

// While it lives, the current memory context is SPI's own.
struct SpiConnection : NonCopyable {
  SpiConnection();
  ~SpiConnection();
};

// Runs a statement and returns its rows, copied into the current memory context. With a snapshot, it only reads.
std::vector<Row> query(const std::string& sql, const Row& parameters = {}, Snapshot snapshot = nullptr);

// Adds the rows of a SELECT to a tuplestore, which may spill them to disk.
void query_into(Tuplestorestate* rows, const std::string& sql);

// A statement that is planned once, on first use, and kept across transactions.
class KeptStatement : NonCopyable {
 public:
  explicit KeptStatement(std::string sql) : sql_(std::move(sql)) {}
  ~KeptStatement();

  std::vector<Row> run(const Row& parameters, Snapshot snapshot = nullptr);

 private:
  std::string sql_;
  SPIPlanPtr plan_ = nullptr;
};

// A snapshot that stays valid for the length of a scope.
class HeldSnapshot : NonCopyable {
 public:
  // What the next statement would see: its own transaction's writes, and others' as the isolation level allows.
  static HeldSnapshot of_statement() { return HeldSnapshot(GetTransactionSnapshot); }
  // Everything committed by now, at any isolation level.
  static HeldSnapshot latest() { return HeldSnapshot(GetLatestSnapshot); }
  ~HeldSnapshot();

  [[nodiscard]] Snapshot get() const { return snapshot_; }

 private:
  explicit HeldSnapshot(Snapshot (*take)());

  Snapshot snapshot_;
};

}  // namespace lu::pg
