// What all edits of a unit share.
#include "define/edit.hpp"

namespace lu::define {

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

Unit edit_unit(std::string_view unit, const std::function<void(catalog::Definition&)>& change) {
  const catalog::Definition stored = lock_for_edit(unit);
  catalog::check_is_intact(stored.unit);
  catalog::Definition edited = stored;
  catalog::forget_dropped_tables(edited);
  std::erase_if(edited.unit.runners, [](Oid role) { return pg::call(GetUserNameFromId, role, true) == nullptr; });
  const Unit before = edited.unit;
  {
    const pg::RunAs as_owner(before.owner, before.search_path);
    change(edited);
    check_no_masked_link(edited.unit);
  }
  plan::stamp_edit(before, edited.unit, edited.last_population_id);
  catalog::save_definition(stored, edited);
  return std::move(edited.unit);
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
