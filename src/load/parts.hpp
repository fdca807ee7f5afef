// Tables of which a load takes only some partitions.
//
// Such a table is described with those partitions as its only leaves, so whatever clears, scans or writes it leaves the
// others alone. Its rows are those that the partitions' bounds admit here, however the source is partitioned.
#pragma once

#include "load/load.hpp"
#include "rows/row.hpp"

namespace lu::load {

// As catalog::read_tables() of the request's, without the leaves that it leaves out.
std::vector<TableDef> read_chosen_tables(const Request& request);
TableDef read_chosen_table(const Request& request, Oid table);

// What a result calls the table: its partition, if only one was named.
Oid reported_table(const Request& request, Oid table);

// The condition that a row of `table` belongs in these partitions, as SQL.
std::string bounds_sql(const TableDef& table, const Part& part);

// Whether the source gives bounds_sql() the meaning that it has here. Refuses bounds on a column that is not read.
bool source_knows_bounds(const source::Source& source, const source::Selection& selection, const Part& part);

// For a table that TablePlan::needs_sieve. It lives in the memory context that is current when it is made.
class PartSieve {
 public:
  PartSieve(const TableDef& table, const Part& part);

  [[nodiscard]] bool keeps(rows::Row row);

 private:
  ExprState* bounds_;
  ExprContext* context_;
};

}  // namespace lu::load
