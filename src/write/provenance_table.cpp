#include "write/provenance_table.hpp"

#include "catalog/extension_schema.hpp"

namespace lu::write {
namespace {

enum NoteColumn : int {
  note_target,
  note_kind,
  note_highest,
  note_lowest,
  note_time,
  note_ranges,
  note_oid,
  note_width
};

uint64 next_transaction_id() {
  return pg::call([]() noexcept { return U64FromFullTransactionId(ReadNextFullTransactionId()); });
}

// It is read and written by position.
bool is_intact(Relation table, Oid index) noexcept {
  constexpr std::array<Oid, note_width> types{REGCLASSOID, CHAROID, INT8OID, INT8OID, INT8OID, BYTEAOID, OIDOID};
  TupleDesc layout = RelationGetDescr(table);
  bool matches = table->rd_tableam == GetHeapamTableAmRoutine() && layout->natts == note_width &&
                 list_member_oid(RelationGetIndexList(table), index);
  for (int column = 0; matches && column < note_width; ++column) {
    matches = TupleDescAttr(layout, column)->atttypid == types[column] && TupleDescAttr(layout, column)->attnotnull;
  }
  return matches;
}

// A note that is itself newer than the time which it holds has been restored from a dump, as its rows have.
NoteTime time_of_note(Moment next_transaction, Oid next_oid, TransactionId writer) {
  const uint64 since = next_transaction_id() - static_cast<uint64>(next_transaction);
  const bool is_comparable = since < INT32_MAX && moment_of(writer) < next_transaction;
  return {is_comparable ? next_transaction : INT64_MAX, next_oid};
}

}  // namespace

ProvenanceTable::ProvenanceTable(Oid target, Kind kind)
    : target_(target), kind_(kind), index_(catalog::table_in_our_schema("provenance_by_fingerprint")) {
  const Oid table = catalog::table_in_our_schema("provenance");
  pg::call([&]() noexcept {
    table_ = table == InvalidOid ? nullptr : table_open(table, RowExclusiveLock);
    if (table_ != nullptr && !is_intact(table_, index_)) {
      table_close(std::exchange(table_, nullptr), NoLock);
    }
  });
}

ProvenanceTable::~ProvenanceTable() {
  pg::release([&]() noexcept {
    if (open_indexes_ != nullptr) {
      CatalogCloseIndexes(open_indexes_);
    }
    if (table_ != nullptr) {
      table_close(table_, NoLock);
    }
    if (has_changed_ && !IsInParallelMode()) {
      CommandCounterIncrement();
    }
  });
}

void ProvenanceTable::scan(Snapshot snapshot, const std::function<bool(const Note&)>& visit, int64 lowest,
                           int64 highest) const {
  if (table_ == nullptr) {
    return;
  }
  const pg::ScratchMemory memory;
  std::array<ScanKeyData, 4> keys{};
  const bool is_point = kind_ == Kind::synced && lowest == highest;
  SysScanDesc scan = pg::call([&]() noexcept {
    const auto restrict_to = [&](NoteColumn column, StrategyNumber strategy, Oid function, Datum value) {
      ScanKeyInit(&keys[column], static_cast<AttrNumber>(column + 1), strategy, function, value);
    };
    restrict_to(note_target, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(target_));
    restrict_to(note_kind, BTEqualStrategyNumber, F_CHAREQ, CharGetDatum(static_cast<char>(kind_)));
    restrict_to(note_highest, is_point ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber,
                is_point ? F_INT8EQ : F_INT8GE, Int64GetDatum(lowest));
    restrict_to(note_lowest, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(highest));
    return systable_beginscan(table_, index_, true, snapshot, keys.size(), keys.data());
  });
  std::array<Datum, note_width> values{};
  std::array<bool, note_width> nulls{};
  while (HeapTuple tuple = pg::call(systable_getnext, scan)) {
    pg::check_for_interrupts();
    const varlena* const ranges = pg::call([&]() noexcept {
      heap_deform_tuple(tuple, RelationGetDescr(table_), values.data(), nulls.data());
      return PG_DETOAST_DATUM_PACKED(values[note_ranges]);
    });
    if (!visit({DatumGetInt64(values[note_lowest]),
                DatumGetInt64(values[note_highest]),
                {VARDATA_ANY(ranges), VARSIZE_ANY_EXHDR(ranges)},
                time_of_note(DatumGetInt64(values[note_time]), DatumGetObjectId(values[note_oid]),
                             HeapTupleHeaderGetRawXmin(tuple->t_data)),
                tuple->t_self})) {
      break;
    }
  }
  pg::call(systable_endscan, scan);
}

bool ProvenanceTable::is_empty(Snapshot snapshot) const {
  bool is_empty = true;
  scan(snapshot, [&](const Note&) { return is_empty = false; });
  return is_empty;
}

void ProvenanceTable::insert(int64 lowest, int64 highest, std::string_view ranges) {
  if (table_ == nullptr) {
    return;
  }
  has_changed_ = true;
  pg::call([]() noexcept { GetCurrentTransactionId(); });  // so that the note's own id precedes its time
  const uint64 time = next_transaction_id();
  pg::call([&]() noexcept {
    if (open_indexes_ == nullptr) {
      open_indexes_ = CatalogOpenIndexes(table_);
      next_oid_ = GetNewObjectId();
    }
    text* const bytes = cstring_to_text_with_len(ranges.empty() ? "" : ranges.data(), static_cast<int>(ranges.size()));
    std::array<Datum, note_width> values{ObjectIdGetDatum(target_),  CharGetDatum(static_cast<char>(kind_)),
                                         Int64GetDatum(highest),     Int64GetDatum(lowest),
                                         UInt64GetDatum(time),       PointerGetDatum(bytes),
                                         ObjectIdGetDatum(next_oid_)};
    std::array<bool, note_width> nulls{};
    HeapTuple tuple = heap_form_tuple(RelationGetDescr(table_), values.data(), nulls.data());
    CatalogTupleInsertWithInfo(table_, tuple, open_indexes_);
    heap_freetuple(tuple);
    pfree(bytes);
  });
}

bool ProvenanceTable::remove(ItemPointerData tid) {
  has_changed_ = true;
  return pg::call([&]() noexcept {
    // A trigger may have had it removed since the caller's snapshot, which heap_delete would take for an error.
    HeapTupleData tuple{};
    tuple.t_self = tid;
    Buffer buffer = InvalidBuffer;
    if (!heap_fetch(table_, SnapshotSelf, &tuple, &buffer, false)) {
      return false;
    }
    ReleaseBuffer(buffer);
    TM_FailureData failure;
    return heap_delete(table_, &tid, GetCurrentCommandId(true), InvalidSnapshot, false, &failure, false) == TM_Ok;
  });
}

void ProvenanceTable::clear() {
  scan(pg::HeldSnapshot::latest().get(), [&](const Note& note) {
    remove(note.tid);
    return true;
  });
}

}  // namespace lu::write
