// Decides when work on a unit starts again, and when it has run for too long.
#include "unit/model.hpp"

#include "pg/deadline.hpp"

namespace lu::unit {
namespace {

// Columns match by name, so a rename on one side shows only when a new row needs the column.
void explain_missing_value(const Model& model, ErrorData& error) {
  if (error.sqlerrcode != ERRCODE_NOT_NULL_VIOLATION || error.table_name == nullptr || error.schema_name == nullptr) {
    return;
  }
  const Oid table = pg::call(get_relname_relid, error.table_name, pg::call(get_namespace_oid, error.schema_name, true));
  const auto holds_row = [&](const TableDef& target) { return std::ranges::count(target.leaves, table) > 0; };
  if (error.hint == nullptr && std::ranges::any_of(model.tables, holds_row)) {
    error.hint = pg::call(MemoryContextStrdup, TopTransactionContext,
                          "The source has a NULL there, or no column of this name. Rename the column or let it be "
                          "NULL, or supply a value with a query or lu.skip_column.");
  }
}

}  // namespace

void with_retries(const Model& model, const std::function<void()>& attempt) {
  try {
    pg::with_retries(
        {Retry::stale_source, Retry::concurrent_change, Retry::new_plan, Retry::deadlock}, [&](Retry after) {
          if (after == Retry::stale_source) {
            source::forget_tables();
          }
          // The subtransaction's memory goes with it.
          const pg::ScratchMemory memory(CurTransactionContext);
          try {
            attempt();
          } catch (Error& error) {
            if (error.retry == Retry::concurrent_change) {
              error.message = cat("could not write unit ", in_quotes(model.unit.name), " due to a ", error.message);
            }
            throw;
          }
          return pg::Outcome::keep;
        });
  } catch (const pg::CaughtError& error) {
    explain_missing_value(model, *error.data);
    throw;
  }
}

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
