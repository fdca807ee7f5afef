// The arguments that the functions for starting a job have in common.
#pragma once

#include "pg/base.hpp"

namespace lu::api {

// From 1 to `max`.
int count_argument(FunctionCallInfo fcinfo, int number, std::string_view name, int max);

}  // namespace lu::api
