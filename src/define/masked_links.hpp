#pragma once

#include "pg/base.hpp"

namespace lu::define {

// Refuses a unit whose id, links or filters use a masked column: its values here are not the source's.
void check_no_masked_link(const Unit& unit);

}  // namespace lu::define
