// Asks the source about local rows that the instance does not bring, before anything is done to them.
#pragma once

#include "sync/closure.hpp"
#include "sync/leavers.hpp"
#include "write/apply.hpp"

namespace lu::sync {

// For the rows that have left the instance but that others need: those that the source still has become referenced
// rows. Returns whether it asked for any.
bool read_needed_rows_again(const unit::Model& model, const ReadPlan& plan, write::Targets& targets, Closure& closure,
                            Leavers& leavers);

// Makes each row that blocks a unique value a referenced row, or evicts it, or throws its error.
void clear_blockers(const unit::Model& model, const ReadPlan& plan, write::Targets& targets, Closure& closure,
                    std::span<const write::Blocker> blockers, bool adopt);

}  // namespace lu::sync
