// The SQL functions that start a follow, wait for it and end it.
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "follow/followed_tables.hpp"
#include "follow/followed_unit.hpp"
#include "follow/slot.hpp"
#include "jobs/control.hpp"

namespace lu::api {
namespace {

enum FollowArgument : int {
  follow_source,
  follow_publication,
  follow_unit,
  follow_condition,
  follow_on_missing,
  follow_slot,
  follow_schema,
  follow_tables,
  follow_exclude,
  follow_source_schema,
  follow_when_not_empty,
  follow_schemas,
  follow_filters,
  follow_workers,
};

using NamedArguments = std::initializer_list<std::pair<int, const char*>>;

void refuse_arguments(FunctionCallInfo fcinfo, NamedArguments arguments, std::string_view followed) {
  for (const auto& [number, name] : arguments) {
    if (!PG_ARGISNULL(number)) {
      throw Error(sqlstate::invalid_parameter, cat("a follow of ", followed, " cannot take ", name))
          .with_hint("Give either unit, with condition and on_missing, or whole tables as for lu.load.");
    }
  }
}

follow::FeedRequest feed_arguments(FunctionCallInfo fcinfo) {
  follow::FeedRequest feed{catalog::server_name(required_text(fcinfo, follow_source, "source")),
                           required_text(fcinfo, follow_publication, "publication"), ""};
  if (trimmed(feed.publication).empty() || feed.publication.size() >= NAMEDATALEN) {
    throw Error(sqlstate::invalid_parameter, cat("invalid name ", in_quotes(feed.publication), " for a publication"))
        .with_hint("Give a name of up to 63 bytes, as in publication => 'lu'.");
  }
  if (const std::optional<std::string> slot = optional_text(fcinfo, follow_slot)) {
    feed.slot = follow::checked_slot_name(*slot);
  }
  return feed;
}

int64 start_following_tables(FunctionCallInfo fcinfo, const follow::FeedRequest& feed) {
  if (PG_ARGISNULL(follow_schema) && PG_ARGISNULL(follow_schemas) && PG_ARGISNULL(follow_tables)) {
    throw Error(sqlstate::invalid_parameter, "a follow needs unit, schema, schemas or tables")
        .with_hint("Give one of them, as in unit => 'customer' or schema => 'public'.");
  }
  refuse_arguments(fcinfo, {{follow_condition, "condition"}, {follow_on_missing, "on_missing"}}, "whole tables");
  load::Request request;
  request.source = feed.source;
  request.min_slice_rows = 100'000;
  request.chunk_rows = 10'000;
  if (!PG_ARGISNULL(follow_when_not_empty) &&
      pg::choice_argument(fcinfo, follow_when_not_empty, "when_not_empty", {"error", "mirror"}) == 1) {
    request.when_not_empty = load::WhenNotEmpty::mirror;
  }
  read_workers(fcinfo, follow_workers, request);
  read_selection(fcinfo,
                 {.schema = follow_schema,
                  .tables = follow_tables,
                  .exclude = follow_exclude,
                  .source_schema = follow_source_schema,
                  .schemas = follow_schemas,
                  .filters = follow_filters},
                 Unselected::is_error, request);
  return follow::start_table_follow(feed, request);
}

int64 start_following_unit(FunctionCallInfo fcinfo, const follow::FeedRequest& feed) {
  refuse_arguments(fcinfo,
                   {{follow_schema, "schema"},
                    {follow_tables, "tables"},
                    {follow_exclude, "exclude"},
                    {follow_source_schema, "source_schema"},
                    {follow_when_not_empty, "when_not_empty"},
                    {follow_schemas, "schemas"},
                    {follow_filters, "filters"},
                    {follow_workers, "workers"}},
                   "a unit");
  follow::UnitRequest request{required_text(fcinfo, follow_unit, "unit"),
                              pg::argument(fcinfo, follow_condition).text()};
  if (!PG_ARGISNULL(follow_on_missing)) {
    request.on_missing = static_cast<sync::OnMissing>(
        pg::choice_argument(fcinfo, follow_on_missing, "on_missing", sync::on_missing_names));
  }
  return follow::start_unit_follow(feed, request);
}

}  // namespace

SQL_FUNCTION(start_follow) {
  check_may_write("lu.start_follow()");
  const follow::FeedRequest feed = feed_arguments(fcinfo);
  return Int64GetDatum(PG_ARGISNULL(follow_unit) ? start_following_tables(fcinfo, feed)
                                                 : start_following_unit(fcinfo, feed));
}

SQL_FUNCTION(catch_up) {
  jobs::catch_up(pg::required_argument(fcinfo, 0, "job").integer());
  PG_RETURN_VOID();
}

SQL_FUNCTION(end_follow) {
  check_may_write("lu.end_follow()");
  jobs::end_caught_up(pg::required_argument(fcinfo, 0, "job").integer());
  PG_RETURN_VOID();
}

}  // namespace lu::api
