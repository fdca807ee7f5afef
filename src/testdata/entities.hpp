// The store as the source of a task: decides which of its rows make up each entity.
//
// An entity is the rows that it owns, with every row of the unit that its links and foreign keys need. So a target that
// holds them is closed under the unit's keys.
#pragma once

#include "unit/ids.hpp"
#include "write/target.hpp"

namespace lu::testdata {

// Tasks work on this many at a time, which bounds their memory.
inline constexpr size_t entities_per_batch = 200;

// Adds the rows of each entity in turn, numbered as in `ids`. Returns the ids of those that have no root row.
Names copy_stored_entities(const unit::Model& model, std::span<const std::string> ids, write::Target& target);

}  // namespace lu::testdata
