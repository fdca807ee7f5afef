// The server builds every index. For a b-tree on one integer, most of its time goes into visibility checks that frozen
// pages do not need, and into a general sort. So that build is handed its entries in order. It still checks the order,
// and would sort them if they had none.
#include "load/load_target.hpp"

namespace lu::load {
namespace {

constexpr size_t max_sorted_entries = size_t{4} << 20U;  // nothing interrupts their sort
constexpr int min_maintenance_kilobytes = 1024;
// By default a build has two helpers. Whoever allows more has the cores to beat one process.
constexpr int max_helpers_to_do_without = 2;

bool has_one_integer(Relation index) {
  constexpr std::array<Oid, 6> types{INT2OID, INT4OID, INT8OID, DATEOID, TIMESTAMPOID, TIMESTAMPTZOID};
  const FormData_pg_index& form = *index->rd_index;
  return index->rd_rel->relam == BTREE_AM_OID && form.indnatts == 1 && form.indkey.values[0] > 0 &&
         !form.indisexclusion && std::ranges::count(types, index->rd_opcintype[0]) > 0 &&
         TupleDescAttr(RelationGetDescr(index), 0)->attbyval && pg::call(RelationGetIndexPredicate, index) == NIL;
}

// Stands in for the table's scan in one index build.
class SortedScan : NonCopyable {
 public:
  using Entries = std::vector<plan::KeyedValue>;  // a key, with its row's block, offset and whether it is NULL

  SortedScan(Relation table, size_t bytes, Entries& entries, Entries& spare)
      : table_(table),
        heap_(table->rd_tableam),
        capacity_(std::min(bytes / (2 * sizeof(plan::KeyedValue)), max_sorted_entries)),
        entries_(entries),
        spare_(spare) {
    // If the server reloads the table's description first, it only scans in its own way.
    static TableAmRoutine routine;
    routine = *heap_;
    routine.index_build_range_scan = [](Relation, Relation index, IndexInfo* info, bool, bool, bool, BlockNumber,
                                        BlockNumber, IndexBuildCallback callback, void* state, TableScanDesc) {
      double rows = 0;
      pg::entry([&] { rows = current->run({index, info, callback, state}); });
      return rows;
    };
    table_->rd_tableam = &routine;
    current = this;
  }
  ~SortedScan() { table_->rd_tableam = heap_; }

 private:
  struct Build {
    Relation index;
    IndexInfo* info;
    IndexBuildCallback add;
    void* state;
  };

  double run(const Build& build) {
    table_->rd_tableam = heap_;
    const BlockNumber blocks = pg::call([&]() noexcept { return RelationGetNumberOfBlocks(table_); });
    for (Entries* const room : {&entries_, &spare_}) {  // so that nothing is allocated under a page's lock
      room->reserve(std::min(capacity_, size_t{blocks} * MaxHeapTuplesPerPage) + MaxHeapTuplesPerPage);
    }
    // As in the server's scans, a large table must not push all else out of the cache.
    BufferAccessStrategy ring =
        std::cmp_greater(blocks, NBuffers / 4) ? pg::call(GetAccessStrategy, BAS_BULKREAD) : nullptr;
    for (BlockNumber block = 0; block < blocks; ++block) {
      pg::call([&]() noexcept { read(build, block, ring); });
      if (entries_.size() >= capacity_ || block + 1 == blocks) {
        plan::sort_by_key(entries_, spare_);
        pg::call([&]() noexcept { hand_over(build); });
      }
    }
    return rows_;
  }

  void read(const Build& build, BlockNumber block, BufferAccessStrategy ring) noexcept {
    CHECK_FOR_INTERRUPTS();
    const Buffer buffer = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, ring);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    const size_t before = entries_.size();
    const bool is_read = read_frozen(BufferGetPage(buffer), block, build.info->ii_IndexAttrNumbers[0]);
    UnlockReleaseBuffer(buffer);
    if (is_read) {
      rows_ += static_cast<double>(entries_.size() - before);
    } else {
      entries_.resize(before);
      rows_ += table_index_build_range_scan(table_, build.index, build.info, false, false, false, block, 1, build.add,
                                            build.state, nullptr);
    }
  }

  // False unless the page is as the load left it: any later write clears its flag.
  bool read_frozen(Page page, BlockNumber block, AttrNumber column) noexcept {
    const OffsetNumber last = PageGetMaxOffsetNumber(page);
    for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
      ItemId item = PageGetItemId(page, offset);
      if (!PageIsAllVisible(page) || !ItemIdIsNormal(item)) {
        return false;
      }
      HeapTupleData tuple{};
      tuple.t_len = ItemIdGetLength(item);
      tuple.t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
      bool is_null = false;
      const Datum key = heap_getattr(&tuple, column, RelationGetDescr(table_), &is_null);
      entries_.push_back({is_null ? INT64_MAX : static_cast<int64>(key),
                          (uint64{block} << 32U) | (uint64{offset} << 16U) | static_cast<uint64>(is_null)});
    }
    return true;
  }

  void hand_over(const Build& build) noexcept {
    for (const auto& [key, place] : entries_) {
      CHECK_FOR_INTERRUPTS();
      ItemPointerData tid;
      ItemPointerSet(&tid, static_cast<BlockNumber>(place >> 32U), static_cast<OffsetNumber>(place >> 16U));
      auto value = static_cast<Datum>(key);
      bool is_null = (place & 1U) != 0;
      build.add(build.index, &tid, &value, &is_null, true, build.state);
    }
    entries_.clear();
  }

  static inline SortedScan* current = nullptr;
  Relation table_;
  const TableAmRoutine* heap_;
  size_t capacity_;
  Entries& entries_;
  Entries& spare_;
  double rows_ = 0;
};

}  // namespace

void IndexBuilder::build(Oid index) {
  Relation opened = pg::call(index_open, index, AccessExclusiveLock);
  const Oid table_oid = opened->rd_index->indrelid;
  const bool sorts =
      has_one_integer(opened) && pg::call(plan_create_index_workers, table_oid, index) <= max_helpers_to_do_without;
  pg::call(index_close, opened, NoLock);
  if (!sorts) {
    pg::call(pg::compat::rebuild_index, index);
    return;
  }
  Relation table = pg::call(table_open, table_oid, NoLock);
  {
    const int half = std::max(maintenance_work_mem / 2, min_maintenance_kilobytes);
    pg::LocalSettings settings;
    settings.set("maintenance_work_mem", cat(half));
    settings.set("max_parallel_maintenance_workers", "0");
    const SortedScan scan(table, static_cast<size_t>(half) << 10U, entries_, spare_);
    pg::call(pg::compat::rebuild_index, index);
  }
  pg::call(table_close, table, NoLock);
}

}  // namespace lu::load
