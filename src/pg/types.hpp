// What a type is made of.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// One level down: a domain's base type, an array's or a range's elements, or the fields of a composite type.
std::vector<Oid> types_within(Oid type);

}  // namespace lu::pg
