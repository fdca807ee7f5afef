// The SQL functions that suggest keys and masks, and look for leaks. None changes anything.
#include "suggest/suggest.hpp"
#include "api/arguments.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/names.hpp"

namespace lu::api {
namespace {

std::string surveyed_source(FunctionCallInfo fcinfo) {
  catalog::check_schema();
  return catalog::server_name(required_text(fcinfo, 0, "source"));
}

// Rounded down, so that a single orphan shows.
Value in_hundredths(double share) {
  constexpr double slack = 1e-9;
  const auto hundredths = static_cast<int64>(share * 100 + slack);
  return {NUMERICOID, NumericGetDatum(pg::call(int64_div_fast_to_numeric, hundredths, 2))};
}

std::vector<suggest::MaskSuggestion> masks_for_unit(const std::string& source, const std::string& name) {
  const OpenUnit unit(unit::open_model(name, AccessShareLock));
  check_unit_reads(unit.model().unit, source);
  return suggest::suggest_masks(source, &unit.model().unit);
}

}  // namespace

SQL_FUNCTION(suggest_keys) {
  return return_each(fcinfo, suggest::suggest_keys(surveyed_source(fcinfo)), [](const suggest::KeySuggestion& key) {
    return pg::Row{Value::of(key.table),          Value::of(Names{key.column}),
                   Value::of(key.parent),         Value::text_or_null(key.filter),
                   in_hundredths(key.confidence), Value::of(key.statement)};
  });
}

SQL_FUNCTION(suggest_masks) {
  const std::string source = surveyed_source(fcinfo);
  const std::optional<std::string> unit = optional_text(fcinfo, 1);
  return return_each(fcinfo, unit ? masks_for_unit(source, *unit) : suggest::suggest_masks(source, nullptr),
                     [](const suggest::MaskSuggestion& mask) {
                       return pg::Row{Value::of(mask.table), Value::of(mask.column), Value::text_or_null(mask.method),
                                      Value::of(mask.reason), Value::of(mask.statement)};
                     });
}

SQL_FUNCTION(find_leaks) {
  return return_each(fcinfo, suggest::find_leaks(surveyed_source(fcinfo)), [](const suggest::Leak& leak) {
    return pg::Row{Value::of(leak.table), Value::of(leak.column), Value::of(leak.rows), Value::of(leak.copied_from)};
  });
}

}  // namespace lu::api
