#include "api/arguments.hpp"

namespace lu::api {
namespace {

using pg::Value;

// The type's own hash gives equal ids one value, as it does for hash partitions. An enum's is of an OID, which a
// restore changes.
uint32 routing_hash(const rows::KeyType& type, Datum id, const std::string& text) {
  return pg::call([&]() noexcept {
    TypeCacheEntry* const entry = lookup_type_cache(type.type(), TYPECACHE_HASH_PROC_FINFO);
    return entry->hash_proc == InvalidOid || type_is_enum(type.type())
               ? hash_bytes(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()))
               : DatumGetUInt32(FunctionCall1Coll(&entry->hash_proc_finfo, type.collation(), id));
  });
}

Datum hash_ids(FunctionCallInfo fcinfo) {
  const OpenUnit unit(fcinfo, Purpose::read, "lu.hash_ids()");
  const rows::KeySet ids = ids_argument(fcinfo, 1, "ids", unit.model());
  const rows::KeyType& type = ids.types().front();
  std::vector<pg::Row> rows;
  rows.reserve(ids.size());
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    const std::string text = type.text(ids[id][0]);
    rows.push_back({Value::of(text), Value::of(int64{routing_hash(type, ids[id][0], text)})});
  }
  return pg::return_rows(fcinfo, rows);
}

Datum unit_name(FunctionCallInfo fcinfo) { return Value::of(catalog::unit_name(unit_argument(fcinfo))).datum(); }

}  // namespace
}  // namespace lu::api

LU_FUNCTION(hash_ids)
LU_FUNCTION(unit_name)
