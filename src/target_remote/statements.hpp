// The pieces that statements for an environment are made of. In all of them, the environment's table is called `t`.
#pragma once

#include "rows/key_set.hpp"
#include "target_remote/session.hpp"
#include "write/references.hpp"

namespace lu::target_remote {

// A set of rows to put after FROM, and the condition that joins the table to it.
struct Match {
  std::string rows;
  std::string condition;
};

// These give rows `k`, whose `number` is one more than the key's position in `numbers`.

// For columns of Database::tables.
Match match_keys(Command& command, const Columns& columns, const rows::KeySet& keys, std::span<const uint32> numbers);
// For one end of a reference, which compares as the environment does. The keys are of the other end's `key_columns`,
// or of this one's.
Match match_end(Command& command, const write::Reference& reference, bool is_child, const Columns& key_columns,
                const rows::KeySet& keys, std::span<const uint32> numbers);
Match match_places(Command& command, const TableDef& table, std::span<const rows::Place> places);

// What to read an end's rows from. A partition that the role may not read by itself is read through its root.
std::string end_sql(const ForeignKey& key, bool is_child);
inline bool can_read(const ForeignKey::End& end) { return end.is_readable || end.is_root_readable; }
// Whether a referential action leaves the child row there.
inline bool clears(char action) { return action == FKCONSTR_ACTION_SETNULL || action == FKCONSTR_ACTION_SETDEFAULT; }

// Makes the command select each matching row's key position and place, and the `selected` columns.
void select_matching(Command& command, const std::string& relation, const Match& match, const Names& selected = {});
uint32 key_position(const source_pg::Result& answer, int row);

std::string tid_text(rows::Place place);

}  // namespace lu::target_remote
