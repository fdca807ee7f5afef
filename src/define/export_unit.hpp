#pragma once

#include "pg/base.hpp"

namespace lu::define {

// A SQL script that makes the unit what it is here. It depends on the definition alone, not on how that came about.
std::string export_unit(std::string_view name);

}  // namespace lu::define
