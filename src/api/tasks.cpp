// The SQL functions for test data: tasks, environments, reservations and versions.
#include "api/arguments.hpp"
#include "define/define.hpp"
#include "pg/user_sql.hpp"
#include "testdata/copies.hpp"
#include "testdata/environments.hpp"
#include "testdata/task.hpp"

namespace lu::api {
namespace {

namespace task_argument {
// In the order of lu.start_task, which has all those of lu.run_task. Both end with new_ids and copies.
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
  chunk_size,
  after_chunk_size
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
          .adopt = required_boolean(fcinfo, at::adopt, "adopt"),
          .expiry = is_given(at::expires_in),
          .note = is_given(at::note),
          .seed = is_given(at::seed),
          .recipe = is_given(at::counts) || is_given(at::expressions)};
}

// All but the ids, which need the unit.
testdata::Request task_request(FunctionCallInfo fcinfo, int new_ids_at) {
  namespace at = task_argument;
  const auto argument = [&](int number) { return pg::argument(fcinfo, number); };
  testdata::Request request;
  request.shape = task_shape(fcinfo);
  if (const Value new_ids = argument_if_any(fcinfo, new_ids_at); !new_ids.is_null()) {
    request.shape.new_ids = new_ids.boolean();
  }
  request.shape.copies = !argument_if_any(fcinfo, new_ids_at + 1).is_null();
  if (request.shape.copies || request.shape.new_ids.value_or(false)) {
    request.shape.recipe = !PG_ARGISNULL(at::counts);
  }
  plan::check_task(request.shape);
  request.copies =
      request.shape.copies ? integer_argument(fcinfo, new_ids_at + 1, "copies", 1, testdata::max_copies) : 0;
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

// With ids that the caller can give to the next task.
std::vector<testdata::Result> with_raw_ids(const unit::Model& model, std::vector<testdata::Result> results) {
  Names ids;
  std::ranges::transform(results, std::back_inserter(ids), &testdata::Result::id);
  for (size_t i = 0; std::string & id : unit::raw_ids(model, std::move(ids))) {
    results[i++].id = std::move(id);
  }
  return results;
}

Value status_of(const testdata::Result& result) { return Value::of(result.is_done() ? "done" : "rejected"); }

Datum change_reservations(FunctionCallInfo fcinfo, const char* function, const Value& extension) {
  testdata::Request request;
  request.caller = GetUserId();
  request.environment = required_text(fcinfo, 2, "environment");
  request.expires_in = extension;
  const OpenUnit unit(fcinfo, Purpose::write, function);
  request.ids = unit::id_texts(ids_argument(fcinfo, 1, "ids", unit.model()));
  return return_each(fcinfo, with_raw_ids(unit.model(), testdata::change_reservations(unit.model(), request)),
                     [](const testdata::Result& result) {
                       return pg::Row{Value::of(result.id), status_of(result), Value::text_or_null(result.reason)};
                     });
}

Datum list_for_unit(FunctionCallInfo fcinfo, std::vector<pg::Row> (*list)(const unit::TaskTables&)) {
  const std::string unit = pg::argument(fcinfo, 0).text();
  const auto state = catalog::visible_instance_table(unit) == InvalidOid ? std::nullopt : unit::find_task_tables(unit);
  return pg::return_rows(fcinfo, state ? list(*state) : std::vector<pg::Row>{});
}

}  // namespace

SQL_FUNCTION(run_task) {
  testdata::Request request = task_request(fcinfo, task_argument::expressions + 1);
  const OpenUnit unit(fcinfo, Purpose::write, "lu.run_task()");
  complete_request(fcinfo, unit.model(), request);
  return return_each(fcinfo, with_raw_ids(unit.model(), testdata::run_task(unit.model(), request)),
                     [](const testdata::Result& result) {
                       return pg::Row{Value::of(result.id),
                                      status_of(result),
                                      Value::of(result.repopulated),
                                      Value::text_or_null(result.reason),
                                      Value::text_or_null(result.triggers),
                                      Value::text_or_null(result.new_id)};
                     });
}

SQL_FUNCTION(start_task) {
  testdata::Request request = task_request(fcinfo, task_argument::after_chunk_size);
  const int workers = integer_argument(fcinfo, task_argument::workers, "workers", 1, jobs::max_workers);
  const int chunk_size = integer_argument(fcinfo, task_argument::chunk_size, "chunk_size", 1, jobs::max_chunk_items);
  std::string name;
  {
    const OpenUnit unit(fcinfo, Purpose::write, "lu.start_task()");
    complete_request(fcinfo, unit.model(), request);
    request.ids = testdata::prepare_task(unit.model(), request);
    name = unit.model().unit.name;
  }
  return Int64GetDatum(testdata::start_task_job(name, request, workers, chunk_size));
}

SQL_FUNCTION(extend_reservation) {
  return change_reservations(fcinfo, "lu.extend_reservation()",
                             positive_interval(pg::required_argument(fcinfo, 3, "by"), "by"));
}

SQL_FUNCTION(release_reservation) {
  return change_reservations(fcinfo, "lu.release_reservation()", Value::null(INTERVALOID));
}

SQL_FUNCTION(add_environment) {
  testdata::add_environment(unit_argument(fcinfo), required_text(fcinfo, 1, "environment"),
                            required_text(fcinfo, 2, "server"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(drop_environment) {
  testdata::drop_environment(unit_argument(fcinfo), required_text(fcinfo, 1, "environment"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(drop_version) {
  const Unit unit = catalog::read_unit(unit_argument(fcinfo));
  catalog::check_may_run(unit);
  const unit::TaskTables state = unit::make_task_tables(unit.name);
  const unit::Version version = unit::Version::find(state, unit, required_text(fcinfo, 1, "version"));
  version.check_may_change(GetUserId());
  version.drop();
  PG_RETURN_VOID();
}

SQL_FUNCTION(match_by) {
  define::match_by(table_argument(fcinfo, 0, "target"),
                   PG_ARGISNULL(1) ? Names{} : names_argument(fcinfo, 1, "columns"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(unit_placements) { return list_for_unit(fcinfo, testdata::list_placements); }
SQL_FUNCTION(unit_reservations) { return list_for_unit(fcinfo, testdata::list_reservations); }
SQL_FUNCTION(unit_versions) { return list_for_unit(fcinfo, unit::list_versions); }
SQL_FUNCTION(unit_tasks) { return list_for_unit(fcinfo, testdata::list_tasks); }

}  // namespace lu::api
