// Hands slices and indexes to parallel workers, and stores what they may not.
//
// An index is built only when its table is full: every slice has been confirmed, and the caller has written the rows
// that were sent to it. The caller is in parallel mode meanwhile, so all that changes a catalog comes before or after.
#include "load/parallel_fill.hpp"

#include "load/frozen_pages.hpp"
#include "load/parallel_messages.hpp"
#include "pg/progress.hpp"
#include "pool/parallel_workers.hpp"

namespace lu::load {
namespace {

// The builds that run at once share maintenance_work_mem.
constexpr int min_kilobytes_per_build = 16 * 1024;

TableDef with_tolerated_checks(const TableDef& table, const TableDef& from) {
  write::Tolerated tolerated;
  tolerated.add(table, from);
  TableDef copy = table;
  std::erase_if(copy.unvalidated_checks, [&](const UnvalidatedCheck& check) { return !tolerated.has(check); });
  return copy;
}

std::vector<SentItem> sent_items(const transform::ColumnMap& map) {
  std::vector<SentItem> items;
  items.reserve(map.items.size());
  for (const transform::ColumnMap::Item& item : map.items) {
    items.push_back({item, static_cast<size_t>(item.column - map.target->columns.data()),
                     item.mask == nullptr ? std::nullopt : std::optional(*item.mask)});
  }
  return items;
}

// Only good for comparing the indexes of one table. A sort is fastest with a single key that fits in a Datum.
int build_effort(Relation index) {
  constexpr int of_other_method = 8;
  int effort = index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == BRIN_AM_OID ? 0 : of_other_method;
  for (int key = 0; key < IndexRelationGetNumberOfKeyAttributes(index); ++key) {
    effort += TupleDescAttr(RelationGetDescr(index), key)->attbyval ? 1 : 2;
  }
  return effort;
}

// The slowest first, so that no worker is left with it at the end.
std::vector<Oid> indexes_for_workers(const TableDef& table) {
  std::vector<Relation> indexes;
  const write::LocalTable local(table);
  for (const write::LocalTable::Leaf& leaf : local.leaves()) {
    for (Relation index : leaf.indexes) {
      if (write::worker_can_build(index)) {
        indexes.push_back(index);
      }
    }
  }
  std::ranges::stable_sort(indexes, std::ranges::greater(), build_effort);
  std::vector<Oid> oids;
  std::ranges::transform(indexes, std::back_inserter(oids), &RelationData::rd_id);
  return oids;
}

class ParallelFill : NonCopyable {
 public:
  ParallelFill(Plan& plan, PlanReaders& reads, write::KeyChecks& keys) : plan_(plan), reads_(reads), keys_(keys) {}

  void add_table(size_t number) {
    const pg::ScratchMemory memory;
    Table& table = tables_.emplace_back();
    table.written.number = number;
    table.indexes = indexes_for_workers(plan_.tables[number]);
    std::ranges::for_each(table.indexes, write::reset_index);
    index_count_ += table.indexes.size();
    for (size_t slice = 0; slice < plan_of(table).slices.size(); ++slice) {
      slices_.push_back({.table = &table, .slice = slice});
    }
  }

  std::vector<WrittenTable> run() {
    const auto wanted = std::min<size_t>(plan_.request.workers, std::max(slices_.size(), index_count_));
    processes_.emplace("lu_load_main", static_cast<int>(wanted));
    for (const std::unique_ptr<pool::Channel>& channel : processes_->channels()) {
      workers_.push_back({.channel = channel.get()});
    }
    max_builds_ =
        std::max<size_t>(std::min<size_t>(maintenance_work_mem / min_kilobytes_per_build, workers_.size()), 1);
    try {
      dispatch();
    } catch (const Error& error) {
      processes_->stop();  // whoever explains the error may need more than parallel mode allows
      reads_.readers.rethrow(error);
    }
    std::ranges::for_each(tables_, [&](Table& table) { close(table); });
    processes_->finish();
    std::vector<WrittenTable> written;
    for (Table& table : tables_) {
      for (const auto& [index, size] : table.written.built_indexes) {
        write::validate_index(index);
      }
      written.push_back(std::move(table.written));
    }
    return written;
  }

 private:
  // For the tuples that workers send.
  struct Store {
    Store(const TableDef& table, int64 leaf_bytes, MemoryContext parent) : memory(parent) {
      const pg::UseMemory use(memory);
      pages.emplace(local.emplace(table), leaf_bytes);
    }

    pg::Memory memory;
    std::optional<write::LocalTable> local;
    std::optional<FrozenPages> pages;
  };

  struct Table {
    WrittenTable written;
    std::vector<Oid> indexes;
    std::unique_ptr<Store> store;
  };

  struct Task {
    Table* table = nullptr;  // null for none
    size_t slice = 0;
    Oid index = InvalidOid;  // instead of a slice
    int64 received_tuples = 0;
  };

  struct Worker {
    pool::Channel* channel;
    Task task = {};
    std::string unsent = {};
    bool can_read = true;
  };

  [[nodiscard]] TablePlan& plan_of(const Table& table) const { return plan_.table_plans[table.written.number]; }
  [[nodiscard]] const TableDef& definition_of(const Table& table) const { return plan_.tables[table.written.number]; }

  // A table of unknown size may be of any.
  [[nodiscard]] int64 leaf_bytes(const Table& table) const {
    const int64 bytes = plan_of(table).estimated_bytes;
    return bytes == 0 ? INT64_MAX : bytes / std::max<int64>(std::ssize(definition_of(table).leaves), 1);
  }

  // A pass that did anything may have reset the latch, so only one that did nothing ends in a sleep.
  void dispatch() {
    for (bool is_busy = true; is_busy;) {
      pg::check_for_interrupts();
      bool has_progressed = false;
      for (Worker& worker : workers_) {
        has_progressed |= worker.task.table == nullptr ? assign(worker) : poll(worker);
      }
      is_busy =
          has_progressed || std::ranges::any_of(workers_, [](const Worker& one) { return one.task.table != nullptr; });
      if (is_busy && !has_progressed) {
        pg::wait_for_latch(pg::progress::before_sleep(-1));
      }
    }
  }

  // Slices that are written one after another keep the source's order, in which keys often need no sorting. So a table
  // gets a second worker only if it is more than one worker's share of what is left.
  std::deque<Task>::iterator next_slice() {
    int64 bytes_left = 0;
    for (const Task& task : slices_) {
      bytes_left += plan_of(*task.table).estimated_bytes / std::ssize(plan_of(*task.table).slices);
    }
    const auto found = std::ranges::find_if(slices_, [&](const Task& task) {
      return plan_of(*task.table).estimated_bytes * std::ssize(workers_) > bytes_left ||
             std::ranges::none_of(workers_, [&](const Worker& one) {
               return one.task.table == task.table && one.task.index == InvalidOid;
             });
    });
    return found == slices_.end() ? slices_.begin() : found;
  }

  // An index goes first, while its table is still in the cache.
  bool assign(Worker& worker) {
    if (!full_indexes_.empty() && builds_ < max_builds_) {
      ++builds_;
      worker.task = full_indexes_.front();
      full_indexes_.pop_front();
      const Table& table = *worker.task.table;
      const IndexWork work{worker.task.index, maintenance_work_mem / static_cast<int>(max_builds_),
                           plan_of(table).selection.context};
      worker.unsent = pool::message_of(Work::index, work);
      pg::progress::enter(pg::progress::Phase::indexing, definition_of(table).oid);
    } else if (!slices_.empty() && worker.can_read) {
      const auto next = next_slice();
      worker.task = *next;
      slices_.erase(next);
      worker.unsent = pool::message_of(Work::slice, slice_work(*worker.task.table, worker.task.slice));
      ++source::round_trips;
    }
    return worker.task.table != nullptr;
  }

  SliceWork slice_work(Table& table, size_t slice) {
    const TablePlan& table_plan = plan_of(table);
    if (slice == 0) {
      table.written.start = std::chrono::steady_clock::now();
    }
    pool::Read read{reads_.source, source::select_where(table_plan.selection, table_plan.slices[slice])};
    read.statement.is_bulk = true;
    read.bulk.chunk_rows = plan_.request.chunk_rows;
    SliceWork work{.read = reads_.readers.assignment_for(read),
                   .table = with_tolerated_checks(definition_of(table), *table_plan.selection.from),
                   .items = sent_items(*table_plan.selection.map),
                   .watched_integers = {},
                   .keeps_order = table_plan.slices.size() == 1,
                   .leaf_bytes = leaf_bytes(table)};
    for (const auto& [position, values] : keys_.integers(table.written.number).columns) {
      work.watched_integers.push_back(position);
    }
    return work;
  }

  bool poll(Worker& worker) {
    if (!worker.unsent.empty() && worker.channel->try_send(worker.unsent)) {
      worker.unsent.clear();
    }
    const std::string& line = plan_of(*worker.task.table).selection.context;
    if (const std::optional<std::string_view> answer = worker.channel->try_receive()) {
      const pg::ErrorContext context(line);
      handle(worker, *answer);
      return true;
    }
    if (worker.channel->is_closed()) {
      pg::check_for_interrupts();  // raises the worker's own error, if it has sent one
      throw Error("58000", "a parallel worker exited before it had done its work")
          .with_hint("The server's log says why. Try again.")
          .with_context(line);
    }
    return false;
  }

  void handle(Worker& worker, std::string_view answer) {
    Table& table = *worker.task.table;
    switch (pool::take<Answer>(answer)) {
      case Answer::rows:
        pg::progress::count_rows(static_cast<int64>(pool::take<size_t>(answer)), definition_of(table).oid);
        return store(worker.task, pool::take<std::vector<SentTuple>>(answer));
      case Answer::loaded_keys: {
        const pg::ScratchMemory memory;
        return write::note_loaded_ranges(definition_of(table).oid,
                                         pool::take<std::vector<write::LoadedRanges>>(answer));
      }
      case Answer::slice_done:
        end_slice(worker.task, pool::take<SliceResult>(answer));
        break;
      case Answer::index_done:
        --builds_;
        table.written.built_indexes[worker.task.index] = pool::take<write::IndexSize>(answer);
        break;
      case Answer::handed_back:
        worker.can_read = false;
        slices_.push_front(worker.task);
        break;
      case Answer::failed:
        throw pool::take(answer, Error("", ""));
    }
    worker.task = {};
  }

  void store(Task& task, const std::vector<SentTuple>& tuples) {
    for (const SentTuple& sent : tuples) {
      std::unique_ptr<Store>& own = task.table->store;
      if (own == nullptr) {
        own = std::make_unique<Store>(definition_of(*task.table), leaf_bytes(*task.table), CurrentMemoryContext);
      }
      const pg::UseMemory use(row_memory_);
      HeapTuple tuple = pg::call(rows::copy_tuple, std::string_view(sent.bytes));
      own->pages->add(sent.leaf, sent.needs_toast ? own->pages->toasted(sent.leaf, tuple) : tuple);
      ++task.received_tuples;
      row_memory_.reset();
    }
  }

  static void close(Table& table) {
    if (table.store != nullptr) {
      table.store->pages->flush();
      table.store.reset();
    }
  }

  void end_slice(const Task& task, const SliceResult& result) {
    if (result.sent_tuples != task.received_tuples) {
      throw Error(sqlstate::internal, "rows from a parallel worker were lost");
    }
    Table& table = *task.table;
    TablePlan& table_plan = plan_of(table);
    // A worker's own counts would stand even if the transaction rolled back.
    for (size_t leaf = 0; leaf < result.rows.size(); ++leaf) {
      table_plan.written_rows += result.rows[leaf];
      pg::call([&]() noexcept {
        Relation relation = table_open(definition_of(table).leaves[leaf], NoLock);
        pgstat_count_heap_insert(relation, result.rows[leaf]);
        table_close(relation, NoLock);
      });
    }
    std::ranges::copy(result.sequences, std::back_inserter(table.written.sequences));
    for (size_t i = 0; auto& [position, values] : keys_.integers(table.written.number).columns) {
      values.merge(result.integers.at(i++));
    }
    table_plan.written_slices.insert(task.slice);
    if (table_plan.is_written()) {
      close(table);
      for (const Oid index : table.indexes) {
        full_indexes_.push_back({.table = &table, .index = index});
      }
    }
  }

  Plan& plan_;
  PlanReaders& reads_;
  write::KeyChecks& keys_;
  pg::Memory row_memory_;
  std::deque<Table> tables_;
  std::deque<Task> slices_;
  std::deque<Task> full_indexes_;  // those whose tables are full
  size_t index_count_ = 0;
  size_t builds_ = 0;
  size_t max_builds_ = 1;
  std::optional<pool::ParallelWorkers> processes_;
  std::vector<Worker> workers_;
};

}  // namespace

std::vector<WrittenTable> write_in_parallel(Plan& plan, PlanReaders& reads, HeldTables& held, write::KeyChecks& keys) {
  std::vector<size_t> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].is_parallel()) {
      held.check_before_filling(table);
      tables.push_back(table);
    }
  }
  if (tables.empty()) {
    return {};
  }
  sort_largest_first(plan, tables);
  ParallelFill fill(plan, reads, keys);
  for (const size_t table : tables) {
    fill.add_table(table);
  }
  return fill.run();
}

}  // namespace lu::load
