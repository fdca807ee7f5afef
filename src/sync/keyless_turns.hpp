// No unique index stops two calls from inserting the same row of a table that has no key, so they take turns.
#pragma once

#include "sync/fetcher.hpp"
#include "write/diff.hpp"

namespace lu::sync {

// Waits for the transactions that may be inserting the same rows. Throws concurrent_change() if one has done so since
// the attempt began.
void take_turn_at_keyless_rows(const ReadPlan& plan, write::LocalTarget& store, const Fetcher& fetcher,
                               const std::vector<write::Changes>& changes);

}  // namespace lu::sync
