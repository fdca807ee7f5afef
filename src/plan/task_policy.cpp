#include "plan/task_policy.hpp"

namespace lu::plan {
namespace {

void refuse_task_if(bool is_wrong, const TaskShape& task, std::string_view problem, const char* hint) {
  if (is_wrong) {
    throw Error(sqlstate::invalid_parameter,
                cat("action '", action_names.at(static_cast<size_t>(task.action)), "' ", problem))
        .with_hint(hint);
  }
}

void check_choice_of_entities(const TaskShape& task) {
  const int ways = static_cast<int>(task.ids) + static_cast<int>(task.query) + static_cast<int>(task.count);
  if (task.action != Action::generate) {
    refuse_task_if(ways > 1, task, "takes only one of ids, query and count", "Leave the others out.");
    refuse_task_if(task.condition && !task.count, task, "takes a condition only with count",
                   "Say with count how many of the matching entities to take.");
    refuse_task_if(ways == 0 && !(task.action == Action::load && task.version), task, "needs entities",
                   "Give ids, a query that returns them, or a count of random ones.");
    refuse_task_if(task.seed && !task.count, task, "takes a seed only with count", "Leave out seed.");
    refuse_task_if(task.recipe, task, "takes no counts or expressions",
                   "They belong to action 'generate'. A load with new_ids or copies takes expressions too.");
  } else if (task.policy == SyncPolicy::never) {
    refuse_task_if(!task.ids || ways > 1 || task.condition || task.seed || task.recipe, task,
                   "with sync_policy 'never' makes nothing, and takes only ids",
                   "Leave out sync_policy to make new entities.");
  } else {
    refuse_task_if(!task.count || ways > 1 || task.condition, task, "needs a count, and no ids, query or condition",
                   "Say with count how many entities to make. Their ids are chosen for you.");
  }
}

}  // namespace

void check_task(const TaskShape& task) {
  const bool is_extract = task.action == Action::extract;
  const bool is_load = task.action == Action::load;
  const bool is_reserve = task.action == Action::reserve;
  const bool only_stores = is_extract || task.action == Action::generate;
  refuse_task_if(only_stores && task.environment, task, "takes no environment",
                 "It only fills the store. Use action 'load' to write to an environment.");
  refuse_task_if(!only_stores && !task.environment, task, "needs an environment",
                 "Name one that lu.add_environment has added.");
  refuse_task_if(task.version && !is_extract && !is_load, task, "takes no version",
                 "Action 'extract' makes a version, and 'load' loads one.");
  refuse_task_if(task.policy == SyncPolicy::if_stale && !is_extract && (!is_load || task.version), task,
                 "reads no source here, so sync_policy 'if_stale' does not apply", "Leave out sync_policy.");
  refuse_task_if(task.adopt && (task.action == Action::generate || task.action == Action::reserve), task,
                 "has nothing to adopt", "adopt belongs to actions 'extract', 'load' and 'delete'.");
  refuse_task_if(task.expiry && !is_reserve && !(is_extract && task.version), task, "has nothing that expires",
                 "expires_in belongs to action 'reserve', and to 'extract' with a version.");
  refuse_task_if(task.note && !is_reserve, task, "takes no note", "A note belongs to action 'reserve'.");
  refuse_task_if((task.new_ids.has_value() || task.copies) && !is_load, task, "takes no new_ids or copies",
                 "They belong to action 'load'. Actions 'delete' and 'reserve' cover all copies of an entity.");
  refuse_task_if(task.copies && !task.new_ids.value_or(true), task, "cannot make copies without new ids",
                 "Leave out new_ids.");
  check_choice_of_entities(task);
}

Repopulation repopulation(const TaskShape& task, Copy copy) {
  if (task.action == Action::remove || task.action == Action::reserve ||
      (task.action == Action::load && task.version)) {
    return Repopulation::none;
  }
  if (task.policy == SyncPolicy::never) {
    return copy == Copy::absent ? Repopulation::rejected : Repopulation::none;
  }
  if (task.action == Action::generate) {
    return Repopulation::by_generator;
  }
  const bool is_good_enough = copy == Copy::generated || (copy == Copy::fresh && task.policy == SyncPolicy::if_stale);
  return is_good_enough ? Repopulation::none : Repopulation::from_source;
}

}  // namespace lu::plan
