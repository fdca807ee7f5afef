// The SQL functions that sync, read and delete instances, and those by which a cluster routes them.
#include "api/arguments.hpp"
#include "cluster/routing_hash.hpp"
#include "pg/user_sql.hpp"
#include "plan/sample.hpp"

namespace lu::api {
namespace {

Datum return_results(FunctionCallInfo fcinfo, const std::vector<write::Counts>& results) {
  return return_each(fcinfo, results, [](const write::Counts& result) {
    return pg::Row{Value::of(result.table),   Value::of(result.fetched), Value::of(result.inserted),
                   Value::of(result.updated), Value::of(result.deleted), Value::of(result.unchanged)};
  });
}

// A call without one must not wait for the source.
bool may_name_an_id(const Value& ids) {
  if (ids.is_null()) {
    return false;
  }
  if (pg::call(get_base_element_type, ids.type()) != InvalidOid) {
    return pg::call([&]() noexcept { return ARR_NDIM(DatumGetArrayTypeP(ids.datum())) > 0; });
  }
  return ids.type() != TEXTOID || ids.text().find_first_not_of("{} ") != std::string::npos;
}

std::optional<int64> optional_integer(FunctionCallInfo fcinfo, int number) {
  const Value given = argument_if_any(fcinfo, number);
  return given.is_null() ? std::nullopt : std::optional(given.integer());
}

std::optional<int64> max_rows_argument(FunctionCallInfo fcinfo, int number) {
  if (argument_if_any(fcinfo, number).is_null()) {
    return std::nullopt;
  }
  return integer_argument<int64>(fcinfo, number, "max_rows", 0, INT64_MAX);
}

std::optional<double> percent_argument(FunctionCallInfo fcinfo, int number) {
  const Value given = argument_if_any(fcinfo, number);
  if (given.is_null()) {
    return std::nullopt;
  }
  if (const double percent = DatumGetFloat8(given.datum()); percent >= 0 && percent <= plan::Sample::all) {
    return percent;
  }
  throw Error(sqlstate::invalid_parameter, cat("invalid value ", given.text(), " for percent"))
      .with_hint("Give 0 to 100.");
}

Datum translate_id(FunctionCallInfo fcinfo, transform::Direction direction, const char* function) {
  std::string text;
  {
    const OpenUnit unit(fcinfo, Purpose::read, function);
    const rows::KeySet id = ids_as_given(fcinfo, 1, "id", unit.model());
    if (id.size() != 1) {
      throw Error(sqlstate::invalid_parameter, cat(function, " takes one id, not ", id.size()))
          .with_hint("Call it once for each, over unnest(ids).");
    }
    text = unit::id_masks(unit.model()).apply(direction, id).text(0);
  }
  return Value::of(text).datum();
}

}  // namespace

SQL_FUNCTION(sync) {
  sync::SyncOptions options = sync_arguments(fcinfo, 2);
  options.dry_run = required_boolean(fcinfo, 4, "dry_run");
  options.max_rows = max_rows_argument(fcinfo, 5);
  const OpenUnit unit(fcinfo, may_name_an_id(pg::argument(fcinfo, 1)) ? Purpose::sync : Purpose::write, "lu.sync()",
                      unit::Extent::with_whole_tables);
  return return_results(fcinfo, sync::sync(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model()), options));
}

SQL_FUNCTION(refresh) {
  sync::SyncOptions options = sync_arguments(fcinfo, 1);
  options.dry_run = required_boolean(fcinfo, 3, "dry_run");
  options.max_rows = max_rows_argument(fcinfo, 4);
  options.only_stored = options.prunes = true;
  const OpenUnit unit(fcinfo, Purpose::write, "lu.refresh()", unit::Extent::with_whole_tables);
  return return_results(fcinfo, sync::sync(unit.model(), unit::read_stored_ids(unit.model()), options));
}

SQL_FUNCTION(get) {
  const sync::GetOptions options{
      static_cast<sync::GetMode>(pg::choice_argument(fcinfo, 2, "mode", {"off", "on", "force"})),
      pg::choice_argument(fcinfo, 3, "on_source_error", {"error", "stored"}) == 1};
  MemoryContext result_memory = CurrentMemoryContext;
  OpenUnit unit(fcinfo, Purpose::read, "lu.get()");
  const rows::KeySet id = ids_argument(fcinfo, 1, "id", unit.model());
  if (id.size() != 1) {
    throw Error(sqlstate::invalid_parameter, cat("lu.get takes one id, not ", id.size()))
        .with_hint("Call it once for each: SELECT lu.get(unit, id) FROM unnest(ids) AS id.");
  }
  std::optional<OpenUnit> writable;
  const auto open_for_writing = [&]() -> unit::Model& {
    unit::Model& model = writable.emplace(fcinfo, Purpose::write, "lu.get()").model();
    if (model.unit.instance_table != unit.model().unit.instance_table) {
      throw Error(sqlstate::serialization_failure, cat("unit ", in_quotes(model.unit.name), " has just been replaced"))
          .with_hint("Call again.");
    }
    return model;
  };
  return sync::get(unit.model(), id, options, open_for_writing, result_memory);
}

SQL_FUNCTION(delete_instance) {
  const OpenUnit unit(fcinfo, Purpose::write, "lu.delete_instance()");
  return return_results(fcinfo, sync::delete_instances(unit.model(), ids_argument(fcinfo, 1, "ids", unit.model())));
}

SQL_FUNCTION(prune) {
  const bool dry_run = required_boolean(fcinfo, 1, "dry_run");
  const OpenUnit unit(fcinfo, Purpose::write, "lu.prune()", unit::Extent::with_whole_tables);
  return return_results(fcinfo, sync::prune(unit.model(), dry_run));
}

SQL_FUNCTION(source_ids) {
  const Value max_count = pg::argument(fcinfo, 2);
  if (max_count.integer() < 0) {
    throw Error(sqlstate::invalid_parameter, "max_count must not be negative")
        .with_hint("Leave it out to get every id.");
  }
  const std::string given = trimmed(pg::argument(fcinfo, 1).text());
  const std::string condition = given.empty() ? "" : pg::checked_expression(given, "condition");
  const std::optional<double> percent = percent_argument(fcinfo, 3);
  const Oid caller = GetUserId();
  Names ids;
  {
    const OpenUnit unit(fcinfo, Purpose::read, "lu.source_ids()");
    const Unit& definition = unit.model().unit;
    // A condition is SQL that runs with the owner's rights on the source.
    if (!condition.empty() && !pg::call(has_privs_of_role, caller, definition.owner)) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("must be owner of unit ", in_quotes(definition.name), " to give a condition"))
          .with_hint("Call it without a condition, or ask the unit's owner.");
    }
    ids = unit::raw_ids(unit.model(), sync::source_ids(unit.model(), condition, optional_integer(fcinfo, 2),
                                                       optional_integer(fcinfo, 4), percent));
  }
  return Value::of(ids).datum();
}

SQL_FUNCTION(mask_id) { return translate_id(fcinfo, transform::Direction::encrypt, "lu.mask_id()"); }
SQL_FUNCTION(unmask_id) { return translate_id(fcinfo, transform::Direction::decrypt, "lu.unmask_id()"); }

SQL_FUNCTION(hash_ids) {
  const OpenUnit unit(fcinfo, Purpose::read, "lu.hash_ids()");
  const rows::KeySet ids = ids_as_given(fcinfo, 1, "ids", unit.model());
  std::vector<pg::Row> rows;
  rows.reserve(ids.size());
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    const uint32 hash = cluster::routing_hash(ids.types(), ids[id]);
    rows.push_back({Value::of(ids.text(id)), Value::of(int64{hash})});
  }
  return pg::return_rows(fcinfo, rows);
}

SQL_FUNCTION(unit_name) { return Value::of(catalog::unit_name(unit_argument(fcinfo))).datum(); }

}  // namespace lu::api
