// What a type is made of.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// One level down: a domain's base type, an array's or a range's elements, or the fields of a composite type.
std::vector<Oid> types_within(Oid type);

// These types, and all that they are made of at any depth.
std::set<Oid> all_types_in(std::vector<Oid> types);

// The expressions of a domain's checks, with those of the domains below it. Any other type has none.
List* domain_checks(Oid type);

}  // namespace lu::pg
