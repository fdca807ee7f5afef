#include "load/fill.hpp"

#include "load/sink.hpp"
#include "load/storage.hpp"
#include "pg/progress.hpp"
#include "transform/tuple_former.hpp"

namespace lu::load {
namespace {

using Clock = std::chrono::steady_clock;

// A small table is not worth a worker, or the round trips of COPY. The caller reads many of them in one.
constexpr int64 max_rows_of_small_table = 1000;
constexpr size_t small_tables_per_flight = 64;
constexpr size_t read_ahead_bytes = size_t{64} << 20U;

bool is_small(const Plan& plan, const Step& step) {
  return plan.source->can.pipelines && step.slices.size() == 1 &&
         step.estimated_rows.value_or(INT64_MAX) <= max_rows_of_small_table;
}

// A STABLE function reads with the active snapshot, and that of the calling statement lacks the tables loaded so far.
// After an error, the abort pops the new one.
void seeing_loaded_tables(const std::function<void()>& work) {
  pg::call(PushCopiedSnapshot, pg::HeldSnapshot::of_statement().get());
  work();
  pg::call([]() noexcept { PopActiveSnapshot(); });
}

// Takes one table's rows, as fields or as a worker's tuples, to its sink.
class Inlet {
 public:
  Inlet(const Plan& plan, size_t table, KeyLedger& keys)
      : table_(plan, table, keys),
        decoder_(*table_.step.selection.map),
        sink_(table_.step.method == Method::bulk    ? bulk_sink(table_)
              : table_.step.method == Method::merge ? merge_sink(table_)
                                                    : insert_sink(table_)) {}

  void add(rows::Fields fields) {
    const pg::UseMemory use(row_memory_);
    const rows::MappedRow row = decoder_.map(fields);
    const pg::ErrorContext context(table_.step.selection.context);
    sink_->add(row);
    row_memory_.reset();
  }

  void add(std::string_view bytes) {
    const pg::ErrorContext context(table_.step.selection.context);
    const pg::UseMemory use(row_memory_);
    if (!sink_->try_add_tuple(bytes)) {
      sink_->add(decoder_.adopt(bytes, table_.local.layout()));
    }
    row_memory_.reset();
  }

  write::Sequences finish() {
    const pg::ErrorContext context(table_.step.selection.context);
    const pg::UseMemory use(row_memory_);
    sink_->finish();
    return std::move(table_.sequences);
  }

 private:
  pg::Memory row_memory_;
  OpenTable table_;
  transform::RowMapper decoder_;

  std::unique_ptr<Sink> sink_;
};

class Filler : private pool::Receiver {
 public:
  Filler(const Plan& plan, pool::Readers& readers, size_t source, KeyLedger& keys)
      : plan_(plan), readers_(readers), source_(source), keys_(keys), progress_(plan.tables.size()) {}

  // The keys are checked at the end, so only a table whose own code may look at others has to wait for its parents.
  std::vector<Filled> run() {
    std::vector<size_t> free;
    std::vector<bool> waits(plan_.tables.size());
    for (const plan::LoadGroup& group : plan_.groups) {
      for (const size_t table : group.tables) {
        const Step& step = plan_.steps[table];
        waits[table] = step.copies() && (step.waits_for_parents || step.fires_triggers);
        if (step.copies() && !waits[table]) {
          free.push_back(table);
        }
      }
    }
    copy_largest_first(std::move(free));
    for (const std::vector<size_t>& turn : plan::load_turns(plan_.groups, waits)) {
      copy_turn(turn);
    }
    return std::move(filled_);
  }

 private:
  struct Progress {
    std::optional<pg::Memory> memory;
    std::unique_ptr<Inlet> inlet;
    size_t open_slices = 0;
    Clock::time_point start;
  };

  void copy_largest_first(std::vector<size_t> tables) {
    std::ranges::stable_sort(tables, std::ranges::greater(), [&](size_t table) {
      const Step& step = plan_.steps[table];
      return std::tuple(!is_small(plan_, step), !step.estimated_rows, step.estimated_bytes, step.estimated_rows);
    });
    const size_t large =
        std::ranges::count_if(tables, [&](size_t table) { return !is_small(plan_, plan_.steps[table]); });
    for (size_t start = 0, end = large; start < tables.size(); start = end) {
      end = std::min(end + small_tables_per_flight, tables.size());
      copy(std::span(tables).subspan(start, end - start));
    }
  }

  // The server has one stack of waiting AFTER triggers, so a table that fires any is written alone.
  void copy_turn(const std::vector<size_t>& tables) {
    std::vector<size_t> alone;
    std::vector<size_t> together;
    for (const size_t table : tables) {
      (plan_.steps[table].fires_triggers ? alone : together).push_back(table);
    }
    seeing_loaded_tables([&] { copy_largest_first(together); });
    for (const size_t table : alone) {
      seeing_loaded_tables([&] {
        open(table);  // before the read, which may deliver rows inside a subtransaction
        copy({&table, 1});
      });
    }
  }

  void copy(std::span<const size_t> tables) {
    std::vector<pool::Read> tasks;
    table_of_task_.clear();
    for (const size_t table : tables) {
      const Step& step = plan_.steps[table];
      const bool suits_worker = plan_.request.workers > 0 && !is_small(plan_, step);
      const pool::Bulk bulk{.chunk_rows = static_cast<size_t>(plan_.request.chunk_rows),
                            .read_ahead_bytes = read_ahead_bytes,
                            .form = transform::tuple_form(*step.selection.map, plan_.workers_see_types)};
      for (const std::string& condition : step.slices) {
        tasks.push_back({source_, source::select_where(step.selection, condition),
                         suits_worker ? pool::Reader::worker : pool::Reader::caller, bulk});
        tasks.back().statement.is_bulk = !is_small(plan_, step);
        table_of_task_.push_back(table);
      }
      progress_[table].open_slices = step.slices.size();
    }
    readers_.read(tasks, *this);
    while (use_idle_time()) {
    }
  }

  Inlet& open(size_t table) {
    Progress& progress = progress_[table];
    if (progress.inlet == nullptr) {
      progress.start = Clock::now();
      const pg::UseMemory use(progress.memory.emplace(memory_));
      progress.inlet = std::make_unique<Inlet>(plan_, table, keys_);
    }
    return *progress.inlet;
  }

  template <typename Row>
  void add(size_t task, Row row) {
    const size_t table = table_of_task_[task];
    ++filled_[table].rows;
    pg::progress::count_row(plan_.tables[table].oid);
    open(table).add(row);
  }

  void receive(size_t task, rows::Fields row) override { add(task, row); }
  void receive_tuple(size_t task, std::string_view tuple) override { add(task, tuple); }

  void end_read(size_t task) override {
    const size_t table = table_of_task_[task];
    if (Progress& progress = progress_[table]; --progress.open_slices == 0) {
      filled_[table].sequences = open(table).finish();
      progress.inlet.reset();
      progress.memory.reset();
      to_analyze_.push_back(table);
    }
  }

  // The workers read on meanwhile, and get their next slices between two steps. ANALYZE goes first, since it can use
  // only one core, while some index builds can also use those that the readers leave at the end.
  bool use_idle_time() override {
    if (to_analyze_.empty() && to_index_.empty()) {
      return false;
    }
    const size_t table = to_analyze_.empty() ? to_index_.front().first : to_analyze_.front();
    pg::progress::enter(pg::progress::Phase::indexing, plan_.tables[table].oid);
    if (to_analyze_.empty()) {
      build_index(plan_.tables[table], to_index_.front().second, index_builder_);
      to_index_.pop_front();
    } else {
      analyze_table(plan_.tables[table], plan_.steps[table]);
      to_analyze_.pop_front();
      for (const Oid index : indexes_to_build(plan_.tables[table], plan_.steps[table])) {
        to_index_.emplace_back(table, index);
      }
    }
    pg::progress::enter(pg::progress::Phase::copying);
    filled_[table].elapsed = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - progress_[table].start);
    return true;
  }

  const Plan& plan_;
  pool::Readers& readers_;
  size_t source_;
  KeyLedger& keys_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<Progress> progress_;  // by table
  std::vector<Filled> filled_ = std::vector<Filled>(plan_.tables.size());
  std::vector<size_t> table_of_task_;
  std::deque<size_t> to_analyze_;
  std::deque<std::pair<size_t, Oid>> to_index_;  // a table and one of its indexes
  IndexBuilder index_builder_;
};

}  // namespace

std::vector<Filled> fill(const Plan& plan, pool::Readers& readers, size_t source) {
  KeyLedger keys(plan);
  clear_tables(plan, keys);
  int64 expected_rows = 0;
  for (const Step& step : plan.steps) {
    expected_rows += step.copies() ? step.estimated_rows.value_or(0) : 0;
  }
  pg::progress::begin(pg::progress::Phase::copying, expected_rows);
  std::vector<Filled> filled = Filler(plan, readers, source, keys).run();
  readers.finish();
  pg::progress::enter(pg::progress::Phase::checking_keys);
  keys.check();
  return filled;
}

}  // namespace lu::load
