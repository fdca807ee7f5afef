#include "define/define.hpp"

#include "catalog/private_tables.hpp"
#include "testdata/environments.hpp"

namespace lu::api {
namespace {

void check_caller(bool is_trigger) {
  if (!is_trigger) {
    throw Error(sqlstate::not_supported, "this function runs only as one of lu_population's triggers");
  }
}

Datum follow_drops(FunctionCallInfo fcinfo) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  define::follow_drops();
  return 0;
}

Datum follow_renames(FunctionCallInfo fcinfo) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  const Node* const statement = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
  if (IsA(statement, RenameStmt)) {
    const auto& rename = *reinterpret_cast<const RenameStmt*>(statement);
    if (rename.renameType == OBJECT_COLUMN) {
      define::follow_column_rename(rename.subname, rename.newname);
    } else if (rename.renameType == OBJECT_FOREIGN_SERVER) {
      define::follow_server_rename(strVal(rename.object), rename.newname);
    }
  }
  return 0;
}

Datum follow_restore(FunctionCallInfo fcinfo) {
  const auto* const event = reinterpret_cast<TriggerData*>(fcinfo->context);
  check_caller(CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_FOR_ROW(event->tg_event) &&
               RelationGetRelid(event->tg_relation) == catalog::definitions_table());
  TupleDesc columns = RelationGetDescr(event->tg_relation);
  bool is_null = false;
  catalog::tie_to_extension(DatumGetObjectId(
      pg::call(SPI_getbinval, event->tg_trigtuple, columns, SPI_fnumber(columns, "instance_table"), &is_null)));
  return 0;
}

Datum follow_upgrade(FunctionCallInfo fcinfo) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  const catalog::AsExtensionOwner as_owner;
  for (const pg::Row& row : pg::query(R"(
      SELECT oid FROM pg_class AS c
      WHERE relnamespace = 'lu'::regnamespace AND relkind = 'r' AND obj_description(oid, 'pg_class') LIKE 'internal:%'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid
                                                AND refclassid = 'pg_extension'::regclass))")) {
    catalog::tie_to_extension(row[0].oid());
  }
  return 0;
}

}  // namespace
}  // namespace lu::api

LU_FUNCTION(follow_drops)
LU_FUNCTION(follow_renames)
LU_FUNCTION(follow_restore)
LU_FUNCTION(follow_upgrade)
