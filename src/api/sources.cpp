// The SQL function that makes a source.
#include "api/arguments.hpp"
#include "define/add_source.hpp"
#include "pg/utility.hpp"
#include "source/mysql_options.hpp"

namespace lu::api {

SQL_FUNCTION(add_source) {
  // A caller's statement has the password in it.
  pg::without_context([&] {
    check_may_write("lu.add_source()");
    define::add_source(required_text(fcinfo, 0, "source"), required_text(fcinfo, 1, "uri"));
  });
  PG_RETURN_VOID();
}

SQL_FUNCTION(mysql_validator) {
  source::validate_mysql_options(pg::call(untransformRelOptions, PG_GETARG_DATUM(0)), PG_GETARG_OID(1));
  PG_RETURN_VOID();
}

}  // namespace lu::api
