// Questions to a source, whose answers are small and all text.
#pragma once

#include "source/snapshot.hpp"

namespace lu::source {

// Returns the rows of each statement. NULL is empty.
std::vector<std::vector<Names>> ask(Snapshot& snapshot, std::span<const Statement> statements);

}  // namespace lu::source
