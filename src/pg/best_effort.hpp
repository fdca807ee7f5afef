// Work on another role's objects, which must neither fail nor hold up the statement that it is part of.
#pragma once

#include "pg/scopes.hpp"

namespace lu::pg {

// If `work` fails, or waits a tenth of a second for a lock, it is rolled back, and a warning gives the cause.
void try_or_warn(const std::string& warning, const std::string& hint, const std::function<void()>& work);

}  // namespace lu::pg
