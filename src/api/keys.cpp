// lu.declare_key and lu.drop_key.
#include "api/arguments.hpp"
#include "define/declared_keys.hpp"

namespace lu::api {
namespace {

// The arguments that both functions have.
define::KeyRequest key_arguments(FunctionCallInfo fcinfo) {
  pg::required_argument(fcinfo, 1, "columns");
  return {.target = table_argument(fcinfo, 0, "target"),
          .columns = names_argument(fcinfo, 1, "columns"),
          .parent = PG_ARGISNULL(2) ? InvalidOid : listed_table(pg::argument(fcinfo, 2), "parent"),
          .parent_columns = names_argument(fcinfo, 3, "parent_columns"),
          .filter = optional_text(fcinfo, 4)};
}

}  // namespace

SQL_FUNCTION(declare_key) {
  pg::required_argument(fcinfo, 2, "parent");
  define::KeyRequest request = key_arguments(fcinfo);
  request.owned = optional_boolean(fcinfo, 5).value_or(true);
  define::declare_key(request);
  PG_RETURN_VOID();
}

SQL_FUNCTION(drop_key) {
  define::drop_key(key_arguments(fcinfo));
  PG_RETURN_VOID();
}

}  // namespace lu::api
