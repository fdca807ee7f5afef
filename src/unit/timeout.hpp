#pragma once

#include "pg/base.hpp"

namespace lu::unit {

// Runs `work`, and rolls it back with an error if it takes longer than the unit's sync_timeout.
void within_timeout(const Unit& unit, const std::function<void()>& work);

}  // namespace lu::unit
