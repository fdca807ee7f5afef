// Texts that are likely to match a pattern. The caller has the server test them, so a wrong guess does no harm.
#pragma once

#include "plan/fakes.hpp"

namespace lu::plan {

// `*` and `+` repeat about `repeats` times. Lookarounds and back references are ignored.
std::string sample_of_regex(std::string_view pattern, Random& random, size_t repeats);
std::string sample_of_like(std::string_view pattern, Random& random);

}  // namespace lu::plan
