// The SQL functions that edit populations, and those that skip or mask the columns of their tables.
#include "api/arguments.hpp"
#include "define/define.hpp"

namespace lu::api {
namespace {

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
  return return_each(fcinfo, moves, [](const plan::Move& move) {
    return pg::Row{Value::of(move.population), Value::of(move.old_order), Value::of(move.new_order)};
  });
}

}  // namespace

SQL_FUNCTION(add_population) {
  define::add_population(unit_argument(fcinfo),
                         {.name = population_argument(fcinfo),
                          .target = table_argument(fcinfo, 2, "target"),
                          .link = {.parent = PG_ARGISNULL(3) ? InvalidOid : table_argument(fcinfo, 3, "parent"),
                                   .columns = optional_names(fcinfo, 4),
                                   .parent_columns = optional_names(fcinfo, 5)},
                          .settings = settings_arguments(fcinfo, 6, freshness_arguments(fcinfo, 15)),
                          .order = PG_ARGISNULL(14) ? std::nullopt : std::optional(PG_GETARG_INT64(14))});
  PG_RETURN_VOID();
}

SQL_FUNCTION(alter_population) {
  define::alter_population(unit_argument(fcinfo), population_argument(fcinfo),
                           settings_arguments(fcinfo, 2, freshness_arguments(fcinfo, 10)));
  PG_RETURN_VOID();
}

SQL_FUNCTION(drop_population) {
  define::drop_population(unit_argument(fcinfo), population_argument(fcinfo));
  PG_RETURN_VOID();
}

SQL_FUNCTION(enable_population) {
  define::set_enabled(unit_argument(fcinfo), population_argument(fcinfo), true);
  PG_RETURN_VOID();
}

SQL_FUNCTION(disable_population) {
  define::set_enabled(unit_argument(fcinfo), population_argument(fcinfo), false);
  PG_RETURN_VOID();
}

SQL_FUNCTION(link_population) {
  const define::LinkRequest link{.parent = table_argument(fcinfo, 2, "parent"),
                                 .columns = optional_names(fcinfo, 3),
                                 .parent_columns = optional_names(fcinfo, 4)};
  return return_moves(fcinfo, define::link_population(unit_argument(fcinfo), population_argument(fcinfo), link));
}

SQL_FUNCTION(set_order) {
  const int64 order = pg::required_argument(fcinfo, 2, "exec_order").integer();
  return return_moves(fcinfo, define::set_order(unit_argument(fcinfo), population_argument(fcinfo), order));
}

SQL_FUNCTION(skip_column) {
  const Oid table = table_argument(fcinfo, 0, "target");
  pg::LocalSettings settings;
  if (const std::optional<std::string> search_path = optional_text(fcinfo, 3)) {
    settings.set("search_path", *search_path);
  }
  define::skip_column(table, required_text(fcinfo, 1, "column"), optional_text(fcinfo, 2));
  PG_RETURN_VOID();
}

SQL_FUNCTION(unskip_column) {
  define::unskip_column(table_argument(fcinfo, 0, "target"), required_text(fcinfo, 1, "column"));
  PG_RETURN_VOID();
}

SQL_FUNCTION(mask_column) {
  define::mask_column(table_argument(fcinfo, 0, "target"), required_text(fcinfo, 1, "column"),
                      required_text(fcinfo, 2, "method"), optional_text(fcinfo, 3), optional_text(fcinfo, 4));
  PG_RETURN_VOID();
}

SQL_FUNCTION(unmask_column) {
  define::unmask_column(table_argument(fcinfo, 0, "target"), required_text(fcinfo, 1, "column"),
                        optional_text(fcinfo, 2));
  PG_RETURN_VOID();
}

}  // namespace lu::api
