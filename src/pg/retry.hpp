// The one retry policy: which failures are worth another try, and how many.
//
// Each try is a subtransaction, so one that fails leaves no rows, locks or memory. An error whose tries are used up is
// final, so a retry loop around another does not multiply them.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// `attempt` is told why the try before it failed, which is Retry::no at first.
void with_retries(std::initializer_list<Retry> reasons, const std::function<Outcome(Retry after)>& attempt);

}  // namespace lu::pg
