#include "load/row_log.hpp"

namespace lu::load {

RowLog::RowLog(TupleDesc layout, int kilobytes) {
  const pg::UseMemory use(memory_);
  pg::call([&]() noexcept {
    outgoing_ = MakeSingleTupleTableSlot(CreateTupleDescCopy(layout), &TTSOpsMinimalTuple);
    store_ = tuplestore_begin_heap(false, false, kilobytes);
  });
}

RowLog::~RowLog() {
  pg::release([&]() noexcept { tuplestore_end(store_); });
}

void RowLog::add(rows::Row row) {
  pg::call(tuplestore_putvalues, store_, outgoing_->tts_tupleDescriptor, const_cast<Datum*>(row.values),
           const_cast<bool*>(row.nulls));
}

void RowLog::for_each(const std::function<void(rows::Row)>& visit) {
  pg::call(tuplestore_rescan, store_);
  pg::Memory row_memory;
  const auto next = [&]() noexcept {
    CHECK_FOR_INTERRUPTS();
    if (!tuplestore_gettupleslot(store_, true, false, outgoing_)) {
      return false;
    }
    slot_getallattrs(outgoing_);
    return true;
  };
  // The slot frees a row from the file when it gets the next, even if a visit has failed in between.
  const pg::UseMemory use(memory_);
  while (pg::call(next)) {
    const pg::UseMemory use_for_row(row_memory);
    visit({outgoing_->tts_values, outgoing_->tts_isnull});
    row_memory.reset();
  }
}

}  // namespace lu::load
