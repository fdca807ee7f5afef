// Names as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/table_def.hpp"

namespace lu {

std::string trimmed(std::string_view text);

// What `given` may mean, best first: itself, itself trimmed, and the identifier that SQL would read.
Names spellings(std::string_view given);

// The one of `names` that `given` means: one of its spellings, or else the only name that differs in letter case alone.
// Several of those are an error.
std::optional<std::string> match_name(const Names& names, std::string_view given);

// The name for a new unit, population, version or environment, without surrounding spaces.
std::string checked_new_name(std::string_view given, std::string_view kind);

// The first few items of a list for a message, and how many more there are.
std::string short_list(const Names& items);

}  // namespace lu
