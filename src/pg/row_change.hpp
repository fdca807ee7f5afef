// Updates and deletes below SQL expect that nothing else in the transaction has changed their row. A trigger may have.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

namespace detail {
// Replaces the pending error, if it is the server's own for such a row.
void explain_changed_row(Relation table);
}  // namespace detail

// Like call(), for a change of one existing row of `table`.
template <typename Fn>
void change_row(Relation table, Fn fn) {
  try {
    call(fn);
  } catch (const PendingError&) {
    detail::explain_changed_row(table);
    throw;
  }
}

}  // namespace lu::pg
