#include "write/diff.hpp"

#include <climits>

#include "pg/progress.hpp"

namespace lu::write {
namespace {

using rows::Row;

constexpr int matcher_kilobytes = 4096;  // a load may merge several tables at once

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

// What follows the fixed header is the bitmap of NULLs, if there are any, and the values.
bool same_bytes(const HeapTupleData& stored, std::string_view tuple) {
  if (stored.t_len != tuple.size()) {
    return false;
  }
  HeapTupleHeaderData header{};
  memcpy(&header, tuple.data(), SizeofHeapTupleHeader);
  return ((stored.t_data->t_infomask ^ header.t_infomask) & HEAP_HASNULL) == 0 &&
         HeapTupleHeaderGetNatts(stored.t_data) == HeapTupleHeaderGetNatts(&header) &&
         memcmp(stored.t_data->t_bits, tuple.data() + SizeofHeapTupleHeader, tuple.size() - SizeofHeapTupleHeader) == 0;
}

RowPairer::RowPairer(TupleDesc layout) : layout_(layout), rows_(layout, matcher_kilobytes) {}

void RowPairer::for_each_wanted(const Alike& are_alike, const Visitor& visit) {
  struct Twins {
    HeapTuple first;
    int64 first_number;
    std::vector<int64> unpaired = {};  // present rows
    bool were_wanted = false;
  };
  std::vector<Twins> groups;  // with the current hash
  pg::Memory hash_memory;
  rows::RowBuffer first(layout_->natts);
  int64 hash = -1;
  rows_.for_each([&](int64 order, Row row, int64 number) {
    if (std::exchange(hash, order / 2) != order / 2) {
      groups.clear();
      hash_memory.reset();
    }
    auto twins = std::ranges::find_if(groups, [&](const Twins& group) {
      return are_alike({row, number}, {first.deform(*group.first, layout_), group.first_number});
    });
    if (twins == groups.end()) {
      const pg::UseMemory use(hash_memory);
      twins = groups.insert(twins, {rows::form_tuple(layout_, row), number});
    }
    if (order % 2 == 0) {
      twins->unpaired.push_back(number);
      return;
    }
    std::optional<Numbered> present;
    if (!twins->unpaired.empty()) {
      present = {first.row(), twins->unpaired.back()};
      twins->unpaired.pop_back();
    }
    visit({row, number}, present, std::exchange(twins->were_wanted, true));
  });
}

void ValueMatcher::for_each_wanted(const Visitor& visit) {
  using Numbered = RowPairer::Numbered;
  pairer_.for_each_wanted([&](Numbered a, Numbered b) { return same_values(layout_, positions_, a.row, b.row); },
                          [&](Numbered wanted, std::optional<Numbered> present, bool /*is_repeated*/) {
                            visit(wanted.row, wanted.number, present ? std::optional(present->number) : std::nullopt);
                          });
}

void match_by_value(rows::StagedTable& staged, PresentRows& present) {
  std::vector<uint32> wanted;
  std::vector<uint32> unpaired;
  for (uint32 entry = 0; entry < staged.size(); ++entry) {
    if (!staged[entry].has_key && staged[entry].place.exists() != staged.judge(entry).fetched) {
      (staged[entry].place.exists() ? unpaired : wanted).push_back(entry);
    }
  }
  // Suppliers may give different columns, and each set of columns is matched by itself.
  std::map<std::vector<int>, ValueMatcher> matchers;
  rows::MergedRow merged(staged.width());
  MemoryContext lasting_memory = CurrentMemoryContext;
  rows::RowMemory memory;
  for (size_t i = 0; !unpaired.empty() && i < wanted.size(); ++i) {
    memory.next_row();
    staged.merge(wanted[i], merged);
    const pg::UseMemory use(lasting_memory);
    matchers.try_emplace({merged.given.begin(), merged.given.end()}, staged.layout(), merged.given)
        .first->second.add_wanted(merged.row(), wanted[i]);
  }
  for (auto& [positions, matcher] : matchers) {
    std::erase_if(unpaired, [&](uint32 local) { return !staged[local].place.exists(); });
    for (const uint32 local : unpaired) {
      memory.next_row();
      matcher.add_present(present.read(staged[local].place), local);
    }
    matcher.for_each_wanted([&](Row, int64 fetched, std::optional<int64> local) {
      if (local) {
        staged.join(fetched, *local);
      }
    });
  }
}

bool is_leaving(const rows::Entry& entry, const rows::Verdict& verdict) {
  return entry.place.exists() && !verdict.supplied &&
         (verdict.removed || entry.evicted || (entry.locally_owned && !entry.kept));
}

Changes diff(rows::StagedTable& staged, PresentRows& present, int64 below_order) {
  Changes changes;
  rows::MergedRow merged(staged.width());
  rows::RowMemory memory;
  // Most rows that have not changed are told by their bytes, without taking either apart.
  const auto differs = [&](uint32 number) {
    const rows::Place place = staged[number].place;
    if (const std::optional<HeapTupleData> fetched = staged.only_winner();
        fetched && present.is_stored_as(place, *fetched)) {
      return false;
    }
    staged.merge(number, merged, below_order);
    return !merged.given.empty() && !same_values(staged.layout(), merged.given, merged.row(), present.read(place));
  };
  for (uint32 number = 0; number < staged.size(); ++number) {
    memory.next_row();
    pg::progress::count_row(staged.table().oid);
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
  }
  return changes;
}

void merge_with_present(TupleDesc layout, Row old, rows::MergedRow& merged, std::vector<int>& changed) {
  changed.clear();
  std::ranges::copy_if(merged.given, std::back_inserter(changed),
                       [&](int position) { return !same_value(layout, position, old, merged.row()); });
  // An equal value keeps its old datum too, which spares writing it to the TOAST table again.
  for (int position = 0; position < layout->natts; ++position) {
    if (std::ranges::find(changed, position) == changed.end()) {
      merged.copy(position, old);
    }
  }
}

void for_each_final_row(rows::StagedTable& staged, PresentRows& present,
                        const std::function<void(Row, const rows::Verdict&)>& visit) {
  rows::MergedRow merged(staged.width());
  rows::RowMemory memory;
  for (uint32 number = 0; number < staged.size(); ++number) {
    memory.next_row();
    const rows::Entry& entry = staged[number];
    const rows::Verdict verdict = staged.merge(number, merged);
    if (!verdict.supplied && (merged.given.empty() || is_leaving(entry, verdict))) {
      continue;
    }
    if (entry.place.exists() && merged.given.size() < staged.table().columns.size()) {
      const Row old = present.read(entry.place);
      for (int position = 0; position < staged.width(); ++position) {
        if (merged.nulls[position] && std::ranges::count(merged.given, position) == 0) {
          merged.copy(position, old);
        }
      }
    }
    visit(merged.row(), verdict);
  }
}

}  // namespace lu::write
