// Asks the source about local rows that the instance does not bring, before anything is done to them.
#include "sync/safeguards.hpp"

namespace lu::sync {
namespace {

using rows::Row;

// Asks one step about the rows that it would return if its source had them. A row is present if the source has its key,
// or else an equal row, which counts for one local row only.
void look_through(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t step,
                  const std::vector<Candidate>& candidates, std::vector<Presence>& presence) {
  const Step& own = plan.steps[step];
  // A source_filter may hide a row. An instance's own rows go for that, but no others.
  const bool is_complete = own.kind == Step::Kind::by_key || own.link.population->source_filter.empty();
  write::TargetTable& target = store[own.link.table];
  const bool by_key = own.kind == Step::Kind::by_key;
  write::RowReader reader(target.local, store.snapshot);
  transform::RowFilter filter(target.local.layout(), *own.link.population);
  rows::KeySet keys(own.selection->link);
  rows::KeyReader key_of(own.selection->link);
  rows::KeyReader row_key(plan.keys[own.link.table]);
  const std::vector<int>& positions = plan.suppliers[step].positions;
  const auto hash_of = [&](Row row) {
    return by_key ? keys.find(key_of.read(row)) : write::hash_values(target.local.layout(), positions, row);
  };
  const auto local_row = [&](size_t i) { return reader.read(target.staged[candidates[i].entry].place); };
  std::unordered_multimap<uint32, size_t> by_hash;
  rows::RowMemory memory;
  for (size_t i = 0; i < candidates.size(); ++i) {
    memory.next_row();
    const Row row = local_row(i);
    bool is_asked = false;
    if (presence[i] != Presence::present && by_key == (row_key.read(row) != nullptr) && filter.passes(row)) {
      key_of.for_each(row, [&](rows::Key key) { is_asked = keys.insert(key).first != rows::absent; });
    }
    if (is_asked) {
      by_hash.emplace(hash_of(row), i);
      presence[i] = is_complete ? Presence::absent : presence[i];
    }
  }
  if (keys.empty()) {
    return;
  }
  // An equal row that an earlier step has found is returned again, and must not count for its twin too.
  std::unordered_multimap<uint32, size_t> found_before;
  for (size_t i = 0; !by_key && i < candidates.size(); ++i) {
    memory.next_row();
    if (presence[i] == Presence::present) {
      found_before.emplace(hash_of(local_row(i)), i);
    }
  }
  fetcher.peek(step, keys, [&](Row row) {
    // Equal rows are fetched together, so each of them has its local row already.
    if (!by_key && target.staged.has_keyless_rows() && target.staged.has_fetched_twin(step, row)) {
      return;
    }
    const uint32 hash = hash_of(row);
    const auto take_from = [&](std::unordered_multimap<uint32, size_t>& open) {
      for (auto at = open.find(hash); at != open.end() && at->first == hash; ++at) {
        if (by_key || write::same_values(target.local.layout(), positions, row, local_row(at->second))) {
          presence[at->second] = Presence::present;
          open.erase(at);
          return true;
        }
      }
      return false;
    };
    if (!take_from(found_before)) {
      take_from(by_hash);
    }
  });
}

// Whether the version of a row that has just arrived has the final values in the pointer's columns.
bool is_settled(const ReadPlan& plan, const Pointer& pointer) {
  std::set<int> origins;
  for (size_t step = 0; plan.is_revised[pointer.holder.table] && step < plan.duties.size(); ++step) {
    const rows::Supplier& supplier = plan.suppliers[step];
    const auto is_written = [&](const Column* column) {
      return std::ranges::count(supplier.positions, column->position) > 0 &&
             std::ranges::count(plan.keys[pointer.holder.table], column->position, &Column::position) == 0;
    };
    if (plan.steps[step].link.table == pointer.holder.table &&
        std::ranges::any_of(pointer.holder.columns, is_written)) {
      origins.insert(supplier.origin);
    }
  }
  return origins.size() <= 1;
}

// Reads what the rows that were asked for reference in turn. Along a chain, judging all candidates anew for each link
// would take quadratic time. The caller does that at the end, for what is left out here.
void read_chains_again(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, Candidates& candidates,
                       std::vector<FoundCandidate> asked) {
  write::LocalTarget& store = claims.store;
  CandidateLinks links(claims, candidates, [&](const Pointer& pointer) { return is_settled(plan, pointer); });
  while (!asked.empty()) {
    fetcher.follow();
    std::vector<FoundCandidate> referenced;
    for (const FoundCandidate& row : std::exchange(asked, {})) {
      if (store[row.table].staged.judge(row.candidate->entry).supplied) {
        links.follow(row, referenced);
      }
    }
    for (const FoundCandidate& row : referenced) {
      rows::StagedTable& staged = store[row.table].staged;
      const uint32 entry = row.candidate->entry;
      const rows::Verdict verdict = staged.judge(entry);
      if (!staged[entry].read_again && !verdict.supplied && !verdict.removed &&
          ask_by_key(plan, store, fetcher, row.table, entry)) {
        staged[entry].read_again = true;
        asked.push_back(row);
      }
    }
  }
}

}  // namespace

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

void for_each_local_row(write::LocalTarget& store, const LocalRows& rows,
                        const std::function<void(size_t, uint32)>& visit) {
  std::map<size_t, write::RowReader> readers;
  for (const auto& [table, place] : rows) {
    pg::check_for_interrupts();
    write::RowReader& reader = readers.try_emplace(table, store[table].local, store.snapshot).first->second;
    if (const std::optional<Row> row = reader.try_read(place)) {
      visit(table, store[table].staged.add_local(place, *row));
    }
  }
}

// A row without a key is looked for through the links of its table.
std::vector<Presence> look_on_source(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t table,
                                     std::vector<Candidate>& candidates) {
  std::vector<Presence> presence(candidates.size(), Presence::unknown);
  for (size_t step = 0; !candidates.empty() && step < plan.steps.size(); ++step) {
    const Step& own = plan.steps[step];
    if (own.link.table == table && own.kind != Step::Kind::mirror && own.selection && !own.is_local() &&
        plan.suppliers[step].adds_rows()) {
      const pg::ScratchMemory memory;
      look_through(plan, store, fetcher, step, candidates, presence);
    }
  }
  return presence;
}

bool read_needed_rows_again(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, Candidates& candidates) {
  write::LocalTarget& store = claims.store;
  bool asked = false;
  std::vector<FoundCandidate> by_key;
  for (size_t table = 0; table < candidates.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    std::vector<Candidate> keyless;
    for (Candidate& candidate : candidates[table]) {
      if (!(candidate.is_shared || candidate.is_referenced) || staged[candidate.entry].read_again ||
          staged.judge(candidate.entry).removed) {
        continue;
      }
      asked = staged[candidate.entry].read_again = true;
      if (!staged[candidate.entry].has_key) {
        keyless.push_back(candidate);
      } else if (ask_by_key(plan, store, fetcher, table, candidate.entry)) {
        by_key.push_back({table, &candidate});
      } else {
        staged[candidate.entry].kept = candidate.is_shared;  // there is no source to give evidence
      }
    }
    for (size_t i = 0; const Presence presence : look_on_source(plan, store, fetcher, table, keyless)) {
      staged[keyless[i++].entry].kept = presence == Presence::present;
    }
  }
  read_chains_again(plan, claims, fetcher, candidates, std::move(by_key));
  return asked;
}

}  // namespace lu::sync
