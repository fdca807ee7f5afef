// Syncs the entities that a task's sync_policy says are due. Those with the same due populations share one sync.
#include "testdata/task.hpp"

#include "sync/read_plan.hpp"
#include "sync/sync.hpp"

namespace lu::testdata {
namespace {

using Duties = std::vector<unit::Duty>;

rows::KeySet ids_of(const unit::Model& model, std::span<Result* const> entities) {
  Names ids;
  for (const Result* entity : entities) {
    ids.push_back(entity->id);
  }
  return unit::id_set(model, ids);
}

void sync_entities(unit::Model& model, const Duties& duties, const std::vector<Result*>& entities, bool adopt) {
  const rows::KeySet ids = ids_of(model, entities);
  rows::KeySet missing(model.id_columns());
  sync::sync(model, ids, {.on_missing = sync::OnMissing::skip, .adopt = adopt, .skipped = &missing},
             [&](const std::vector<unit::Instance>&) { return std::optional(duties); });
  for (uint32 i = 0; i < ids.size(); ++i) {
    entities[i]->repopulated = missing.find(ids[i]) == rows::absent;
    entities[i]->reason = entities[i]->repopulated ? "" : not_on_source(model);
  }
}

plan::Copy copy_of(const unit::Instance& instance, bool is_due) {
  if (!instance.is_stored) {
    return plan::Copy::absent;
  }
  if (instance.is_generated()) {
    return plan::Copy::generated;
  }
  return is_due ? plan::Copy::stale : plan::Copy::fresh;
}

}  // namespace

std::string not_on_source(const unit::Model& model) {
  return cat("the source has no row with this ", model.id_label(), " for table ", model.tables[model.root].label);
}

std::set<std::string> repopulate(unit::Model& model, const plan::TaskShape& task, std::span<Result* const> entities) {
  const rows::KeySet ids = ids_of(model, entities);
  const std::vector<unit::Instance> instances =
      unit::read_instances(model, ids, pg::HeldSnapshot::of_statement().get());
  const Duties all = sync::full_duties(model);
  std::map<Duties, std::vector<Result*>> due;
  std::set<std::string> generated;
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    const std::optional<Duties> duties =
        task.policy == plan::SyncPolicy::if_stale ? sync::duties_now(model, ids[id], instances[id], false) : all;
    const plan::Repopulation decision = plan::repopulation(task, copy_of(instances[id], duties.has_value()));
    if (decision == plan::Repopulation::from_source) {
      due[duties.value_or(all)].push_back(entities[id]);
    } else if (decision == plan::Repopulation::rejected) {
      entities[id]->reason = cat(not_stored, ", and sync_policy is 'never'");
    }
    if (instances[id].is_generated()) {
      generated.insert(entities[id]->id);
    }
  }
  for (const auto& [duties, group] : due) {
    sync_entities(model, duties, group, task.adopt);
  }
  return generated;
}

}  // namespace lu::testdata
