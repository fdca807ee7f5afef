#include "sync/closure.hpp"

#include "pg/progress.hpp"
#include "pg/settings.hpp"
#include "unit/origins.hpp"
#include "write/diff.hpp"
#include "write/row_expression.hpp"

namespace lu::sync {
namespace {

using rows::Key;
using rows::Row;

// Beyond this, scanning each parent again for every child costs the source more than the round trips save.
constexpr uint32 max_ids_per_flight = 50;
constexpr uint64 max_rounds = 100'000;
constexpr int max_runs_of_local_population = 100;

}  // namespace

struct Closure::Frontier {
  enum class State : std::uint8_t { wanted, asked, withdrawn };

  explicit Frontier(const unit::Link& link)
      : keys(link.columns),
        from_parent(link.parent == unit::none ? link.columns : link.parent_columns, link.columns),
        own(link.columns) {}

  void add(Key key, State state) {
    const auto [number, is_new] = keys.insert(key);
    if (is_new) {
      states.push_back(state);
    } else if (state == State::asked || states[number] == State::withdrawn) {
      states[number] = state;
    }
    if (states[number] == State::wanted) {
      first_wanted = std::min(first_wanted, number);
    }
  }

  rows::KeySet keys;
  std::vector<State> states;
  uint32 first_wanted = rows::absent;
  rows::KeyReader from_parent;
  rows::KeyReader own;
  std::optional<transform::RowMapper> decoder;
  uint64 rows = 0;
  // Of a local population.
  int runs = 0;
  uint64 rows_seen = 0;
};

Closure::Closure(const unit::Model& model, const ReadPlan& plan, write::Targets& targets,
                 std::function<bool()> idle_work, Trace* trace)
    : model_(model),
      plan_(plan),
      targets_(targets),
      idle_work_(std::move(idle_work)),
      trace_(trace),
      parallel_(pg::settings::max_parallel_sync_same_order),
      readers_(parallel_),
      frontiers_(plan.steps.size()),
      found_ids_(model.id_columns()) {
  for (const ReadPlan::Source& source : plan.sources) {
    readers_.add_source(unit::find_source(source.name), source.access);
  }
}

Closure::~Closure() = default;

Closure::Frontier& Closure::frontier(size_t step) {
  if (frontiers_[step] == nullptr) {
    const pg::UseMemory use(memory_);
    frontiers_[step] = std::make_unique<Frontier>(plan_.steps[step].link);
  }
  return *frontiers_[step];
}

transform::RowMapper& Closure::decoder(size_t step) {
  std::optional<transform::RowMapper>& decoder = frontier(step).decoder;
  if (decoder) {
    return *decoder;
  }
  const pg::UseMemory use(memory_);
  return decoder.emplace(*plan_.steps[step].selection->map);
}

const rows::KeySet* Closure::keys_of(size_t step) const {
  return frontiers_[step] == nullptr ? nullptr : &frontiers_[step]->keys;
}

void Closure::want(size_t step, Key key) { frontier(step).add(key, Frontier::State::wanted); }

void Closure::start(const rows::KeySet& ids, bool may_commit_early) {
  for (size_t step = 0; step < plan_.duties.size(); ++step) {
    for (uint32 id = 0; plan_.steps[step].takes_ids && id < ids.size(); ++id) {
      want(step, ids[id]);
    }
  }
  if (parallel_ == 1 && ids.size() <= max_ids_per_flight && !plan_.flight.empty()) {
    fly(ids, may_commit_early && plan_.flight_is_whole);
  }
}

void Closure::fly(const rows::KeySet& ids, bool commits) {
  std::vector<uint32> all(ids.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::string> parameters =
      source::key_parameters(*plan_.steps[plan_.flight.front().step].selection, ids, all);
  std::vector<pool::Read> tasks;
  tasks.reserve(plan_.flight.size());
  for (const FlightLeg& leg : plan_.flight) {
    if (plan_.steps[leg.step].takes_ids) {
      take_wanted_keys(leg.step);
    }
    tasks.push_back({plan_.steps[leg.step].source, leg.statement});
    tasks.back().statement.parameters = parameters;
    reads_.push_back({leg.step, &leg.covered});
  }
  tasks.back().statement.is_last = commits;
  ids_in_flight_ = ids.size();
  read(tasks);
  ids_in_flight_ = 0;
}

void Closure::read(std::vector<pool::Read>& tasks) {
  if (trace_ != nullptr) {
    trace_->start_read();
    for (size_t task = 0; task < tasks.size(); ++task) {
      tasks[task].statement.is_timed = true;
      trace_->add_statement(reads_[task].step, tasks[task].statement);
    }
  }
  if (!tasks.empty()) {
    readers_.read(tasks, *this);
  }
  statements_ += tasks.size();
  reads_.clear();
}

void Closure::end_read(size_t task) {
  if (trace_ != nullptr) {
    trace_->end_statement(reads_[task].step);
  }
}

void Closure::receive(size_t task, rows::Fields fields) {
  const auto [step, covered] = reads_[task];
  const pg::UseMemory use(row_memory_);
  row_memory_.reset();
  const pg::ErrorContext context(plan_.suppliers[step].label);
  const rows::MappedRow row = decoder(step).map(fields);
  pg::progress::count_row(model_.tables[plan_.steps[step].link.table].oid);
  if (trace_ != nullptr) {
    ++trace_->steps[step].rows;
  }
  if (peeker_ != nullptr) {
    (*peeker_)(row);
    return;
  }
  Frontier& own = frontier(step);
  // Another system may compare keys more loosely than we do, and takes composite keys column by column. A flight also
  // returns what lies below an id whose root row is missing.
  if (!plan_.sources[plan_.steps[step].source].can.exact_keys ||
      (!plan_.steps[step].takes_ids && found_ids_.size() < ids_in_flight_)) {
    const Key key = own.own.read(row);
    const uint32 number = key == nullptr ? rows::absent : own.keys.find(key);
    if (number == rows::absent || own.states[number] != Frontier::State::asked) {
      return;
    }
  }
  const auto [entry, is_new] = targets_[plan_.steps[step].link.table].staged.add_fetched(step, statements_ + task, row);
  own.rows += static_cast<uint64>(is_new);
  note_root(step, entry, row);
  feed(step, row, covered);
}

void Closure::note_root(size_t step, uint32 entry, Row row) {
  const Key id = plan_.steps[step].takes_ids ? frontier(step).own.read(row) : nullptr;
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

void Closure::feed(size_t step, Row row, const std::vector<size_t>* covered) {
  for (const size_t child : plan_.steps[step].children) {
    Frontier& next = frontier(child);
    if (const Key key = next.from_parent.read(row); key != nullptr) {
      const bool is_covered = covered != nullptr && std::ranges::count(*covered, child) > 0;
      next.add(key, is_covered ? Frontier::State::asked : Frontier::State::wanted);
    }
  }
}

bool Closure::has_wanted_keys(size_t step) const {
  return frontiers_[step] != nullptr && frontiers_[step]->first_wanted != rows::absent;
}

// Orders run ascending, once. What later orders add to earlier ones then runs together. Mirrors come last, since the
// rows that they ask for have usually arrived by then.
std::vector<size_t> Closure::next_round(int64& swept_order) const {
  std::vector<size_t> sweep;
  std::vector<size_t> again;
  std::vector<size_t> implicit;
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    if (!has_wanted_keys(step) || plan_.steps[step].is_local()) {
      continue;
    }
    const int order = plan_.suppliers[step].order;
    if (plan_.steps[step].kind != Step::Kind::population) {
      implicit.push_back(step);
    } else if (order <= swept_order) {
      again.push_back(step);
    } else if (sweep.empty() || order == plan_.suppliers[sweep.front()].order) {
      sweep.push_back(step);
    }
  }
  swept_order = sweep.empty() ? rows::StagedTable::every_order : plan_.suppliers[sweep.front()].order;
  return !sweep.empty() ? sweep : !again.empty() ? again : implicit;
}

void Closure::follow() {
  int64 swept_order = 0;
  for (std::vector<size_t> steps = next_round(swept_order); !steps.empty(); steps = next_round(swept_order)) {
    if (++rounds_ > max_rounds) {
      throw Error(sqlstate::limit_exceeded,
                  cat(plan_.suppliers[steps.front()].label, " still finds new rows after ", max_rounds, " rounds"))
          .with_hint("Fetch a chain this long with one recursive query, or disable the population.");
    }
    fetch(steps);
  }
}

std::vector<uint32> Closure::take_wanted_keys(size_t step) {
  Frontier& own = frontier(step);
  const rows::Supplier& supplier = plan_.suppliers[step];
  const rows::StagedTable& staged = targets_[plan_.steps[step].link.table].staged;
  const bool is_mirror = plan_.steps[step].kind == Step::Kind::mirror;
  const bool may_be_staged =
      !supplier.owned && supplier.adds_rows() && plan_.steps[step].link.columns == staged.key_columns();
  const std::function<bool(const rows::Supplier&)> answers = [&](const rows::Supplier& other) {
    return other.adds_rows() &&
           (is_mirror || (other.origin == supplier.origin && (other.owned || other.mode == supplier.mode)));
  };
  std::vector<uint32> numbers;
  for (uint32 number = std::exchange(own.first_wanted, rows::absent); number < own.keys.size(); ++number) {
    if (own.states[number] != Frontier::State::wanted) {
      continue;
    }
    own.states[number] = Frontier::State::asked;
    // Where rows are revised, the version that answers now may be withdrawn later.
    const uint32 entry =
        may_be_staged && (is_mirror || !plan_.revises) ? staged.keys().find(own.keys[number]) : rows::absent;
    if (entry == rows::absent || !staged.has_version(entry, answers)) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

void Closure::fetch(const std::vector<size_t>& steps) {
  pg::Memory memory;
  const pg::UseMemory use(memory);
  std::vector<pool::Read> tasks;
  for (const size_t number : steps) {
    const Step& step = plan_.steps[number];
    if (!step.selection) {
      read_stored(number);
      continue;
    }
    for (source::Statement& statement :
         readers_.source(step.source)
             .select_by_keys(*step.selection, frontier(number).keys, take_wanted_keys(number))) {
      tasks.push_back({step.source, std::move(statement)});
      reads_.push_back({number, nullptr});
    }
  }
  read(tasks);
}

void Closure::read_stored(size_t step) {
  const unit::Link& link = plan_.steps[step].link;
  const std::vector<uint32> numbers = take_wanted_keys(step);
  // A disabled population only keeps the rows that it could have supplied.
  if (!link.population->adds_rows() && plan_.suppliers[step].positions.empty()) {
    return;
  }
  rows::KeySet keys(link.columns);
  for (const uint32 number : numbers) {
    keys.insert(frontier(step).keys[number]);
  }
  write::Target& target = targets_[link.table];
  write::RowFilter filter(target.local, *link.population);
  std::vector<bool> found(keys.size());
  write::RowReader(target.local, targets_.snapshot)
      .scan(link.columns, keys, [&](rows::Place place, Row row, uint32 key) {
        found[key] = true;
        if (filter.passes(row)) {
          note_root(step, target.staged.add_stored(step, place, row), row);
          feed(step, row, nullptr);
        }
      });
  const bool must_find_all = link.is_required || plan_.steps[step].takes_ids;
  if (must_find_all && plan_.duties[step] == unit::Duty::rests &&
      std::find(found.begin(), found.end(), false) != found.end()) {
    throw PopulationNeeded{step};
  }
}

void Closure::peek(size_t step, const source::Selection& selection, const rows::KeySet& keys, const RowVisitor& visit) {
  std::vector<uint32> all(keys.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<pool::Read> tasks;
  for (source::Statement& statement : readers_.source(plan_.steps[step].source).select_by_keys(selection, keys, all)) {
    tasks.push_back({plan_.steps[step].source, std::move(statement)});
    reads_.push_back({step, nullptr});
  }
  peeker_ = &visit;
  read(tasks);
  peeker_ = nullptr;
}

bool Closure::revise() {
  std::vector<bool> is_suspect = plan_.is_revised;
  bool any = false;
  for (bool changed = plan_.revises; std::exchange(changed, false);) {
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      const unit::Link& link = plan_.steps[step].link;
      if (link.parent != unit::none && is_suspect[link.parent] && plan_.suppliers[step].mode != Mode::remove &&
          revise(step)) {
        is_suspect[link.table] = true;
        any = changed = true;
      }
    }
  }
  return any;
}

bool Closure::revise(size_t step) {
  const unit::Link& link = plan_.steps[step].link;
  write::Target& parent = targets_[link.parent];
  Frontier& own = frontier(step);
  const std::vector<Frontier::State> before =
      std::exchange(own.states, std::vector(own.states.size(), Frontier::State::withdrawn));
  write::for_each_final_row(parent, targets_.snapshot, [&](Row row, const rows::Verdict& verdict) {
    const Key key = verdict.owned || !plan_.suppliers[step].owned ? own.from_parent.read(row) : nullptr;
    if (key != nullptr) {
      const uint32 number = own.keys.find(key);
      const bool was_asked = number < before.size() && before[number] == Frontier::State::asked;
      own.add(key, was_asked ? Frontier::State::asked : Frontier::State::wanted);
    }
  });
  if (own.states == before) {
    return false;
  }
  own.rows += static_cast<uint64>(targets_[link.table].staged.drop_versions(step, [&](Row row) {
    const Key key = own.own.read(row);
    const uint32 number = key == nullptr ? rows::absent : own.keys.find(key);
    return number != rows::absent && own.states[number] == Frontier::State::withdrawn;
  }));
  return true;
}

uint64 Closure::rows_below(int order) const {
  uint64 rows = 0;
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    rows += plan_.suppliers[step].order < order && frontiers_[step] != nullptr ? frontiers_[step]->rows : 0;
  }
  return rows;
}

std::vector<size_t> Closure::due_local_steps() {
  std::vector<size_t> steps;
  for (size_t step = 0; step < plan_.duties.size(); ++step) {
    const int order = plan_.suppliers[step].order;
    if (plan_.steps[step].is_local() && frontiers_[step] != nullptr &&
        (steps.empty() || order == plan_.suppliers[steps.front()].order) &&
        (has_wanted_keys(step) || (frontier(step).runs > 0 && frontier(step).rows_seen != rows_below(order)))) {
      steps.push_back(step);
    }
  }
  return steps;
}

void Closure::run_local(const std::vector<size_t>& steps) {
  for (const size_t step : steps) {
    Frontier& own = frontier(step);
    if (++own.runs > max_runs_of_local_population) {
      throw Error(sqlstate::limit_exceeded, cat(plan_.suppliers[step].label, " still changes what it reads after ",
                                                max_runs_of_local_population, " runs"))
          .with_hint(
              "Its rows lead to new rows of a lower order. Give the populations linked below it a higher order.");
    }
    own.rows_seen = rows_below(plan_.suppliers[step].order);
    own.rows += static_cast<uint64>(
        targets_[plan_.steps[step].link.table].staged.drop_versions(step, [](Row) { return true; }));
    std::ranges::replace(own.states, Frontier::State::asked, Frontier::State::wanted);
    own.first_wanted = 0;
  }
  fetch(steps);
}

}  // namespace lu::sync
