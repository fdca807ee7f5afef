#include "rows/spool.hpp"

namespace lu::rows {

Spool::Spool(TupleDesc layout, int kilobytes, ResourceOwner owner) : owner_(owner), width_(layout->natts) {
  const pg::UseMemory use(memory_);
  pg::call([&]() noexcept {
    // The order leads, so that the sort finds it without taking the row apart.
    TupleDesc tagged = CreateTemplateTupleDesc(width_ + 2);
    AttrNumber order = 1;
    TupleDescInitEntry(tagged, order, nullptr, INT8OID, -1, 0);
    TupleDescInitEntry(tagged, 2, nullptr, INT8OID, -1, 0);
    for (int number = 1; number <= width_; ++number) {
      TupleDescCopyEntry(tagged, static_cast<AttrNumber>(number + 2), layout, static_cast<AttrNumber>(number));
    }
    Oid less = Int8LessOperator;
    Oid collation = InvalidOid;
    bool nulls_first = false;
    incoming_ = MakeSingleTupleTableSlot(tagged, &TTSOpsVirtual);
    outgoing_ = MakeSingleTupleTableSlot(tagged, &TTSOpsMinimalTuple);
    sort_ = tuplesort_begin_heap(tagged, 1, &order, &less, &collation, &nulls_first, kilobytes, nullptr,
                                 TUPLESORT_RANDOMACCESS);
  });
}

Spool::~Spool() {
  pg::release([&]() noexcept { tuplesort_end(sort_); });
}

// After an error, the abort sets the owner.
template <typename Fn>
void Spool::as_owner(Fn fn) {
  ResourceOwner current = std::exchange(CurrentResourceOwner, owner_);
  pg::call(fn);
  CurrentResourceOwner = current;
}

void Spool::add(int64 order, Row row, int64 tag) {
  ExecClearTuple(incoming_);
  incoming_->tts_values[0] = Int64GetDatum(order);
  incoming_->tts_values[1] = Int64GetDatum(tag);
  incoming_->tts_isnull[0] = incoming_->tts_isnull[1] = false;
  std::copy_n(row.values, width_, incoming_->tts_values + 2);
  std::copy_n(row.nulls, width_, incoming_->tts_isnull + 2);
  as_owner([&]() noexcept { tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(incoming_)); });
  ++count_;
}

void Spool::for_each(const std::function<void(int64, Row, int64)>& visit) {
  as_owner([&]() noexcept { (std::exchange(is_sorted_, true) ? tuplesort_rescan : tuplesort_performsort)(sort_); });
  pg::Memory row_memory;
  const pg::UseMemory use(row_memory);
  const auto next = [&]() noexcept {
    CHECK_FOR_INTERRUPTS();
    if (!tuplesort_gettupleslot(sort_, true, false, outgoing_, nullptr)) {
      return false;
    }
    slot_getallattrs(outgoing_);
    return true;
  };
  while (pg::call(next)) {
    visit(DatumGetInt64(outgoing_->tts_values[0]), {outgoing_->tts_values + 2, outgoing_->tts_isnull + 2},
          DatumGetInt64(outgoing_->tts_values[1]));
    row_memory.reset();
  }
}

}  // namespace lu::rows
