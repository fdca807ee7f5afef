// Which populations of an instance are due.
#pragma once

#include "unit/instances.hpp"

namespace lu::unit {

// By link, or nothing if no population is due. With `force`, only a decision function can hold one back.
std::optional<std::vector<Duty>> due_duties(const Model& model, rows::Key id, const Instance& instance, bool force);

}  // namespace lu::unit
