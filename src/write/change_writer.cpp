#include "write/change_writer.hpp"

namespace lu::write {

void ChangeWriter::begin(CmdType command, LateLeaf* late) {
  Assert(writer_ == nullptr);
  writer_ = std::make_unique<TableWriter>(table_, command, options_.triggers, snapshot_, late);
}

void ChangeWriter::note(uint16 leaf, const rows::Row* written, const rows::Row* old) {
  if (options_.keys != nullptr && written != nullptr) {
    options_.keys->note_written(options_.table, table_.layout(), leaf, *written, old);
  }
  if (options_.keys != nullptr && old != nullptr) {
    options_.keys->note_removed(options_.table, table_.layout(), leaf, *old, written);
  }
  if (options_.sequences != nullptr && written != nullptr) {
    options_.sequences->note_written(*written);
  }
  if (options_.rows_per_firing > 0 && ++rows_ % options_.rows_per_firing == 0) {
    fire_after_triggers();
    begin_after_triggers();
  }
}

// Of the row that was read last.
bool ChangeWriter::may_await_check(rows::Place place) {
  if (options_.keys == nullptr || !reader_.was_written_by_this_transaction(place)) {
    return false;
  }
  const auto [known, is_new] = has_waiting_triggers_.try_emplace(place.leaf);
  if (is_new) {
    known->second = pg::call(AfterTriggerPendingOnRel, table_.table().leaves[place.leaf]);
  }
  return known->second;
}

void ChangeWriter::remove(rows::Place place) {
  const rows::Row old = reader_.read(place);
  writer_->leaf(place.leaf).remove(place.tid);
  note(place.leaf, nullptr, &old);
}

rows::Row ChangeWriter::merge_with_old(rows::Place place, rows::MergedRow& wanted) {
  const rows::Row old = reader_.read(place);
  merge_with_present(table_.layout(), old, wanted, changed_);
  return old;
}

bool ChangeWriter::update(rows::Place place, rows::MergedRow& wanted, bool careful) {
  const rows::Row old = merge_with_old(place, wanted);
  if (options_.rights != nullptr) {
    options_.rights->require(ACL_UPDATE, changed_);
  }
  LeafWriter& leaf = writer_->leaf(place.leaf);
  TupleTableSlot* const row = writer_->slot_of(wanted.row());
  if (!leaf.accepts(row) || (careful && leaf.is_constrained(changed_))) {
    return false;
  }
  const bool awaits_check = may_await_check(place);
  if (const std::optional<rows::Row> written = leaf.update(place.tid, row)) {
    if (awaits_check) {
      options_.keys->note_unchecked(options_.table, place.leaf, *written);
    }
    note(place.leaf, &*written, &old);
  }
  return true;
}

std::optional<rows::Row> ChangeWriter::insert(rows::Row row) {
  TupleTableSlot* const slot = writer_->slot_of(row);
  const uint16 leaf = writer_->route(slot);
  const std::optional<rows::Row> written = writer_->insert(leaf, slot);
  if (written) {
    note(leaf, &*written, nullptr);
  }
  return written;
}

std::optional<rows::Place> ChangeWriter::find_conflict(rows::Row row) {
  TupleTableSlot* const slot = writer_->slot_of(row);
  const uint16 leaf = writer_->route(slot);
  const std::optional<ItemPointerData> other = writer_->leaf(leaf).find_conflict(slot);
  return other ? std::optional(rows::Place{*other, leaf}) : std::nullopt;
}

}  // namespace lu::write
