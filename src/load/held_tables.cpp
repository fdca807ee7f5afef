#include "load/held_tables.hpp"

#include "load/parts.hpp"

namespace lu::load {
namespace {

auto shape_of(const TableDef& table) {
  return std::tie(table.label, table.columns, table.keys, table.foreign_keys, table.leaves, table.has_deferrable_index);
}

}  // namespace

HeldTables::HeldTables(const Plan& plan) : plan_(plan) {
  for (size_t number = 0; number < plan.tables.size(); ++number) {
    const TableDef& table = plan.tables[number];
    const TablePlan& table_plan = plan.table_plans[number];
    for (const Relative& member : table.family) {
      if (table.partitioned || member.oid == table.oid) {
        relations_.push_back(pg::call(relation_open, member.oid, AccessShareLock));
      }
    }
    // Its old rows are deleted before any table is filled.
    may_have_changed_ = may_have_changed_ || (table_plan.replaces_rows && table_plan.fires_triggers);
  }
}

HeldTables::~HeldTables() {
  pg::release([&]() noexcept {
    for (Relation relation : relations_) {
      relation_close(relation, NoLock);
    }
  });
}

void HeldTables::check_before_filling(size_t table) {
  if (may_have_changed_) {
    const pg::ScratchMemory memory;
    check(table, read_chosen_table(plan_.request, plan_.tables[table].oid));
  }
  may_have_changed_ = may_have_changed_ || plan_.table_plans[table].waits_for_parents;
}

void HeldTables::check_all() const {
  if (may_have_changed_) {
    for (size_t table = 0; const TableDef& now : read_chosen_tables(plan_.request)) {
      check(table++, now);
    }
  }
}

void HeldTables::check(size_t table, const TableDef& now) const {
  const TableDef& planned = plan_.tables[table];
  if (shape_of(planned) != shape_of(now)) {
    throw Error(sqlstate::wrong_state, cat("table ", planned.label, " was altered while it was loaded"))
        .with_hint("Check what the triggers, defaults and constraints of the loaded tables do.");
  }
}

}  // namespace lu::load
