// Transactions of a background worker.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// Runs `body` in a transaction and commits. Any exception rolls back, and a server error then leaves as an Error.
// With a `role`, it acts as that role up to the end of the commit, and no SQL can go back to the session's own.
void transaction(const std::function<void()>& body, Oid role = InvalidOid);

}  // namespace lu::pg
