// What a load does to a table before and after its rows.
#pragma once

#include "load/index_build.hpp"
#include "load/plan.hpp"
#include "load/sink.hpp"

namespace lu::load {

// Gives the tables of Method::bulk new files, and deletes the rows of the others that are replaced.
void clear_tables(const Plan& plan, write::KeyChecks& keys);

// What is left to do for a table that has all its rows, in any order.
void analyze_table(const TableDef& table, const TablePlan& how);
std::vector<Oid> indexes_to_build(const TableDef& table, const TablePlan& how);
void build_index(const TableDef& table, Oid index, IndexBuilder& builder);

}  // namespace lu::load
