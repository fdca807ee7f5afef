// The arguments that the functions on instances have in common.
#include "api/arguments.hpp"

namespace lu::api {
namespace {

using pg::Value;

std::shared_ptr<unit::Model> open(FunctionCallInfo fcinfo, Purpose purpose, const char* function) {
  if (purpose == Purpose::write) {
    pg::call(PreventCommandDuringRecovery, function);
    pg::call(PreventCommandIfReadOnly, function);
  }
  return unit::open_model(pg::required_argument(fcinfo, 0, "unit").text(),
                          purpose == Purpose::write ? RowExclusiveLock : AccessShareLock);
}

bool is_string(Oid type) { return pg::call(TypeCategory, type) == TYPCATEGORY_STRING; }

Error bad_id(const unit::Model& model, std::string_view sqlstate, const std::string& message) {
  return Error(sqlstate, cat(message, " for unit ", in_quotes(model.unit.name)))
      .with_hint(cat("An id is a value of column ", in_quotes(model.id->name), " of table ",
                     model.tables[model.root].label, ", of type ", pg::type_name(model.id->type), "."));
}

// An array that was written as a string, unless the ids are strings themselves and could look just like that.
std::vector<Value> listed_values(const Value& given, const unit::Model& model) {
  if (pg::call(get_base_element_type, given.type()) != InvalidOid) {
    return given.elements();
  }
  if (is_string(given.type()) && !is_string(model.id->base_type)) {
    std::string text = trimmed(given.text());
    if (text.starts_with('{')) {
      return Value(TEXTARRAYOID, pg::call(OidInputFunctionCall, Oid{F_ARRAY_IN}, text.data(), Oid{TEXTOID}, -1))
          .elements();
    }
  }
  return {given};
}

Datum id_from(const Value& value, const unit::Model& model) {
  const Oid from = pg::call(getBaseType, value.type());
  const Oid to = model.id->base_type;
  // This runs as the unit's owner, and whoever made a type can write its casts.
  const bool is_callers_type = from != to && from >= FirstNormalObjectId;
  if (is_callers_type || (is_string(from) && !is_string(to))) {
    // As the caller's own literal would be read, but a uuid does not take spaces around it by itself.
    std::string text = is_string(to) ? value.text() : trimmed(value.text());
    return pg::call([&]() noexcept {
      Oid function = InvalidOid;
      Oid parameter = InvalidOid;
      getTypeInputInfo(to, &function, &parameter);
      return OidInputFunctionCall(function, text.data(), parameter, -1);
    });
  }
  if (const std::optional<Datum> id = rows::convert_exactly(value.datum(), from, to)) {
    return *id;
  }
  throw bad_id(model, sqlstate::invalid_parameter, cat("invalid id ", value.text()));
}

void read_ids(const Value& given, const unit::Model& model, rows::KeySet& ids) {
  const std::vector<Value> values = listed_values(given, model);
  unit::check_id_count(model, std::ssize(values));
  for (const Value& value : values) {
    pg::check_for_interrupts();
    if (value.is_null()) {
      throw bad_id(model, sqlstate::null_not_allowed, "an id is NULL");
    }
    const Datum id = id_from(value, model);
    ids.insert(&id);
  }
}

}  // namespace

OpenUnit::OpenUnit(FunctionCallInfo fcinfo, Purpose purpose, const char* function)
    : model_(open(fcinfo, purpose, function)), owner_(model_->unit.owner, model_->unit.search_path) {}

sync::OnMissing on_missing_argument(FunctionCallInfo fcinfo, int number) {
  return static_cast<sync::OnMissing>(pg::choice_argument(fcinfo, number, "on_missing", {"error", "skip", "delete"}));
}

rows::KeySet ids_argument(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model) {
  const Value given = pg::argument(fcinfo, number);
  if (given.is_null()) {
    throw bad_id(model, sqlstate::null_not_allowed, cat("argument ", in_quotes(name), " is NULL"));
  }
  rows::KeySet ids(model.id_columns());
  const Oid element = pg::call(get_element_type, given.type());
  const Oid type = element == InvalidOid ? given.type() : element;
  if (type == model.id->base_type || (rows::is_integer(type) && rows::is_integer(model.id->base_type))) {
    read_ids(given, model, ids);
    return ids;
  }
  try {
    pg::subtransaction([&] {
      read_ids(given, model, ids);
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& error) {
    if (!error.sqlstate().starts_with("22")) {
      throw;
    }
    throw bad_id(model, error.sqlstate(), "invalid id").with_detail(cat(error.to_error().message, "."));
  }
  return ids;
}

}  // namespace lu::api
