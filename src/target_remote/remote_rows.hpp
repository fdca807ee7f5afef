// Finds a walk's rows in an environment, and keeps them for the difference.
//
// The links of a round go out together, parents first, and each statement takes a new snapshot. Owned rows are locked
// as they are read. Once a row is locked nobody can change it or give it a child, so what has been read stays true.
#pragma once

#include "target_remote/database.hpp"
#include "target_remote/statements.hpp"
#include "unit/walker.hpp"
#include "write/diff.hpp"

namespace lu::target_remote {

// The rows of one table that have been read so far.
class RemoteTable final : public write::PresentRows {
 public:
  explicit RemoteTable(const TableDef& table);

  rows::Row read(rows::Place place) override { return row_.deform(store_.get(rows_.at(place.number())), layout); }
  [[nodiscard]] bool has(rows::Place place) const { return rows_.contains(place.number()); }
  // These take a row of the answer to select_matching().
  [[nodiscard]] rows::Place place_of(const source_pg::Result& answer, int row) const;
  rows::Row keep(const source_pg::Result& answer, int row);

  TupleDesc layout;
  Names columns;  // those that the environment has

 private:
  const TableDef& table_;
  rows::RowStore store_;
  transform::ColumnMap map_;
  transform::RowMapper mapper_;
  std::vector<rows::Field> fields_;
  rows::RowBuffer row_;
  std::unordered_map<uint64, rows::RowAddress> rows_;
};

class RemoteRows final : public unit::RowFinder {
 public:
  // With `locks`, it locks the rows that an owning link finds.
  RemoteRows(Database& database, std::deque<RemoteTable>& tables, std::span<const unit::Link> links, bool locks)
      : database_(database), tables_(tables), links_(links), locks_(locks) {}

  void find(std::span<unit::Lookup> lookups, const unit::RowVisitor& visit) override;

 private:
  Database& database_;
  std::deque<RemoteTable>& tables_;
  std::span<const unit::Link> links_;
  bool locks_;
};

}  // namespace lu::target_remote
