// Rows as jsonb objects, with the values that to_jsonb() gives.
#include "unit/document.hpp"

namespace lu::unit {
namespace {

template <typename Item>
Item* allocate(size_t count) {
  return static_cast<Item*>(pg::call(palloc0, sizeof(Item) * count));
}

JsonbValue string_value(const char* text) noexcept {
  JsonbValue value{};
  value.type = jbvString;
  value.val.string.val = const_cast<char*>(text);
  value.val.string.len = static_cast<int>(strlen(text));
  return value;
}

JsonbValue number_value(Numeric number) noexcept {
  JsonbValue value{};
  value.type = jbvNumeric;
  value.val.numeric = number;
  return value;
}

// A tree of values cannot hold a packed container. Pushing one into an array takes it apart.
JsonbValue unpacked(Jsonb* packed) noexcept {
  JsonbValue value{};
  if (JsonbExtractScalar(&packed->root, &value)) {
    return value;
  }
  JsonbToJsonbValue(packed, &value);
  JsonbParseState* state = nullptr;
  pushJsonbValue(&state, WJB_BEGIN_ARRAY, nullptr);
  pushJsonbValue(&state, WJB_ELEM, &value);
  return pushJsonbValue(&state, WJB_END_ARRAY, nullptr)->val.array.elems[0];
}

}  // namespace

JsonbValue make_object(const Names& keys, std::vector<size_t>& places) {
  std::vector<size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t key) { return std::pair(keys[key].size(), std::string_view(keys[key])); });
  JsonbValue object{};
  object.type = jbvObject;
  object.val.object.nPairs = static_cast<int>(keys.size());
  object.val.object.pairs = allocate<JsonbPair>(keys.size());
  places.resize(keys.size());
  for (size_t place = 0; place < order.size(); ++place) {
    places[order[place]] = place;
    object.val.object.pairs[place].key = string_value(keys[order[place]].c_str());
    object.val.object.pairs[place].value.type = jbvNull;
  }
  return object;
}

JsonbValue make_array(const std::vector<JsonbValue>& elements) {
  JsonbValue array{};
  array.type = jbvArray;
  array.val.array.nElems = static_cast<int>(elements.size());
  array.val.array.elems = allocate<JsonbValue>(elements.size());
  std::ranges::copy(elements, array.val.array.elems);
  return array;
}

JsonRows::JsonRows(const TableDef& table, const Names& extra_keys)
    : table_(table), keys_(names_of(table.all_columns())), to_jsonb_(table.columns.size()) {
  keys_.insert(keys_.end(), extra_keys.begin(), extra_keys.end());
  pattern_ = make_object(keys_, places_);
  for (size_t key = 0; key < extra_keys.size(); ++key) {
    extra(pattern_, key) = make_array({});
  }
}

JsonbValue& JsonRows::extra(const JsonbValue& object, size_t key) const {
  return object.val.object.pairs[places_[table_.columns.size() + key]].value;
}

JsonbValue JsonRows::convert(rows::Row row) {
  JsonbValue object = pattern_;
  object.val.object.pairs = allocate<JsonbPair>(keys_.size());
  std::copy_n(pattern_.val.object.pairs, keys_.size(), object.val.object.pairs);
  pg::call([&]() noexcept {
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (const int position = table_.columns[column].position; !row.nulls[position]) {
        object.val.object.pairs[places_[column]].value = convert_value(column, row.values[position]);
      }
    }
  });
  return object;
}

// The common types are converted here, since to_jsonb() looks the type up and packs its result for each value.
JsonbValue JsonRows::convert_value(size_t column, Datum value) noexcept {
  const Oid type = table_.columns[column].base_type;
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return number_value(int64_to_numeric(DatumGetInt64(value)));
    case TEXTOID:
    case VARCHAROID:
      return string_value(TextDatumGetCString(value));
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return string_value(JsonEncodeDateTime(nullptr, value, type, nullptr));
    case JSONBOID:
      return unpacked(DatumGetJsonbPCopy(value));
    default:
      break;
  }
  FmgrInfo& function = to_jsonb_[column];
  if (function.fn_oid == InvalidOid) {
    fmgr_info(F_TO_JSONB, &function);
    // It learns the type of its argument from the calling expression.
    List* const arguments = lappend(NIL, makeNullConst(type, -1, InvalidOid));
    fmgr_info_set_expr(reinterpret_cast<Node*>(
                           makeFuncExpr(F_TO_JSONB, JSONBOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL)),
                       &function);
  }
  return unpacked(DatumGetJsonbP(FunctionCall1(&function, value)));
}

}  // namespace lu::unit
