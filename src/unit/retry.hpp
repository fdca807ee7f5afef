#pragma once

#include "unit/model.hpp"

namespace lu::unit {

// Runs `attempt` in a subtransaction, and again if it fails for a reason that a new start can cure: a change of the
// source's tables, a dead kept connection, or another transaction's write to the same rows.
void with_retries(const Model& model, const std::function<void()>& attempt);

}  // namespace lu::unit
