#include "write/sequences.hpp"

namespace lu::write {
namespace {

// setval() is not atomic with the read before it. Only this many nextval() calls of other sessions in between could
// make it go back, and a shorter distance is covered with nextval() itself.
constexpr int max_single_steps = 1000;

// The sequence whose next value, cast or not, is the column's default or identity.
Oid sequence_of(Relation table, const Column& column) noexcept {
  Node* value = build_column_default(table, column.position + 1);
  while (value != nullptr) {
    value = strip_implicit_coercions(value);
    if (IsA(value, NextValueExpr)) {
      return castNode(NextValueExpr, value)->seqid;
    }
    const FuncExpr* const call = IsA(value, FuncExpr) ? castNode(FuncExpr, value) : nullptr;
    if (call != nullptr && call->funcid == F_NEXTVAL) {
      const Node* const name = eval_const_expressions(nullptr, static_cast<Node*>(linitial(call->args)));
      return IsA(name, Const) ? DatumGetObjectId(reinterpret_cast<const Const*>(name)->constvalue) : InvalidOid;
    }
    value = call != nullptr && call->funcformat == COERCE_EXPLICIT_CAST ? static_cast<Node*>(linitial(call->args))
                                                                        : nullptr;
  }
  return InvalidOid;
}

std::optional<int64> as_integer(Datum value, Oid type) {
  if (type != NUMERICOID) {
    return DatumGetInt64(value);
  }
  return pg::call([&]() noexcept -> std::optional<int64> {
    const auto compare_with = [&](int64 bound) {
      return DatumGetInt32(DirectFunctionCall2(numeric_cmp, value, NumericGetDatum(int64_to_numeric(bound))));
    };
    if (compare_with(PG_INT64_MIN) < 0 || compare_with(PG_INT64_MAX) > 0) {
      return std::nullopt;
    }
    return DatumGetInt64(DirectFunctionCall1(numeric_int8, value));
  });
}

// Nothing if there is no such sequence.
std::optional<SequenceFeed> find_feed(const Column* column, Oid sequence) {
  HeapTuple tuple = sequence == InvalidOid ? nullptr : pg::call(SearchSysCache1, SEQRELID, ObjectIdGetDatum(sequence));
  if (tuple == nullptr) {
    return std::nullopt;
  }
  const auto form = *reinterpret_cast<Form_pg_sequence>(GETSTRUCT(tuple));
  ReleaseSysCache(tuple);
  return SequenceFeed{column, sequence, form.seqincrement, form.seqmin, form.seqmax, std::nullopt};
}

// Reading the row itself needs no privilege beyond the one to move the sequence.
FormData_pg_sequence_data read_state(Oid sequence) noexcept {
  Relation relation = relation_open(sequence, RowExclusiveLock);
  TupleTableSlot* const slot = table_slot_create(relation, nullptr);
  TableScanDesc scan = table_beginscan(relation, SnapshotAny, 0, nullptr);
  FormData_pg_sequence_data state{};
  if (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
    slot_getallattrs(slot);
    state.last_value = DatumGetInt64(slot->tts_values[SEQ_COL_LASTVAL - 1]);
    state.is_called = DatumGetBool(slot->tts_values[SEQ_COL_CALLED - 1]);
  }
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(slot);
  relation_close(relation, NoLock);
  return state;
}

}  // namespace

Sequences::Sequences(const LocalTable& table) {
  for (const Column& column : table.table().columns) {
    if (column.generated || !rows::is_exact_number(column.base_type)) {
      continue;
    }
    const Oid sequence = pg::call([&]() noexcept { return sequence_of(table.relation(), column); });
    if (const std::optional<SequenceFeed> feed = find_feed(&column, sequence)) {
      feeds_.push_back(*feed);
    }
  }
}

Oid Sequences::feeding(int position) const {
  const auto feed = std::ranges::find(feeds_, position, [](const SequenceFeed& each) { return each.column->position; });
  return feed == feeds_.end() ? InvalidOid : feed->sequence;
}

void SequenceFeed::note(rows::Row row) {
  const std::optional<int64> value =
      row.nulls[column->position] ? std::nullopt : as_integer(row.values[column->position], column->base_type);
  // The sequence can never give a value outside its range.
  if (value && *value >= min_value && *value <= max_value &&
      (!furthest || (increment > 0 ? *value > *furthest : *value < *furthest))) {
    furthest = value;
  }
}

void Sequences::note_written(rows::Row row) {
  for (SequenceFeed& feed : feeds_) {
    feed.note(row);
  }
}

void Sequences::advance() const { std::ranges::for_each(feeds_, &SequenceFeed::advance); }

void Sequences::catch_up(Oid sequence, int64 last_value, bool is_called) {
  if (std::optional<SequenceFeed> feed = find_feed(nullptr, sequence)) {
    const int128 used = int128{last_value} - (is_called ? 0 : feed->increment > 0 ? 1 : -1);
    if (used >= feed->min_value && used <= feed->max_value) {
      feed->furthest = static_cast<int64>(used);
      feed->advance();
    }
  }
}

void SequenceFeed::advance() const {
  if (!furthest) {
    return;
  }
  // Other syncs take turns here, for a moment only. The lock does not conflict with nextval().
  pg::call(LockDatabaseObject, SequenceRelationId, sequence, uint16{0}, ExclusiveLock);
  const FormData_pg_sequence_data state = pg::call([&]() noexcept { return read_state(sequence); });
  const int128 next = int128{state.last_value} + (state.is_called ? increment : 0);
  const int128 distance = increment > 0 ? *furthest - next : next - *furthest;
  if (distance >= 0) {
    const int128 steps = distance / (increment > 0 ? int128{increment} : -int128{increment});
    const auto last = static_cast<int64>(next + steps * increment);
    pg::call([&]() noexcept {
      if (steps > max_single_steps) {
        DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(sequence), Int64GetDatum(last), BoolGetDatum(true));
        return;
      }
      while (increment > 0 ? nextval_internal(sequence, true) < last : nextval_internal(sequence, true) > last) {
      }
    });
  }
  pg::call(UnlockDatabaseObject, SequenceRelationId, sequence, uint16{0}, ExclusiveLock);
}

}  // namespace lu::write
