#include "cluster/routing_hash.hpp"

#include "catalog/type_shapes.hpp"

namespace lu::cluster {
namespace {

// The type's own hash gives equal ids one value, as it does for hash partitions. An enum's is of an OID, which a
// restore changes.
bool is_hashed_as_text(Oid type) {
  return pg::call([&]() noexcept {
    return lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc == InvalidOid || type_is_enum(type);
  });
}

uint32 value_hash(const rows::KeyType& type, Datum value) {
  if (is_hashed_as_text(type.type())) {
    const std::string text = type.text(value);
    return hash_bytes(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  }
  return pg::call([&]() noexcept {
    TypeCacheEntry* const entry = lookup_type_cache(type.type(), TYPECACHE_HASH_PROC_FINFO);
    return DatumGetUInt32(FunctionCall1Coll(&entry->hash_proc_finfo, type.collation(), value));
  });
}

// SQL cannot call every type's hash function, and their names differ between versions. An array of one adds 31.
std::string hash_in_array(const std::string& value) {
  return operation(cat("pg_catalog.hash_array(ARRAY[", value, "])::pg_catalog.int8"), "-", "31");
}

std::string collated(const std::string& value, Oid collation) {
  if (collation == InvalidOid) {
    return value;
  }
  const std::vector<pg::Row> own = pg::query(R"(
      SELECT collnamespace::pg_catalog.regnamespace, collname FROM pg_catalog.pg_collation
      WHERE oid OPERATOR(pg_catalog.=) $1 AND NOT collisdeterministic)",
                                             {pg::Value::of(collation)});
  return cat(value, " COLLATE ",
             own.empty() ? R"(pg_catalog."C")" : cat(own[0][0].text(), ".", sql_name(own[0][1].text())));
}

std::string value_hash_sql(const HashedValue& value, bool recodes) {
  const Oid type = value.local->base_type;
  const Oid source_type = value.source->base_type;
  if (rows::is_integer(type)) {
    return cat("pg_catalog.hashint8(", value.sql, "::pg_catalog.int8)");
  }
  if (type == UUIDOID) {
    return cat("pg_catalog.uuid_hash(", value.sql, "::pg_catalog.uuid)");
  }
  const bool is_string = type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
  const bool is_alike = catalog::is_built_in(type) ? type == source_type : !catalog::is_built_in(source_type);
  const std::string typed = is_alike || pg::call(type_is_enum, type)
                                ? value.sql
                                : cat(value.sql, "::",
                                      pg::call(format_type_extended, type, -1,
                                               bits16{FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY}));
  if (!is_string && !is_hashed_as_text(type)) {
    const std::string exact = collated(typed, value.local->collation);
    return pg::call(get_element_type, type) == InvalidOid ? hash_in_array(exact)
                                                          : cat("pg_catalog.hash_array(", exact, ")");
  }
  const std::string text = is_string ? cat(typed, "::pg_catalog.text") : cat("pg_catalog.concat(", typed, ")");
  if (recodes && (!is_string || pg::call(get_collation_isdeterministic, value.local->collation))) {
    return hash_in_array(cat("pg_catalog.convert_to(", text, ", ", sql_literal(GetDatabaseEncodingName()), ")"));
  }
  return cat("pg_catalog.hashtext(", collated(text, is_string ? value.local->collation : C_COLLATION_OID), ")");
}

// As hash_combine(). The subquery keeps the text from growing threefold with each column.
std::string combined(const std::string& first, const std::string& second, bool is_nested) {
  const std::string low_bits = operation(cat(first, "::pg_catalog.int8"), "&", "4294967295");
  const std::string left = is_nested ? R"("lu hash".bits)" : low_bits;
  const std::string shifted = operation(operation(left, "<<", "6"), "+", operation(left, ">>", "2"));
  const std::string sql = operation(left, "#", operation(operation(second, "+", "2654435769"), "+", shifted));
  return is_nested ? cat("(SELECT ", sql, " FROM (SELECT ", low_bits, R"( OFFSET 0) AS "lu hash"(bits)))") : sql;
}

}  // namespace

uint32 routing_hash(std::span<const rows::KeyType> types, rows::Key key) {
  uint32 hash = value_hash(types[0], key[0]);
  for (size_t part = 1; part < types.size(); ++part) {
    hash = hash_combine(hash, value_hash(types[part], key[part]));
  }
  return hash;
}

std::string routing_hash_sql(std::span<const HashedValue> values, bool recodes) {
  constexpr size_t plain_parts = 3;
  std::string sql = value_hash_sql(values[0], recodes);
  for (size_t part = 1; part < values.size(); ++part) {
    sql = combined(sql, value_hash_sql(values[part], recodes), part >= plain_parts);
  }
  return sql;
}

}  // namespace lu::cluster
