// The forms that a row takes on its way from a source to a target.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {
class RowMapper;
}

namespace lu::rows {

// One value as a source sends it: in its type's binary form, with text in the database's encoding. A zero byte follows
// the data.
struct Field {
  const char* data = nullptr;
  int length = -1;  // negative for NULL
};

using Fields = std::span<const Field>;

// A row in its table's layout. It owns nothing.
struct Row {
  const Datum* values = nullptr;
  const bool* nulls = nullptr;
};

// A row that has passed through a ColumnMap. Targets take no other kind, and only a RowMapper can make one, so no path
// to a target can miss a mask.
class MappedRow : public Row {
 public:
  const std::vector<int>& given;  // the positions that the source supplies, and that may be written

 private:
  friend class transform::RowMapper;
  MappedRow(Row row, const std::vector<int>& positions) : Row(row), given(positions) {}
};

// The current memory context while it lives, for a loop that keeps nothing of what it allocates for a row.
class RowMemory {
 public:
  // Frees that, and lets a cancel through.
  void next_row() {
    pg::check_for_interrupts();
    memory_.reset();
  }

 private:
  pg::Memory memory_;
  pg::UseMemory use_{memory_};
};

// Room for one row.
struct RowBuffer {
  explicit RowBuffer(int width) : values(width), nulls(std::make_unique<bool[]>(width)) { clear(); }

  [[nodiscard]] Row row() const { return {values.data(), nulls.get()}; }
  void clear() { std::fill_n(nulls.get(), values.size(), true); }
  void assign(Row row) {
    std::copy_n(row.values, values.size(), values.begin());
    std::copy_n(row.nulls, values.size(), nulls.get());
  }
  void set(int position, NullableDatum value) {
    values[position] = value.value;
    nulls[position] = value.isnull;
  }
  void copy(int position, Row from) { set(position, {from.values[position], from.nulls[position]}); }
  // The values point into the tuple.
  Row deform(HeapTupleData tuple, TupleDesc layout) {
    heap_deform_tuple(&tuple, layout, values.data(), nulls.get());
    return row();
  }

  std::vector<Datum> values;
  std::unique_ptr<bool[]> nulls;
};

// In the current memory context.
inline HeapTuple form_tuple(TupleDesc layout, Row row) {
  return pg::call(heap_form_tuple, layout, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls));
}

// Makes the row the contents of a virtual slot.
inline TupleTableSlot* store_in_slot(Row row, TupleTableSlot* slot) noexcept {
  ExecClearTuple(slot);
  std::copy_n(row.values, slot->tts_tupleDescriptor->natts, slot->tts_values);
  std::copy_n(row.nulls, slot->tts_tupleDescriptor->natts, slot->tts_isnull);
  return ExecStoreVirtualTuple(slot);
}

// Makes a tuple, in the current memory context, of bytes that need not be aligned. It needs pg::call.
inline HeapTuple copy_tuple(std::string_view bytes) noexcept {
  auto* const tuple = static_cast<HeapTuple>(palloc(HEAPTUPLESIZE + bytes.size()));
  *tuple = {};
  tuple->t_len = bytes.size();
  tuple->t_data =
      static_cast<HeapTupleHeader>(memcpy(reinterpret_cast<char*>(tuple) + HEAPTUPLESIZE, bytes.data(), bytes.size()));
  return tuple;
}

// For rows that belong to no open table. A NULL takes no room in a tuple, so any type will do for the positions that
// have no column.
inline TupleDesc layout_of(std::span<const Column> columns, int width) {
  return pg::call([&]() noexcept {
    TupleDesc layout = CreateTemplateTupleDesc(width);
    for (int number = 1; number <= width; ++number) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(number), nullptr, BOOLOID, -1, 0);
    }
    for (const Column& column : columns) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(column.position + 1), nullptr, column.type, column.typmod, 0);
    }
    return layout;
  });
}

// Where a row is in a target.
struct Place {
  ItemPointerData tid{};
  uint16 leaf = 0;  // in TableDef::leaves

  [[nodiscard]] bool exists() const { return tid.ip_posid != 0; }
  static Place of(uint64 number) {
    Place place{.leaf = static_cast<uint16>(number >> 48U)};
    ItemPointerSet(&place.tid, static_cast<BlockNumber>(number >> 16U), static_cast<OffsetNumber>(number));
    return place;
  }
  [[nodiscard]] uint64 number() const {
    return uint64{leaf} << 48U | uint64{tid.ip_blkid.bi_hi} << 32U | uint64{tid.ip_blkid.bi_lo} << 16U | tid.ip_posid;
  }
};

}  // namespace lu::rows
