// The hash that sends a value to a partition: of a datum here, and as SQL for a source. The two must agree.
#pragma once

#include "rows/key_set.hpp"

namespace lu::cluster {

uint32 routing_hash(std::span<const rows::KeyType> types, rows::Key key);

struct HashedValue {
  std::string sql;
  const Column* local;
  const Column* source;
};

// An integer whose low 32 bits are the hash that the values have once they are here. None may be NULL. With
// `recodes`, the source has another encoding.
std::string routing_hash_sql(std::span<const HashedValue> values, bool recodes);

// For SQL that means the same in any search path.
inline std::string operation(std::string_view left, std::string_view name, std::string_view right) {
  return cat("(", left, " OPERATOR(pg_catalog.", name, ") ", right, ")");
}

}  // namespace lu::cluster
