#pragma once

#include "unit/model.hpp"

namespace lu::sync {

// The ids of the source's root rows that match `condition`, ascending. The caller acts as the unit's owner.
// With a seed, `max_count` keeps random ids instead of the lowest.
Names source_ids(unit::Model& model, const std::string& condition, std::optional<int64> max_count,
                 std::optional<int64> seed = std::nullopt);

}  // namespace lu::sync
