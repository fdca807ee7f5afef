// Brings the large objects that a sync's rows name, also where a row itself has not changed.
#pragma once

#include "sync/fetcher.hpp"

namespace lu::sync {

// After the rows are written, and before the sources' snapshots end. Rows that name no object cost no round trip.
void copy_named_objects(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher);

}  // namespace lu::sync
