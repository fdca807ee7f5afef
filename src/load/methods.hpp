// How each local table can be written. Nothing here asks the source.
#pragma once

#include "load/plan.hpp"

namespace lu::load {

// Reads the tables, and sets their methods and waves. It blocks no reader or writer.
void choose_methods(Plan& plan);

// The same, for a load that is to run: it holds the locks that the methods need, and refuses Method::error.
void lock_and_choose_methods(Plan& plan);

// Once the columns to write are known.
void check_column_rights(const TableDef& table, const TablePlan& how);
// The sequences are moved last, when a refusal would waste the whole copy.
void check_sequence_rights(const TableDef& table, const TablePlan& how);

void refuse_filled_tables(const Plan& plan);

}  // namespace lu::load
