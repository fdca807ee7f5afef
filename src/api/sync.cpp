#include "api/arguments.hpp"
#include "pg/user_sql.hpp"

namespace lu::api {
namespace {

using pg::Value;

Datum return_results(FunctionCallInfo fcinfo, const std::vector<write::Counts>& results) {
  std::vector<pg::Row> rows;
  rows.reserve(results.size());
  for (const write::Counts& result : results) {
    rows.push_back({Value::of(result.table), Value::of(result.fetched), Value::of(result.inserted),
                    Value::of(result.updated), Value::of(result.deleted), Value::of(result.unchanged)});
  }
  return pg::return_rows(fcinfo, rows);
}

}  // namespace

Datum sync(FunctionCallInfo fcinfo) {
  const sync::SyncOptions options{on_missing_argument(fcinfo, 2), pg::required_argument(fcinfo, 3, "adopt").boolean(),
                                  pg::required_argument(fcinfo, 4, "dry_run").boolean()};
  const OpenUnit unit(fcinfo, Purpose::write, "lu.sync()");
  return return_results(fcinfo, sync::sync(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model()), options));
}

Datum refresh(FunctionCallInfo fcinfo) {
  const sync::SyncOptions options{.on_missing = on_missing_argument(fcinfo, 1),
                                  .adopt = pg::required_argument(fcinfo, 2, "adopt").boolean(),
                                  .dry_run = pg::required_argument(fcinfo, 3, "dry_run").boolean(),
                                  .only_stored = true};
  const OpenUnit unit(fcinfo, Purpose::write, "lu.refresh()");
  return return_results(fcinfo, sync::sync(unit.model(), unit::read_stored_ids(unit.model()), options));
}

Datum delete_instance(FunctionCallInfo fcinfo) {
  const OpenUnit unit(fcinfo, Purpose::write, "lu.delete_instance()");
  return return_results(fcinfo, sync::delete_instances(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model())));
}

Datum source_ids(FunctionCallInfo fcinfo) {
  const Value max_count = pg::argument(fcinfo, 2);
  if (max_count.integer() < 0) {
    throw Error(sqlstate::invalid_parameter, "max_count must not be negative")
        .with_hint("Leave it out to get every id.");
  }
  const std::string given = trimmed(pg::argument(fcinfo, 1).text());
  const std::string condition = given.empty() ? "" : pg::checked_expression(given, "condition");
  const Oid caller = GetUserId();
  Names ids;
  {
    const OpenUnit unit(fcinfo, Purpose::read, "lu.source_ids()");
    const Unit& definition = unit.model().unit;
    // A condition is SQL that runs with the owner's rights on the source.
    if (!condition.empty() && !pg::call(has_privs_of_role, caller, definition.owner)) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("must be owner of unit ", in_quotes(definition.name), " to give a condition"))
          .with_hint("Call it without a condition, or ask the unit's owner.");
    }
    ids = sync::source_ids(unit.model(), condition,
                           max_count.is_null() ? std::nullopt : std::optional(max_count.integer()));
  }
  return Value::of(ids).datum();
}

}  // namespace lu::api

LU_FUNCTION(sync)
LU_FUNCTION(refresh)
LU_FUNCTION(delete_instance)
LU_FUNCTION(source_ids)
