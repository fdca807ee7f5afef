// The extension's triggers. They follow DDL, and restore the dependencies that a dump or pg_upgrade leaves out.
//
// Each refuses a direct call before it looks at the event.
#include "api/arguments.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"
#include "define/define.hpp"
#include "define/follow_columns.hpp"
#include "define/guard.hpp"
#include "write/provenance.hpp"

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

Oid table_named(const RangeVar* name) {
  return pg::call([&]() noexcept { return RangeVarGetRelid(name, NoLock, true); });
}

// The statement has locked its tables, so their names still mean the same. With IF EXISTS it may have done nothing.
void follow_table_change(const AlterTableStmt& statement, const AlterTableCmd& command) {
  const AlterTableType kind = command.subtype;
  const bool joins = kind == AT_AddInherit || kind == AT_AttachPartition;
  const bool names_parent = kind == AT_AddInherit || kind == AT_DropInherit;
  if (!joins && !names_parent && kind != AT_DetachPartition && kind != AT_DetachPartitionFinalize) {
    return;
  }
  const Oid altered = table_named(statement.relation);
  if (altered != InvalidOid) {
    const Oid other = table_named(names_parent ? reinterpret_cast<RangeVar*>(command.def)
                                               : reinterpret_cast<PartitionCmd*>(command.def)->name);
    (joins ? define::follow_new_parent : define::follow_lost_parent)(names_parent ? altered : other,
                                                                     names_parent ? other : altered);
  }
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
    if (rename.renameType == OBJECT_COLUMN || rename.renameType == OBJECT_ATTRIBUTE) {
      define::follow_column_rename(rename.subname, rename.newname);
    } else if (rename.renameType == OBJECT_FOREIGN_SERVER) {
      define::follow_server_rename(strVal(rename.object), rename.newname);
    }
  } else if (IsA(statement, AlterTableStmt)) {
    const auto& alter = *reinterpret_cast<const AlterTableStmt*>(statement);
    for (int i = 0; i < list_length(alter.cmds); ++i) {
      follow_table_change(alter, *static_cast<const AlterTableCmd*>(list_nth(alter.cmds, i)));
    }
    if (alter.objtype == OBJECT_TABLE) {
      define::follow_column_changes();
    }
  }
  return 0;
}

SQL_FUNCTION(follow_columns) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  if (Node* const statement = reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
      IsA(statement, AlterTableStmt)) {
    define::start_missing_guards(*reinterpret_cast<AlterTableStmt*>(statement));
    define::prepare_column_changes(*reinterpret_cast<AlterTableStmt*>(statement));
  }
  return 0;
}

SQL_FUNCTION(follow_rewrites) {
  check_caller(CALLED_AS_EVENT_TRIGGER(fcinfo));
  const Oid table =
      DatumGetObjectId(pg::call([]() noexcept { return OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_OID); }));
  write::forget_truncated_rows(table);
  write::follow_rewrite(table);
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
  for (const char* const column : {"placements", "versions", "history", "deliveries", "copies"}) {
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
