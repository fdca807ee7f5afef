// The three ways in which a load writes one table: in bulk, by inserts, and by difference.
#pragma once

#include "load/plan.hpp"
#include "transform/row_expression.hpp"
#include "write/change_writer.hpp"

namespace lu::load {

// A table while it is filled, with what every way of writing it needs.
class OpenTable {
 public:
  OpenTable(const Plan& whole, size_t table, write::KeyChecks& checks);

  // Adds fills and defaults to a row from the source. The result is valid until the next call.
  rows::Row complete(rows::Row row);
  // With `fires_as_it_goes`, AFTER triggers do not wait for the end.
  write::ChangeWriter writer(bool fires_as_it_goes);

  const Plan& plan;
  size_t number;
  const TablePlan& how;
  write::KeyChecks& keys;
  write::LocalTable local;
  pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::Sequences sequences{local};

 private:
  transform::RowDefaults defaults_;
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
