#include "api/arguments.hpp"
#include "define/define.hpp"

namespace lu::api {
namespace {

Datum mask_column(FunctionCallInfo fcinfo) {
  define::mask_column(table_from(pg::argument(fcinfo, 0), "target"), required_text(fcinfo, 1, "column"),
                      required_text(fcinfo, 2, "method"), optional_text(fcinfo, 3));
  PG_RETURN_VOID();
}

Datum unmask_column(FunctionCallInfo fcinfo) {
  define::unmask_column(table_from(pg::argument(fcinfo, 0), "target"), required_text(fcinfo, 1, "column"));
  PG_RETURN_VOID();
}

}  // namespace
}  // namespace lu::api

LU_FUNCTION(mask_column)
LU_FUNCTION(unmask_column)
