// Narrows a mirror to the rows that have certain keys, on both sides. Its cost then depends on those alone.
#pragma once

#include "load/load.hpp"
#include "load/place_set.hpp"

namespace lu::load {

// After plan_reads(): the source's side.
void read_changed_rows(Plan& plan);
// This side, where the keys may be masked. Of those rows, only the ones that match the table's filter.
PlaceSet find_changed_rows(const Plan& plan, size_t table, Snapshot snapshot);

}  // namespace lu::load
