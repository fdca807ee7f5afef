#include "api/arguments.hpp"

namespace lu::api {

Datum get(FunctionCallInfo fcinfo) {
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

}  // namespace lu::api

LU_FUNCTION(get)
