// The SQL functions that edit the guards of masked tables, and the one that sets the masking key.
#include "define/guard.hpp"
#include "api/arguments.hpp"
#include "define/masking_key.hpp"

namespace lu::api {

SQL_FUNCTION(allow_column) {
  define::allow_column(table_argument(fcinfo, 0, "target"), required_text(fcinfo, 1, "column"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(disallow_column) {
  define::disallow_column(table_argument(fcinfo, 0, "target"), required_text(fcinfo, 1, "column"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(guard_table) {
  const Value columns = pg::argument(fcinfo, 1);
  define::guard_table(table_argument(fcinfo, 0, "target"),
                      columns.is_null() ? std::nullopt : std::optional(columns.texts()));
  PG_RETURN_VOID();
}

SQL_FUNCTION(set_masking_key) {
  // The statement and its callers' contexts may hold the secret, and an error would log them. It is raised after this
  // function has been left, so they come back only on success. The server resets both when it handles an error.
  const char* const statement = std::exchange(debug_query_string, nullptr);
  ErrorContextCallback* const contexts = std::exchange(error_context_stack, nullptr);
  check_may_write("lu.set_masking_key");
  define::set_masking_key(required_text(fcinfo, 0, "secret"));
  debug_query_string = statement;
  error_context_stack = contexts;
  PG_RETURN_VOID();
}

}  // namespace lu::api
