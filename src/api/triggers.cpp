// The extension's triggers. They follow DDL, and restore the dependencies that a dump or pg_upgrade leaves out.
//
// Each refuses a direct call before it looks at the event.
#include "api/arguments.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"
#include "define/define.hpp"

namespace lu::api {
namespace {

void check_caller(bool is_trigger) {
  if (!is_trigger) {
    throw Error(sqlstate::not_supported, "this function runs only as one of lu_population's triggers");
  }
}

const TriggerData& row_event(FunctionCallInfo fcinfo) {
  const auto* const event = reinterpret_cast<TriggerData*>(fcinfo->context);
  check_caller(CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_FOR_ROW(event->tg_event));
  return *event;
}

Datum column_of(const TriggerData& event, const char* column) {
  TupleDesc columns = RelationGetDescr(event.tg_relation);
  bool is_null = false;
  return pg::call(SPI_getbinval, event.tg_trigtuple, columns, SPI_fnumber(columns, column), &is_null);
}

}  // namespace

SQL_FUNCTION(follow_drops) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  define::follow_drops();
  return 0;
}

SQL_FUNCTION(follow_renames) {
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

SQL_FUNCTION(follow_restore) {
  const TriggerData& event = row_event(fcinfo);
  check_caller(RelationGetRelid(event.tg_relation) == catalog::definitions_table());
  catalog::tie_to_extension(DatumGetObjectId(column_of(event, "instance_table")));
  return 0;
}

SQL_FUNCTION(follow_job_restore) {
  if (const std::optional<jobs::Job> job = jobs::find_job(DatumGetInt64(column_of(row_event(fcinfo), "id")))) {
    jobs::tie_to_extension(*job);
  }
  return 0;
}

SQL_FUNCTION(tie_task_tables) {
  const TriggerData& event = row_event(fcinfo);
  check_caller(catalog::table_label(RelationGetRelid(event.tg_relation)) == "lu.task_tables");
  const Oid instance_table = DatumGetObjectId(column_of(event, "instance_table"));
  for (const char* const column : {"placements", "versions", "history"}) {
    catalog::tie_to_table(DatumGetObjectId(column_of(event, column)), instance_table);
  }
  return 0;
}

SQL_FUNCTION(follow_upgrade) {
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

}  // namespace lu::api
