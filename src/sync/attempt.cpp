// One try at a sync, from one snapshot of each source.
#include <cmath>

#include "pg/progress.hpp"
#include "sync/compare.hpp"
#include "sync/index_workers.hpp"
#include "sync/objects.hpp"
#include "sync/owned_rows.hpp"
#include "sync/reviewed_rows.hpp"
#include "sync/stale_rows.hpp"
#include "sync/whole_tables.hpp"

namespace lu::sync {
namespace {

// From the sources' statistics: the instances' share of each table that they own, and for a referenced table a row for
// each parent row, as far as it has them. Zero if the root's size is not known.
int64 expected_rows(const ReadPlan& plan, uint32 ids) {
  std::vector<double> by_table(plan.keys.size());
  double share = 0;
  double rows = 0;
  for (size_t number = 0; number < plan.duties.size(); ++number) {
    const Step& step = plan.steps[number];
    const double size = step.selection ? step.selection->from->estimated_rows : 0;
    if (step.takes_ids && size > 0) {
      share = std::min(ids / size, 1.0);
    }
    const double own = plan.suppliers[number].owned ? size * share : std::min(size, by_table[step.link.parent]);
    rows += plan.suppliers[number].owned || by_table[step.link.table] == 0 ? own : 0;
    by_table[step.link.table] = std::max(by_table[step.link.table], own);
  }
  return std::llround(rows);
}

class Attempt {
 public:
  Attempt(const unit::Model& model, const ReadPlan& plan, const rows::KeySet& ids,
          const std::vector<unit::Instance>& instances, const SyncOptions& options)
      : model_(model),
        plan_(plan),
        ids_(ids),
        instances_(instances),
        options_(options),
        store_(model, plan.keys, plan.suppliers),
        owned_rows_(model, store_, plan.duties),
        fetcher_(
            model, plan, store_, [this] { return owned_rows_.advance() || match_some(); }, options.trace,
            options.followed == nullptr ? GivenSnapshot{} : options.followed->snapshot),
        claims_(model, store_, ids),
        stale_rows_(plan, claims_, fetcher_, options),
        whole_tables_(claims_, instances, options),
        keys_seen_(plan.steps.size()) {
    store_.tolerate(plan.tolerated);
    store_.index_late(run_index_tasks);
    if (options.max_rows) {
      fetcher_.limit_rows(*options.max_rows);
    }
  }

  Synced run() {
    start();
    for (;;) {
      std::vector<write::Changes> changes = decide();
      reviewed_rows_.spare_edits(changes);
      const bool is_unchanged = std::ranges::all_of(changes, &write::Changes::empty);
      if (const bool is_first = has_first_sync(); is_first || !is_unchanged) {
        hold_unchanged_rows(model_, store_, is_first);
      }
      if (is_unchanged || write(changes)) {
        store_.mark_equal_roots();
        copy_named_objects(plan_, store_, fetcher_);
        fetcher_.finish();
        return {unit::summarize(model_, changes), std::move(endings_)};
      }
    }
  }

  std::vector<write::Comparison> compare() {
    if (!std::ranges::all_of(unit::read_instances(model_, ids_, store_.snapshot), &unit::Instance::is_stored)) {
      throw Error(sqlstate::serialization_failure, "an instance was deleted while it was compared")
          .with_hint("Call again.")
          .with_retry(Retry::new_plan);
    }
    const ChangeCounter& counter = counter_.emplace(model_, plan_, store_);
    start();
    const std::vector<write::Changes> changes = decide();
    fetcher_.finish();
    return counter.count(changes);
  }

 private:
  void start() {
    pg::progress::begin(pg::progress::Phase::fetching, expected_rows(plan_, ids_.size()));
    owned_rows_.start(ids_);
    const bool has_other_rows = options_.followed != nullptr && !options_.followed->referenced_rows.empty();
    fetcher_.start(
        ids_, model_.cautious_syncs == 0 && !options_.only_compares && !whole_tables_.are_read() && !has_other_rows);
    if (has_other_rows) {
      read_again(options_.followed->referenced_rows);
    }
    if (whole_tables_.are_read()) {
      whole_tables_.read(fetcher_);
    }
  }

  void read_again(const LocalRows& rows) {
    for_each_local_row(store_, rows,
                       [&](size_t table, uint32 entry) { ask_by_key(plan_, store_, fetcher_, table, entry); });
  }

  // Reads until the changes stand.
  std::vector<write::Changes> decide() {
    for (;;) {
      settle();
      pg::progress::begin(pg::progress::Phase::comparing, staged_rows());
      check_resting_populations();
      if (!decide_deletes()) {
        continue;
      }
      if (std::vector<write::Changes> changes = store_.diff(); !stale_rows_.clear_holders(changes)) {
        return changes;
      }
    }
  }

  // Fetches and matches until every population has run for all its keys.
  void settle() {
    for (;;) {
      pg::progress::enter(pg::progress::Phase::fetching);
      fetcher_.follow();
      pg::progress::enter(pg::progress::Phase::comparing);
      const std::vector<size_t> local_steps = fetcher_.due_local_steps();
      if (endings_.empty() &&
          std::ranges::none_of(local_steps, [&](size_t step) { return plan_.steps[step].takes_ids; })) {
        settle_missing_ids();
      }
      match();
      if (fetcher_.revise()) {
        continue;
      }
      if (local_steps.empty()) {
        return;
      }
      run_local(local_steps);
    }
  }

  void run_local(const std::vector<size_t>& steps) {
    const auto is_read = [&](const TableDef& table) {
      return std::ranges::any_of(steps, [&](size_t step) { return plan_.steps[step].may_read(table); });
    };
    if (counter_) {
      counter_->check_input(steps, is_read);
      fetcher_.run_local(steps);
      return;
    }
    const write::Written trial =
        store_.try_out(plan_.suppliers[steps.front()].order, is_read, [&] { fetcher_.run_local(steps); });
    if (!trial.conflicts.empty()) {
      stale_rows_.clear_conflicts(trial.conflicts);
    }
  }

  // Rows that are kept below a parent that leaves would block its deletion, or be left behind for good.
  void check_resting_populations() {
    for (const auto& [link, entry] : owned_rows_.kept_rows()) {
      rows::StagedTable& staged = store_[model_.links[link].table].staged;
      const rows::Verdict verdict = staged.judge(entry);
      if (plan_.duties[link] == unit::Duty::rests && staged[entry].kept && !verdict.supplied && !verdict.removed) {
        throw PopulationNeeded{link};
      }
    }
  }

  [[nodiscard]] int64 staged_rows() const {
    int64 rows = 0;
    for (const write::TargetTable& target : store_.tables) {
      rows += target.staged.size();
    }
    return rows;
  }

  void settle_missing_ids() {
    const unit::Ending if_missing =
        options_.on_missing == OnMissing::skip ? unit::Ending::left_alone : unit::Ending::deleted;
    Names missing;
    for (uint32 id = 0; id < ids_.size(); ++id) {
      const bool is_found = fetcher_.found_ids().find(ids_[id]) != rows::absent;
      endings_.push_back(is_found ? unit::Ending::synced : if_missing);
      if (!is_found) {
        missing.push_back(ids_.text(id));
      }
    }
    if (!missing.empty() && options_.on_missing == OnMissing::error) {
      throw missing_ids_error(model_, missing);
    }
    if (!missing.empty() && options_.on_missing == OnMissing::skip) {
      owned_rows_.start(fetcher_.found_ids());
      claims_.skip_all_but(fetcher_.found_ids());
    }
  }

  // In batches that grow, so that their fixed cost stays small however the rows trickle in.
  bool match_some() {
    const auto behind = std::ranges::find_if(store_.tables, [](const write::TargetTable& target) {
      return target.staged.size() - target.matched > target.matched / 8;
    });
    if (behind != store_.tables.end()) {
      behind->match_by_key(store_.snapshot);
    }
    return behind != store_.tables.end();
  }

  void match() {
    owned_rows_.finish();
    store_.match_by_key();
    for (size_t step = 0; step < plan_.duties.size(); ++step) {
      const rows::KeySet* const keys = fetcher_.keys_of(step);
      const unit::Link& link = model_.links[step];
      if (keys != nullptr && link.population->owns_rows() && link.parent != unit::none) {
        owned_rows_.add_parent_keys(step, *keys);
      } else if (keys != nullptr && !link.population->owned) {
        stage_keyless_candidates(step, *keys);
      }
    }
    owned_rows_.finish();
    store_.match_by_value();
  }

  // Referenced rows without a key can only be among the local rows that the same link reaches.
  void stage_keyless_candidates(size_t step, const rows::KeySet& keys) {
    const unit::Link& link = model_.links[step];
    rows::StagedTable& staged = store_[link.table].staged;
    const auto add = [&](rows::Place place, rows::Row row, uint32) {
      if (const uint32 entry = staged.add_local(place, row); !staged[entry].has_key) {
        linked_keyless_rows_.emplace(link.table, entry);
      }
    };
    if (staged.has_keyless_rows() || staged.key_columns().empty()) {
      keys_seen_[step] = store_.reader(link.table).scan(link.columns, keys, add, keys_seen_[step]);
    }
  }

  // Returns false if some rows have to be read or judged again first.
  bool decide_deletes() {
    stale_rows_.remove_superseded(std::exchange(linked_keyless_rows_, {}));
    if (whole_tables_.are_read() && !whole_tables_.remove_lost_rows(stale_rows_)) {
      return false;
    }
    Candidates candidates = find_leaving_rows(store_);
    if (is_empty(candidates)) {
      return true;
    }
    claims_.find_owners(candidates);
    claims_.find_other_entities(candidates, options_.adopt);
    if (keep_where(store_, candidates, &Candidate::has_local_owner)) {
      return false;
    }
    claims_.pointers().find_references(candidates);
    if (read_needed_rows_again(plan_, claims_, fetcher_, candidates) ||
        keep_where(store_, candidates, &Candidate::is_anothers)) {
      return false;
    }
    if (!options_.adopt && has_first_sync()) {
      refuse_foreign_deletes(claims_, candidates);
    }
    return !stale_rows_.clear_holders(candidates);
  }

  [[nodiscard]] bool has_first_sync() const {
    for (size_t id = 0; id < instances_.size(); ++id) {
      for (size_t link = 0; endings_[id] != unit::Ending::left_alone && link < model_.links.size(); ++link) {
        const Population& population = *model_.links[link].population;
        if (population.owned && plan_.duties[link] == unit::Duty::runs && !instances_[id].last_sync(population)) {
          return true;
        }
      }
    }
    return false;
  }

  // Returns false if rows were in the way, and have to be read again first.
  bool write(std::vector<write::Changes>& changes) {
    refuse_collisions(plan_, claims_, fetcher_, ids_, changes, options_.adopt);
    refuse_root_overwrites(claims_, ids_, instances_, changes[model_.root], options_.adopt);
    take_turn_at_keyless_rows(model_, plan_, store_, fetcher_, changes);
    // No instance will vouch for such a row, or for those below it. With a note, a refresh finds them.
    for (write::TargetTable& target : store_.tables) {
      target.reports_owned_inserts |= fetcher_.has_unlinked_rows();
    }
    const Trace::Clock::time_point start = Trace::Clock::now();
    write::Written written = store_.write(changes);
    if (options_.trace != nullptr) {
      options_.trace->write_time += Trace::Clock::now() - start;
    }
    if (!written.conflicts.empty()) {
      reviewed_rows_.give_way(written.conflicts);
      stale_rows_.clear_conflicts(written.conflicts);
      return false;
    }
    store_.record(changes, written);
    reviewed_rows_.note_updates();
    note_rows_left_behind(claims_, changes, fetcher_.has_unlinked_rows());
    for (size_t i = 0; !options_.dry_run && i < written.sequences.size(); ++i) {
      written.sequences[i].advance();
    }
    return true;
  }

  const unit::Model& model_;
  const ReadPlan& plan_;
  const rows::KeySet& ids_;
  const std::vector<unit::Instance>& instances_;
  const SyncOptions& options_;
  unit::Store store_;
  OwnedRows owned_rows_;
  Fetcher fetcher_;
  Claims claims_;
  StaleRows stale_rows_;
  WholeTables whole_tables_;
  ReviewedRows reviewed_rows_{claims_};
  std::set<std::pair<size_t, uint32>> linked_keyless_rows_;  // by table and entry
  std::vector<uint32> keys_seen_;                            // by step
  std::vector<unit::Ending> endings_;
  std::optional<ChangeCounter> counter_;  // for a comparison
};

}  // namespace

Error missing_ids_error(const unit::Model& model, const Names& ids) {
  return Error(sqlstate::no_data_found, cat("the source of unit ", in_quotes(model.unit.name), " has no row with ",
                                            model.id_label(), " ", short_list(ids)))
      .with_detail(unit::id_masks(model).empty() ? "" : "The ids are shown masked. lu.unmask_id turns them back.")
      .with_hint("Check the id. For one that has gone, use on_missing => 'skip' or 'delete'.");
}

Synced attempt_sync(const unit::Model& model, const ReadPlan& plan, const rows::KeySet& ids,
                    const std::vector<unit::Instance>& instances, const SyncOptions& options) {
  if (options.trace != nullptr) {
    options.trace->start_attempt(model.read_plan, plan.steps.size());
  }
  try {
    Synced synced = Attempt(model, plan, ids, instances, options).run();
    plan.drift.record(model.unit.name);
    return synced;
  } catch (const Error& error) {
    explain_source_error(plan, error);
    throw;
  }
}

// Without the instances' records, no sync counts as a first one, so no row is refused for having been made here.
std::vector<write::Comparison> attempt_comparison(const unit::Model& model, const ReadPlan& plan,
                                                  const rows::KeySet& ids) {
  try {
    return Attempt(model, plan, ids, {}, {.on_missing = OnMissing::remove, .only_compares = true}).compare();
  } catch (const Error& error) {
    explain_source_error(plan, error);
    throw;
  }
}

}  // namespace lu::sync
