#include "write/diff.hpp"

#include <climits>

#include "pg/progress.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace lu::write {
namespace {

using rows::Row;

bool is_short_or_plain(const char* value) { return !VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value); }

}  // namespace

uint32 hash_values(TupleDesc layout, std::span<const int> positions, Row row) {
  return pg::call([&]() noexcept {
    uint32 hash = 0;
    for (const int position : positions) {
      const FormData_pg_attribute* const column = TupleDescAttr(layout, position);
      hash = hash_combine(
          hash, row.nulls[position] ? 0 : datum_image_hash(row.values[position], column->attbyval, column->attlen));
    }
    return hash;
  });
}

bool same_value(TupleDesc layout, int position, Row a, Row b) {
  if (a.nulls[position] || b.nulls[position]) {
    return a.nulls[position] == b.nulls[position];
  }
  const FormData_pg_attribute* const column = TupleDescAttr(layout, position);
  if (column->attbyval) {
    // Only the type's own bytes count: an OID is extended with zeros or with its sign, depending on who made it.
    return (a.values[position] ^ b.values[position]) << (sizeof(Datum) - column->attlen) * CHAR_BIT == 0;
  }
  const char* const first = DatumGetPointer(a.values[position]);
  const char* const second = DatumGetPointer(b.values[position]);
  if (column->attlen == -1 && is_short_or_plain(first) && is_short_or_plain(second)) {
    return VARSIZE_ANY_EXHDR(first) == VARSIZE_ANY_EXHDR(second) &&
           memcmp(VARDATA_ANY(first), VARDATA_ANY(second), VARSIZE_ANY_EXHDR(first)) == 0;
  }
  return pg::call(datum_image_eq, a.values[position], b.values[position], false, int{column->attlen});
}

bool same_values(TupleDesc layout, std::span<const int> positions, Row a, Row b) {
  return std::ranges::all_of(positions, [&](int position) { return same_value(layout, position, a, b); });
}

void match_by_key(Target& target, Snapshot snapshot) {
  rows::StagedTable& staged = target.staged;
  if (target.matched == staged.size()) {
    return;
  }
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  rows::KeySet keys(staged.key_columns());
  std::vector<uint32> entries;
  for (uint32 entry = std::exchange(target.matched, staged.size()); entry < staged.size(); ++entry) {
    if (staged[entry].has_key && !staged[entry].place.exists()) {
      keys.insert(staged.keys()[entry]);
      entries.push_back(entry);
    }
  }
  if (!keys.empty()) {
    RowReader(target.local, snapshot).scan(staged.key_columns(), keys, [&](rows::Place place, Row, uint32 key) {
      staged[entries[key]].place = place;
    });
  }
}

void match_by_value(Target& target, Snapshot snapshot) {
  rows::StagedTable& staged = target.staged;
  std::vector<uint32> fetched;
  std::vector<uint32> local;
  for (uint32 entry = 0; entry < staged.size(); ++entry) {
    if (!staged[entry].has_key && staged[entry].place.exists() != staged.judge(entry).fetched) {
      (staged[entry].place.exists() ? local : fetched).push_back(entry);
    }
  }
  if (fetched.empty() || local.empty()) {
    return;
  }
  RowReader reader(target.local, snapshot);
  TupleDesc layout = target.local.layout();
  rows::MergedRow merged(staged.width());
  pg::Memory row_memory;
  const pg::UseMemory use(row_memory);
  // Populations may supply different columns, and each set of columns needs its own hashes.
  std::map<std::vector<int>, std::unordered_multimap<uint32, uint32>> local_by_hash;
  for (const uint32 entry : fetched) {
    pg::check_for_interrupts();
    row_memory.reset();
    staged.merge(entry, merged);
    const auto [columns, is_new] = local_by_hash.try_emplace({merged.given.begin(), merged.given.end()});
    for (size_t i = 0; is_new && i < local.size(); ++i) {
      pg::check_for_interrupts();
      if (staged[local[i]].place.exists()) {
        columns->second.emplace(hash_values(layout, merged.given, reader.read(staged[local[i]].place)), local[i]);
      }
    }
    const uint32 hash = hash_values(layout, merged.given, merged.row());
    // Equal hashes are adjacent. equal_range would walk all of them, and a row may have many twins.
    for (auto at = columns->second.find(hash); at != columns->second.end() && at->first == hash; ++at) {
      const rows::Place place = staged[at->second].place;
      if (place.exists() && same_values(layout, merged.given, merged.row(), reader.read(place))) {
        staged.join(entry, at->second);
        columns->second.erase(at);
        break;
      }
    }
  }
}

bool is_leaving(const rows::Entry& entry, const rows::Verdict& verdict) {
  return entry.place.exists() && !verdict.supplied &&
         (verdict.removed || entry.evicted || (entry.locally_owned && !entry.kept));
}

Changes diff(Target& target, Snapshot snapshot, int64 below_order) {
  rows::StagedTable& staged = target.staged;
  Changes changes;
  if (staged.size() == 0) {
    return changes;
  }
  RowReader reader(target.local, snapshot);
  rows::MergedRow merged(staged.width());
  pg::Memory row_memory;
  const pg::UseMemory use(row_memory);
  // Most rows that have not changed are told by their bytes, without taking either apart.
  const auto differs = [&](uint32 number) {
    const rows::Place place = staged[number].place;
    if (const std::optional<HeapTupleData> fetched = staged.only_winner();
        fetched && reader.is_stored_as(place, *fetched)) {
      return false;
    }
    staged.merge(number, merged, below_order);
    return !merged.given.empty() && !same_values(target.local.layout(), merged.given, merged.row(), reader.read(place));
  };
  for (uint32 number = 0; number < staged.size(); ++number) {
    pg::check_for_interrupts();
    pg::progress::count_row(target.table().oid);
    rows::Entry& entry = staged[number];
    const bool is_local = entry.place.exists();
    const rows::Verdict verdict = staged.judge(number, below_order);
    changes.fetched += static_cast<int>(verdict.fetched);
    entry.will_write = false;
    if (is_leaving(entry, verdict)) {
      changes.deletes.push_back(number);
    } else if (!is_local && verdict.supplied) {
      changes.inserts.push_back(number);
      entry.will_write = true;
    } else if (is_local && differs(number)) {
      changes.updates.push_back(number);
      entry.will_write = true;
    } else if (is_local && verdict.fetched) {
      ++changes.unchanged;
    }
    row_memory.reset();
  }
  return changes;
}

void merge_with_local(TupleDesc layout, Row old, rows::MergedRow& merged, std::vector<int>& changed) {
  changed.clear();
  std::ranges::copy_if(merged.given, std::back_inserter(changed),
                       [&](int position) { return !same_value(layout, position, old, merged.row()); });
  // An equal value keeps its old datum too, which spares writing it to the TOAST table again.
  for (int position = 0; position < layout->natts; ++position) {
    if (std::ranges::find(changed, position) == changed.end()) {
      merged.values[position] = old.values[position];
      merged.nulls[position] = old.nulls[position];
    }
  }
}

void for_each_final_row(Target& target, Snapshot snapshot,
                        const std::function<void(Row, const rows::Verdict&)>& visit) {
  rows::StagedTable& staged = target.staged;
  RowReader reader(target.local, snapshot);
  rows::MergedRow merged(staged.width());
  pg::Memory row_memory;
  const pg::UseMemory use(row_memory);
  for (uint32 number = 0; number < staged.size(); ++number) {
    pg::check_for_interrupts();
    row_memory.reset();
    const rows::Entry& entry = staged[number];
    const rows::Verdict verdict = staged.merge(number, merged);
    if (!verdict.supplied && (merged.given.empty() || is_leaving(entry, verdict))) {
      continue;
    }
    if (entry.place.exists() && merged.given.size() < target.table().columns.size()) {
      const Row old = reader.read(entry.place);
      for (int position = 0; position < staged.width(); ++position) {
        if (merged.nulls[position] && std::ranges::count(merged.given, position) == 0) {
          merged.values[position] = old.values[position];
          merged.nulls[position] = old.nulls[position];
        }
      }
    }
    visit(merged.row(), verdict);
  }
}

}  // namespace lu::write
