// Decides which of the tables that a clone has just made are filled row by row.
//
// Their empty indexes have been built a moment ago. For a few rows, adding to those costs less than a new file for the
// table and each index, and a second build.
#include "load/phases.hpp"

namespace lu::load {

void spare_small_new_tables(Plan& plan) {
  constexpr int64 max_rows_per_leaf = 1000;
  for (size_t number = 0; number < plan.tables.size(); ++number) {
    const TableDef& table = plan.tables[number];
    TablePlan& table_plan = plan.table_plans[number];
    // The waiting check of a deferred key would keep the clone from altering the table afterwards.
    if (table_plan.method == Method::bulk &&
        weighted_rows(table_plan).value_or(INT64_MAX) <= max_rows_per_leaf * std::ssize(table.leaves) &&
        !fired_triggers(table, {CMD_INSERT}).of_constraints) {
      table_plan.method = Method::insert;
    }
  }
}

}  // namespace lu::load
