// The settings under which a PostgreSQL server is read, so that values are written exactly and filters mean the same.
#pragma once

#include <array>
#include <utility>

namespace lu::source {

inline constexpr std::array<std::pair<const char*, const char*>, 9> session_settings = {{
    {"intervalstyle", "postgres"},
    {"extra_float_digits", "3"},
    {"standard_conforming_strings", "on"},
    {"array_nulls", "on"},
    {"xmloption", "content"},
    {"row_security", "off"},
    {"transform_null_equals", "off"},
    {"gin_fuzzy_search_limit", "0"},  // or an index would return only some of its matches
    {"jit", "off"},                   // it would compile a prepared statement again at every run
}};

}  // namespace lu::source
