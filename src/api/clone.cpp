// The SQL functions that clone a source. They share their arguments.
#include "clone/clone.hpp"
#include "api/arguments.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

clone::Request clone_arguments(FunctionCallInfo fcinfo) {
  clone::Request request;
  request.load.source = catalog::server_name(required_text(fcinfo, 0, "source"));
  if (!PG_ARGISNULL(1)) {
    request.schemas = names_argument(fcinfo, 1, "schemas");
  }
  request.exclude = names_argument(fcinfo, 2, "exclude");
  request.rows = required_boolean(fcinfo, 3, "rows");
  request.privileges = required_boolean(fcinfo, 4, "privileges");
  read_tuning(fcinfo, 5, request.load);
  request.casts = argument_if_any(fcinfo, 10).text();
  return request;
}

}  // namespace

SQL_FUNCTION(clone_source) {
  check_may_write("lu.clone()");
  return return_load_result(fcinfo, clone::clone(clone_arguments(fcinfo)));
}

SQL_FUNCTION(start_clone) {
  check_may_write("lu.start_clone()");
  return Int64GetDatum(clone::start_clone(clone_arguments(fcinfo)));
}

}  // namespace lu::api
