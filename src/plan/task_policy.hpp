// What a test-data task does to the store, and which requests make sense.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

enum class Action : std::uint8_t { extract, load, generate, remove, reserve };
enum class SyncPolicy : std::uint8_t { always, if_stale, never };

// The words for these, by position.
inline const std::vector<std::string_view> action_names{"extract", "load", "generate", "delete", "reserve"};
inline const std::vector<std::string_view> sync_policy_names{"always", "if_stale", "never"};

// Which arguments a call has given.
struct TaskShape {
  Action action = Action::extract;
  SyncPolicy policy = SyncPolicy::always;
  bool ids = false;
  bool query = false;
  bool count = false;
  bool condition = false;
  bool environment = false;
  bool version = false;
  bool adopt = false;
  bool expiry = false;
  bool note = false;
  bool seed = false;
  bool recipe = false;  // counts or expressions, unless those are for copies
  std::optional<bool> new_ids = std::nullopt;
  bool copies = false;
};

// Refuses a combination that makes no sense.
void check_task(const TaskShape& task);

// An entity as the store has it.
enum class Copy : std::uint8_t { absent, stale, fresh, generated };

enum class Repopulation : std::uint8_t {
  none,
  from_source,
  by_generator,
  rejected,  // the task needs a stored copy, and there is none
};

Repopulation repopulation(const TaskShape& task, Copy copy);

}  // namespace lu::plan
