// Asks the source about local rows that the instance does not bring, before anything is done to them.
#include "sync/safeguards.hpp"

namespace lu::sync {
namespace {

using rows::Row;

bool ask_by_key(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t table, uint32 entry) {
  rows::StagedTable& staged = store[table].staged;
  if (!staged[entry].has_key || plan.by_key_steps[table].empty()) {
    return false;
  }
  for (const size_t step : plan.by_key_steps[table]) {
    fetcher.want(step, staged.keys()[entry]);
  }
  return true;
}

// A row without a key is looked for through a link of its own, and stays if the source has an equal one.
void keep_if_on_source(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t step,
                       const std::vector<uint32>& entries) {
  const std::optional<source::Selection>& selection = plan.steps[step].selection;
  if (!selection || plan.steps[step].is_local()) {
    return;
  }
  write::TargetTable& target = store[plan.steps[step].link.table];
  write::RowReader reader(target.local, store.snapshot);
  rows::KeySet keys(selection->link);
  rows::KeyReader key_of(selection->link);
  const std::vector<int>& positions = plan.suppliers[step].positions;
  std::unordered_multimap<uint32, uint32> by_hash;
  for (const uint32 entry : entries) {
    const Row row = reader.read(target.staged[entry].place);
    if (const rows::Key key = key_of.read(row); key != nullptr) {
      keys.insert(key);
      by_hash.emplace(write::hash_values(target.local.layout(), positions, row), entry);
    }
  }
  fetcher.peek(step, keys, [&](Row row) {
    // Equal rows are fetched together, so each of them has its local row already.
    if (target.staged.has_fetched_twin(step, row)) {
      return;
    }
    const uint32 hash = write::hash_values(target.local.layout(), positions, row);
    for (auto at = by_hash.find(hash); at != by_hash.end() && at->first == hash; ++at) {
      if (write::same_values(target.local.layout(), positions, row, reader.read(target.staged[at->second].place))) {
        target.staged[at->second].kept = true;
        by_hash.erase(at);
        return;
      }
    }
  });
}

// Reads what the rows that were asked for reference in turn. Along a chain, judging all candidates anew for each link
// would take quadratic time. The caller does that at the end, for what is left out here.
void read_chains_again(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, DeleteCandidates& candidates,
                       std::vector<CandidateLinks::Found> asked) {
  CandidateLinks links(store, candidates);
  while (!asked.empty()) {
    fetcher.follow();
    std::vector<CandidateLinks::Found> referenced;
    for (const CandidateLinks::Found& row : std::exchange(asked, {})) {
      if (store[row.table].staged.judge(row.candidate->entry).supplied) {
        links.follow(row, referenced);
      }
    }
    for (const CandidateLinks::Found& row : referenced) {
      rows::StagedTable& staged = store[row.table].staged;
      const uint32 entry = row.candidate->entry;
      if (!staged[entry].read_again && !staged.judge(entry).supplied &&
          ask_by_key(plan, store, fetcher, row.table, entry)) {
        staged[entry].read_again = true;
        asked.push_back(row);
      }
    }
  }
}

}  // namespace

bool read_needed_rows_again(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                            DeleteCandidates& candidates) {
  bool asked = false;
  std::vector<CandidateLinks::Found> by_key;
  for (size_t table = 0; table < candidates.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    std::vector<uint32> keyless;
    for (DeleteCandidate& candidate : candidates[table]) {
      if (!(candidate.is_shared || candidate.is_referenced) || staged[candidate.entry].read_again ||
          staged.judge(candidate.entry).removed) {
        continue;
      }
      asked = staged[candidate.entry].read_again = true;
      if (!staged[candidate.entry].has_key) {
        keyless.push_back(candidate.entry);
      } else if (ask_by_key(plan, store, fetcher, table, candidate.entry)) {
        by_key.push_back({table, &candidate});
      } else {
        staged[candidate.entry].kept = candidate.is_shared;  // there is no source to give evidence
      }
    }
    for (size_t i = 0; !keyless.empty() && i < model.owning_links[table].size(); ++i) {
      keep_if_on_source(plan, store, fetcher, model.owning_links[table][i], keyless);
    }
  }
  // Where rows are revised, a version that has just arrived may not be the final one.
  if (!plan.revises) {
    read_chains_again(plan, store, fetcher, candidates, std::move(by_key));
  }
  return asked;
}

void clear_conflicts(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                     std::span<const write::Conflict> conflicts, bool adopt) {
  for (const write::Conflict& conflict : conflicts) {
    rows::StagedTable& staged = store[conflict.table].staged;
    const rows::Entry& entry = staged[conflict.entry];
    if (entry.read_again || entry.kept || staged.judge(conflict.entry).supplied ||
        !ask_by_key(plan, store, fetcher, conflict.table, conflict.entry)) {
      throw conflict.error;
    }
    if (!adopt && !judge_conflict(model, store, conflict.table, conflict.entry).may_change) {
      throw Error(conflict.error)
          .with_hint("No sync wrote the second. Change or delete it, or let adopt => true update it from the source.");
    }
  }
  fetcher.follow();
  DeleteCandidates evicted(store.size());
  std::vector<std::vector<const write::Conflict*>> causes(store.size());
  for (const write::Conflict& conflict : conflicts) {
    rows::StagedTable& staged = store[conflict.table].staged;
    staged[conflict.entry].read_again = true;
    if (staged.judge(conflict.entry).supplied || staged[conflict.entry].evicted) {
      continue;
    }
    if (!judge_conflict(model, store, conflict.table, conflict.entry).may_remove) {
      throw conflict.error;
    }
    staged[conflict.entry].evicted = true;
    evicted[conflict.table].push_back({conflict.entry});
    causes[conflict.table].push_back(&conflict);
  }
  store.match_by_key();
  find_references(store, Users::anywhere, evicted);
  for (size_t table = 0; table < evicted.size(); ++table) {
    const auto used = std::ranges::find_if(evicted[table], &DeleteCandidate::is_referenced);
    if (used != evicted[table].end()) {
      Error error = causes[table][used - evicted[table].begin()]->error;
      error.detail += " The source no longer has the second, but other rows here reference it.";
      throw Error(std::move(error));
    }
  }
}

}  // namespace lu::sync
