// A row is paired in the first way that applies:
//
//   following  it equals the local row that comes next in physical order
//   key        a chunk of rows is looked up by key, and compared as a sync compares them
//   leaf key   both sides are sorted by the hash of their partition's key
//   value      rows without a key are sorted by the hash of their values, and paired as multisets
#include "load/matcher.hpp"

#include "transform/changed_masks.hpp"

namespace lu::load {
namespace {

using rows::Place;
using rows::Row;

constexpr size_t chunk_bytes = size_t{4} << 20U;  // several tables may be matched at once

}  // namespace

RowMatcher::RowMatcher(const write::LocalTable& table, const TablePlan& table_plan, Snapshot snapshot,
                       const PlaceSet* among, int64 chunk_rows, Differences& differences)
    : table_(table),
      plan_(table_plan),
      snapshot_(snapshot),
      among_(among),
      chunk_rows_(chunk_rows),
      differences_(differences),
      key_reader_(table_plan.key),
      merged_(table.layout()->natts),
      leaves_(table.table()),
      keyless_(table.layout(), table_plan.positions()) {
  supplier_.label = cat("the source of table ", table.table().label);
  supplier_.positions = table_plan.positions();
  if (!table_plan.leaf_keys.empty()) {
    by_leaf_key_.emplace(table, table_plan.leaf_keys);
    return;
  }
  std::vector<int> read;  // with a key that is generated
  for (const transform::ColumnMap::Item& item : table_plan.selection.map->items) {
    read.push_back(item.column->position);
  }
  follower_.emplace(table, std::move(read), snapshot, paired_);
}

std::optional<Row> RowMatcher::try_add_tuple(std::string_view tuple) {
  return follower_ ? follower_->pair(tuple) : std::nullopt;
}

void RowMatcher::add(const rows::MappedRow& row) {
  if (follower_ && follower_->pair(row)) {
    return;
  }
  if (has_key(row)) {
    lead_follower_to(row);
    add_to_chunk(row);
  } else if (!by_leaf_key_ || !by_leaf_key_->add_wanted(row)) {
    keyless_.add_wanted(row, 0);
  }
}

// False if another row of the source has the key too: one that was read, or one that hashes have proven to be here.
bool RowMatcher::pair_by_key(Place place) {
  const bool is_proven = among_ != nullptr && plan_.filter.empty() && !among_->contains(place);
  return paired_.insert(place) && !is_proven;
}

void RowMatcher::lead_follower_to(Row row) {
  if (!follower_ || !follower_->needs_lead()) {
    return;
  }
  const std::optional<uint16> leaf = leaves_.find(row);
  write::RowReader reader(table_, snapshot_);
  if (leaf && reader.has_index(*leaf, plan_.key)) {
    rows::KeySet key(plan_.key);
    key.insert(key_reader_.read(row));
    reader.scan_in(*leaf, plan_.key, key, [&](Place place, Row, uint32) { follower_->go_on_after(place); });
  }
}

void RowMatcher::add_to_chunk(const rows::MappedRow& row) {
  if (!chunk_) {
    const pg::UseMemory use(chunk_memory_);
    chunk_.emplace(table_.table(), table_.layout(), plan_.key, std::span(&supplier_, 1), store_.emplace(chunk_bytes));
  }
  if (chunk_->keys().find(key_reader_.read(row)) != rows::absent) {
    throw repeated_key(plan_.key, row);
  }
  chunk_->add_fetched(0, 0, row);
  if (chunk_->size() >= chunk_rows_) {
    compare_chunk();
  }
}

// A key that is repeated in another chunk finds the same local row twice. If it finds none, the index refuses it.
void RowMatcher::match_chunk(rows::StagedTable& chunk) {
  write::RowReader reader(table_, snapshot_);
  const auto pair = [&](uint32 entry, Place place, Row row) {
    if (chunk[entry].place.exists()) {  // two local rows may have the key while its check is deferred
      return;
    }
    if (!pair_by_key(place)) {
      throw repeated_key(plan_.key, row);
    }
    chunk[entry].place = place;
  };
  if (!table_.table().partitioned) {
    reader.scan(plan_.key, chunk.keys(), [&](Place place, Row row, uint32 entry) { pair(entry, place, row); });
    return;
  }
  std::map<uint16, std::vector<uint32>> entries_by_leaf;
  for (uint32 entry = 0; entry < chunk.size(); ++entry) {
    chunk.merge(entry, merged_);
    if (const std::optional<uint16> leaf = leaves_.find(merged_.row())) {
      entries_by_leaf[*leaf].push_back(entry);
    }
  }
  for (const auto& routed : entries_by_leaf) {
    rows::KeySet keys(plan_.key);
    for (const uint32 entry : routed.second) {
      keys.insert(chunk.keys()[entry]);
    }
    reader.scan_in(routed.first, plan_.key, keys,
                   [&](Place place, Row row, uint32 key) { pair(routed.second[key], place, row); });
  }
}

void RowMatcher::compare_chunk() {
  if (!chunk_) {
    return;
  }
  {
    const pg::UseMemory use(chunk_memory_);
    rows::StagedTable& chunk = *chunk_;
    match_chunk(chunk);
    write::RowReader present(table_, snapshot_);
    const write::Changes changes = write::diff(chunk, present);
    for (const uint32 entry : changes.updates) {
      chunk.merge(entry, merged_);
      differences_.add_different(chunk[entry].place, merged_.row());
    }
    for (const uint32 entry : changes.inserts) {
      chunk.merge(entry, merged_);
      differences_.add_missing(merged_.row());
    }
  }
  chunk_.reset();
  store_.reset();
  chunk_memory_.reset();
}

void RowMatcher::compare_by_leaf_keys() {
  if (!by_leaf_key_) {
    return;
  }
  LeafKeyMatcher& matcher = *by_leaf_key_;
  scan_present([&](Place place, Row row, uint32) { matcher.add_present(place, row); }, nullptr);
  const auto compare = [&](Row wanted, const Row* present, Place place) {
    if (present == nullptr) {
      differences_.add_missing(wanted);
      return;
    }
    if (!pair_by_key(place)) {
      throw repeated_key(matcher.key_of(place.leaf), wanted);
    }
    if (!write::same_values(table_.layout(), supplier_.positions, wanted, *present)) {
      differences_.add_different(place, wanted);
    }
  };
  matcher.for_each_wanted(compare, std::bind_front(&RowMatcher::repeated_key, this));
}

void RowMatcher::add_unpaired_keyless_rows(const PlaceSet* among, write::ValueMatcher& matcher) {
  for_each_unpaired(among, [&](Place place, Row row, uint32) {
    if (!has_key(row) && !(by_leaf_key_ && by_leaf_key_->has_key(place.leaf, row))) {
      matcher.add_present(row, static_cast<int64>(place.number()));
    }
  });
}

// As a multiset: a row is missing as many times as the source has it more often. A row that differs only where a mask
// has changed is the same row.
void RowMatcher::compare_keyless_rows() {
  if (keyless_.empty()) {
    return;
  }
  std::vector<int> steady = supplier_.positions;
  for (const std::string& name : transform::changed_masks_of(table_.table().oid)) {
    if (const Column* const column = table_.table().find(name)) {
      std::erase(steady, column->position);
    }
  }
  const bool has_changed_masks = steady != supplier_.positions;
  write::ValueMatcher remasked(table_.layout(), steady);
  // A filter with a subquery may pass a row on the source and not yet its copy, which must not be doubled.
  add_unpaired_keyless_rows(plan_.filter.empty() ? among_ : nullptr, keyless_);
  keyless_.for_each_wanted([&](Row row, int64, std::optional<int64> present) {
    if (present) {
      paired_.insert(Place::of(*present));
    } else {
      has_changed_masks ? remasked.add_wanted(row, 0) : differences_.add_missing(row);
    }
  });
  if (remasked.empty()) {
    return;
  }
  add_unpaired_keyless_rows(among_, remasked);
  remasked.for_each_wanted([&](Row row, int64, std::optional<int64> present) {
    if (present) {
      paired_.insert(Place::of(*present));
      differences_.add_different(Place::of(*present), row);
    } else {
      differences_.add_missing(row);
    }
  });
}

void RowMatcher::finish() {
  compare_chunk();
  compare_by_leaf_keys();
  compare_keyless_rows();
}

// No row of the source can be paired with a local one that lacks the changed keys.
void RowMatcher::scan_present(const write::RowReader::Visitor& visit, const write::RowReader::Choice& is_chosen) {
  write::RowReader reader(table_, snapshot_);
  if (plan_.changed == nullptr) {
    return reader.scan_all(visit, is_chosen);
  }
  rows::RowMemory memory;
  among_->for_each([&](Place place) {
    if (is_chosen == nullptr || is_chosen(place)) {
      memory.next_row();
      visit(place, reader.read(place), 0);
    }
  });
}

void RowMatcher::for_each_unpaired(const PlaceSet* among, const write::RowReader::Visitor& visit) {
  scan_present(visit,
               [&](Place place) { return !paired_.contains(place) && (among == nullptr || among->contains(place)); });
}

Error RowMatcher::repeated_key(const Columns& key, Row row) const {
  TableDef only_key;  // whose parts may be NULL
  std::ranges::transform(key, std::back_inserter(only_key.columns), [](const Column* column) { return *column; });
  return Error(sqlstate::cardinality_violation, cat(supplier_.label, " returned several rows with the same key"))
      .with_detail(cat("Key ", rows::describe_row(only_key, row), " is repeated."))
      .with_hint("Remove the duplicate on the source.");
}

}  // namespace lu::load
