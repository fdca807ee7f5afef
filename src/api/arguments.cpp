#include "api/arguments.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"

namespace lu::api {

void check_may_write(const char* function) {
  pg::call(PreventCommandDuringRecovery, function);
  pg::call(PreventCommandIfReadOnly, function);
}

Value argument_if_any(FunctionCallInfo fcinfo, int number) {
  return number < 0 || number >= PG_NARGS() ? Value::null(TEXTOID) : pg::argument(fcinfo, number);
}

std::string required_text(FunctionCallInfo fcinfo, int number, std::string_view name) {
  return pg::required_argument(fcinfo, number, name).text();
}

bool required_boolean(FunctionCallInfo fcinfo, int number, std::string_view name) {
  return pg::required_argument(fcinfo, number, name).boolean();
}

std::string unit_argument(FunctionCallInfo fcinfo) { return required_text(fcinfo, 0, "unit"); }

std::optional<std::string> optional_text(FunctionCallInfo fcinfo, int number) {
  // Until ALTER EXTENSION UPDATE, a function can have fewer arguments.
  const bool is_given = number < PG_NARGS() && !PG_ARGISNULL(number);
  return is_given ? std::optional(pg::argument(fcinfo, number).text()) : std::nullopt;
}

std::optional<bool> optional_boolean(FunctionCallInfo fcinfo, int number) {
  return PG_ARGISNULL(number) ? std::nullopt : std::optional(PG_GETARG_BOOL(number));
}

std::optional<std::int64_t> optional_duration(FunctionCallInfo fcinfo, int number, std::string_view name,
                                              int max_days) {
  if (PG_ARGISNULL(number)) {
    return std::nullopt;
  }
  const Interval& interval = *PG_GETARG_INTERVAL_P(number);
  const int128 days = int128{interval.month} * DAYS_PER_MONTH + interval.day;
  const int128 microseconds = days * USECS_PER_DAY + interval.time;
  if (microseconds < 0 || microseconds > int128{max_days} * USECS_PER_DAY) {
    throw Error(sqlstate::invalid_parameter,
                cat("invalid value ", in_quotes(pg::argument(fcinfo, number).text()), " for ", name))
        .with_hint(cat("Give an interval from 0 to ", max_days, " days."));
  }
  return static_cast<std::int64_t>(microseconds);
}

std::vector<Value> listed_values(const Value& given, bool may_be_text) {
  if (given.is_null() || pg::call(get_base_element_type, given.type()) != InvalidOid) {
    return given.elements();
  }
  const std::string text = may_be_text ? trimmed(given.text()) : "";
  return text.starts_with('{') ? Value::parse(TEXTARRAYOID, text).elements() : std::vector{given};
}

Names names_argument(FunctionCallInfo fcinfo, int number, std::string_view argument) {
  Names names;
  for (const Value& name : listed_values(pg::argument(fcinfo, number), true)) {
    if (name.is_null()) {
      throw Error(sqlstate::null_not_allowed, cat("a name in ", argument, " must not be NULL"))
          .with_hint("Give names as the source has them.");
    }
    names.push_back(name.text());
  }
  return names;
}

Oid table_from(const Value& value, std::string_view role) {
  if (value.is_null()) {
    throw Error(sqlstate::null_not_allowed, cat(role, " table must not be NULL")).with_hint("Name a table.");
  }
  const bool is_oid = value.type() == REGCLASSOID || value.type() == OIDOID;
  const Oid table = is_oid ? value.oid() : catalog::find_table(value.text());
  if (!catalog::table_exists(table)) {
    throw Error(sqlstate::undefined_table, cat(role, " table ", in_quotes(value.text()), " does not exist"))
        .with_hint(catalog::missing_tables_hint);
  }
  return table;
}

Oid table_argument(FunctionCallInfo fcinfo, int number, std::string_view role) {
  return table_from(pg::argument(fcinfo, number), role);
}

Oid listed_table(const Value& name, std::string_view role) {
  const std::string text = name.text();
  const bool is_oid = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
  return table_from(is_oid ? Value::parse(OIDOID, text) : name, role);
}

// It needs no right on the schema, which may be the very one that is to be left out.
bool names_table(const std::string& given) {
  return std::ranges::any_of(catalog::table_spellings(given), [](const catalog::QualifiedName& name) {
    return name.schema.empty() ? catalog::find_table(name) != InvalidOid
                               : catalog::table_exists(name.schema, name.name);
  });
}

define::FreshnessChange freshness_arguments(FunctionCallInfo fcinfo, int first) {
  constexpr int max_age_days = 36'525;
  define::FreshnessChange change;
  change.clears_method = optional_text(fcinfo, first) == "";
  if (!PG_ARGISNULL(first) && !change.clears_method) {
    change.method =
        static_cast<SyncMethod>(pg::choice_argument(fcinfo, first, "sync_method", catalog::sync_method_names));
  }
  change.max_age_us = optional_duration(fcinfo, first + 1, "max_age", max_age_days);
  const std::optional<std::string> function = optional_text(fcinfo, first + 2);
  change.clears_decision = function == "";
  if (function && !change.clears_decision) {
    change.decision = catalog::find_decision_function(*function);
  }
  return change;
}

sync::SyncOptions sync_arguments(FunctionCallInfo fcinfo, int first) {
  const size_t on_missing = pg::choice_argument(fcinfo, first, "on_missing", {"error", "skip", "delete"});
  return {static_cast<sync::OnMissing>(on_missing), required_boolean(fcinfo, first + 1, "adopt")};
}

}  // namespace lu::api
