#include "inspect/inspect.hpp"
#include "api/arguments.hpp"
#include "pg/progress.hpp"

namespace lu::api {
namespace {

using pg::Value;

Value text_or_null(const std::string& text) { return text.empty() ? Value::null(TEXTOID) : Value::of(text); }

Value table_or_null(Oid table) { return table == InvalidOid ? Value::null(OIDOID) : Value::of(table); }

Value count_or_null(std::optional<int64> count) { return count ? Value::of(*count) : Value::null(INT8OID); }

Value milliseconds(std::chrono::nanoseconds time) {
  const int64 microseconds = std::chrono::round<std::chrono::microseconds>(time).count();
  const Numeric exact = pg::call(int64_div_fast_to_numeric, microseconds, 3);
  return {NUMERICOID, pg::call([&]() noexcept {
            return DirectFunctionCall2(numeric_round, NumericGetDatum(exact), Int32GetDatum(3));
          })};
}

auto* renderer_argument(FunctionCallInfo fcinfo, int number) {
  return pg::choice_argument(fcinfo, number, "format", {"mermaid", "dot"}) == 0 ? lu::plan::to_mermaid
                                                                                : lu::plan::to_dot;
}

Datum diagram(FunctionCallInfo fcinfo) {
  auto* const render = renderer_argument(fcinfo, 1);
  const Unit unit = catalog::read_unit(unit_argument(fcinfo));
  return Value::of(render(lu::plan::unit_diagram(unit, inspect::table_name))).datum();
}

Datum load_diagram(FunctionCallInfo fcinfo) {
  auto* const render = renderer_argument(fcinfo, PG_NARGS() - 1);
  return Value::of(render(inspect::load_diagram(load_arguments(fcinfo)))).datum();
}

Datum why(FunctionCallInfo fcinfo) {
  std::vector<pg::Row> rows;
  for (const inspect::Reason& reason :
       inspect::why(unit_argument(fcinfo), table_from(pg::argument(fcinfo, 1), "target"))) {
    rows.push_back(
        {Value::of(reason.table), text_or_null(reason.population), text_or_null(reason.link), Value::of(reason.text)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum explain_sync(FunctionCallInfo fcinfo) {
  const sync::SyncOptions options{on_missing_argument(fcinfo, 2), pg::required_argument(fcinfo, 3, "adopt").boolean()};
  const OpenUnit unit(fcinfo, Purpose::write, "lu.explain_sync()");
  std::vector<pg::Row> rows;
  for (const inspect::ExplainedStep& step :
       inspect::explain_sync(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model()), options)) {
    rows.push_back({Value::of(step.step), text_or_null(step.population), table_or_null(step.table),
                    count_or_null(step.rows), milliseconds(step.time), count_or_null(step.round_trips),
                    text_or_null(step.source_index), text_or_null(step.local_index), text_or_null(step.sql)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum running_calls(FunctionCallInfo fcinfo) {
  std::vector<pg::Row> rows;
  for (const auto& [pid, start, report] : pg::progress::running_calls()) {
    rows.push_back({Value::of(pid), Value::of(pg::progress::name_of(report.command)), Value::of(report.subject),
                    Value::of(pg::progress::name_of(report.phase)), table_or_null(report.table), Value::of(report.done),
                    count_or_null(report.expected == 0 ? std::nullopt : std::optional(report.expected)),
                    Value(TIMESTAMPTZOID, Int64GetDatum(start))});
  }
  return pg::return_rows(fcinfo, rows);
}

}  // namespace
}  // namespace lu::api

LU_FUNCTION(diagram)
LU_FUNCTION(load_diagram)
LU_FUNCTION(why)
LU_FUNCTION(explain_sync)
LU_FUNCTION(running_calls)
