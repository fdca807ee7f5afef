// Whether a parallel worker may run some code. Unlike the planner, these look into a domain instead of refusing it.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// False if there is no such function.
bool is_parallel_safe_function(Oid function);
// It may be null, or a list.
bool is_parallel_safe_expression(Node* expression);
// The functions that read and write a value of it, and its domains' checks, at any depth.
bool is_parallel_safe_type(Oid type);

}  // namespace lu::pg
