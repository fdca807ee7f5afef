// Asks the source about local rows that the instance does not bring, before anything is done to them.
#pragma once

#include "sync/delete_candidates.hpp"
#include "sync/fetcher.hpp"
#include "write/local_target.hpp"

namespace lu::sync {

// For the rows that have left the instance but that others need: those that the source still has become referenced
// rows. Returns whether it asked for any.
bool read_needed_rows_again(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                            DeleteCandidates& candidates);

// Makes each row that blocks a unique value a referenced row, or evicts it, or throws its error.
void clear_conflicts(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                     std::span<const write::Conflict> conflicts, bool adopt);

}  // namespace lu::sync
