// Decides how each local table is written, and takes the locks for that. Nothing here asks the source.
//
// A method depends on whether the table has rows, so it is final only when it was chosen under the lock that it needs.
#include "load/phases.hpp"

#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "load/parts.hpp"
#include "write/rights.hpp"
#include "write/sequences.hpp"

namespace lu::load {
namespace {

write::Rights rights_on(const TableDef& table) { return write::Rights(table, write::Acting::as_loader); }

// Errors about rows that were there show their values.
void check_may_change_rows(const TableDef& table, const TablePlan& table_plan) {
  if (table_plan.replaces_rows || table_plan.merges()) {
    rights_on(table).require_read();
  }
  if ((table_plan.replaces_rows && table_plan.method == Method::insert) || table_plan.method == Method::mirror) {
    rights_on(table).require(ACL_DELETE);
  }
}

bool has_fill(const Plan& plan, const TableDef& table) {
  return std::ranges::any_of(plan.skipped_columns, [&](const SkippedColumn& skipped) {
    return skipped.table == table.oid && !skipped.fill.empty();
  });
}

const char* why_not_bulk(const TablePlan& table_plan, const FiredTriggers& triggers, bool starts_empty) {
  if (table_plan.method == Method::mirror) {
    return "a mirror blocks no reader";
  }
  if (triggers.of_users || !starts_empty) {
    return triggers.of_users          ? "it has triggers that fire"
           : table_plan.replaces_rows ? "it cannot be truncated"
                                      : "it has rows";
  }
  return table_plan.method == Method::bulk ? "" : "it is another role's, in use, not a heap, or has an invalid index";
}

TablePlan choose_method(const Plan& plan, const TableDef& table, const TableState& state) {
  TablePlan table_plan;
  if (const auto changed = plan.request.changed.find(table.oid); changed != plan.request.changed.end()) {
    table_plan.changed = &changed->second;
  }
  table_plan.had_rows = state.has_rows || table_plan.changed != nullptr;
  // A mirror blocks no reader, so it never takes the lock of Method::bulk.
  const bool mirrors = plan.request.when_not_empty == WhenNotEmpty::mirror;
  const WhenNotEmpty choice = state.has_rows || mirrors ? plan.request.when_not_empty : WhenNotEmpty::append;
  if (choice == WhenNotEmpty::error || choice == WhenNotEmpty::skip) {
    table_plan.method = choice == WhenNotEmpty::error ? Method::error : Method::skip;
    return table_plan;
  }
  table_plan.replaces_rows = choice == WhenNotEmpty::replace;
  const bool merges = choice == WhenNotEmpty::merge;
  const CmdType on_old_rows = table_plan.replaces_rows ? CMD_DELETE : merges ? CMD_UPDATE : CMD_INSERT;
  const FiredTriggers triggers = mirrors ? fired_triggers(table, {CMD_INSERT, CMD_UPDATE, CMD_DELETE})
                                         : fired_triggers(table, {CMD_INSERT, on_old_rows});
  const bool starts_empty =
      !state.has_rows || (table_plan.replaces_rows && !state.fires_on_truncate && rights_on(table).has(ACL_TRUNCATE));
  const bool is_bulk = starts_empty && state.can_be_rebuilt && !triggers.of_users;
  table_plan.method = mirrors ? Method::mirror : is_bulk ? Method::bulk : merges ? Method::merge : Method::insert;
  table_plan.reason = why_not_bulk(table_plan, triggers, starts_empty);
  table_plan.fires_triggers = triggers.of_users || triggers.of_constraints;
  table_plan.waits_for_parents = triggers.of_users || state.has_mutable_checks || has_fill(plan, table);
  return table_plan;
}

void set_waves(Plan& plan) {
  plan.groups = plan::load_groups(plan.references.parents());
  for (const plan::LoadGroup& group : plan.groups) {
    for (const size_t table : group.tables) {
      plan.table_plans[table].wave = group.wave;
    }
  }
}

// ExclusiveLock lets readers in. It also keeps out the checks of foreign keys that other transactions make, on either
// side, so the tables at the other end of a key need no lock.
LOCKMODE lock_for(const Request& request, const TablePlan& table_plan) {
  return table_plan.method == Method::bulk ? AccessExclusiveLock
         : request.shares_tables()         ? RowExclusiveLock
         : table_plan.copies()             ? ExclusiveLock
                                           : AccessShareLock;
}

// Others may read and write the partitions that the load leaves out.
void lock(const Plan& plan, const TableDef& table, LOCKMODE mode) {
  if (plan.request.parts.contains(table.oid)) {
    pg::call(LockRelationOid, table.oid, std::min<LOCKMODE>(mode, RowExclusiveLock));
    for (const Oid leaf : table.leaves) {
      pg::call(LockRelationOid, leaf, mode);
    }
    return;
  }
  pg::call(LockRelationOid, table.oid, mode);
  if (table.partitioned) {
    pg::call(find_all_inheritors, table.oid, mode, nullptr);
  }
}

// Whether this transaction keeps all others out already, as it does from the tables that it has made.
bool has_table_to_itself(const TableDef& table) {
  return std::ranges::all_of(table.family, [](const Relative& member) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, member.oid);
    return pg::call(pg::compat::holds_lock, &tag, AccessExclusiveLock);
  });
}

}  // namespace

void refuse_filled_tables(const Plan& plan) {
  Names filled;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].method == Method::error) {
      filled.push_back(catalog::table_label(reported_table(plan.request, plan.tables[table].oid)));
    }
  }
  if (!filled.empty()) {
    std::ranges::sort(filled);
    throw Error(sqlstate::wrong_state, filled.size() == 1 ? cat("table ", filled.front(), " is not empty")
                                                          : cat("tables ", short_list(filled), " are not empty"))
        .with_hint("Set when_not_empty to 'replace', 'append', 'merge', 'mirror' or 'skip'.");
  }
}

void choose_methods(Plan& plan) {
  plan.table_plans.clear();
  for (const Oid table : plan.request.tables) {
    pg::call(LockRelationOid, table, AccessShareLock);
    catalog::check_is_target(table);
  }
  plan.tables = read_chosen_tables(plan.request);
  for (const TableDef& table : plan.tables) {
    rights_on(table).require_any_column(ACL_INSERT);
    rights_on(table).require_no_row_security();
  }
  plan.references = write::References(plan.tables);
  plan.skipped_columns = catalog::read_skipped_columns(plan.request.tables);
  for (const TableDef& table : plan.tables) {
    pg::check_for_interrupts();
    plan.table_plans.push_back(choose_method(plan, table, read_state(table)));
  }
  serve_subscribers(plan);
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    TablePlan& table_plan = plan.table_plans[table];
    table_plan.fires_triggers = table_plan.fires_triggers && table_plan.method != Method::bulk;
    check_may_change_rows(plan.tables[table], table_plan);
  }
  set_waves(plan);
}

// The first look gives its weak locks back: two loads that each held one and wanted a stronger would deadlock.
void lock_and_choose_methods(Plan& plan) {
  pg::subtransaction([&] {
    choose_methods(plan);
    return pg::Outcome::roll_back;
  });
  std::vector<LOCKMODE> held;
  held.reserve(plan.tables.size());
  for (const TableDef& table : plan.tables) {
    held.push_back(has_table_to_itself(table) ? AccessExclusiveLock : NoLock);
  }
  for (bool has_locked_more = true; std::exchange(has_locked_more, false);) {
    refuse_filled_tables(plan);
    for (size_t table = 0; table < held.size(); ++table) {
      if (const LOCKMODE needed = lock_for(plan.request, plan.table_plans[table]); needed > held[table]) {
        lock(plan, plan.tables[table], needed);
        held[table] = needed;
        has_locked_more = true;
      }
    }
    if (has_locked_more) {
      choose_methods(plan);
    }
  }
}

void check_column_rights(const TableDef& table, const TablePlan& table_plan) {
  rights_on(table).require(ACL_INSERT, table_plan.positions());
  if (table_plan.merges()) {
    rights_on(table).require(ACL_UPDATE, table_plan.positions());
  }
  // The sequences are moved last, when a refusal would waste the whole copy.
  const pg::ScratchMemory memory;
  const write::LocalTable local(table);
  const write::Sequences sequences(local);
  for (const int position : table_plan.positions()) {
    const Oid sequence = sequences.feeding(position);
    if (sequence != InvalidOid &&
        pg::call(pg_class_aclcheck, sequence, GetUserId(), AclMode{ACL_UPDATE}) != ACLCHECK_OK) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("permission denied for sequence ", catalog::table_label(sequence), " of table ", table.label))
          .with_detail("The load moves the sequence past the values that it writes.")
          .with_hint(cat("Grant UPDATE on the sequence to role ", in_quotes(pg::role_name(GetUserId())),
                         ", or leave the table out with exclude."));
    }
  }
}

}  // namespace lu::load
