#include "define/in_use.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "pg/nesting.hpp"

namespace lu::define {

void check_not_in_use(Oid table) {
  Relation relation = pg::call(relation_open, table, AccessShareLock);
  const bool is_in_use = relation->rd_refcnt > 1;
  pg::call(relation_close, relation, NoLock);
  if (is_in_use) {
    throw Error(unpack_sql_state(ERRCODE_OBJECT_IN_USE),
                cat("table ", catalog::table_label(table), " is being used by a running call or query of this session"))
        .with_hint("Make the change in a statement of its own.");
  }
}

void check_dropped_parts() {
  if (!pg::is_nested_call()) {
    return;
  }
  const catalog::AsExtensionOwner as_owner;
  for (const pg::Row& row : pg::query(R"(
           SELECT DISTINCT address_names[1], address_names[2] FROM pg_event_trigger_dropped_objects()
           WHERE object_type IN ('table column', 'default value', 'trigger') AND NOT is_temporary)")) {
    const Oid schema = pg::call(get_namespace_oid, row[0].text().c_str(), true);
    if (const Oid table = pg::call(get_relname_relid, row[1].text().c_str(), schema); table != InvalidOid) {
      check_not_in_use(table);
    }
  }
}

}  // namespace lu::define
