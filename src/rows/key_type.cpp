#include "rows/key_type.hpp"

#include <cmath>
#include <limits>

namespace lu::rows {
namespace {

template <typename Integer>
bool fits(int64 value) {
  return value >= std::numeric_limits<Integer>::min() && value <= std::numeric_limits<Integer>::max();
}

Datum cast(Datum value, Oid from, Oid to) noexcept {
  Oid function = InvalidOid;
  const CoercionPathType path = find_coercion_pathway(to, from, COERCION_ASSIGNMENT, &function);
  if (path == COERCION_PATH_RELABELTYPE) {
    return value;
  }
  if (path == COERCION_PATH_FUNC) {
    // A cast function takes up to three arguments, and ignores those that it does not declare.
    return OidFunctionCall3Coll(function, get_typcollation(to), value, Int32GetDatum(-1), BoolGetDatum(false));
  }
  bool is_varlena = false;
  getTypeOutputInfo(from, &function, &is_varlena);
  char* const text = OidOutputFunctionCall(function, value);
  Oid parameter = InvalidOid;
  getTypeInputInfo(to, &function, &parameter);
  return OidInputFunctionCall(function, text, parameter, -1);
}

// Whether a cast to a narrower type of number would not overflow.
bool is_in_range(Datum value, Oid from, Oid to) noexcept {
  const bool is_float = from == FLOAT4OID || from == FLOAT8OID;
  if (from == FLOAT8OID && to == FLOAT4OID) {
    const double size = std::fabs(DatumGetFloat8(value));
    return !std::isfinite(size) || size == 0 ||
           (size <= std::numeric_limits<float>::max() && size >= std::numeric_limits<float>::denorm_min());
  }
  if (!is_integer(to) || (!is_float && from != NUMERICOID)) {
    return true;
  }
  const int64 largest = to == INT8OID ? PG_INT64_MAX : to == INT4OID ? PG_INT32_MAX : PG_INT16_MAX;
  if (is_float) {
    const double number = std::rint(from == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
    const auto smallest = static_cast<double>(-largest - 1);
    return number >= smallest && number < -smallest;
  }
  const auto compare_with = [&](int64 bound) {
    return DatumGetInt32(DirectFunctionCall2(numeric_cmp, value, NumericGetDatum(int64_to_numeric(bound))));
  };
  return compare_with(largest) <= 0 && compare_with(-largest - 1) >= 0;
}

std::string shortened(std::string text) {
  constexpr int max_bytes = 64;
  if (text.size() > max_bytes) {
    text.resize(pg_mbcliplen(text.c_str(), max_bytes + 1, max_bytes));
    text += "...";
  }
  return text;
}

std::string describe(const Columns& columns, const std::vector<std::string>& values) {
  return cat("(", join(names_of(columns)), ")=(", join(values, ", ", shortened), ")");
}

}  // namespace

int32 base_typmod(const Column& column) {
  int32 typmod = column.typmod;
  pg::call(getBaseTypeAndTypmod, column.type, &typmod);
  return typmod;
}

bool fits_integer(int64 value, Oid type) {
  return type == INT8OID || (type == INT4OID ? fits<int32>(value) : fits<int16>(value));
}

KeyType::KeyType(const Column& column)
    : type_(column.base_type),
      collation_(column.collation),
      is_word_(is_integer(type_) || type_ == DATEOID || type_ == TIMESTAMPOID || type_ == TIMESTAMPTZOID),
      cache_(pg::call(lookup_type_cache, type_,
                      TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO | TYPECACHE_CMP_PROC_FINFO)) {
  if (cache_->eq_opr == InvalidOid) {
    throw Error(sqlstate::datatype_mismatch,
                cat("column ", in_quotes(column.name), " of type ", pg::type_name(type_), " cannot be compared"))
        .with_hint("Link by a column whose type has an equality operator.");
  }
}

bool KeyType::equal_by_operator(Datum a, Datum b) const {
  return DatumGetBool(pg::call(FunctionCall2Coll, &cache_->eq_opr_finfo, collation_, a, b));
}

uint64 KeyType::hash_by_function(Datum value) const {
  if (cache_->hash_proc == InvalidOid) {
    return pg::call(datum_image_hash, value, cache_->typbyval, cache_->typlen);
  }
  return DatumGetUInt32(pg::call(FunctionCall1Coll, &cache_->hash_proc_finfo, collation_, value));
}

int KeyType::compare(Datum a, Datum b) const {
  if (is_word_) {
    return static_cast<int>(DatumGetInt64(a) > DatumGetInt64(b)) -
           static_cast<int>(DatumGetInt64(a) < DatumGetInt64(b));
  }
  if (cache_->cmp_proc == InvalidOid) {
    return 0;
  }
  return DatumGetInt32(pg::call(FunctionCall2Coll, &cache_->cmp_proc_finfo, collation_, a, b));
}

Datum KeyType::copy(Datum value, MemoryContext memory) const {
  if (cache_->typbyval) {
    return value;
  }
  const pg::UseMemory use(memory);
  return pg::call([&]() noexcept {
    return cache_->typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
                                : datumCopy(value, false, cache_->typlen);
  });
}

std::string KeyType::text(Datum value) const {
  if (is_integer(type_)) {
    return std::to_string(DatumGetInt64(value));
  }
  const pg::PortableValues portable;
  return pg::Value(type_, value).text();
}

std::optional<Datum> convert_exactly(Datum value, Oid from, Oid to) {
  if (from == to) {
    return value;
  }
  if (is_integer(from) && is_integer(to)) {
    return fits_integer(DatumGetInt64(value), to) ? std::optional(value) : std::nullopt;
  }
  const pg::PortableValues portable;
  Datum converted = 0;
  const bool is_exact = pg::call([&]() noexcept {
    if (!is_in_range(value, from, to)) {
      return false;
    }
    converted = cast(value, from, to);
    if (TypeCategory(from) == TYPCATEGORY_STRING) {
      return true;  // text is only a spelling: '042' means 42
    }
    TypeCacheEntry* const cache = lookup_type_cache(from, TYPECACHE_EQ_OPR_FINFO);
    return cache->eq_opr == InvalidOid ||
           DatumGetBool(FunctionCall2Coll(&cache->eq_opr_finfo, cache->typcollation, value, cast(converted, to, from)));
  });
  return is_exact ? std::optional(converted) : std::nullopt;
}

KeyReader::KeyReader(const Columns& from, const Columns& to) : key_(from.size()), filter_(key_filter_of(from)) {
  parts_.reserve(from.size());
  for (size_t i = 0; i < from.size(); ++i) {
    parts_.push_back({from[i]->position, from[i]->base_type, to[i]->base_type, to[i]->is_unpadded});
    converts_ = converts_ || from[i]->base_type != to[i]->base_type;
    if (from[i]->is_list) {
      Assert(!list_part_);
      list_part_ = i;
    }
  }
  has_one_key_ = !from.empty() && !list_part_;
}

void KeyReader::for_each_element(Row row, size_t part, const std::function<void(Key)>& visit) {
  if (!take_values(row)) {
    return;
  }
  std::vector<Datum> key = key_;
  const Datum stored = key[part];
  ArrayType* const array = pg::call([&]() noexcept { return DatumGetArrayTypeP(stored); });
  ArrayIterator elements = pg::call(array_create_iterator, array, 0, nullptr);
  for (bool is_null = false; pg::call(array_iterate, elements, &key[part], &is_null);) {
    pg::check_for_interrupts();
    if (const Key found = is_null ? nullptr : converts_ ? convert(key.data()) : key.data()) {
      visit(found);
    }
  }
  array_free_iterator(elements);
  if (PointerGetDatum(array) != stored) {
    pfree(array);
  }
}

KeyReader::KeyReader(std::span<const KeyType> from, const Columns& to) : KeyReader(to) {
  for (size_t i = 0; i < from.size(); ++i) {
    parts_[i].from = from[i].type();
  }
}

Key KeyReader::convert(Key key) {
  for (size_t i = 0; i < parts_.size(); ++i) {
    const std::optional<Datum> converted = convert_exactly(key[i], parts_[i].from, parts_[i].to);
    if (!converted || (parts_[i].is_unpadded && parts_[i].from != parts_[i].to &&
                       pg::Value(parts_[i].from, key[i]).text().ends_with(' '))) {
      return nullptr;
    }
    key_[i] = *converted;
  }
  return key_.data();
}

std::string key_text(std::span<const KeyType> types, Key key) {
  if (types.size() == 1) {
    return types[0].text(key[0]);
  }
  Names parts;
  for (size_t part = 0; part < types.size(); ++part) {
    parts.push_back(types[part].text(key[part]));
  }
  return row_literal(parts);
}

std::string describe_key(const Columns& columns, Key key) {
  std::vector<std::string> values;
  values.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    values.push_back(pg::Value(columns[i]->base_type, key[i]).text());
  }
  return describe(columns, values);
}

std::string describe_row(const TableDef& table, Row row) {
  const Columns columns = table.keys.empty() ? table.all_columns() : table.first_key();
  std::vector<std::string> values;
  for (const Column* column : columns) {
    const int position = column->position;
    values.push_back(row.nulls[position] ? "null" : pg::Value(column->base_type, row.values[position]).text());
  }
  return describe(columns, values);
}

}  // namespace lu::rows
