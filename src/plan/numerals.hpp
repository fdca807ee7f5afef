// Which of Unicode's characters write numbers. The server's own tables depend on its version and locale.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// The value of a decimal digit of any script.
std::optional<int> digit_value(char32_t code);

// The others, such as superscripts, circled numbers, and Roman, Ethiopic and Chinese numerals.
bool is_other_numeral(char32_t code);

}  // namespace lu::plan
