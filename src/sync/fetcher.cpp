#include "sync/fetcher.hpp"

#include "pg/progress.hpp"
#include "pg/settings.hpp"
#include "transform/key_masks.hpp"

namespace lu::sync {
namespace {

using rows::Key;
using rows::Row;

// Beyond this, scanning each parent again for every child costs the source more than the round trips save.
constexpr uint32 max_ids_per_flight = 50;
constexpr uint64 max_rounds = 100'000;
constexpr int max_runs_of_local_population = 100;

}  // namespace

Fetcher::Fetcher(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store,
                 std::function<bool()> idle_work, Trace* trace, const GivenSnapshot& snapshot)
    : model_(model),
      plan_(plan),
      store_(store),
      idle_work_(std::move(idle_work)),
      trace_(trace),
      parallel_(pg::settings::max_parallel_sync_same_order),
      readers_(parallel_),
      walker_(plan.links, *this, nullptr),
      progress_(plan.links.begin(), plan.links.end()),
      found_ids_(model.id_columns()) {
  for (const ReadPlan::Source& source : plan.sources) {
    readers_.add_source(unit::find_source(source.name), source.access, snapshot.name_for(source.name));
  }
}

// A key that has been asked for stays so, unless it is withdrawn first.
void Fetcher::mark(size_t step, uint32 key, KeyState state) {
  if (key == rows::absent) {
    return;
  }
  std::vector<KeyState>& states = progress_[step].states;
  Assert(key <= states.size());
  if (key == states.size()) {
    states.push_back(state);
  } else if (state == KeyState::asked || states[key] == KeyState::withdrawn) {
    states[key] = state;
    walker_.rewind(step, state == KeyState::wanted ? key : rows::absent);
  }
}

// Of the key that leads to a row of the step's. One that nobody has asked for counts as wanted. Of an array's
// keys, one that has been asked for counts before one that is wanted, and that before one that is withdrawn.
Fetcher::KeyState Fetcher::state_of(size_t step, Row row) {
  Progress& own = progress_[step];
  std::optional<KeyState> state;
  own.own_key.for_each(row, [&](Key key) {
    const uint32 number = own.states.empty() ? rows::absent : walker_.keys(step)->find(key);
    if (number != rows::absent && state != KeyState::asked && (!state || own.states[number] != KeyState::withdrawn)) {
      state = own.states[number];
    }
  });
  return state.value_or(KeyState::wanted);
}

void Fetcher::start(const rows::KeySet& ids, bool may_commit_early) {
  for (size_t step = 0; step < plan_.duties.size(); ++step) {
    for (uint32 id = 0; plan_.steps[step].takes_ids && id < ids.size(); ++id) {
      want(step, ids[id]);
    }
  }
  if (parallel_ == 1 && !ids.empty() && ids.size() <= max_ids_per_flight && !plan_.flight.empty()) {
    fly(ids, may_commit_early && plan_.flight_is_whole);
  }
}

void Fetcher::fly(const rows::KeySet& ids, bool commits) {
  const source::Selection& root = *plan_.steps[plan_.flight.front().step].selection;
  const rows::KeySet raw_ids = transform::KeyMasks(*root.map, root.link).apply(transform::Direction::decrypt, ids);
  const Names parameters = source::key_parameters(root, raw_ids, raw_ids.numbers());
  reads_.reserve(plan_.flight.size());
  for (const FlightLeg& leg : plan_.flight) {
    if (plan_.steps[leg.step].takes_ids) {
      std::ranges::fill(progress_[leg.step].states, KeyState::asked);
    }
    reads_.push_back({plan_.steps[leg.step].source, leg.statement});
    reads_.back().statement.parameters = parameters;
    purposes_.push_back({leg.step, &leg.covered});
  }
  reads_.back().statement.is_last = commits;
  ids_in_flight_ = ids.size();
  run_reads();
  ids_in_flight_ = 0;
}

void Fetcher::read_whole(std::span<const size_t> steps) {
  for (const size_t step : steps) {
    if (const Step& own = plan_.steps[step]; own.selection) {
      reads_.push_back({own.source, source::select_where(*own.selection, "true")});
      purposes_.push_back({step, nullptr});
    }
  }
  run_reads();
}

void Fetcher::add_reads(size_t step, const rows::KeySet& keys, std::span<const uint32> numbers) {
  const Step& own = plan_.steps[step];
  for (source::Statement& statement : readers_.source(own.source).select_by_local_keys(*own.selection, keys, numbers)) {
    reads_.push_back({own.source, std::move(statement)});
    purposes_.push_back({step, nullptr});
  }
}

void Fetcher::run_reads() {
  std::vector<pool::Read> reads = std::exchange(reads_, {});
  if (trace_ != nullptr) {
    trace_->start_read();
    for (size_t read = 0; read < reads.size(); ++read) {
      reads[read].statement.is_timed = true;
      trace_->add_statement(purposes_[read].step, reads[read].statement);
    }
  }
  if (!reads.empty()) {
    readers_.read(reads, *this);
  }
  statements_ += reads.size();
  purposes_.clear();
}

void Fetcher::end_read(size_t read) {
  if (trace_ != nullptr) {
    trace_->end_statement(purposes_[read].step);
  }
}

void Fetcher::receive(size_t read, rows::Fields fields) {
  const auto [step, covered] = purposes_[read];
  Progress& own = progress_[step];
  if (!own.mapper) {
    const pg::UseMemory use(memory_);
    own.mapper.emplace(*plan_.steps[step].selection->map);
  }
  const pg::UseMemory use(row_memory_);
  row_memory_.reset();
  const pg::ErrorContext context(plan_.suppliers[step].label);
  const rows::MappedRow row = own.mapper->map(fields);
  pg::progress::count_row(model_.tables[plan_.steps[step].link.table].oid);
  if (trace_ != nullptr) {
    ++trace_->steps[step].rows;
  }
  if (peeker_ != nullptr) {
    (*peeker_)(row);
    return;
  }
  // Another system may compare keys more loosely than we do, and takes composite keys column by column. A flight also
  // returns what lies below an id whose root row is missing.
  const source::Abilities& can = plan_.sources[plan_.steps[step].source].can;
  const bool may_be_unasked = plan_.steps[step].takes_ids
                                  ? !can.exact_keys
                                  : !(can.exact_keys || can.has_own_equality) || found_ids_.size() < ids_in_flight_;
  if (may_be_unasked && !plan_.steps[step].link.columns.empty() && state_of(step, row) != KeyState::asked) {
    return;
  }
  const auto [entry, is_new] = store_[plan_.steps[step].link.table].staged.add_fetched(step, statements_ + read, row);
  own.rows += static_cast<uint64>(is_new);
  if (limit_) {
    limit_->count_row(step, entry);
  }
  if (can.has_own_equality && plan_.steps[step].kind == Step::Kind::population && walker_.keys(step) != nullptr) {
    note_spelling(step, row);
  }
  note_root(step, entry, row);
  feed(step, row, covered);
}

// The source has returned all rows of this spelling, so the local ones that have it are the call's too.
void Fetcher::note_spelling(size_t step, Row row) {
  const uint32 key = walker_.want(step, progress_[step].own_key.read(row));
  if (key == progress_[step].states.size()) {
    mark(step, key, KeyState::respelled);
    has_unlinked_rows_ |= plan_.suppliers[step].owned;
  }
}

void Fetcher::note_root(size_t step, uint32 entry, Row row) {
  const Key id = plan_.steps[step].takes_ids ? progress_[step].own_key.read(row) : nullptr;
  if (id == nullptr) {
    return;
  }
  const auto [number, is_new] = found_ids_.insert(id);
  if (is_new) {
    root_by_id_.emplace_back(step, entry);
  } else if (root_by_id_[number].first == step && root_by_id_[number].second != entry) {
    throw Error(sqlstate::cardinality_violation, cat(plan_.suppliers[step].label, " returned several rows for ",
                                                     rows::describe_key(model_.id_columns(), id)))
        .with_hint("An id must name one root row. Create the unit with an id_column that is unique.");
  }
}

void Fetcher::feed(size_t step, Row row, const std::vector<size_t>* covered) {
  for (const size_t child : plan_.steps[step].children) {
    const bool is_covered = covered != nullptr && std::ranges::count(*covered, child) > 0;
    walker_.follow(child, row, [&](uint32 key) {
      if (limit_ && key == progress_[child].states.size()) {
        limit_->count_key(child, step);
      }
      mark(child, key, is_covered ? KeyState::asked : KeyState::wanted);
    });
  }
}

// Orders run ascending, once. What later orders add to earlier ones then runs together. Mirrors come last, since the
// rows that they ask for have usually arrived by then.
std::vector<unit::Lookup*> Fetcher::next_round(std::span<unit::Lookup> lookups) {
  std::vector<unit::Lookup*> sweep;
  std::vector<unit::Lookup*> again;
  std::vector<unit::Lookup*> implicit;
  for (unit::Lookup& lookup : lookups) {
    const Step& step = plan_.steps[lookup.link];
    const int order = plan_.suppliers[lookup.link].order;
    const std::vector<KeyState>& states = progress_[lookup.link].states;
    if (step.is_local() || !running_local_steps_.empty()) {
      if (std::ranges::count(running_local_steps_, lookup.link) > 0) {
        again.push_back(&lookup);
      }
    } else if (std::find(states.begin() + lookup.from, states.end(), KeyState::wanted) == states.end()) {
      lookup.done = lookup.to;
    } else if (step.kind != Step::Kind::population) {
      implicit.push_back(&lookup);
    } else if (order <= swept_order_) {
      again.push_back(&lookup);
    } else if (sweep.empty() || order == plan_.suppliers[sweep.front()->link].order) {
      sweep.push_back(&lookup);
    }
  }
  swept_order_ = sweep.empty() ? rows::StagedTable::every_order : plan_.suppliers[sweep.front()->link].order;
  return !sweep.empty() ? sweep : !again.empty() ? again : implicit;
}

void Fetcher::follow() {
  swept_order_ = 0;
  walker_.finish();
}

std::vector<uint32> Fetcher::take_wanted_keys(unit::Lookup& lookup) {
  const size_t step = lookup.link;
  std::vector<KeyState>& states = progress_[step].states;
  const rows::Supplier& supplier = plan_.suppliers[step];
  const rows::StagedTable& staged = store_[plan_.steps[step].link.table].staged;
  const bool is_mirror = plan_.steps[step].kind == Step::Kind::mirror;
  const bool may_be_staged =
      !supplier.owned && supplier.adds_rows() && plan_.steps[step].link.columns == staged.key_columns();
  const std::function<bool(const rows::Supplier&)> answers = [&](const rows::Supplier& other) {
    return other.adds_rows() &&
           (is_mirror || (other.origin == supplier.origin && (other.owned || other.mode == supplier.mode)));
  };
  std::vector<uint32> numbers;
  for (uint32 number = lookup.from; number < lookup.to; ++number) {
    if (states[number] != KeyState::wanted) {
      continue;
    }
    states[number] = KeyState::asked;
    // Where rows are revised, the version that answers now may be withdrawn later.
    const uint32 entry =
        may_be_staged && (is_mirror || !plan_.revises) ? staged.keys().find(lookup.keys[number]) : rows::absent;
    if (entry == rows::absent || !staged.has_version(entry, answers)) {
      numbers.push_back(number);
    }
  }
  lookup.done = lookup.to;
  return numbers;
}

// The rows are staged as they arrive, so there is nobody else to visit them.
void Fetcher::find(std::span<unit::Lookup> lookups, const unit::RowVisitor& /*visit*/) {
  const std::vector<unit::Lookup*> round = next_round(lookups);
  if (!round.empty() && ++rounds_ > max_rounds) {
    throw Error(sqlstate::limit_exceeded,
                cat(plan_.suppliers[round.front()->link].label, " still finds new rows after ", max_rounds, " rounds"))
        .with_hint("Fetch a chain this long with one recursive query, or disable the population.");
  }
  const pg::ScratchMemory memory;
  for (unit::Lookup* const lookup : round) {
    const std::vector<uint32> numbers = take_wanted_keys(*lookup);
    if (plan_.steps[lookup->link].selection) {
      add_reads(lookup->link, lookup->keys, numbers);
    } else {
      read_stored(lookup->link, numbers);
    }
  }
  run_reads();
}

void Fetcher::read_stored(size_t step, const std::vector<uint32>& numbers) {
  const unit::Link& link = plan_.links[step];
  // A disabled population only keeps the rows that it could have supplied.
  if (!link.population->adds_rows() && plan_.suppliers[step].positions.empty()) {
    return;
  }
  write::TargetTable& target = store_[link.table];
  transform::RowFilter filter(target.local.layout(), *link.population);
  std::unordered_set<uint32> found;
  const auto stage = [&](rows::Place place, Row row, uint32 key) {
    found.insert(key);
    if (filter.passes(row)) {
      note_root(step, target.staged.add_stored(step, place, row), row);
      feed(step, row, nullptr);
    }
  };
  store_.reader(link.table).scan_some(link.columns, *walker_.keys(step), numbers, stage);
  const bool must_find_all = link.is_required || plan_.steps[step].takes_ids;
  if (must_find_all && plan_.duties[step] == unit::Duty::rests && found.size() < numbers.size()) {
    throw PopulationNeeded{step};
  }
}

void Fetcher::peek(size_t step, const rows::KeySet& keys, const RowVisitor& visit) {
  add_reads(step, keys, keys.numbers());
  peeker_ = &visit;
  run_reads();
  peeker_ = nullptr;
}

bool Fetcher::revise() {
  std::vector<bool> is_suspect = plan_.is_revised;
  bool any = false;
  for (bool changed = plan_.revises; std::exchange(changed, false);) {
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const unit::Link& link = plan_.steps[step].link;
      if (!link.parent_columns.empty() && is_suspect[link.parent] && plan_.suppliers[step].mode != Mode::remove &&
          revise(step)) {
        is_suspect[link.table] = true;
        any = changed = true;
      }
    }
  }
  return any;
}

bool Fetcher::revise(size_t step) {
  const unit::Link& link = plan_.steps[step].link;
  Progress& own = progress_[step];
  const std::vector<KeyState> before = own.states;
  std::ranges::replace_if(
      own.states, [](KeyState state) { return state != KeyState::respelled; }, KeyState::withdrawn);
  write::RowReader present = store_.reader(link.parent);
  write::for_each_final_row(store_[link.parent].staged, present, [&](Row row, const rows::Verdict& verdict) {
    if (verdict.owned || !plan_.suppliers[step].owned) {
      walker_.follow(step, row, [&](uint32 key) {
        mark(step, key, key < before.size() && before[key] == KeyState::asked ? KeyState::asked : KeyState::wanted);
      });
    }
  });
  if (own.states == before) {
    return false;
  }
  own.rows += static_cast<uint64>(store_[link.table].staged.drop_versions(
      step, [&](Row row) { return state_of(step, row) == KeyState::withdrawn; }));
  return true;
}

uint64 Fetcher::rows_below(int order) const {
  uint64 rows = 0;
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    rows += plan_.suppliers[step].order < order ? progress_[step].rows : 0;
  }
  return rows;
}

std::vector<size_t> Fetcher::due_local_steps() {
  std::vector<size_t> steps;
  for (size_t step = 0; step < plan_.duties.size(); ++step) {
    const int order = plan_.suppliers[step].order;
    if (plan_.steps[step].is_local() && (steps.empty() || order == plan_.suppliers[steps.front()].order) &&
        (walker_.has_open_keys(step) || (progress_[step].runs > 0 && progress_[step].rows_seen != rows_below(order)))) {
      steps.push_back(step);
    }
  }
  return steps;
}

void Fetcher::run_local(const std::vector<size_t>& steps) {
  for (const size_t step : steps) {
    Progress& own = progress_[step];
    if (++own.runs > max_runs_of_local_population) {
      throw Error(sqlstate::limit_exceeded, cat(plan_.suppliers[step].label, " still changes what it reads after ",
                                                max_runs_of_local_population, " runs"))
          .with_hint(
              "Its rows lead to new rows of a lower order. Give the populations linked below it a higher order.");
    }
    own.rows_seen = rows_below(plan_.suppliers[step].order);
    own.rows +=
        static_cast<uint64>(store_[plan_.steps[step].link.table].staged.drop_versions(step, [](Row) { return true; }));
    std::ranges::replace(own.states, KeyState::asked, KeyState::wanted);
    walker_.rewind(step, 0);
  }
  running_local_steps_ = steps;
  walker_.advance();
  running_local_steps_ = {};
}

}  // namespace lu::sync
