// Reads the tables of a plan in slices, and hands their rows to a target.
//
// It decides the order: the largest tables first, so that no worker is left with one at the end, and a table whose own
// code may read others only after its parents.
#include "load/phases.hpp"

#include "load/held_tables.hpp"
#include "load/objects.hpp"
#include "load/parts.hpp"
#include "pg/progress.hpp"
#include "pool/readers.hpp"

namespace lu::load {
namespace {

constexpr size_t small_tables_per_flight = 64;
constexpr size_t read_ahead_bytes = size_t{64} << 20U;

// A STABLE function reads with the active snapshot, and that of the calling statement lacks the tables loaded so far.
// After an error, the abort pops the new one.
void seeing_loaded_tables(const std::function<void()>& work) {
  pg::call(PushCopiedSnapshot, pg::HeldSnapshot::of_statement().get());
  work();
  pg::call([]() noexcept { PopActiveSnapshot(); });
}

class Filler : private pool::Receiver {
 public:
  Filler(const Plan& plan, PlanReaders& reads, write::Target& target, HeldTables* held, LoadObjects* objects)
      : plan_(plan),
        target_(target),
        held_(held),
        objects_(objects),
        readers_(reads.readers),
        source_(reads.source),
        copies_(plan.tables.size()) {
    for (const TablePlan& table_plan : plan.table_plans) {
      rows_.push_back(table_plan.equal_rows + table_plan.written_rows);
    }
  }

  // The keys are checked at the end, so only a table whose own code may look at others has to wait for its parents.
  std::vector<int64> run() {
    std::vector<size_t> free;
    std::vector<bool> waits(plan_.tables.size());
    for (const plan::LoadGroup& group : plan_.groups) {
      for (const size_t table : group.tables) {
        const TablePlan& table_plan = plan_.table_plans[table];
        waits[table] = table_plan.copies() && (table_plan.waits_for_parents || table_plan.fires_triggers);
        if (table_plan.copies() && !waits[table] && !table_plan.is_written()) {
          free.push_back(table);
        }
      }
    }
    copy_largest_first(std::move(free));
    complete_tables();
    for (const std::vector<size_t>& turn : plan::load_turns(plan_.groups, waits)) {
      copy_turn(turn);
    }
    if (held_ != nullptr) {
      held_->check_all();
    }
    if (objects_ != nullptr) {
      objects_->copy({readers_, source_});
    }
    readers_.finish();
    return std::move(rows_);
  }

 private:
  struct TableCopy {
    std::optional<pg::Memory> memory;
    std::optional<transform::RowMapper> mapper;
    std::optional<PartSieve> sieve;
    TupleDesc layout = nullptr;
    size_t open_slices = 0;
  };

  [[nodiscard]] bool names_objects(size_t table) const { return objects_ != nullptr && objects_->watches(table); }

  void copy_largest_first(std::vector<size_t> tables) {
    sort_largest_first(plan_, tables);
    const size_t large =
        std::ranges::count_if(tables, [&](size_t table) { return !is_small(plan_, plan_.table_plans[table]); });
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
      (plan_.table_plans[table].fires_triggers ? alone : together).push_back(table);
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
    std::vector<pool::Read> reads;
    table_of_read_.clear();
    for (const size_t table : tables) {
      const TablePlan& table_plan = plan_.table_plans[table];
      const bool suits_worker = plan_.request.workers > 0 && !is_small(plan_, table_plan);
      const pool::Bulk bulk{.chunk_rows = static_cast<size_t>(plan_.request.chunk_rows),
                            .read_ahead_bytes = read_ahead_bytes,
                            .form = names_objects(table) || table_plan.needs_sieve
                                        ? transform::TupleForm{}
                                        : transform::tuple_form(*table_plan.selection.map, plan_.workers_see_types)};
      for (size_t slice = 0; slice < table_plan.slices.size(); ++slice) {
        if (table_plan.written_slices.contains(slice)) {
          continue;
        }
        reads.push_back({source_, source::select_where(table_plan.selection, table_plan.slices[slice]),
                         suits_worker ? pool::Reader::worker : pool::Reader::caller, bulk});
        reads.back().statement.is_bulk = !is_small(plan_, table_plan);
        table_of_read_.push_back(table);
      }
      copies_[table].open_slices = table_plan.slices.size() - table_plan.written_slices.size();
    }
    readers_.read(reads, *this);
    complete_tables();
  }

  void complete_tables() {
    while (use_idle_time()) {
    }
  }

  TableCopy& open(size_t table) {
    TableCopy& state = copies_[table];
    if (!state.mapper) {
      if (held_ != nullptr) {
        held_->check_before_filling(table);
      }
      const pg::UseMemory use(state.memory.emplace(memory_));
      state.mapper.emplace(*plan_.table_plans[table].selection.map);
      state.layout = rows::layout_of(target_.table(table).columns, target_.table(table).width);
      if (plan_.table_plans[table].needs_sieve) {
        state.sieve.emplace(plan_.tables[table], plan_.request.parts.at(plan_.tables[table].oid));
      }
      target_.begin_table(table);
    }
    return state;
  }

  template <typename Add>
  void add(size_t read, Add add_row) {
    const size_t table = table_of_read_[read];
    ++rows_[table];
    pg::progress::count_row(plan_.tables[table].oid);
    TableCopy& state = open(table);
    const pg::UseMemory use(row_memory_);
    add_row(table, state);
    row_memory_.reset();
  }

  void receive(size_t read, rows::Fields fields) override {
    add(read, [&](size_t table, TableCopy& state) {
      const rows::MappedRow row = state.mapper->map(fields);
      const pg::ErrorContext context(plan_.table_plans[table].selection.context);
      if (state.sieve && !state.sieve->keeps(row)) {
        --rows_[table];
        return;
      }
      if (names_objects(table)) {
        objects_->note(table, row);
      }
      target_.add(table, row, {});
    });
  }

  void receive_tuple(size_t read, std::string_view tuple) override {
    add(read, [&](size_t table, TableCopy& state) {
      const pg::ErrorContext context(plan_.table_plans[table].selection.context);
      if (!target_.try_add_tuple(table, tuple)) {
        target_.add(table, state.mapper->adopt(tuple, state.layout), {});
      }
    });
  }

  void end_read(size_t read) override {
    const size_t table = table_of_read_[read];
    if (TableCopy& state = open(table); --state.open_slices == 0) {
      const pg::ErrorContext context(plan_.table_plans[table].selection.context);
      target_.end_table(table);
      state.mapper.reset();
      state.sieve.reset();
      state.memory.reset();
    }
  }

  bool use_idle_time() override { return target_.use_idle_time(); }

  const Plan& plan_;
  write::Target& target_;
  HeldTables* held_;
  LoadObjects* objects_;
  pool::Readers& readers_;
  size_t source_;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::Memory row_memory_;
  std::vector<TableCopy> copies_;  // by table
  std::vector<int64> rows_;        // likewise
  std::vector<size_t> table_of_read_;
};

}  // namespace

void narrow_reads(Plan& plan, PlanReaders& reads, std::span<const size_t> tables, Snapshot snapshot, Hashing hashing) {
  const auto found = find_differing_ranges(plan, tables, reads.readers, reads.source, snapshot, hashing);
  for (size_t i = 0; i < tables.size(); ++i) {
    TablePlan& table_plan = plan.table_plans[tables[i]];
    table_plan.differing = found[i].condition;
    table_plan.equal_rows = found[i].equal_rows;
    if (table_plan.estimated_rows) {
      table_plan.estimated_rows = std::max<int64>(*table_plan.estimated_rows - table_plan.equal_rows, 0);
    }
    if (found[i].is_none()) {
      table_plan.slices = {found[i].condition};
      table_plan.estimated_rows = 0;
    } else if (!found[i].is_all()) {
      for (std::string& slice : table_plan.slices) {
        slice += cat(" AND ", found[i].condition);
      }
    }
  }
}

std::vector<int64> fill(const Plan& plan, PlanReaders& reads, write::Target& target, HeldTables* held,
                        LoadObjects* objects, const std::function<void()>& first) {
  int64 expected_rows = 0;
  for (const TablePlan& table_plan : plan.table_plans) {
    expected_rows += table_plan.copies() ? table_plan.estimated_rows.value_or(0) : 0;
  }
  pg::progress::begin(pg::progress::Phase::copying, expected_rows);
  try {
    if (first) {
      first();
    }
    return Filler(plan, reads, target, held, objects).run();
  } catch (const Error& error) {
    for (const TablePlan& table_plan : plan.table_plans) {
      if (table_plan.copies() && error.context.ends_with(table_plan.selection.context)) {
        plan.source->explain(error, table_plan.selection, plan.access);
      }
    }
    throw;
  }
}

}  // namespace lu::load
