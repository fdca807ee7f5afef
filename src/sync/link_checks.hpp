// Where a difference between the two sides' columns could make a link miss rows.
#pragma once

#include "sync/read_plan.hpp"

namespace lu::sync {

// A link compares by its own columns' collation, so it is refused if its foreign key finds more values equal.
void check_collations(const unit::Link& link, const std::string& label);

// The table's ends of the links that ask a source, whose values must arrive unaltered. Not where a value only gains the
// type that the other end has on both sides, since that is then what finds the rows. `shape` is the table's.
Columns columns_that_find_rows(const unit::Model& model, const ReadPlan& plan, size_t table, const TableDef& shape);

}  // namespace lu::sync
