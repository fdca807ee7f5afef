// What all edits of a unit share.
#pragma once

#include "catalog/definitions.hpp"

namespace lu::define {

// Checks that the current role may change the unit, waits for other edits of it, and reads it as they left it.
catalog::Definition lock_for_edit(std::string_view unit);

// Runs `change` as the unit's owner under its search_path, and stores what it leaves.
Unit edit_unit(std::string_view unit, const std::function<void(catalog::Definition&)>& change);

// The settings that were given.
struct FreshnessChange {
  bool clears_method = false;
  bool clears_decision = false;
  std::optional<SyncMethod> method;
  std::optional<std::int64_t> max_age_us;
  std::optional<std::string> decision;

  // Whether to go back to the default first.
  [[nodiscard]] bool clears(const Freshness& current) const {
    return clears_method || (clears_decision && current.method == SyncMethod::decision);
  }
  [[nodiscard]] bool is_empty() const { return !method && !max_age_us && !decision; }
};

// `subject` names the unit or the population in an error.
Freshness changed_freshness(const Freshness& current, const FreshnessChange& change, std::string_view subject);

}  // namespace lu::define
