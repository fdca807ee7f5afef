// Chooses the type in which a column's values arrive, and the expression that loses nothing of them.
#include "source_mysql/values.hpp"

#include "catalog/type_shapes.hpp"
#include "rows/key_type.hpp"
#include "transform/exact_cast.hpp"

namespace lu::source_mysql {
namespace {

using Type = std::pair<Oid, int32>;

constexpr int32 no_typmod = -1;
constexpr int unsigned_bigint_digits = 20;

Type numeric_type(int precision, int scale) {
  const auto typmod = static_cast<int32>(static_cast<uint32>(precision) << 16U | static_cast<uint32>(scale));
  return {NUMERICOID, precision == 0 ? no_typmod : typmod + VARHDRSZ};
}

Type integer_type(const ColumnInfo& column) {
  const std::string& type = column.data_type;
  if (type == "bigint") {
    return column.is_unsigned ? numeric_type(unsigned_bigint_digits, 0) : Type(INT8OID, no_typmod);
  }
  if (type == "int") {
    return {column.is_unsigned ? INT8OID : INT4OID, no_typmod};
  }
  return {type == "mediumint" || (type == "smallint" && column.is_unsigned) ? INT4OID : INT2OID, no_typmod};
}

// A TIMESTAMP is sent in UTC, and a DATETIME is taken to be, so no session's time zone has a say.
Type date_type(const ColumnInfo& column, Oid local) {
  if (local == TIMESTAMPOID || local == TIMESTAMPTZOID) {
    return {local, column.data_type == "date" ? 0 : column.scale};
  }
  if (column.data_type == "date") {
    return {DATEOID, no_typmod};
  }
  return {column.data_type == "timestamp" && local != DATEOID ? TIMESTAMPTZOID : TIMESTAMPOID, column.scale};
}

// MariaDB's JSON is text that may repeat a key, which jsonb would drop and the conversion notices.
Type text_type(const ColumnInfo& column, Oid local) {
  const bool has_length = column.length > 0 && column.length <= MaxAttrSize;
  if (has_length && (local == VARCHAROID || (local == BPCHAROID && column.data_type == "char"))) {
    return {local, static_cast<int32>(column.length) + VARHDRSZ};
  }
  if (local == BYTEAOID || local == JSONOID) {
    return {local, no_typmod};
  }
  return {column.data_type == "json" && !transform::is_string(local) ? JSONBOID : TEXTOID, no_typmod};
}

// Some bytes of the other character sets stand for no character, and would become question marks.
bool converts_every_byte(const std::string& character_set) {
  return character_set.empty() || character_set.starts_with("utf") || character_set == "ucs2" ||
         character_set == "latin1";
}

}  // namespace

Family family_of(const ColumnInfo& column) {
  const std::string& type = column.data_type;
  const auto is = [&](std::initializer_list<std::string_view> types) { return std::ranges::count(types, type) > 0; };
  if (is({"tinyint", "smallint", "mediumint", "int", "bigint", "year"})) {
    return Family::integer;
  }
  if (is({"date", "datetime", "timestamp"})) {
    return Family::date;
  }
  if (type.ends_with("blob") || type.ends_with("binary") || type == "vector") {
    return Family::bytes;
  }
  if (type.starts_with("geom") || type.starts_with("multi") || is({"point", "linestring", "polygon"})) {
    return Family::shape;
  }
  static const std::map<std::string, Family> others{
      {"decimal", Family::decimal}, {"float", Family::real}, {"double", Family::double_precision},
      {"bit", Family::bits},        {"time", Family::time},  {"set", Family::set}};
  return others.contains(type) ? others.at(type) : Family::text;
}

// A function's result that is longer than max_allowed_packet would be NULL.
bool travels_as_ascii(const ColumnInfo& column) {
  constexpr int64 smallest_packet_limit = 1024;
  return column.character_set == "ascii" && column.length < smallest_packet_limit;
}

bool takes_postgis(const ColumnInfo& column, const Column* local) {
  return family_of(column) == Family::shape && local != nullptr && !catalog::is_built_in(local->base_type);
}

Type arriving_type(const ColumnInfo& column, const Column* local_column) {
  const Oid local = local_column == nullptr ? InvalidOid : local_column->base_type;
  const bool is_for_text = transform::is_string(local);
  const bool is_for_integer = rows::is_integer(local) || local == BOOLOID;
  const auto plain = [](Oid type) { return Type(type, no_typmod); };
  switch (family_of(column)) {
    case Family::integer:
      return is_for_integer ? plain(local) : integer_type(column);
    case Family::decimal:
      return numeric_type(column.precision, column.scale);
    case Family::real:
      return plain(FLOAT4OID);
    case Family::double_precision:
      return plain(FLOAT8OID);
    case Family::bits:
      return is_for_integer || local == NUMERICOID || local == BYTEAOID
                 ? plain(local)
                 : Type(local == VARBITOID ? VARBITOID : BITOID, column.precision);
    case Family::date:
      return is_for_text ? plain(TEXTOID) : date_type(column, local);
    case Family::time:
      return local == TIMEOID ? Type(TIMEOID, column.scale) : plain(is_for_text ? TEXTOID : INTERVALOID);
    case Family::set:
      if (local != InvalidOid && pg::call(get_element_type, local) != InvalidOid) {
        return plain(TEXTARRAYOID);
      }
      return text_type(column, local);
    case Family::text:
      return text_type(column, local);
    case Family::bytes:
      return plain(local == UUIDOID ? UUIDOID : local == BYTEAOID || local == InvalidOid ? BYTEAOID : TEXTOID);
    case Family::shape:
      break;
  }
  return plain(local == POINTOID ? POINTOID : is_for_text || takes_postgis(column, local_column) ? TEXTOID : BYTEAOID);
}

std::string value_sql(const ColumnInfo& column, Oid type, bool is_for_postgis) {
  std::string name = quoted_name(column.name);
  switch (family_of(column)) {
    case Family::real:  // its own text has six digits
    case Family::double_precision:
      return cat(name, " * 1e0");
    case Family::bits:
      return cat("CAST(", name, " AS UNSIGNED)");
    case Family::shape:
      // A result that is longer than max_allowed_packet would be NULL.
      return type == TEXTOID && !is_for_postgis
                 ? cat("IF(", name, " IS NULL, NULL, IFNULL(ST_AsText(", name, "), CHAR(0 USING utf8mb4)))")
                 : name;
    default:
      break;
  }
  if (converts_every_byte(column.character_set) || type == BYTEAOID) {
    return name;
  }
  if (travels_as_ascii(column)) {
    return cat("CONVERT(", name, " USING binary)");
  }
  const std::string text = cat("CONVERT(", name, " USING utf8mb4)");
  const auto others_in = [](const std::string& value) { return cat("CHAR_LENGTH(REPLACE(", value, ", '?', ''))"); };
  return cat("IF(", others_in(name), " <=> ", others_in(text), ", ", text, ", CHAR(0 USING utf8mb4))");
}

}  // namespace lu::source_mysql
