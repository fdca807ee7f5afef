#include "unit/retry.hpp"

#include "fetch/shape.hpp"
#include "write/row_reader.hpp"

namespace lu::unit {
namespace {

// Each conflict means that another call has committed, so there is progress overall.
constexpr int max_conflicts = 100;
constexpr int max_stale_sources = 3;
constexpr int max_deadlocks = 3;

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
  int conflicts = 0;
  int stale_sources = 0;
  int deadlocks = 0;
  for (;;) {
    try {
      pg::subtransaction([&] {
        attempt();
        return pg::Outcome::keep;
      });
      return;
    } catch (fetch::StaleSource& stale) {
      fetch::forget_shapes();
      if (++stale_sources == max_stale_sources) {
        throw std::move(stale.cause);
      }
    } catch (const write::Conflict& conflict) {
      // A repeatable-read transaction would only see the same rows again.
      if (IsolationUsesXactSnapshot() || ++conflicts == max_conflicts) {
        throw Error(sqlstate::serialization_failure, cat("could not write unit ", in_quotes(model.unit.name),
                                                         " due to a concurrent change of table ", conflict.table))
            .with_hint("Run the transaction again.");
      }
    } catch (const pg::CaughtError& error) {
      explain_missing_value(model, *error.data);
      if (error.sqlstate() != sqlstate::deadlock || ++deadlocks == max_deadlocks) {
        throw;
      }
    }
  }
}

}  // namespace lu::unit
