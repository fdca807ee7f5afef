// Which triggers a write fires. Those of foreign keys never do: the keys are checked as a set, and no action runs.
#pragma once

#include "pg/base.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace lu::write {

enum class Triggers : std::uint8_t {
  none,     // for a write that is always rolled back
  replica,  // only ENABLE ALWAYS and ENABLE REPLICA ones
  all,
};

// Edits the relation's own copy of its triggers, and removes the copy if none is left for `command`.
void choose_triggers(ResultRelInfo* relation, CmdType command, Triggers wanted);

// Collects the AFTER triggers of the writes that follow. One that is not fired ends with the subtransaction.
void begin_after_triggers();
void fire_after_triggers();

}  // namespace lu::write
