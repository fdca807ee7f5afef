// Which triggers a write fires. Those of foreign keys never do: the keys are checked as a set, and no action runs.
#include "write/table_writer.hpp"

namespace lu::write {
namespace {

bool is_for(const Trigger& trigger, CmdType command) {
  const int event = command == CMD_INSERT   ? TRIGGER_TYPE_INSERT
                    : command == CMD_UPDATE ? TRIGGER_TYPE_UPDATE
                                            : TRIGGER_TYPE_DELETE;
  return (trigger.tgtype & event) != 0;
}

bool fires_in_this_session(const Trigger& trigger) {
  const bool is_replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
  return trigger.tgenabled == TRIGGER_FIRES_ALWAYS ||
         trigger.tgenabled == (is_replica ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN);
}

std::string label(const Trigger& trigger, Relation table) {
  return cat("trigger ", in_quotes(trigger.tgname), " on table ", in_quotes(RelationGetRelationName(table)));
}

bool user_trigger_fires(const Trigger& trigger, Relation table, Triggers wanted) {
  if (wanted != Triggers::replica) {
    return wanted == Triggers::all && fires_in_this_session(trigger);
  }
  const bool fires = trigger.tgenabled == TRIGGER_FIRES_ALWAYS || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA;
  if (!fires && fires_in_this_session(trigger) &&
      !pg::call(pg::compat::owns_table, RelationGetRelid(table), GetUserId())) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied to suppress ", label(trigger, table)))
        .with_detail("Only the table's owner may write to it without firing its triggers.")
        .with_hint("Let the table's owner own the unit, or fire them with lu.alter_unit(unit, triggers => 'fire').");
  }
  return fires;
}

bool fires(const Trigger& trigger, Relation table, Triggers wanted) {
  if (trigger.tgfoid == F_UNIQUE_KEY_RECHECK) {
    return wanted != Triggers::none;
  }
  if (RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE || !user_trigger_fires(trigger, table, wanted)) {
    return false;
  }
  if (trigger.tgoldtable != nullptr || trigger.tgnewtable != nullptr) {
    throw Error(sqlstate::not_supported, cat("cannot fire ", label(trigger, table)))
        .with_detail("Triggers with transition tables are not supported.")
        .with_hint("Disable the trigger, or make it a row trigger without REFERENCING.");
  }
  return true;
}

}  // namespace

void choose_triggers(ResultRelInfo* relation, CmdType command, Triggers wanted) {
  if (relation->ri_TrigDesc == nullptr) {
    return;
  }
  bool any = false;
  for (Trigger& trigger : std::span(relation->ri_TrigDesc->triggers, relation->ri_TrigDesc->numtriggers)) {
    const bool chosen = is_for(trigger, command) && fires(trigger, relation->ri_RelationDesc, wanted);
    trigger.tgenabled = chosen ? TRIGGER_FIRES_ALWAYS : TRIGGER_DISABLED;
    any = any || chosen;
    // Constraints hold when the call returns, whatever SET CONSTRAINTS says.
    if (trigger.tgfoid == F_UNIQUE_KEY_RECHECK) {
      trigger.tgdeferrable = trigger.tginitdeferred = false;
    }
  }
  if (!any) {
    relation->ri_TrigDesc = nullptr;
  }
}

bool may_fire_on_insert(Relation relation, Triggers wanted) {
  const TriggerDesc* const all = relation->trigdesc;
  return all != nullptr && std::ranges::any_of(std::span(all->triggers, all->numtriggers), [&](const Trigger& trigger) {
           const bool is_suppressed = wanted == Triggers::replica && trigger.tgenabled == TRIGGER_FIRES_ON_ORIGIN;
           return is_for(trigger, CMD_INSERT) && RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_NONE &&
                  (trigger.tgfoid == F_UNIQUE_KEY_RECHECK || (trigger.tgenabled != TRIGGER_DISABLED && !is_suppressed));
         });
}

void begin_after_triggers() { AfterTriggerBeginQuery(); }

void fire_after_triggers() {
  pg::call([]() noexcept {
    CommandCounterIncrement();
    EState* const state = CreateExecutorState();
    AfterTriggerEndQuery(state);
    ExecCloseResultRelations(state);
    ExecResetTupleTable(state->es_tupleTable, false);
    FreeExecutorState(state);
  });
}

}  // namespace lu::write
