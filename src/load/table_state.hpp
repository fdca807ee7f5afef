// What decides how a local table can be filled. The caller holds a lock on it.
#pragma once

#include "pg/base.hpp"

#include <initializer_list>

extern "C" {
#include "nodes/nodes.h"
}

namespace lu::load {

struct TableState {
  bool has_rows = false;       // by a new snapshot
  bool can_be_rebuilt = true;  // the current role could TRUNCATE and REINDEX it now, and that would change nothing else
  bool has_mutable_checks = false;  // its own, or those of its columns' domains
  bool is_decoded = false;          // its changes are logged for logical decoding
  bool publishes_deletes = false;
  bool publishes_truncates = false;
};

TableState read_state(const TableDef& table);

// Whether a column that is not among `supplied` has a mutable default other than the next value of a sequence.
bool uses_mutable_defaults(const TableDef& table, std::span<const int> supplied);

struct FiredTriggers {
  bool of_users = false;
  bool of_constraints = false;  // those that recheck a deferrable unique or exclusion constraint
};

// Refuses a table whose other triggers the current role may not suppress.
FiredTriggers fired_triggers(const TableDef& table, std::initializer_list<CmdType> commands);

}  // namespace lu::load
