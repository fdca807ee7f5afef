#include "api/arguments.hpp"
#include "define/define.hpp"

namespace lu::api {
namespace {

using pg::Value;

std::string population_argument(FunctionCallInfo fcinfo) { return required_text(fcinfo, 1, "population"); }

std::optional<Names> optional_names(FunctionCallInfo fcinfo, int number) {
  return PG_ARGISNULL(number) ? std::nullopt : std::optional(pg::argument(fcinfo, number).texts());
}

// From owned to mode, which follow one another.
define::PopulationChange settings_arguments(FunctionCallInfo fcinfo, int first, define::FreshnessChange freshness) {
  define::PopulationChange change{.owned = optional_boolean(fcinfo, first),
                                  .source = optional_text(fcinfo, first + 1),
                                  .source_table = optional_text(fcinfo, first + 2),
                                  .filter = optional_text(fcinfo, first + 3),
                                  .source_filter = optional_text(fcinfo, first + 4),
                                  .query = optional_text(fcinfo, first + 5),
                                  .local = optional_boolean(fcinfo, first + 6),
                                  .mode = std::nullopt,
                                  .freshness = std::move(freshness)};
  if (!PG_ARGISNULL(first + 7)) {
    change.mode = static_cast<Mode>(pg::choice_argument(fcinfo, first + 7, "mode", catalog::mode_names));
  }
  return change;
}

Datum return_moves(FunctionCallInfo fcinfo, const std::vector<plan::Move>& moves) {
  std::vector<pg::Row> rows;
  rows.reserve(moves.size());
  for (const plan::Move& move : moves) {
    rows.push_back({Value::of(move.population), Value::of(move.old_order), Value::of(move.new_order)});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum add_population(FunctionCallInfo fcinfo) {
  define::add_population(
      unit_argument(fcinfo),
      {.name = population_argument(fcinfo),
       .target = table_from(pg::argument(fcinfo, 2), "target"),
       .link = {.parent = PG_ARGISNULL(3) ? InvalidOid : table_from(pg::argument(fcinfo, 3), "parent"),
                .columns = optional_names(fcinfo, 4),
                .parent_columns = optional_names(fcinfo, 5)},
       .settings = settings_arguments(fcinfo, 6, freshness_arguments(fcinfo, 15)),
       .order = PG_ARGISNULL(14) ? std::nullopt : std::optional(PG_GETARG_INT64(14))});
  PG_RETURN_VOID();
}

Datum alter_population(FunctionCallInfo fcinfo) {
  define::alter_population(unit_argument(fcinfo), population_argument(fcinfo),
                           settings_arguments(fcinfo, 2, freshness_arguments(fcinfo, 10)));
  PG_RETURN_VOID();
}

Datum drop_population(FunctionCallInfo fcinfo) {
  define::drop_population(unit_argument(fcinfo), population_argument(fcinfo));
  PG_RETURN_VOID();
}

Datum enable_population(FunctionCallInfo fcinfo) {
  define::set_enabled(unit_argument(fcinfo), population_argument(fcinfo), true);
  PG_RETURN_VOID();
}

Datum disable_population(FunctionCallInfo fcinfo) {
  define::set_enabled(unit_argument(fcinfo), population_argument(fcinfo), false);
  PG_RETURN_VOID();
}

Datum link_population(FunctionCallInfo fcinfo) {
  const define::LinkRequest link{.parent = table_from(pg::argument(fcinfo, 2), "parent"),
                                 .columns = optional_names(fcinfo, 3),
                                 .parent_columns = optional_names(fcinfo, 4)};
  return return_moves(fcinfo, define::link_population(unit_argument(fcinfo), population_argument(fcinfo), link));
}

Datum set_order(FunctionCallInfo fcinfo) {
  const int64 order = pg::required_argument(fcinfo, 2, "exec_order").integer();
  return return_moves(fcinfo, define::set_order(unit_argument(fcinfo), population_argument(fcinfo), order));
}

Datum skip_column(FunctionCallInfo fcinfo) {
  const Oid table = table_from(pg::argument(fcinfo, 0), "target");
  pg::LocalSettings settings;
  if (const std::optional<std::string> search_path = optional_text(fcinfo, 3)) {
    settings.set("search_path", *search_path);
  }
  define::skip_column(table, required_text(fcinfo, 1, "column"), optional_text(fcinfo, 2));
  PG_RETURN_VOID();
}

Datum unskip_column(FunctionCallInfo fcinfo) {
  define::unskip_column(table_from(pg::argument(fcinfo, 0), "target"), required_text(fcinfo, 1, "column"));
  PG_RETURN_VOID();
}

}  // namespace
}  // namespace lu::api

LU_FUNCTION(add_population)
LU_FUNCTION(alter_population)
LU_FUNCTION(drop_population)
LU_FUNCTION(enable_population)
LU_FUNCTION(disable_population)
LU_FUNCTION(link_population)
LU_FUNCTION(set_order)
LU_FUNCTION(skip_column)
LU_FUNCTION(unskip_column)
