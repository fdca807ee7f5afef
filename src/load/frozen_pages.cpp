#include "load/frozen_pages.hpp"

#include "pg/relation_file.hpp"
#include "pg/wal_writer.hpp"

namespace lu::load {
namespace {

constexpr size_t max_queued_pages = 64;

// The toaster takes its orders from the table's description, so it gets a private copy that says what we want of it.
HeapTuple run_toaster(Relation table, HeapTuple tuple, Oid toast_table, TupleDesc layout) noexcept {
  FormData_pg_class entry{};
  memcpy(&entry, table->rd_rel, CLASS_TUPLE_SIZE);
  entry.reltoastrelid = toast_table;
  RelationData copy = *table;
  copy.rd_rel = &entry;
  copy.rd_att = layout;
  return heap_toast_insert_or_update(&copy, tuple, nullptr, TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN);
}

HeapTupleHeader tuple_at(Page page, OffsetNumber offset) {
  return reinterpret_cast<HeapTupleHeader>(PageGetItem(page, PageGetItemId(page, offset)));
}

// The writers of one table take turns only for this. Finding a buffer takes longer, and may wait for the log.
BlockNumber reserve_pages(Relation table, int count) noexcept {
  LockRelationForExtension(table, ExclusiveLock);
  const BlockNumber first = RelationGetNumberOfBlocks(table);
  pg::add_zeroed_pages(table, first, count);
  UnlockRelationForExtension(table, ExclusiveLock);
  return first;
}

void write_page(Relation table, BlockNumber block, Page page, BufferAccessStrategy ring) noexcept {
  const Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, ring);
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    ItemPointerSet(&tuple_at(page, offset)->t_ctid, block, offset);
  }
  PageSetAllVisible(page);
  CritSectionCount = CritSectionCount + 1;  // START_CRIT_SECTION, whose ++ on a volatile C++20 deprecates
  memcpy(BufferGetPage(buffer), page, BLCKSZ);
  MarkBufferDirty(buffer);
  if (RelationNeedsWAL(table)) {
    log_newpage_buffer(buffer, true);
  }
  CritSectionCount = CritSectionCount - 1;

  // The map may have to be read or extended, which should not happen under a page's lock.
  LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
  Buffer map = InvalidBuffer;
  visibilitymap_pin(table, block, &map);
  LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
  MarkBufferDirty(buffer);  // a checkpoint may have written it by now, and with checksums it gets a new LSN
  visibilitymap_set(table, block, buffer, InvalidXLogRecPtr, map, InvalidTransactionId,
                    VISIBILITYMAP_ALL_VISIBLE | VISIBILITYMAP_ALL_FROZEN);
  UnlockReleaseBuffer(buffer);
  ReleaseBuffer(map);
}

// A scan reads a table of up to a quarter of the shared buffers into them. The index builds will do that, so a ring
// would only write each page out for them to read it back.
BufferAccessStrategy ring_for(int64 leaf_bytes) {
  return leaf_bytes / BLCKSZ <= NBuffers / 4 ? nullptr : pg::call(GetAccessStrategy, BAS_BULKWRITE);
}

}  // namespace

FrozenPages::FrozenPages(const write::LocalTable& table, int64 leaf_bytes)
    : table_(table),
      ring_(ring_for(leaf_bytes)),
      writer_(GetCurrentTransactionIdIfAny()),
      command_(pg::call(GetCurrentCommandId, !IsParallelWorker())),
      leaves_(table.leaves().size()) {
  Assert(TransactionIdIsValid(writer_));
}

HeapTuple FrozenPages::compressed(uint16 leaf, HeapTuple tuple) const {
  return pg::call(run_toaster, relation(leaf), tuple, InvalidOid, RelationGetDescr(relation(leaf)));
}

bool FrozenPages::needs_toast(uint16 leaf, const HeapTupleData* compressed) const {
  return relation(leaf)->rd_rel->reltoastrelid != InvalidOid &&
         std::cmp_greater(compressed->t_len, RelationGetToastTupleTarget(relation(leaf), TOAST_TUPLE_TARGET));
}

// What has not been compressed by now does not compress, and a second try would take as long as the first.
HeapTuple FrozenPages::toasted(uint16 leaf, HeapTuple compressed) {
  Assert(!IsParallelWorker());
  TupleDesc& layout = leaves_[leaf].without_compression;
  if (layout == nullptr) {
    const pg::UseMemory use(memory_);
    layout = pg::call(CreateTupleDescCopy, RelationGetDescr(relation(leaf)));
    for (int position = 0; position < layout->natts; ++position) {
      char& storage = TupleDescAttr(layout, position)->attstorage;
      storage = storage == TYPSTORAGE_EXTENDED ? TYPSTORAGE_EXTERNAL : storage;
    }
  }
  return pg::call(run_toaster, relation(leaf), compressed, relation(leaf)->rd_rel->reltoastrelid, layout);
}

void FrozenPages::add(uint16 leaf, const HeapTupleData* tuple) {
  const size_t bytes = MAXALIGN(tuple->t_len);
  if (bytes > MaxHeapTupleSize) {
    throw Error(sqlstate::limit_exceeded, cat("row is too big: size ", bytes, ", maximum size ", MaxHeapTupleSize))
        .with_context(cat("loading table ", table_.table().label));
  }
  Leaf& own = leaves_[leaf];
  if (own.page == nullptr) {
    Assert(!RelationIsLogicallyLogged(relation(leaf)) && !RelationUsesLocalBuffers(relation(leaf)));
    own.page = std::make_unique<PGAlignedBlock>();
    own.reserved_bytes = RelationGetTargetPageFreeSpace(relation(leaf), HEAP_DEFAULT_FILLFACTOR);
    PageInit(own.page->data, BLCKSZ, 0);
  } else if (PageGetHeapFreeSpace(own.page->data) < bytes + own.reserved_bytes) {
    queue(leaf);
    PageInit(own.page->data, BLCKSZ, 0);
  }
  Page page = own.page->data;
  const OffsetNumber offset =
      PageAddItem(page, reinterpret_cast<Item>(tuple->t_data), tuple->t_len, InvalidOffsetNumber, false, true);
  if (offset == InvalidOffsetNumber) {
    throw Error(sqlstate::internal, cat("could not add a row to a page of table ", table_.table().label));
  }
  // A tuple begins life with the header of a composite value.
  HeapTupleHeader header = tuple_at(page, offset);
  header->t_infomask = (header->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID | HEAP_XMIN_FROZEN;
  header->t_infomask2 &= ~HEAP2_XACT_MASK;
  HeapTupleHeaderSetXmin(header, writer_);
  HeapTupleHeaderSetCmin(header, command_);
  HeapTupleHeaderSetXmax(header, InvalidTransactionId);
}

void FrozenPages::queue(uint16 leaf) {
  queue_.push_back({leaf, *leaves_[leaf].page});
  if (queue_.size() == max_queued_pages) {
    write_queue();
  }
}

void FrozenPages::write_queue() {
  for (auto run = queue_.begin(); run != queue_.end();) {
    pg::check_for_interrupts();
    Relation table = relation(run->leaf);
    const auto end = std::find_if(run, queue_.end(), [&](const FullPage& next) { return next.leaf != run->leaf; });
    for (BlockNumber block = pg::call(reserve_pages, table, static_cast<int>(end - run)); run != end; ++run) {
      pg::call(write_page, table, block++, static_cast<Page>(run->page.data), ring_);
    }
  }
  queue_.clear();
  pg::wake_wal_writer();
}

void FrozenPages::flush() {
  for (size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    if (leaves_[leaf].page != nullptr) {
      queue(static_cast<uint16>(leaf));
      leaves_[leaf].page.reset();
    }
  }
  write_queue();
}

}  // namespace lu::load
