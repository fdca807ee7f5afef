// The frame of every edit of a unit.
//
// An edit holds the unit's lock, works on a copy as the unit's owner, and is stored only if all its checks pass. The
// right to change the unit is checked before the lock too, so that other roles cannot even wait for it.
#include "define/edit.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "unit/masked_links.hpp"

namespace lu::define {

const TableDef& LockedTables::operator[](Oid table) {
  read({table});
  return tables_.at(table);
}

void LockedTables::read(std::vector<Oid> tables) {
  std::ranges::sort(tables);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
  std::erase_if(tables, [&](Oid table) { return tables_.contains(table); });
  for (TableDef& table : tables.empty() ? std::vector<TableDef>() : catalog::lock_targets(tables)) {
    tables_.emplace(table.oid, std::move(table));
  }
}

catalog::Definition lock_for_edit(std::string_view unit) {
  // It goes round again if the unit is dropped meanwhile, and then unit_name() says so.
  for (;;) {
    const std::string name = catalog::unit_name(unit);
    if (const auto unlocked = catalog::read_definition(name)) {
      catalog::check_may_change(unlocked->unit);
      if (auto locked = catalog::lock_definition(name)) {
        catalog::check_may_change(locked->unit);
        return std::move(*locked);
      }
    }
  }
}

Unit edit_unit(std::string_view unit, const Change& change) {
  const catalog::Definition stored = lock_for_edit(unit);
  catalog::check_is_intact(stored.unit);
  Edit edited{stored};
  catalog::forget_dropped_tables(edited);
  std::erase_if(edited.unit.runners, [](Oid role) { return pg::call(GetUserNameFromId, role, true) == nullptr; });
  const Unit before = edited.unit;
  {
    const pg::RunAs as_owner(before.owner, before.search_path);
    change(edited);
    // The table's owner may have masked several of its links, which then take an edit each.
    if (std::optional<Error> error = unit::find_masked_link(edited.unit); error && !unit::find_masked_link(before)) {
      throw Error(std::move(*error));
    }
    if (std::optional<Error> error = unit::find_unlike_link(edited.unit); error && !unit::find_unlike_link(before)) {
      throw Error(std::move(*error));
    }
  }
  // The instance table was made for this root and this id column.
  Assert(edited.unit.root == before.root && edited.unit.id_columns == before.id_columns);
  plan::stamp_edit(before, edited.unit, edited.last_population_id);
  catalog::save_definition(stored, edited);
  return std::move(edited.unit);
}

Names with_computed_columns(Oid table, const std::string& column) {
  Names names = catalog::columns_computed_from(table, column);
  names.insert(names.begin(), column);
  return names;
}

Freshness changed_freshness(const Freshness& current, const FreshnessChange& change, std::string_view subject) {
  const auto refuse = [&](std::string_view problem, std::string hint) {
    throw Error(sqlstate::invalid_parameter, cat(subject, " ", problem)).with_hint(std::move(hint));
  };
  const SyncMethod implied = change.decision ? SyncMethod::decision : SyncMethod::interval;
  const SyncMethod method = change.method.value_or(change.is_empty() ? current.method : implied);
  if ((change.max_age_us && method != SyncMethod::interval) || (change.decision && method != SyncMethod::decision)) {
    refuse("can have only one sync method",
           "max_age belongs to sync_method 'interval', and decision to sync_method 'decision'.");
  }
  Freshness freshness{.method = method, .max_age_us = 0, .decision = {}};
  if (method == SyncMethod::interval) {
    freshness.max_age_us = change.max_age_us.value_or(current.max_age_us);
  } else if (method == SyncMethod::decision) {
    freshness.decision = change.decision.value_or(current.decision);
    if (freshness.decision.empty()) {
      refuse("needs a function for sync_method 'decision'", "Name it with decision => 'my_function'.");
    }
  }
  return freshness;
}

}  // namespace lu::define
