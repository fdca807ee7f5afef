// The SQL functions that show what a unit, a load or a running call does. None leaves a change behind.
#include "inspect/inspect.hpp"
#include "api/arguments.hpp"
#include "pg/progress.hpp"

namespace lu::api {
namespace {

Value milliseconds(std::chrono::nanoseconds time) {
  const int64 microseconds = std::chrono::round<std::chrono::microseconds>(time).count();
  const Numeric exact = pg::call(int64_div_fast_to_numeric, microseconds, 3);
  return {NUMERICOID, pg::call([&]() noexcept {
            return DirectFunctionCall2(numeric_round, NumericGetDatum(exact), Int32GetDatum(3));
          })};
}

auto* renderer_argument(FunctionCallInfo fcinfo, int number) {
  return pg::choice_argument(fcinfo, number, "format", {"mermaid", "dot"}) == 0 ? plan::to_mermaid : plan::to_dot;
}

}  // namespace

SQL_FUNCTION(diagram) {
  auto* const render = renderer_argument(fcinfo, 1);
  const Unit unit = catalog::read_unit(unit_argument(fcinfo));
  return Value::of(render(plan::unit_diagram(unit, inspect::table_name))).datum();
}

SQL_FUNCTION(load_diagram) {
  auto* const render = renderer_argument(fcinfo, first_own_load_argument);
  return Value::of(render(inspect::load_diagram(load_arguments(fcinfo, 1)))).datum();
}

SQL_FUNCTION(why) {
  const Oid table = table_argument(fcinfo, 1, "target");
  return return_each(fcinfo, inspect::why(unit_argument(fcinfo), table), [](const inspect::Reason& reason) {
    return pg::Row{Value::of(reason.table), Value::text_or_null(reason.population), Value::text_or_null(reason.link),
                   Value::of(reason.text)};
  });
}

SQL_FUNCTION(explain_sync) {
  const sync::SyncOptions options = sync_arguments(fcinfo, 2);
  const OpenUnit unit(fcinfo, Purpose::write, "lu.explain_sync()");
  std::vector<pg::Row> rows;
  for (const inspect::ExplainedStep& step :
       inspect::explain_sync(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model()), options)) {
    rows.push_back({Value::of(step.step), Value::text_or_null(step.population), table_or_null(step.table),
                    count_or_null(step.rows), milliseconds(step.time), count_or_null(step.round_trips),
                    Value::text_or_null(step.source_index), Value::text_or_null(step.local_index),
                    Value::text_or_null(step.sql)});
  }
  return pg::return_rows(fcinfo, rows);
}

SQL_FUNCTION(running_calls) {
  std::vector<pg::Row> rows;
  for (const auto& [pid, start, report] : pg::progress::running_calls()) {
    rows.push_back({Value::of(pid), Value::of(pg::progress::name_of(report.command)), Value::of(report.subject),
                    Value::of(pg::progress::name_of(report.phase)), table_or_null(report.table), Value::of(report.done),
                    count_or_null(report.expected == 0 ? std::nullopt : std::optional(report.expected)),
                    Value(TIMESTAMPTZOID, Int64GetDatum(start))});
  }
  return pg::return_rows(fcinfo, rows);
}

}  // namespace lu::api
