#include "write/scan_memos.hpp"

namespace lu::write {
namespace {

constexpr uint32 scans_before_a_memo = 4;
constexpr uint64 too_few_rows_to_matter = 2000;

double rows_in(Relation table) noexcept {
  BlockNumber pages = 0;
  double rows = 0;
  double all_visible = 0;
  table_relation_estimate_size(table, nullptr, &pages, &rows, &all_visible);
  return rows;
}

}  // namespace

uint32 ScanMemo::hash_of(std::span<const rows::KeyType> types, rows::Key key) {
  uint32 hash = 0;
  for (size_t i = 0; i < types.size(); ++i) {
    const uint64 part = types[i].hash(key[i]);
    hash = hash_combine(hash, murmurhash32(static_cast<uint32>(part) ^ murmurhash32(static_cast<uint32>(part >> 32U))));
  }
  return hash;
}

std::span<const ScanMemo::Entry> ScanMemo::rows_with(uint32 hash) const {
  const auto first = std::ranges::lower_bound(entries_, hash, {}, &Entry::first);
  return {first, std::find_if(first, entries_.end(), [&](const Entry& entry) { return entry.first != hash; })};
}

// A key may compare a column in another type or collation than its own, or have a filter.
ScanMemo& ScanMemos::of(Relation leaf, const Columns& columns) {
  std::vector<Oid> name{RelationGetRelid(leaf)};
  for (const Column* column : columns) {
    name.insert(name.end(), {static_cast<Oid>(column->position), column->base_type, column->collation,
                             static_cast<Oid>(column->is_unpadded)});
  }
  if (const KeyFilter* const filter = key_filter_of(columns)) {
    name.insert(name.end(), filter->sql.begin(), filter->sql.end());
  }
  return memos_[name];
}

void ScanMemos::build_if_due(ScanMemo& memo, Relation leaf, const std::function<void(const Add&)>& scan) {
  if (memo.is_built_ || memo.is_too_large_ || memo.searches < scans_before_a_memo ||
      memo.rows_read_in_vain < too_few_rows_to_matter) {
    return;
  }
  const double rows = pg::call(rows_in, leaf);
  const size_t limit = static_cast<size_t>(maintenance_work_mem) * 1024 / sizeof(ScanMemo::Entry);
  const size_t room = limit - std::min(limit, entries_);
  if (static_cast<double>(memo.rows_read_in_vain) < rows * (scans_before_a_memo - 1)) {
    return;
  }
  std::vector<ScanMemo::Entry> entries;
  memo.is_too_large_ = rows > static_cast<double>(room);
  if (!memo.is_too_large_) {
    scan([&](uint32 hash, rows::Place place) {
      memo.is_too_large_ = entries.size() == room;
      if (!memo.is_too_large_) {
        entries.emplace_back(hash, place.number());
      }
    });
  }
  if (!memo.is_too_large_) {
    std::ranges::sort(entries, [](const ScanMemo::Entry& a, const ScanMemo::Entry& b) {
      pg::check_for_interrupts();
      return a < b;
    });
    entries.erase(std::unique(entries.begin(), entries.end()), entries.end());  // an array may repeat a key
    entries_ += entries.size();
    memo.entries_ = std::move(entries);
    memo.is_built_ = true;
  }
}

}  // namespace lu::write
