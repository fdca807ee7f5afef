// Hands slices and indexes to parallel workers, and stores what they may not.
//
// An index is built only when its table is full: every slice has been confirmed, and the caller has written the rows
// that were sent to it. The caller is in parallel mode meanwhile, so all that changes a catalog comes before or after.
#include "load/parallel_fill.hpp"

#include "load/dispatcher.hpp"
#include "load/frozen_pages.hpp"
#include "pg/progress.hpp"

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

class ParallelFill final : private Dispatcher {
 public:
  ParallelFill(Plan& plan, PlanReaders& reads, write::KeyChecks& keys)
      : Dispatcher(plan, reads), plan_(plan), keys_(keys) {}

  void add_table(size_t number) {
    const pg::ScratchMemory memory;
    Table& table = tables_[number];
    table.written.number = number;
    table.indexes = indexes_for_workers(plan_.tables[number]);
    std::ranges::for_each(table.indexes, write::reset_index);
    index_count_ += table.indexes.size();
    add_slices(number);
  }

  std::vector<WrittenTable> run() {
    const size_t workers = start_workers("lu_load_main", index_count_);
    max_builds_ = std::max<size_t>(std::min<size_t>(maintenance_work_mem / min_kilobytes_per_build, workers), 1);
    dispatch();
    for (auto& [number, table] : tables_) {
      close(table);
    }
    end_workers();
    std::vector<WrittenTable> written;
    for (auto& [number, table] : tables_) {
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

  [[nodiscard]] TablePlan& plan_of(const Table& table) const { return plan_.table_plans[table.written.number]; }
  [[nodiscard]] const TableDef& definition_of(const Table& table) const { return plan_.tables[table.written.number]; }

  // A table of unknown size may be of any.
  [[nodiscard]] int64 leaf_bytes(const Table& table) const {
    const int64 bytes = plan_of(table).estimated_bytes;
    return bytes == 0 ? INT64_MAX : bytes / std::max<int64>(std::ssize(definition_of(table).leaves), 1);
  }

  // An index goes first, while its table is still in the cache.
  std::optional<Task> urgent_task() override {
    if (full_indexes_.empty() || builds_ >= max_builds_) {
      return std::nullopt;
    }
    ++builds_;
    const Task task = full_indexes_.front();
    full_indexes_.pop_front();
    return task;
  }

  std::string message_for(const Task& task) override {
    Table& table = tables_.at(task.table);
    if (task.index == InvalidOid) {
      return pool::message_of(Work::slice, slice_work(table, task));
    }
    pg::progress::enter(pg::progress::Phase::indexing, definition_of(table).oid);
    return pool::message_of(Work::index, IndexWork{task.index, maintenance_work_mem / static_cast<int>(max_builds_),
                                                   plan_of(table).selection.context});
  }

  SliceWork slice_work(Table& table, const Task& task) {
    const TablePlan& table_plan = plan_of(table);
    if (task.slice == 0) {
      table.written.start = std::chrono::steady_clock::now();
    }
    SliceWork work{.read = slice_read(task, with_tolerated_checks(definition_of(table), *table_plan.selection.from)),
                   .watched_integers = {},
                   .keeps_order = table_plan.slices.size() == 1,
                   .leaf_bytes = leaf_bytes(table)};
    for (const auto& [position, values] : keys_.integers(table.written.number).columns) {
      work.watched_integers.push_back(position);
    }
    return work;
  }

  void receive(Task& task, Answer answer, std::string_view rest) override {
    Table& table = tables_.at(task.table);
    if (answer == Answer::rows) {
      store(table, task, pool::take<std::vector<SentTuple>>(rest));
    } else if (answer == Answer::loaded_keys) {
      const pg::ScratchMemory memory;
      write::note_loaded_ranges(definition_of(table).oid, pool::take<std::vector<write::LoadedRanges>>(rest));
    } else if (answer == Answer::slice_done) {
      end_slice(table, task, pool::take<SliceResult>(rest));
    } else {
      --builds_;
      table.written.built_indexes[task.index] = pool::take<write::IndexSize>(rest);
    }
  }

  void store(Table& table, Task& task, const std::vector<SentTuple>& tuples) {
    for (const SentTuple& sent : tuples) {
      std::unique_ptr<Store>& own = table.store;
      if (own == nullptr) {
        own = std::make_unique<Store>(definition_of(table), leaf_bytes(table), CurrentMemoryContext);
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

  void end_slice(Table& table, const Task& task, const SliceResult& result) {
    if (result.sent_tuples != task.received_tuples) {
      throw Error(sqlstate::internal, "rows from a parallel worker were lost");
    }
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
    if (table_plan.is_written()) {
      close(table);
      for (const Oid index : table.indexes) {
        full_indexes_.push_back({.table = task.table, .index = index});
      }
    }
  }

  Plan& plan_;
  write::KeyChecks& keys_;
  pg::Memory row_memory_;
  std::map<size_t, Table> tables_;  // by their numbers in the plan
  std::deque<Task> full_indexes_;   // those whose tables are full
  size_t index_count_ = 0;
  size_t builds_ = 0;
  size_t max_builds_ = 1;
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
