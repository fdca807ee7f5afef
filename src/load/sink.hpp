// Where the decoded rows of one table go.
#pragma once

#include "load/key_ledger.hpp"
#include "load/plan.hpp"
#include "write/row_expression.hpp"
#include "write/sequences.hpp"

namespace lu::load {

// A table while it is filled, with what every way of writing it needs.
class OpenTable {
 public:
  OpenTable(const Plan& whole, size_t table, KeyLedger& keys);

  // Adds fills and defaults to a row from the source. The result is valid until the next call.
  rows::Row complete(rows::Row row);
  // `old` is the row that an update replaced.
  void note_written(uint16 leaf, rows::Row row, const rows::Row* old = nullptr);
  void note_removed(uint16 leaf, rows::Row row, const rows::Row* replacement = nullptr);
  // For Method::bulk, which need only supply the first noted_width() columns.
  void note_bulk_row(rows::Row row) {
    keys_.note_bulk_row(number_, row);
    sequences.note_written(row);
  }
  [[nodiscard]] int noted_width() const {
    return sequences.empty() ? keys_.watched_width(number_) : local.layout()->natts;
  }

  const Plan& plan;
  const Step& step;
  write::LocalTable local;
  pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::Sequences sequences{local};

 private:
  size_t number_;
  KeyLedger& keys_;
  write::RowDefaults defaults_;
  rows::MergedRow completed_;
};

// It lives in the memory context that is current when it is made. That of each row is freed after the row.
class Sink {
 public:
  virtual ~Sink() = default;
  // Columns that the source does not supply are NULL.
  virtual void add(const rows::MappedRow& row) = 0;
  // Takes a heap tuple, which need not be aligned, if it can store that as it is.
  virtual bool try_add_tuple(std::string_view /*tuple*/) { return false; }
  virtual void finish() = 0;
};

// Fills the heap only. The table has a new file.
std::unique_ptr<Sink> bulk_sink(OpenTable& table);
// No other table is written between the making and the end of one that fires triggers.
std::unique_ptr<Sink> insert_sink(OpenTable& table);
std::unique_ptr<Sink> merge_sink(OpenTable& table);

}  // namespace lu::load
