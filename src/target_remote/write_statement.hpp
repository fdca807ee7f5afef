// Builds the statements that carry out a difference in an environment.
#pragma once

#include "target_remote/database.hpp"
#include "write/diff.hpp"

namespace lu::target_remote {

// The entries of one staged table, by what is done to them.
struct TablePlan {
  write::Changes changes;
  std::vector<uint32> reinserts = {};  // in place of an update
};

// In write_statement.cpp.

// `rows_may_move` says that earlier statements may have updated rows, which are then found by their keys.
Command write_statement(const Database& database, std::deque<rows::StagedTable>& staged,
                        std::span<const TablePlan> plans, std::span<const Database::Sequence> sequences,
                        bool rows_may_move);

// The text of the entries' values, as an array for each column.
std::vector<ArrayText> value_arrays(rows::StagedTable& staged, const Columns& columns, std::span<const uint32> entries);

// In parking.cpp.

// Makes the entries' present rows give up their values of `columns`, as far as the environment lets them.
Command parking_statement(const Database& database, size_t table, rows::StagedTable& staged, const Columns& columns,
                          std::span<const uint32> entries);

}  // namespace lu::target_remote
