#include "sync/id_sorter.hpp"

namespace lu::sync {

IdSorter::IdSorter(const Columns& id) {
  const int count = static_cast<int>(id.size());
  pg::call([&]() noexcept {
    std::array<AttrNumber, INDEX_MAX_KEYS> numbers{};
    std::array<Oid, INDEX_MAX_KEYS> operators{};
    std::array<Oid, INDEX_MAX_KEYS> collations{};
    std::array<bool, INDEX_MAX_KEYS> nulls_first{};
    TupleDesc layout = CreateTemplateTupleDesc(count);
    for (int part = 0; part < count; ++part) {
      numbers[part] = static_cast<AttrNumber>(part + 1);
      operators[part] = lookup_type_cache(id[part]->base_type, TYPECACHE_LT_OPR)->lt_opr;
      collations[part] = id[part]->collation;
      TupleDescInitEntry(layout, numbers[part], nullptr, id[part]->base_type, -1, 0);
    }
    incoming_ = MakeSingleTupleTableSlot(layout, &TTSOpsVirtual);
    outgoing_ = MakeSingleTupleTableSlot(layout, &TTSOpsMinimalTuple);
    sort_ = tuplesort_begin_heap(layout, count, numbers.data(), operators.data(), collations.data(), nulls_first.data(),
                                 work_mem, nullptr, TUPLESORT_NONE);
  });
  const pg::UseMemory use(last_memory_);
  last_.emplace(id);
}

IdSorter::~IdSorter() {
  pg::release([&]() noexcept { tuplesort_end(sort_); });
}

void IdSorter::add(rows::Key id) {
  static constexpr std::array<bool, INDEX_MAX_KEYS> no_nulls{};
  // Rows may arrive in a subtransaction, which the sort's file must outlive.
  const pg::LocalValue<ResourceOwner> as_owner(CurrentResourceOwner, owner_);
  pg::call([&]() noexcept { tuplesort_puttupleslot(sort_, rows::store_in_slot({id, no_nulls.data()}, incoming_)); });
}

void IdSorter::list(const std::function<void(std::string)>& add) {
  pg::call(tuplesort_performsort, sort_);
  rows::RowMemory memory;
  for (; pg::call(tuplesort_gettupleslot, sort_, true, false, outgoing_, nullptr); memory.next_row()) {
    pg::call(slot_getallattrs, outgoing_);
    if (last_->find(outgoing_->tts_values) == rows::absent) {
      last_->clear();
      last_memory_.reset();
      add(last_->text(last_->insert(outgoing_->tts_values).first));
    }
  }
}

}  // namespace lu::sync
