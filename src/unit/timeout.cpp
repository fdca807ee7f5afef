#include "unit/model.hpp"

#include "pg/deadline.hpp"

namespace lu::unit {

void within_timeout(const Unit& unit, const std::function<void()>& work) {
  if (unit.sync_timeout_us == 0) {
    work();
    return;
  }
  const pg::Deadline deadline(unit.sync_timeout_us);
  try {
    pg::subtransaction([&] {
      work();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& error) {
    if (!deadline.has_passed() || error.sqlstate() != sqlstate::query_canceled) {
      throw;
    }
    throw Error(sqlstate::query_canceled, cat("the sync of unit ", in_quotes(unit.name), " ran past its sync_timeout"))
        .with_hint("Sync fewer instances in each call, or raise the limit with lu.alter_unit.");
  }
}

}  // namespace lu::unit
