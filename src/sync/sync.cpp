// A sync's turn at its instances: locks them, tries until an attempt succeeds, and records how each has ended.
#include "sync/sync.hpp"

#include "pg/progress.hpp"
#include "pg/session.hpp"
#include "sync/fetcher.hpp"
#include "transform/guard.hpp"

namespace lu::sync {
namespace {

// A flight that commits at once has to be repeated if more must be read. This makes that rare for any unit.
constexpr int cautious_syncs_after_miss = 100;

// Pruning and comparing use the same plans, but copy nothing.
void check_guards(const ReadPlan& plan) {
  std::vector<const transform::ColumnMap*> maps;
  for (const Step& step : plan.steps) {
    if (step.selection && !step.selection->map->stopped.empty()) {
      maps.push_back(step.selection->map.get());
    }
  }
  transform::check_guards(maps);
}

std::vector<write::Counts> nothing_done(const unit::Model& model) {
  return unit::summarize(model, std::vector<write::Changes>(model.tables.size()));
}

bool has_work(const unit::Model& model, const rows::KeySet& ids, const SyncOptions& options) {
  const Followed* const followed = options.followed;
  return !ids.empty() || (options.prunes && model.has_whole_tables) ||
         (followed != nullptr && !(followed->referenced_rows.empty() && followed->whole_tables.empty()));
}

bool is_to_sync(rows::Key id, const unit::Instance& instance, const SyncOptions& options) {
  const rows::KeySet* const new_ids = options.followed == nullptr ? nullptr : options.followed->new_ids;
  return !instance.is_generated() &&
         (instance.is_stored || !options.only_stored || (new_ids != nullptr && new_ids->find(id) != rows::absent));
}

std::vector<write::Counts> prune_after(unit::Model& model, const SyncOptions& options) {
  const Followed* const followed = options.followed;
  if (followed == nullptr) {
    return options.prunes ? prune_lost_rows(model) : std::vector<write::Counts>{};
  }
  return options.prunes || !followed->lost_rows.empty()
             ? prune_lost_rows(model, followed->snapshot, options.prunes ? nullptr : &followed->lost_rows)
             : std::vector<write::Counts>{};
}

rows::KeySet ids_to_sync(const unit::Model& model, const rows::KeySet& ids,
                         const std::vector<unit::Instance>& instances, const SyncOptions& options) {
  rows::KeySet kept(model.id_columns());
  for (uint32 id = 0; id < ids.size(); ++id) {
    if (is_to_sync(ids[id], instances[id], options)) {
      kept.insert(ids[id]);
    }
  }
  return kept;
}

std::vector<write::Counts> sync_in_turn(unit::Model& model, const rows::KeySet& ids, const SyncOptions& options,
                                        const ChooseDuties& choose_duties) {
  const pg::progress::Call progress(pg::progress::Command::sync, model.unit.instance_table, model.unit.name);
  const std::vector<unit::Instance> instances = unit::lock_instances(model, ids);
  if (!std::ranges::all_of(ids.numbers(), [&](uint32 id) { return is_to_sync(ids[id], instances[id], options); })) {
    unit::record_instances(model, ids, instances, std::vector(ids.size(), unit::Ending::left_alone));
    const rows::KeySet kept = ids_to_sync(model, ids, instances, options);
    return has_work(model, kept, options) ? sync_in_turn(model, kept, options, choose_duties) : nothing_done(model);
  }
  std::optional<std::vector<unit::Duty>> duties = choose_duties ? choose_duties(instances) : full_duties(model);
  if (!duties) {
    unit::record_instances(model, ids, instances, std::vector(ids.size(), unit::Ending::left_alone));
    return nothing_done(model);
  }
  const TimestampTz now = GetCurrentTimestamp();  // before the snapshot, so that the copy is never older than it says
  Synced synced;
  unit::with_retries(model, [&] {
    try {
      const std::shared_ptr<const ReadPlan> plan = plan_reads(model, *duties);
      check_guards(*plan);
      synced = attempt_sync(model, *plan, ids, instances, options);
    } catch (const PopulationNeeded& needed) {
      (*duties)[needed.link] = unit::Duty::runs;
      throw Error(sqlstate::internal, "a resting population has to run").with_retry(Retry::new_plan);
    } catch (const Error& error) {
      model.cautious_syncs = error.retry == Retry::new_plan ? cautious_syncs_after_miss : model.cautious_syncs;
      if (error.retry == Retry::stale_source) {
        model.read_plan = nullptr;  // it may rest on tables that it does not read
      }
      throw;
    }
  });
  unit::record_instances(model, ids, instances, synced.endings, *duties, now,
                         options.followed == nullptr ? nullptr : &options.followed->mark);
  model.cautious_syncs = std::max(model.cautious_syncs - 1, 0);
  for (uint32 id = 0; options.skipped != nullptr && id < ids.size(); ++id) {
    if (synced.endings[id] == unit::Ending::left_alone) {
      options.skipped->insert(ids[id]);
    }
  }
  return std::move(synced.tables);
}

}  // namespace

std::vector<write::Counts> sync(unit::Model& model, const rows::KeySet& ids, const SyncOptions& options,
                                const ChooseDuties& choose_duties) {
  if (ids.empty() && !options.prunes && options.followed == nullptr) {
    return nothing_done(model);
  }
  const pg::UnreadRows instance_rows;
  std::vector<write::Counts> results;
  const auto work = [&] {
    results = has_work(model, ids, options) ? sync_in_turn(model, ids, options, choose_duties) : nothing_done(model);
    for (size_t i = 0; const write::Counts& pruned : prune_after(model, options)) {
      results[i++].deleted += pruned.deleted;
    }
  };
  if (options.followed != nullptr) {
    work();  // no caller waits for it, so sync_timeout does not apply
    return results;
  }
  unit::within_timeout(model.unit, [&] {
    if (!options.dry_run) {
      work();
      return;
    }
    pg::subtransaction([&] {
      work();
      return pg::Outcome::roll_back;
    });
  });
  return results;
}

}  // namespace lu::sync
