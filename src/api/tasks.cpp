#include "api/arguments.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "testdata/environments.hpp"
#include "testdata/task.hpp"

namespace lu::api {
namespace {

using pg::Value;

namespace task_argument {
// In the order of lu.start_task, which has all those of lu.run_task.
enum : int {
  action = 1,
  ids,
  environment,
  sync_policy,
  version,
  adopt,
  query,
  count,
  condition,
  expires_in,
  note,
  seed,
  counts,
  expressions,
  workers,
  chunk_size
};
}  // namespace task_argument

Value positive_interval(const Value& given, std::string_view name) {
  if (!given.is_null() && !pg::query("SELECT $1 OPERATOR(pg_catalog.>) '0'", {given}).at(0).at(0).boolean()) {
    throw Error(sqlstate::invalid_parameter, cat(name, " must be above zero"))
        .with_hint("Give an interval such as '3 days'.");
  }
  return given;
}

plan::TaskShape task_shape(FunctionCallInfo fcinfo) {
  namespace at = task_argument;
  // Ids that came out as NULL, as array_agg() of no rows does, must not stand for all of a version.
  const bool has_ids =
      !PG_ARGISNULL(at::ids) || (!PG_ARGISNULL(at::version) && PG_ARGISNULL(at::query) && PG_ARGISNULL(at::count) &&
                                 !get_fn_expr_arg_stable(fcinfo->flinfo, at::ids));
  const auto is_given = [&](int number) { return !PG_ARGISNULL(number); };
  return {.action = static_cast<plan::Action>(pg::choice_argument(fcinfo, at::action, "action", plan::action_names)),
          .policy = static_cast<plan::SyncPolicy>(
              pg::choice_argument(fcinfo, at::sync_policy, "sync_policy", plan::sync_policy_names)),
          .ids = has_ids,
          .query = is_given(at::query),
          .count = is_given(at::count),
          .condition = is_given(at::condition),
          .environment = is_given(at::environment),
          .version = is_given(at::version),
          .adopt = pg::required_argument(fcinfo, at::adopt, "adopt").boolean(),
          .expiry = is_given(at::expires_in),
          .note = is_given(at::note),
          .seed = is_given(at::seed),
          .recipe = is_given(at::counts) || is_given(at::expressions)};
}

// All but the ids, which need the unit.
testdata::Request task_request(FunctionCallInfo fcinfo) {
  namespace at = task_argument;
  const auto argument = [&](int number) { return pg::argument(fcinfo, number); };
  testdata::Request request;
  request.shape = task_shape(fcinfo);
  plan::check_task(request.shape);
  request.caller = GetUserId();
  request.query = request.shape.query ? pg::checked_select(argument(at::query).text(), "query") : "";
  request.count = argument(at::count).integer();
  if (request.count < 0) {
    throw Error(sqlstate::invalid_parameter, "count must not be negative").with_hint("Say how many entities you want.");
  }
  request.condition =
      request.shape.condition ? pg::checked_expression(argument(at::condition).text(), "condition") : "";
  request.environment = argument(at::environment).text();
  request.version = argument(at::version).text();
  request.expires_in = positive_interval(argument(at::expires_in), "expires_in");
  request.note = argument(at::note);
  request.seed = request.shape.seed ? argument(at::seed).integer() : pg_prng_int64(&pg_global_prng_state);
  request.counts = argument(at::counts);
  request.expressions = argument(at::expressions);
  return request;
}

void complete_request(FunctionCallInfo fcinfo, const unit::Model& model, testdata::Request& request) {
  unit::check_id_count(model, request.count);
  if (request.shape.ids) {
    request.ids = unit::id_texts(ids_argument(fcinfo, task_argument::ids, "ids", model));
  }
}

Value null_if_empty(const std::string& text) { return text.empty() ? Value::null(TEXTOID) : Value::of(text); }

Value status_of(const testdata::Result& result) { return Value::of(result.is_done() ? "done" : "rejected"); }

Datum run_task(FunctionCallInfo fcinfo) {
  testdata::Request request = task_request(fcinfo);
  const OpenUnit unit(fcinfo, Purpose::write, "lu.run_task()");
  complete_request(fcinfo, unit.model(), request);
  std::vector<pg::Row> rows;
  for (const testdata::Result& result : testdata::run_task(unit.model(), request)) {
    rows.push_back({Value::of(result.id), status_of(result), Value::of(result.repopulated),
                    null_if_empty(result.reason), null_if_empty(result.triggers)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum start_task(FunctionCallInfo fcinfo) {
  testdata::Request request = task_request(fcinfo);
  const int workers = count_argument(fcinfo, task_argument::workers, "workers", jobs::max_workers);
  const int chunk_size = count_argument(fcinfo, task_argument::chunk_size, "chunk_size", jobs::max_chunk_items);
  std::string name;
  {
    const OpenUnit unit(fcinfo, Purpose::write, "lu.start_task()");
    complete_request(fcinfo, unit.model(), request);
    request.ids = testdata::prepare_task(unit.model(), request);
    name = unit.model().unit.name;
  }
  return Int64GetDatum(testdata::start_task_job(name, request, workers, chunk_size));
}

Datum change_reservations(FunctionCallInfo fcinfo, const char* function, const Value& extension) {
  testdata::Request request;
  request.caller = GetUserId();
  request.environment = required_text(fcinfo, 2, "environment");
  request.expires_in = extension;
  const OpenUnit unit(fcinfo, Purpose::write, function);
  request.ids = unit::id_texts(ids_argument(fcinfo, 1, "ids", unit.model()));
  std::vector<pg::Row> rows;
  for (const testdata::Result& result : testdata::change_reservations(unit.model(), request)) {
    rows.push_back({Value::of(result.id), status_of(result), null_if_empty(result.reason)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum extend_reservation(FunctionCallInfo fcinfo) {
  return change_reservations(fcinfo, "lu.extend_reservation()",
                             positive_interval(pg::required_argument(fcinfo, 3, "by"), "by"));
}

Datum release_reservation(FunctionCallInfo fcinfo) {
  return change_reservations(fcinfo, "lu.release_reservation()", Value::null(INTERVALOID));
}

Datum add_environment(FunctionCallInfo fcinfo) {
  testdata::add_environment(required_text(fcinfo, 0, "unit"), required_text(fcinfo, 1, "environment"),
                            required_text(fcinfo, 2, "server"));
  return 0;
}

Datum drop_environment(FunctionCallInfo fcinfo) {
  testdata::drop_environment(required_text(fcinfo, 0, "unit"), required_text(fcinfo, 1, "environment"));
  return 0;
}

Datum drop_version(FunctionCallInfo fcinfo) {
  const Unit unit = catalog::read_unit(required_text(fcinfo, 0, "unit"));
  catalog::check_may_run(unit);
  const unit::TaskTables state = unit::make_task_tables(unit.name);
  const unit::Version version = unit::Version::find(state, unit, required_text(fcinfo, 1, "version"));
  version.check_may_change(GetUserId());
  version.drop();
  return 0;
}

Datum list_for_unit(FunctionCallInfo fcinfo, std::vector<pg::Row> (*list)(const unit::TaskTables&)) {
  const std::string unit = pg::argument(fcinfo, 0).text();
  const auto state = catalog::visible_instance_table(unit) == InvalidOid ? std::nullopt : unit::find_task_tables(unit);
  return pg::return_rows(fcinfo, state ? list(*state) : std::vector<pg::Row>{});
}

Datum unit_reservations(FunctionCallInfo fcinfo) { return list_for_unit(fcinfo, testdata::list_reservations); }
Datum unit_versions(FunctionCallInfo fcinfo) { return list_for_unit(fcinfo, unit::list_versions); }
Datum unit_tasks(FunctionCallInfo fcinfo) { return list_for_unit(fcinfo, testdata::list_tasks); }

Datum tie_task_tables(FunctionCallInfo fcinfo) {
  const auto* const event = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(event->tg_event) ||
      catalog::table_label(RelationGetRelid(event->tg_relation)) != "lu.task_tables") {
    throw Error(sqlstate::not_supported, "this function runs only as one of lu_population's triggers");
  }
  const auto table = [&](const char* column) {
    TupleDesc columns = RelationGetDescr(event->tg_relation);
    bool is_null = false;
    return DatumGetObjectId(
        pg::call(SPI_getbinval, event->tg_trigtuple, columns, SPI_fnumber(columns, column), &is_null));
  };
  for (const char* const column : {"placements", "versions", "history"}) {
    catalog::tie_to_table(table(column), table("instance_table"));
  }
  return 0;
}

}  // namespace
}  // namespace lu::api

LU_FUNCTION(run_task)
LU_FUNCTION(start_task)
LU_FUNCTION(extend_reservation)
LU_FUNCTION(release_reservation)
LU_FUNCTION(add_environment)
LU_FUNCTION(drop_environment)
LU_FUNCTION(drop_version)
LU_FUNCTION(unit_reservations)
LU_FUNCTION(unit_versions)
LU_FUNCTION(unit_tasks)
LU_FUNCTION(tie_task_tables)
