#include "transform/link_values.hpp"

namespace lu::transform {
namespace {

bool equals_field(Datum sent, Oid type, const rows::Field& field) noexcept {
  Oid function = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeBinaryInputInfo(type, &function, &parameter);
  StringInfoData buffer{const_cast<char*>(field.data), field.length, field.length + 1, 0};
  const Datum original = OidReceiveFunctionCall(function, &buffer, parameter, -1);
  TypeCacheEntry* const cache = lookup_type_cache(type, TYPECACHE_EQ_OPR_FINFO);
  return cache->eq_opr == InvalidOid ||
         DatumGetBool(FunctionCall2Coll(&cache->eq_opr_finfo, cache->typcollation, sent, original));
}

}  // namespace

// Without the padding that the local type has added.
std::string key_text(const rows::KeyType& type, Datum value, Oid source_type) {
  if (type.type() == NUMERICOID && rows::is_integer(source_type)) {
    value = pg::call([&]() noexcept { return DirectFunctionCall1(numeric_trim_scale, value); });
  }
  std::string text = type.text(value);
  if (type.type() == BPCHAROID) {
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text;
}

bool may_alter_values(const ColumnMap::Item& item) {
  const Column& column = *item.column;
  const Oid source_type = item.source_type;
  const bool keeps_any_text = column.base_type == BPCHAROID
                                  ? source_type == BPCHAROID
                                  : pg::call(TypeCategory, column.base_type) == TYPCATEGORY_STRING;
  if (keeps_any_text || (rows::is_integer(source_type) && rows::is_integer(column.base_type))) {
    return false;
  }
  return item.converts && !item.as_text;
}

void check_link_value(const ColumnMap::Item& item, const rows::Field& field, Datum value) {
  const std::string text = key_text(rows::KeyType(*item.column), value, item.wire_type());
  if (!pg::call(equals_field, pg::Value::parse(item.source_type, text).datum(), item.source_type, field)) {
    throw Error(sqlstate::datatype_mismatch,
                cat(item.context, " is in a link, and does not hold the source's value as it is"))
        .with_detail(cat("Here it becomes ", item.mask == nullptr ? text : "another one",
                         ", which would not find the linked rows on the source."))
        .with_hint("Give the column the source's type, or cast it on both ends of the link with a query.");
  }
}

}  // namespace lu::transform
