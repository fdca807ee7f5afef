// The SQL functions of a load across nodes. The router's two have the arguments of lu.load, after the cluster's name.
#include "cluster/cluster.hpp"
#include "api/arguments.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

cluster::Request cluster_arguments(FunctionCallInfo fcinfo) {
  constexpr int workers = 7;
  cluster::Request request{.cluster = catalog::server_name(required_text(fcinfo, 0, "cluster")),
                           .load = {},
                           .rules = {pg::argument(fcinfo, 15), pg::argument(fcinfo, 16)},
                           .has_workers = !PG_ARGISNULL(workers),
                           .has_slices = !PG_ARGISNULL(workers + 1)};
  request.load.source = catalog::server_name(required_text(fcinfo, 1, "source"));
  request.load.when_not_empty =
      static_cast<load::WhenNotEmpty>(pg::choice_argument(fcinfo, 6, "when_not_empty", load::when_not_empty_names));
  read_tuning(fcinfo, workers, request.load);
  read_selection(
      fcinfo,
      {.schema = 2, .tables = 3, .exclude = 4, .source_schema = 5, .schemas = 12, .filters = 13, .snapshot = 14},
      Unselected::is_every_table, request.load);
  return request;
}

Value model_value(plan::Model model) { return Value::of(plan::model_names.at(static_cast<size_t>(model))); }

}  // namespace

SQL_FUNCTION(cluster_load) {
  return return_each(fcinfo, cluster::load(cluster_arguments(fcinfo)), [](const cluster::NodeReport& report) {
    const Value none = Value::null(TEXTOID);
    return report.failure ? pg::Row{Value::of(report.node),
                                    Value::null(OIDOID),
                                    none,
                                    Value::null(INT8OID),
                                    Value::of(report.failure->sqlstate),
                                    Value::of(report.failure->message)}
                          : pg::Row{Value::of(report.node),
                                    Value::of(report.table),
                                    model_value(report.model),
                                    Value::of(report.rows),
                                    none,
                                    none};
  });
}

SQL_FUNCTION(cluster_load_plan) {
  return return_each(fcinfo, cluster::explain(cluster_arguments(fcinfo)), [](const cluster::PlannedTable& table) {
    return pg::Row{Value::of(table.table),
                   model_value(table.model),
                   table.columns.empty() ? Value::null(TEXTARRAYOID) : Value::of(table.columns),
                   table_or_null(table.parent),
                   Value::of(table.bytes),
                   Value::of(table.reason)};
  });
}

SQL_FUNCTION(load_on_node) {
  check_may_write("lu.cluster_load()");
  const Names orders = pg::argument(fcinfo, 2).texts();
  return Value::of(cluster::serve(required_text(fcinfo, 0, "step"), required_text(fcinfo, 1, "call"),
                                  orders.empty() ? "" : orders.front(), default_workers()))
      .datum();
}

}  // namespace lu::api
