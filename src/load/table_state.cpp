// What decides how a local table can be filled. The caller holds a lock on it.
#include "load/phases.hpp"

#include "pg/types.hpp"
#include "write/table_writer.hpp"

namespace lu::load {
namespace {

bool has_rows(Relation leaf, Snapshot snapshot) noexcept {
  TupleTableSlot* const slot = table_slot_create(leaf, nullptr);
  TableScanDesc scan = table_beginscan(leaf, snapshot, 0, nullptr);
  const bool found = table_scan_getnextslot(scan, ForwardScanDirection, slot);
  ExecDropSingleTupleTableSlot(slot);
  table_endscan(scan);
  return found;
}

bool has_mutable_checks(Relation leaf) noexcept {
  const TupleConstr* const constraints = RelationGetDescr(leaf)->constr;
  for (int i = 0; constraints != nullptr && i < constraints->num_check; ++i) {
    if (contain_mutable_functions(static_cast<Node*>(stringToNode(constraints->check[i].ccbin)))) {
      return true;
    }
  }
  return false;
}

bool has_mutable_domains(const TableDef& table) {
  std::vector<Oid> types;
  std::ranges::transform(table.columns, std::back_inserter(types), &Column::type);
  return std::ranges::any_of(pg::all_types_in(std::move(types)), [](Oid type) {
    return pg::call(contain_mutable_functions, reinterpret_cast<Node*>(pg::domain_checks(type)));
  });
}

bool has_mutable_default(Relation table, int position) noexcept {
  Node* const value = strip_implicit_coercions(build_column_default(table, position + 1));
  return value != nullptr && !IsA(value, NextValueExpr) &&
         !(IsA(value, FuncExpr) && castNode(FuncExpr, value)->funcid == F_NEXTVAL) && contain_mutable_functions(value);
}

// A running query or a waiting trigger would be left with the places of rows in the old file. A rebuild would make an
// invalid index valid.
bool can_be_rebuilt(const write::LocalTable::Leaf& leaf, int own_references) noexcept {
  const Oid oid = RelationGetRelid(leaf.relation);
  return pg::compat::owns_table(oid, GetUserId()) && leaf.relation->rd_rel->relam == HEAP_TABLE_AM_OID &&
         leaf.relation->rd_refcnt == own_references && !AfterTriggerPendingOnRel(oid) &&
         std::ranges::all_of(leaf.indexes, [](Relation index) { return index->rd_index->indisvalid; });
}

bool fires_on_truncate(Relation relation) {
  const TriggerDesc* const triggers = relation->trigdesc;
  return triggers != nullptr &&
         std::any_of(triggers->triggers, triggers->triggers + triggers->numtriggers, [](const Trigger& trigger) {
           return TRIGGER_FOR_TRUNCATE(trigger.tgtype) &&
                  (trigger.tgenabled == TRIGGER_FIRES_ALWAYS || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA);
         });
}

void note_triggers(Relation relation, CmdType command, FiredTriggers& fired) {
  ResultRelInfo info{};
  info.ri_RelationDesc = relation;
  info.ri_TrigDesc = pg::call(CopyTriggerDesc, relation->trigdesc);
  write::choose_triggers(&info, command, write::Triggers::replica);
  for (int i = 0; info.ri_TrigDesc != nullptr && i < info.ri_TrigDesc->numtriggers; ++i) {
    if (const Trigger& trigger = info.ri_TrigDesc->triggers[i]; trigger.tgenabled != TRIGGER_DISABLED) {
      (trigger.tgfoid == F_UNIQUE_KEY_RECHECK ? fired.of_constraints : fired.of_users) = true;
    }
  }
}

}  // namespace

TableState read_state(const TableDef& table) {
  const pg::ScratchMemory memory;
  const write::LocalTable local(table);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  // LocalTable opens a plain table twice: as itself, and as its leaf.
  const int own_references = table.partitioned ? 1 : 2;
  TableState state;
  state.has_mutable_checks = has_mutable_domains(table);
  state.can_be_rebuilt = local.relation()->rd_refcnt == own_references;
  state.fires_on_truncate = fires_on_truncate(local.relation());
  for (const write::LocalTable::Leaf& leaf : local.leaves()) {
    state.fires_on_truncate = state.fires_on_truncate || fires_on_truncate(leaf.relation);
    pg::call([&]() noexcept {
      state.has_rows = state.has_rows || has_rows(leaf.relation, snapshot.get());
      state.can_be_rebuilt = state.can_be_rebuilt && can_be_rebuilt(leaf, own_references);
      state.has_mutable_checks = state.has_mutable_checks || has_mutable_checks(leaf.relation);
    });
  }
  return state;
}

bool uses_mutable_defaults(const TableDef& table, std::span<const int> supplied) {
  const pg::ScratchMemory memory;
  const write::LocalTable local(table);
  return std::ranges::any_of(table.columns, [&](const Column& column) {
    return !column.generated && std::ranges::count(supplied, column.position) == 0 &&
           pg::call(has_mutable_default, local.relation(), column.position);
  });
}

FiredTriggers fired_triggers(const TableDef& table, std::initializer_list<CmdType> commands) {
  const pg::ScratchMemory memory;
  const write::LocalTable local(table);
  FiredTriggers fired;
  try {
    for (const CmdType command : commands) {
      note_triggers(local.relation(), command, fired);
      for (const write::LocalTable::Leaf& leaf : local.leaves()) {
        note_triggers(leaf.relation, command, fired);
      }
    }
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::insufficient_privilege) {
      error.hint = "Load it as its owner, or make the trigger ENABLE ALWAYS so that it fires.";
    }
    throw;
  }
  return fired;
}

}  // namespace lu::load
