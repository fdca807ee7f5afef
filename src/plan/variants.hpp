// Other texts of the same form, for a unique column of a row that is copied.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// Each number from 1 gives another text, whatever the letter case, with at most `room` more characters. Nothing once
// they are used up.
//
// An email address gets the number before its @. In any other text digits stay digits and letters stay letters: the
// last run of digits changes first, then the other digits, then the letters, and only then does the text grow.
std::optional<std::string> variant(std::string_view text, std::uint64_t number, size_t room);

}  // namespace lu::plan
