#include "catalog/extension_schema.hpp"

namespace lu::catalog {

Oid table_in_our_schema(const std::string& name) {
  return pg::call([&]() noexcept { return get_relname_relid(name.c_str(), get_namespace_oid("lu", true)); });
}

bool has_current_schema() {
  return pg::call(get_extension_oid, "lu_population", true) != InvalidOid &&
         pg::call(get_attnum, table_in_our_schema("job_definition"), "tables") != InvalidAttrNumber;
}

void check_schema() {
  if (!has_current_schema()) {
    throw Error(sqlstate::wrong_state, "the library of lu_population is newer than the extension in this database")
        .with_hint("Run ALTER EXTENSION lu_population UPDATE.");
  }
}

}  // namespace lu::catalog
