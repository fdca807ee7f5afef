// The SQL functions that compare a source's definitions with those here. They share their arguments and their result.
#include "migrate/migrate.hpp"
#include "api/arguments.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

migrate::Request migration_arguments(FunctionCallInfo fcinfo) {
  migrate::Request request;
  request.source = catalog::server_name(required_text(fcinfo, 0, "source"));
  if (!PG_ARGISNULL(1)) {
    request.schemas = names_argument(fcinfo, 1, "schemas");
  }
  for (const std::string& pattern : names_argument(fcinfo, 2, "exclude")) {
    request.excluded.emplace_back(pattern);
  }
  request.casts = argument_if_any(fcinfo, 3).text();
  return request;
}

Datum return_changes(FunctionCallInfo fcinfo, const std::vector<migrate::Change>& changes) {
  return return_each(fcinfo, changes, [](const migrate::Change& change) {
    return pg::Row{Value::of(change.object), Value::of(change.change), Value::of(change.statement),
                   Value::of(change.is_safe)};
  });
}

}  // namespace

SQL_FUNCTION(schema_diff) { return return_changes(fcinfo, migrate::schema_diff(migration_arguments(fcinfo))); }

SQL_FUNCTION(migrate_tables) {
  check_may_write("lu.migrate()");
  return return_changes(fcinfo, migrate::migrate(migration_arguments(fcinfo)));
}

}  // namespace lu::api
