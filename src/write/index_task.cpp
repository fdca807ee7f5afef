#include "write/index_task.hpp"

#include "pg/wal_writer.hpp"
#include "write/index_build.hpp"

namespace lu::write {
namespace {

constexpr int entries_per_step = 256;
constexpr int min_sort_kilobytes = 64;
constexpr int min_build_kilobytes = 1024;

class Inserter : NonCopyable {
 public:
  Inserter(const IndexTask& task, const std::function<void()>& meanwhile)
      : task_(task),
        meanwhile_(meanwhile),
        table_(pg::call(table_open, pg::call(IndexGetRelation, task.index, false), RowExclusiveLock)),
        index_(pg::call(index_open, task.index, RowExclusiveLock)),
        info_(pg::call(BuildIndexInfo, index_)) {}

  ~Inserter() {
    pg::release([&]() noexcept {
      index_close(index_, NoLock);
      table_close(table_, NoLock);
    });
  }

  void insert_as_written() {
    for_each_row([&](ItemPointer row) noexcept { insert(row); });
  }

  // Each leaf page is then visited in one go, and the way down to it is the same as before.
  void insert_sorted(int kilobytes) {
    Tuplesortstate* const sort =
        pg::call(tuplesort_begin_index_btree, table_, index_, false, false, kilobytes, nullptr, TUPLESORT_NONE);
    for_each_row([&](ItemPointer row) noexcept {
      tuplesort_putindextuplevalues(sort, index_, row, values_.data(), nulls_.data());
    });
    pg::call(tuplesort_performsort, sort);
    for (int64 left = task_.entries; left > 0;) {
      step([&]() noexcept {
        for (int i = 0; i < entries_per_step && left > 0; ++i, --left) {
          IndexTuple entry = tuplesort_getindextuple(sort, true);
          index_deform_tuple(entry, RelationGetDescr(index_), values_.data(), nulls_.data());
          insert(&entry->t_tid);
        }
      });
    }
    pg::call(tuplesort_end, sort);
  }

 private:
  template <typename Work>
  void step(Work work) {
    pg::check_for_interrupts();
    meanwhile_();
    const pg::UseMemory use(step_memory_);
    pg::call(work);
    pg::wake_wal_writer();
    step_memory_.reset();
  }

  // No pruning moves a row while its page is pinned, so the page need not stay locked.
  template <typename Visit>
  void for_each_row(Visit visit) {
    std::array<HeapTupleData, MaxHeapTuplesPerPage> rows{};
    for (const RowRun& run : task_.rows) {
      step([&]() noexcept {
        const Buffer buffer = ReadBuffer(table_, run.block);
        LockBuffer(buffer, BUFFER_LOCK_SHARE);
        Page page = BufferGetPage(buffer);
        for (OffsetNumber offset = run.first; HeapTupleData & row : std::span(rows).first(run.count)) {
          ItemId item = PageGetItemId(page, offset);
          Assert(ItemIdIsNormal(item));
          row.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
          row.t_len = ItemIdGetLength(item);
          ItemPointerSet(&row.t_self, run.block, offset++);
        }
        LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
        for (HeapTupleData& row : std::span(rows).first(run.count)) {
          for (int i = 0; i < info_->ii_NumIndexAttrs; ++i) {
            values_[i] = heap_getattr(&row, info_->ii_IndexAttrNumbers[i], RelationGetDescr(table_), &nulls_[i]);
          }
          visit(&row.t_self);
        }
        ReleaseBuffer(buffer);
      });
    }
  }

  void insert(ItemPointer row) noexcept {
    index_insert(index_, values_.data(), nulls_.data(), row, table_,
                 task_.is_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, info_);
  }

  const IndexTask& task_;
  const std::function<void()>& meanwhile_;
  Relation table_;
  Relation index_;
  IndexInfo* info_;
  pg::Memory step_memory_;
  std::array<Datum, INDEX_MAX_KEYS> values_{};
  std::array<bool, INDEX_MAX_KEYS> nulls_{};
};

}  // namespace

// The staged rows have the other half of work_mem.
void run_index_task(const IndexTask& task, int processes, const std::function<void()>& meanwhile) {
  const pg::ScratchMemory memory;
  if (task.is_build) {
    build_index(task.index, std::max(maintenance_work_mem / processes, min_build_kilobytes));
  } else if (task.keeps_order) {
    Inserter(task, meanwhile).insert_as_written();
  } else {
    Inserter(task, meanwhile).insert_sorted(std::max(work_mem / 2, min_sort_kilobytes));
  }
}

}  // namespace lu::write
