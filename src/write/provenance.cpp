#include "write/provenance.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "write/diff.hpp"
#include "write/provenance_table.hpp"

namespace lu::write {
namespace {

using Kind = ProvenanceTable::Kind;
using Note = ProvenanceTable::Note;
using rows::Place;
using Range = std::pair<int64, int64>;

constexpr size_t max_waiting_ranges = size_t{1} << 16U;
constexpr size_t bytes_per_note = 1900;  // so that it is neither compressed nor stored out of line
constexpr unsigned bits_per_digit = 7;
constexpr uint64 more_digits = 1U << bits_per_digit;

// Ranges are written as the distances between their bounds, in as few bytes as each takes.
void append_distance(std::string& bytes, int64 from, int64 to) {
  uint64 distance = static_cast<uint64>(to) - static_cast<uint64>(from);
  for (; distance >= more_digits; distance >>= bits_per_digit) {
    bytes += static_cast<char>(distance | more_digits);
  }
  bytes += static_cast<char>(distance);
}

int64 take_bound(std::string_view& bytes, int64 from) {
  uint64 bound = from;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += bits_per_digit) {
    const uint64 digit = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    bound += digit % more_digits << shift;
    if (digit < more_digits) {
      break;
    }
  }
  return static_cast<int64>(bound);
}

struct Sought {
  int64 fingerprint;
  RowVersion version;
  Relation leaf;
  size_t number;
};

Sought sought_at(const LocalTable& table, Place place, int64 fingerprint, size_t number) {
  return {fingerprint, version_at(table, place), table.leaves()[place.leaf].relation, number};
}

// Whether a row with the note's fingerprint is the one that was noted.
bool is_noted_row(const Sought& row, const NoteTime& time, Truncations& truncations) {
  return !time.precedes(row.version.written_at) ||
         (row.version.is_update && !truncations.may_have_happened(row.leaf, time.next_oid, time.next_transaction));
}

std::vector<Sought> sorted_fingerprints(const LocalTable& table, Snapshot snapshot, std::span<const Place> places) {
  const Fingerprints fingerprints(table);
  RowReader reader(table, snapshot);
  std::vector<Sought> sought;
  rows::RowMemory memory;
  for (const Place place : places) {
    memory.next_row();
    sought.push_back(sought_at(table, place, fingerprints.of(reader.read(place)), sought.size()));
  }
  std::ranges::stable_sort(sought, {}, &Sought::fingerprint);
  return sought;
}

// Equal rows without a key have a note each, so `take` gets each note for one row only, unless it returns false.
void match_synced(const ProvenanceTable& notes, Snapshot snapshot, std::span<const Sought> sought,
                  const std::function<bool(const Sought&, const Note&)>& take,
                  const std::function<void(const Sought&)>& visit_remade = nullptr) {
  Truncations truncations(snapshot);
  for (auto first = sought.begin(); first != sought.end();) {
    const int64 fingerprint = first->fingerprint;
    const auto end = std::ranges::upper_bound(sought, fingerprint, {}, &Sought::fingerprint);
    std::vector<Sought> open(first, end);
    const auto match = [&](const Note& note) {
      const auto row =
          std::ranges::find_if(open, [&](const Sought& own) { return is_noted_row(own, note.time, truncations); });
      if (row == open.end() && visit_remade) {
        visit_remade(open.front());
      } else if (row != open.end() && take(*row, note)) {
        *row = open.back();
        open.pop_back();
      }
      return !open.empty();
    };
    notes.scan(snapshot, match, fingerprint, fingerprint);
    first = end;
  }
}

void match_loaded(const ProvenanceTable& notes, Snapshot snapshot, std::span<const Sought> sought,
                  std::vector<Provenance>& found) {
  Truncations truncations(snapshot);
  const auto match = [&](const Note& note) {
    auto row = std::ranges::lower_bound(sought, note.lowest, {}, &Sought::fingerprint);
    std::string_view bytes = note.ranges;
    for (int64 last = note.lowest; !bytes.empty() && row != sought.end() && row->fingerprint <= note.highest;) {
      const int64 first = take_bound(bytes, last);
      last = take_bound(bytes, first);
      row = std::ranges::lower_bound(row, sought.end(), first, {}, &Sought::fingerprint);
      for (; row != sought.end() && row->fingerprint <= last; ++row) {
        Provenance& own = found[row->number];
        own.is_loaded = own.is_loaded || is_noted_row(*row, note.time, truncations);
        own.is_unchanged = own.is_unchanged || !note.time.precedes(row->version.written_at);
      }
    }
    return true;
  };
  notes.scan(snapshot, match, sought.front().fingerprint, sought.back().fingerprint);
}

// Every write gives a row another transaction id, and freezing leaves the old one in place.
int64 sum_of_writers(const LocalTable& table, const NoteTime* until = nullptr) {
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  uint64 sum = 0;
  for (const LocalTable::Leaf& leaf : table.leaves()) {
    scan_writers(leaf.relation, snapshot.get(), [&](Moment writer) {
      sum +=
          until != nullptr && until->precedes(writer) ? 0 : hash_bytes_uint32_extended(static_cast<uint32>(writer), 0);
      return true;
    });
  }
  return static_cast<int64>(sum);
}

void renew_notes(Oid table, Kind kind) {
  ProvenanceTable notes(table, kind);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  MemoryContext lasting_memory = CurrentMemoryContext;
  notes.scan(snapshot.get(), [&](const Note& note) {
    const pg::UseMemory use(lasting_memory);
    if (notes.remove(note.tid)) {
      notes.insert(note.lowest, note.highest, note.ranges);
    }
    return true;
  });
}

}  // namespace

std::vector<Provenance> read_provenance(const LocalTable& table, Snapshot snapshot, std::span<const Place> places) {
  std::vector<Provenance> found(places.size());
  if (places.empty()) {
    return found;
  }
  const std::vector<Sought> sought = sorted_fingerprints(table, snapshot, places);
  if (const ProvenanceTable notes(table.table().oid, Kind::synced); !notes.is_empty(snapshot)) {
    match_synced(
        notes, snapshot, sought,
        [&](const Sought& row, const Note& note) {
          found[row.number].is_unchanged = !note.time.precedes(row.version.written_at);
          return found[row.number].is_synced = true;
        },
        [&](const Sought& row) { found[row.number].is_remade = true; });
  }
  match_loaded(ProvenanceTable(table.table().oid, Kind::loaded), snapshot, sought, found);
  return found;
}

void scan_synced_rows(const LocalTable& table, Snapshot snapshot, const RowReader::Visitor& visit) {
  ProvenanceTable notes(table.table().oid, Kind::synced);
  std::unordered_multimap<int64, std::pair<NoteTime, ItemPointerData>> unmatched;
  std::vector<int64> noted;
  notes.scan(snapshot, [&](const Note& note) {
    unmatched.emplace(note.lowest, std::pair(note.time, note.tid));
    noted.push_back(note.lowest);
    return true;
  });
  if (noted.empty()) {
    return;
  }
  const Fingerprints fingerprints(table);
  Truncations truncations(snapshot);
  const auto match = [&](Place place, rows::Row row, uint32 key) {
    const int64 fingerprint = fingerprints.of(row);
    for (auto note = unmatched.find(fingerprint); note != unmatched.end() && note->first == fingerprint; ++note) {
      if (is_noted_row(sought_at(table, place, fingerprint, 0), note->second.first, truncations)) {
        unmatched.erase(note);
        visit(place, row, key);
        return;
      }
    }
  };
  RowReader reader(table, snapshot);
  if (const std::optional<rows::KeySet> keys = fingerprints.keys_of(noted)) {
    reader.scan(fingerprints.key(), *keys, match);
  } else {
    reader.scan_all(match);
  }
  for (const auto& [fingerprint, note] : unmatched) {
    pg::check_for_interrupts();
    notes.remove(note.second);
  }
}

void note_synced_rows(Oid table, std::span<const int64> fingerprints) {
  if (fingerprints.empty()) {
    return;
  }
  ProvenanceTable notes(table, Kind::synced);
  for (const int64 fingerprint : fingerprints) {
    pg::check_for_interrupts();
    notes.insert(fingerprint, fingerprint);
  }
}

void forget_synced_rows(const LocalTable& table, Snapshot snapshot, std::span<const Place> places) {
  if (places.empty()) {
    return;
  }
  if (ProvenanceTable notes(table.table().oid, Kind::synced); !notes.is_empty(snapshot)) {
    match_synced(notes, snapshot, sorted_fingerprints(table, snapshot, places),
                 [&](const Sought&, const Note& note) { return notes.remove(note.tid); });
  }
}

// An update changes the fingerprint if it gives the key another spelling, such as 'A' for 'a' or 1.0 for 1.
void renew_synced_rows(const LocalTable& table, Snapshot snapshot, rows::StagedTable& staged,
                       std::span<const uint32> entries) {
  if (entries.empty()) {
    return;
  }
  const Fingerprints fingerprints(table);
  RowReader reader(table, snapshot);
  rows::MergedRow merged(staged.width());
  std::vector<int> changed;
  std::vector<Place> places;
  std::vector<int64> renewed;
  for (rows::RowMemory memory; const uint32 entry : entries) {
    memory.next_row();
    places.push_back(staged[entry].place);
    staged.merge(entry, merged);
    merge_with_present(table.layout(), reader.read(places.back()), merged, changed);
    renewed.push_back(fingerprints.of(merged.row()));
  }
  forget_synced_rows(table, snapshot, places);
  note_synced_rows(table.table().oid, renewed);
}

void note_loaded_ranges(Oid table, std::span<const LoadedRanges> notes) {
  ProvenanceTable stored(table, Kind::loaded);
  for (const LoadedRanges& note : notes) {
    stored.insert(note.lowest, note.highest, note.bytes);
  }
}

void LoadedKeys::add(rows::Row row) {
  if (!fingerprints_.has_key(row)) {
    return;
  }
  const int64 fingerprint = fingerprints_.of(row);
  if (!ranges_.empty() && fingerprint != INT64_MIN && ranges_.back().second == fingerprint - 1) {
    ranges_.back().second = fingerprint;
    return;
  }
  if (ranges_.size() == max_waiting_ranges) {
    flush();
  }
  ranges_.emplace_back(fingerprint, fingerprint);
}

void LoadedKeys::finish(bool were_written_late) {
  if (were_written_late && has_flushed_) {
    renew_notes(table_, Kind::loaded);
  }
  flush();
}

void LoadedKeys::flush() {
  has_flushed_ = true;
  std::ranges::sort(ranges_, {}, &Range::first);
  std::vector<LoadedRanges> notes;
  for (auto range = ranges_.begin(); range != ranges_.end();) {
    const int64 lowest = range->first;
    int64 last = lowest;
    std::string bytes;
    while (range != ranges_.end() && bytes.size() < bytes_per_note) {
      auto [first, end] = *range++;
      for (; range != ranges_.end() && (range->first <= end || range->first - 1 == end); ++range) {
        end = std::max(end, range->second);
      }
      append_distance(bytes, last, first);
      append_distance(bytes, first, end);
      last = end;
    }
    notes.push_back({lowest, last, std::move(bytes)});
  }
  store_(table_, notes);
  ranges_.clear();
}

void forget_provenance(Oid table, Forget what) {
  ProvenanceTable(table, Kind::loaded).clear();
  if (what == Forget::all) {
    ProvenanceTable(table, Kind::contents).clear();
    ProvenanceTable(table, Kind::rewritten).clear();
    ProvenanceTable(table, Kind::synced).clear();
  }
}

// A partition has no notes of its own, so those of its rows stay.
void forget_truncated_rows(Oid table) {
  Relation relation = pg::call(table_open, table, NoLock);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  Truncations truncations(snapshot.get());
  for (const Kind kind : {Kind::synced, Kind::loaded}) {
    ProvenanceTable notes(table, kind);
    notes.scan(snapshot.get(), [&](const Note& note) {
      if (truncations.may_have_happened(relation, note.time.next_oid, note.time.next_transaction)) {
        notes.remove(note.tid);
      }
      return true;
    });
  }
  pg::call(table_close, relation, NoLock);
}

void follow_rewrite(Oid table) {
  const Oid root = catalog::partition_root(table);
  renew_notes(root, Kind::synced);
  renew_notes(root, Kind::loaded);
  // A table of definitions cannot be read while it is being rewritten itself.
  const bool is_ours = catalog::table_in_our_schema(pg::call(get_rel_name, root)) == root;
  if (!is_ours && catalog::has_current_schema() && !catalog::units_filling({&root, 1}).empty()) {
    ProvenanceTable notes(root, Kind::rewritten);
    notes.clear();
    notes.insert(0, 0);
  }
}

Moment last_rewrite(Oid table, Snapshot snapshot) {
  Moment last = long_ago;
  ProvenanceTable(table, Kind::rewritten).scan(snapshot, [&](const Note& note) {
    if (note.time.next_transaction != INT64_MAX) {
      last = std::max(last, note.time.next_transaction - 1);
    }
    return true;
  });
  return last;
}

void note_contents(const LocalTable& table) {
  ProvenanceTable notes(table.table().oid, Kind::contents);
  notes.clear();
  const int64 sum = sum_of_writers(table);
  notes.insert(sum, sum);
}

// An update or a delete takes a row out of the sum even if the newer rows are left out.
bool has_other_contents(const LocalTable& table, NewRows new_rows) {
  bool differs = false;
  ProvenanceTable(table.table().oid, Kind::contents).scan(pg::HeldSnapshot::latest().get(), [&](const Note& note) {
    differs = note.lowest != sum_of_writers(table, new_rows == NewRows::ignore ? &note.time : nullptr);
    return false;
  });
  return differs;
}

}  // namespace lu::write
