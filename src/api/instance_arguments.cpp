// Opens the unit that a call names, and reads its ids.
//
// An id is converted exactly or refused, never rounded. The conversion runs as the unit's owner, so it calls no cast
// that the caller could have written.
#include "api/arguments.hpp"

namespace lu::api {
namespace {

std::shared_ptr<unit::Model> open(FunctionCallInfo fcinfo, Purpose purpose, const char* function, unit::Extent extent) {
  if (purpose != Purpose::read) {
    check_may_write(function);
  }
  return unit::open_model(unit_argument(fcinfo), purpose == Purpose::read ? AccessShareLock : RowExclusiveLock,
                          purpose == Purpose::sync, extent);
}

bool is_string(Oid type) { return pg::call(TypeCategory, type) == TYPCATEGORY_STRING; }

Error bad_id(const unit::Model& model, std::string_view sqlstate, const std::string& message) {
  const Columns& id = model.id_columns();
  const std::string& root = model.tables[model.root].label;
  const std::string types = join(id, ", ", [](const Column* column) { return pg::type_name(column->type); });
  return Error(sqlstate, cat(message, " for unit ", in_quotes(model.unit.name)))
      .with_hint(id.size() == 1 ? cat("An id is a value of column ", in_quotes(id[0]->name), " of table ", root,
                                      ", of type ", types, ".")
                                : cat("An id is a row literal with columns ", model.id_label(), " of table ", root,
                                      ", of types ", types, "."));
}

Oid id_type(const unit::Model& model) {
  return model.id_columns().size() == 1 ? model.id_columns()[0]->base_type : RECORDOID;
}

Datum id_from(const Value& value, const unit::Model& model) {
  const Oid from = pg::call(getBaseType, value.type());
  const Oid to = id_type(model);
  // This runs as the unit's owner, and whoever made a type can write its casts.
  const bool is_callers_type = from != to && from >= FirstNormalObjectId;
  if (is_callers_type || (is_string(from) && !is_string(to))) {
    // As the caller's own literal would be read, but a uuid does not take spaces around it by itself.
    return Value::parse(to, is_string(to) ? value.text() : trimmed(value.text())).datum();
  }
  if (const std::optional<Datum> id = rows::convert_exactly(value.datum(), from, to)) {
    return *id;
  }
  throw bad_id(model, sqlstate::invalid_parameter,
               unit::id_masks(model).empty() ? cat("invalid id ", value.text()) : "invalid id");
}

void read_ids(const Value& given, const unit::Model& model, rows::KeySet& ids) {
  // Ids that are strings themselves could look just like the text of an array.
  const std::vector<Value> values = listed_values(given, is_string(given.type()) && !is_string(id_type(model)));
  unit::check_id_count(model, std::ssize(values));
  for (const Value& value : values) {
    pg::check_for_interrupts();
    if (value.is_null()) {
      throw bad_id(model, sqlstate::null_not_allowed, "an id is NULL");
    }
    if (model.id_columns().size() == 1) {
      const Datum id = id_from(value, model);
      ids.insert(&id);
    } else {
      ids.insert(unit::parse_id(model, value.text()).data());
    }
  }
}

}  // namespace

OpenUnit::OpenUnit(FunctionCallInfo fcinfo, Purpose purpose, const char* function, unit::Extent extent)
    : model_(open(fcinfo, purpose, function, extent)), owner_(model_->unit.owner, model_->unit.search_path) {}

OpenUnit::OpenUnit(std::shared_ptr<unit::Model> model)
    : model_(std::move(model)), owner_(model_->unit.owner, model_->unit.search_path) {}

rows::KeySet ids_as_given(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model) {
  const Value given = pg::argument(fcinfo, number);
  if (given.is_null()) {
    throw bad_id(model, sqlstate::null_not_allowed, cat("argument ", in_quotes(name), " is NULL"));
  }
  rows::KeySet ids(model.id_columns());
  const Oid element = pg::call(get_element_type, given.type());
  const Oid type = element == InvalidOid ? given.type() : element;
  if ((type == id_type(model) && type != RECORDOID) || (rows::is_integer(type) && rows::is_integer(id_type(model)))) {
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
    throw bad_id(model, error.sqlstate(), "invalid id")
        .with_detail(unit::id_masks(model).empty() ? cat(error.to_error().message, ".")
                                                   : "The id is withheld, because it is masked here.");
  }
  return ids;
}

rows::KeySet ids_argument(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model) {
  return unit::id_masks(model).apply(transform::Direction::encrypt, ids_as_given(fcinfo, number, name, model));
}

}  // namespace lu::api
