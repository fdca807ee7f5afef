#include "write/row_versions.hpp"

namespace lu::write {
namespace {

Moment moment_before(uint64 next, TransactionId transaction) {
  const uint32 age = static_cast<TransactionId>(next) - transaction;
  return TransactionIdIsNormal(transaction) ? static_cast<Moment>(next) - age : long_ago;
}

uint64 next_moment() {
  return pg::call([]() noexcept { return U64FromFullTransactionId(ReadNextFullTransactionId()); });
}

}  // namespace

Moment moment_of(TransactionId transaction) { return moment_before(next_moment(), transaction); }

RowVersion version_at(const LocalTable& table, rows::Place place) {
  Relation leaf = table.leaves()[place.leaf].relation;
  HeapTupleData tuple{};
  tuple.t_self = place.tid;
  Buffer buffer = InvalidBuffer;
  if (leaf->rd_tableam != GetHeapamTableAmRoutine() ||
      !pg::call([&]() noexcept { return heap_fetch(leaf, SnapshotAny, &tuple, &buffer, false); })) {
    return {};
  }
  const TransactionId writer = HeapTupleHeaderGetRawXmin(tuple.t_data);
  const bool is_update = (tuple.t_data->t_infomask & HEAP_UPDATED) != 0;
  pg::call(ReleaseBuffer, buffer);
  return {moment_of(writer), is_update};
}

void scan_writers(Relation leaf, Snapshot snapshot, const std::function<bool(Moment)>& visit) {
  const uint64 next = next_moment();
  TupleTableSlot* const slot = pg::call(table_slot_create, leaf, nullptr);
  TableScanDesc scan = pg::call(table_beginscan, leaf, snapshot, 0, nullptr);
  while (TTS_IS_BUFFERTUPLE(slot) && pg::call(table_scan_getnextslot, scan, ForwardScanDirection, slot)) {
    pg::check_for_interrupts();
    const HeapTupleData* const tuple = reinterpret_cast<HeapTupleTableSlot*>(slot)->tuple;
    if (!visit(moment_before(next, HeapTupleHeaderGetRawXmin(tuple->t_data)))) {
      break;
    }
  }
  pg::call(table_endscan, scan);
  pg::call(ExecDropSingleTupleTableSlot, slot);
}

// Files are numbered by the counter of OIDs, which wraps around.
bool Truncations::may_have_happened(Relation leaf, Oid since_oid, Moment since) {
  if (static_cast<int32>(leaf->rd_rel->relfilenode - since_oid) < 0) {
    return false;
  }
  Search& search = searches_[RelationGetRelid(leaf)];
  if (search.oldest >= since && !search.is_complete) {
    scan_writers(leaf, snapshot_,
                 [&](Moment writer) { return (search.oldest = std::min(search.oldest, writer)) >= since; });
    search.is_complete = search.oldest >= since;
  }
  return search.oldest >= since;
}

}  // namespace lu::write
