#include "load/row_follower.hpp"

#include <bit>

#include "write/diff.hpp"

namespace lu::load {
namespace {

constexpr size_t guesses_per_row = 8;  // the local rows in between may have changed, moved or gone on the source
constexpr size_t rows_read_ahead = 96;
constexpr uint64 misses_until_lost = 8;
constexpr uint64 max_misses_between_leads = 256;

}  // namespace

RowFollower::RowFollower(const write::LocalTable& table, std::vector<int> positions, Snapshot snapshot,
                         PlaceSet& paired)
    : table_(table),
      positions_(std::move(positions)),
      snapshot_(snapshot),
      paired_(paired),
      row_(table.layout()->natts) {
  ahead_.reserve(rows_read_ahead);
  if (!table.leaves().empty()) {
    go_on_after({});
  }
}

void RowFollower::go_on_after(rows::Place place) {
  const write::LocalTable::Leaf& leaf = table_.leaves()[place.leaf];
  const bool can_follow = leaf.from_leaf == nullptr && leaf.relation->rd_tableam == GetHeapamTableAmRoutine();
  unread_ = can_follow ? rows::Place::of(place.number() + 1) : rows::Place{};
  ahead_.clear();
  next_ = 0;
  misses_since_lead_ = 0;
}

// The few rows that are left are read again.
void RowFollower::read_ahead() {
  ItemPointerData first = next_ < ahead_.size() ? ahead_[next_]->t_self : unread_.tid;
  ItemPointerData last{};
  ItemPointerSet(&last, MaxBlockNumber, MaxOffsetNumber);
  ahead_.clear();
  next_ = 0;
  memory_.reset();
  const pg::UseMemory use(memory_);
  Relation leaf = table_.leaves()[unread_.leaf].relation;
  pg::call([&]() noexcept {
    TupleTableSlot* const slot = table_slot_create(leaf, nullptr);
    TableScanDesc scan = table_beginscan_tidrange(leaf, snapshot_, &first, &last);
    while (ahead_.size() < rows_read_ahead && table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot)) {
      ahead_.push_back(ExecCopySlotHeapTuple(slot));
    }
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
  });
  unread_.tid = ahead_.size() < rows_read_ahead ? ItemPointerData{} : ahead_.back()->t_self;
  unread_.tid.ip_posid += static_cast<int>(unread_.exists());
}

template <typename Equals>
HeapTuple RowFollower::pair_next(Equals equals) {
  if (misses_since_lead_ >= misses_until_lost) {
    return nullptr;
  }
  if (next_ + guesses_per_row > ahead_.size() && unread_.exists()) {
    read_ahead();
  }
  for (size_t guess = next_; guess < std::min(next_ + guesses_per_row, ahead_.size()); ++guess) {
    if (HeapTuple tuple = ahead_[guess]; equals(tuple) && paired_.insert({tuple->t_self, unread_.leaf})) {
      next_ = guess + 1;
      misses_ = misses_since_lead_ = 0;
      return tuple;
    }
  }
  return nullptr;
}

// Only the leaf's own descriptor has the values of columns that were added after the row.
rows::Row RowFollower::row_of(HeapTuple tuple) {
  return row_.deform(*tuple, RelationGetDescr(table_.leaves()[unread_.leaf].relation));
}

std::optional<rows::Row> RowFollower::pair(std::string_view tuple) {
  HeapTuple found = pair_next([&](HeapTuple local) { return write::same_bytes(*local, tuple); });
  return found == nullptr ? std::nullopt : std::optional(row_of(found));
}

bool RowFollower::pair(rows::Row wanted) {
  if (pair_next([&](HeapTuple local) {
        return write::same_values(table_.layout(), positions_, wanted, row_of(local));
      }) != nullptr) {
    return true;
  }
  ++misses_;
  ++misses_since_lead_;
  return false;
}

// A single miss is a changed or a new row.
bool RowFollower::needs_lead() const {
  return misses_ > 1 && (std::has_single_bit(misses_) || misses_ % max_misses_between_leads == 0);
}

}  // namespace lu::load
