#include "rows/staged_table.hpp"

namespace lu::rows {
namespace {

uint32 hash_of(const HeapTupleData& tuple) {
  return hash_bytes(reinterpret_cast<const unsigned char*>(tuple.t_data), static_cast<int>(tuple.t_len));
}

}  // namespace

StagedTable::StagedTable(const TableDef& table, TupleDesc layout, const Columns& key,
                         std::span<const Supplier> suppliers, RowStore& store)
    : table_(table),
      layout_(layout),
      key_columns_(key),
      suppliers_(suppliers),
      store_(store),
      key_reader_(key),
      keys_(key) {}

uint32 StagedTable::entry_for(Key key) {
  const uint32 entry = key == nullptr ? keys_.skip_number() : keys_.insert(key).first;
  if (entry == entries_.size()) {
    entries_.emplace_back().has_key = key != nullptr;
  }
  return entry;
}

bool StagedTable::is_stored_as(RowAddress address, const HeapTupleData& tuple) {
  const HeapTupleData stored = store_.get(address);
  return stored.t_len == tuple.t_len && memcmp(stored.t_data, tuple.t_data, tuple.t_len) == 0;
}

StagedTable::Twins* StagedTable::find_twins(const HeapTupleData& tuple, uint32 hash, int origin) {
  const auto [first, last] = twins_by_hash_.equal_range(hash);
  const auto found = std::find_if(first, last, [&](const auto& candidate) {
    return candidate.second.origin == origin && is_stored_as(candidate.second.row, tuple);
  });
  return found == last ? nullptr : &found->second;
}

bool StagedTable::has_fetched_twin(size_t supplier, Row row) {
  const HeapTupleData& tuple = *form_tuple(layout_, row);
  const Twins* const twins = find_twins(tuple, hash_of(tuple), suppliers_[supplier].origin);
  return twins != nullptr && judge(twins->entries.front()).supplied;
}

uint32 StagedTable::twin_for(const HeapTupleData& tuple, int origin, uint64 statement) {
  const uint32 hash = hash_of(tuple);
  Twins* const known = find_twins(tuple, hash, origin);
  Twins& twins =
      known != nullptr ? *known : twins_by_hash_.emplace(hash, Twins{store_.add(tuple), origin, {}, {}})->second;
  auto count = std::ranges::find(twins.count_by_statement, statement, &std::pair<uint64, uint32>::first);
  if (count == twins.count_by_statement.end()) {
    count = twins.count_by_statement.emplace(count, statement, 0);
  }
  if (count->second == twins.entries.size()) {
    twins.entries.push_back(entry_for(nullptr));
  }
  return twins.entries[count->second++];
}

const StagedTable::Version* StagedTable::version_of(uint32 entry, size_t supplier) const {
  for (uint32 at = entries_[entry].first_version; at != absent; at = versions_[at].next) {
    if (versions_[at].supplier == supplier) {
      return &versions_[at];
    }
  }
  return nullptr;
}

void StagedTable::link_version(uint32 entry, size_t supplier, RowAddress row) {
  versions_.push_back({row, absent, static_cast<uint32>(supplier)});
  uint32* before = &entries_[entry].first_version;
  while (*before != absent && suppliers_[versions_[*before].supplier].rank <= suppliers_[supplier].rank) {
    before = &versions_[*before].next;
  }
  versions_.back().next = std::exchange(*before, versions_.size() - 1);
}

std::pair<uint32, bool> StagedTable::add_fetched(size_t supplier, uint64 statement, const MappedRow& row) {
  const HeapTupleData& tuple = *form_tuple(layout_, row);
  const Key key = key_reader_.read(row);
  const uint32 entry = key == nullptr ? twin_for(tuple, suppliers_[supplier].origin, statement) : entry_for(key);
  const Version* const earlier = version_of(entry, supplier);
  if (earlier == nullptr) {
    link_version(entry, supplier, store_.add(tuple));
  } else if (suppliers_[supplier].mode != Mode::remove && !is_stored_as(earlier->row, tuple)) {
    throw Error(sqlstate::cardinality_violation,
                cat(suppliers_[supplier].label, " returned different rows with the same key"))
        .with_detail(cat("Key ", describe_key(key_columns_, key), " must name one row of ", table_.label, "."))
        .with_hint("Make the source return one row for each key, with a source_filter or a query.");
  }
  return {entry, earlier == nullptr};
}

uint32 StagedTable::add_wanted(const MappedRow& row, uint32 entity, bool is_owned) {
  Assert(suppliers_.size() == own_suppliers_.size());
  const auto is_its_own = [&](const Supplier& supplier) {
    return supplier.owned == is_owned && supplier.positions == row.given;
  };
  const size_t supplier = std::ranges::find_if(own_suppliers_, is_its_own) - own_suppliers_.begin();
  if (supplier == own_suppliers_.size()) {
    own_suppliers_.push_back(
        {.label = {}, .mode = is_owned ? Mode::upsert : Mode::insert, .owned = is_owned, .positions = row.given});
    suppliers_ = own_suppliers_;
  }
  const uint32 known = keys_.find(key_reader_.read(row));
  const bool counts =
      known == absent || !has_version(known, [&](const Supplier& other) { return other.owned || !is_owned; });
  return counts ? add_fetched(supplier, entity, row).first : known;
}

uint32 StagedTable::find_local(Place place, Row row) {
  if (const Key key = key_reader_.read(row); key != nullptr) {
    return keys_.find(key);
  }
  const auto found = keyless_by_place_.find(place.number());
  return found == keyless_by_place_.end() ? absent : found->second;
}

uint32 StagedTable::add_local(Place place, Row row) {
  const Key key = key_reader_.read(row);
  uint32 entry = key == nullptr ? find_local(place, row) : entry_for(key);
  if (entry == absent) {
    entry = entry_for(nullptr);
    keyless_by_place_.emplace(place.number(), entry);
  }
  entries_[entry].place = place;
  return entry;
}

uint32 StagedTable::add_stored(size_t supplier, Place place, Row row) {
  const uint32 entry = add_local(place, row);
  if (version_of(entry, supplier) == nullptr) {
    link_version(entry, supplier, store_.add(*form_tuple(layout_, row)));
  }
  return entry;
}

void StagedTable::join(uint32 fetched, uint32 local) {
  Entry joined = std::exchange(entries_[local], Entry{});
  joined.first_version = entries_[fetched].first_version;
  entries_[fetched] = joined;
  keyless_by_place_[joined.place.number()] = fetched;
}

bool StagedTable::drop_versions(size_t supplier, const std::function<bool(Row)>& unwanted) {
  RowBuffer values(width());
  bool dropped = false;
  for (Entry& entry : entries_) {
    uint32* before = &entry.first_version;
    while (*before != absent && versions_[*before].supplier != supplier) {
      before = &versions_[*before].next;
    }
    if (*before == absent) {
      continue;
    }
    pg::check_for_interrupts();
    if (unwanted(values.deform(store_.get(versions_[*before].row), layout_))) {
      *before = versions_[*before].next;
      dropped = true;
    }
  }
  return dropped;
}

bool StagedTable::has_version(uint32 entry, const std::function<bool(const Supplier&)>& matches) const {
  for (uint32 at = entries_[entry].first_version; at != absent; at = versions_[at].next) {
    if (matches(suppliers_[versions_[at].supplier])) {
      return true;
    }
  }
  return false;
}

// Whether an owned row is also fetched as a referenced one depends on the route taken, so that must decide nothing.
bool StagedTable::is_echo(uint32 entry, const Supplier& supplier) const {
  return !supplier.owned && supplier.adds_rows() && versions_[entries_[entry].first_version].next != absent &&
         has_version(entry, [&](const Supplier& other) {
           return other.owned && other.fetches && other.adds_rows() && other.origin == supplier.origin;
         });
}

Verdict StagedTable::judge(uint32 entry, int64 below_order) {
  Verdict verdict;
  winners_.clear();
  bool present = entries_[entry].place.exists();
  for (uint32 at = entries_[entry].first_version; at != absent; at = versions_[at].next) {
    const Supplier& supplier = suppliers_[versions_[at].supplier];
    if (supplier.order >= below_order || is_echo(entry, supplier)) {
      continue;
    }
    verdict.fetched = verdict.fetched || supplier.fetches;
    if (supplier.mode == Mode::remove) {
      if (verdict.owned || entries_[entry].locally_owned) {
        verdict = {.fetched = true, .supplied = false, .owned = false, .removed = true};
        present = false;
        winners_.clear();
      }
      continue;
    }
    const bool is_restored = !own_suppliers_.empty() && entries_[entry].locally_owned;
    if (supplier.mode == Mode::upsert || (supplier.mode == Mode::update) == present || is_restored) {
      winners_.push_back(&versions_[at]);
    }
    if (supplier.adds_rows()) {
      present = true;
      verdict = {
          .fetched = verdict.fetched, .supplied = true, .owned = verdict.owned || supplier.owned, .removed = false};
    }
  }
  return verdict;
}

std::optional<HeapTupleData> StagedTable::only_winner() {
  return winners_.size() == 1 ? std::optional(store_.get(winners_[0]->row)) : std::nullopt;
}

Verdict StagedTable::merge(uint32 entry, MergedRow& merged, int64 below_order) {
  const Verdict verdict = judge(entry, below_order);
  if (std::optional<HeapTupleData> tuple = only_winner()) {
    merged.deform(*tuple, layout_);
    merged.given = suppliers_[winners_[0]->supplier].positions;
    return verdict;
  }
  merged.clear();
  merged.positions_.clear();
  for (const Version* version : winners_) {
    overlay(*version, merged);
  }
  merged.given = merged.positions_;
  return verdict;
}

void StagedTable::overlay(const Version& version, MergedRow& merged) {
  const Supplier& supplier = suppliers_[version.supplier];
  RowBuffer own(width());
  HeapTupleData tuple = store_.get(version.row);
  own.deform(*pg::call(heap_copytuple, &tuple), layout_);
  for (const Column& column : table_.columns) {
    const bool writes = std::ranges::binary_search(supplier.positions, column.position);
    // A generated column is never written, but it may be a key or a link.
    if (writes || (column.generated && !own.nulls[column.position])) {
      merged.copy(column.position, own.row());
    }
    if (writes && std::ranges::find(merged.positions_, column.position) == merged.positions_.end()) {
      merged.positions_.push_back(column.position);
    }
  }
}

}  // namespace lu::rows
