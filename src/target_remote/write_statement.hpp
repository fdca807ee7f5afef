// The statement that carries out a difference in an environment.
//
// All rows change in one statement, at whose end the environment checks its foreign keys, so cycles need no order.
// Parents still come first, for the triggers that look at a parent row.
#pragma once

#include "target_remote/database.hpp"
#include "write/diff.hpp"

namespace lu::target_remote {

// `staged` and `changes` are by table. The sequences move past their furthest values.
Command write_statement(const Database& database, std::deque<rows::StagedTable>& staged,
                        std::span<const write::Changes> changes, std::span<const Database::Sequence> sequences);

}  // namespace lu::target_remote
