// The arguments that the functions for defining a unit have in common. NULL means "not given".
#pragma once

#include "define/edit.hpp"

namespace lu::api {

std::string unit_argument(FunctionCallInfo fcinfo);
std::string required_text(FunctionCallInfo fcinfo, int number, std::string_view name);
std::optional<std::string> optional_text(FunctionCallInfo fcinfo, int number);
std::optional<bool> optional_boolean(FunctionCallInfo fcinfo, int number);

// In microseconds, with 30 days to a month.
std::optional<std::int64_t> optional_duration(FunctionCallInfo fcinfo, int number, std::string_view name, int max_days);

// A table from its name, its regclass or its OID. `role` says in an error what it is for.
Oid table_from(const pg::Value& value, std::string_view role);
std::optional<std::vector<Oid>> optional_tables(FunctionCallInfo fcinfo, int number, std::string_view role);

// sync_method, max_age and decision, which follow one another.
define::FreshnessChange freshness_arguments(FunctionCallInfo fcinfo, int first);

}  // namespace lu::api
