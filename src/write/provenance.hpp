// The record of which local rows a sync or a load brought. Any other row may have been made here.
//
// It names a row by a fingerprint of its key, so it outlasts updates, renames, a dump and the unit. A row that was
// inserted after its record was written is another row, whatever its key. An update hides when that was, and then only
// a TRUNCATE gives such a row away. Wherever else the record cannot tell, it says that nobody brought the row, which
// keeps the row.
//
// The rows that a stored instance owns need no record while it does, so a sync notes only the others, and its roots.
#pragma once

#include "rows/staged_table.hpp"
#include "write/row_versions.hpp"

namespace lu::write {

// In fingerprint.cpp.

// An integer key is its own fingerprint. Other keys are hashed, and so are all values of a row that has no key.
class Fingerprints {
 public:
  explicit Fingerprints(const LocalTable& table);

  [[nodiscard]] int64 of(rows::Row row) const;
  [[nodiscard]] bool has_key(rows::Row row) const;
  // How many leading columns hold the key.
  [[nodiscard]] int key_width() const;
  // The keys with these fingerprints, if every row's can be told from its fingerprint.
  [[nodiscard]] std::optional<rows::KeySet> keys_of(std::span<const int64> fingerprints) const;
  [[nodiscard]] const Columns& key() const { return key_; }

 private:
  [[nodiscard]] uint64 hash(const Columns& columns, rows::Row row) const;

  TupleDesc layout_;
  Columns key_;
  Columns values_;
  bool is_integer_;
  uint64 offset_ = 0;  // differs for each column, so that a new primary key does not inherit the old one's record
};

// In provenance.cpp.

struct Provenance {
  bool is_synced = false;
  bool is_loaded = false;
  bool is_remade = false;     // a sync brought an earlier row with its key
  bool is_unchanged = false;  // since it was noted
};

// By place.
std::vector<Provenance> read_provenance(const LocalTable& table, Snapshot snapshot,
                                        std::span<const rows::Place> places);

// Visits the rows that a sync is noted to have brought, and drops the notes whose rows have gone.
void scan_synced_rows(const LocalTable& table, Snapshot snapshot, const RowReader::Visitor& visit);

// Call it after the rows have been written.
void note_synced_rows(Oid table, std::span<const int64> fingerprints);
// `snapshot` still sees the rows.
void forget_synced_rows(const LocalTable& table, Snapshot snapshot, std::span<const rows::Place> places);

// Notes rows that a sync has just updated, in place of any earlier notes. `snapshot` sees them as they were.
void renew_synced_rows(const LocalTable& table, Snapshot snapshot, rows::StagedTable& staged,
                       std::span<const uint32> entries);

struct LoadedRanges {
  int64 lowest = 0;
  int64 highest = 0;
  std::string bytes;
};

void note_loaded_ranges(Oid table, std::span<const LoadedRanges> notes);

// Notes the keys that a load gives a table, as ranges, in bounded memory.
class LoadedKeys {
 public:
  using Store = std::function<void(Oid table, std::span<const LoadedRanges> notes)>;

  // A process that may not write the notes has a `store` that hands them to one that may.
  explicit LoadedKeys(const LocalTable& table, Store store = note_loaded_ranges)
      : table_(table.table().oid), fingerprints_(table), store_(std::move(store)) {}

  [[nodiscard]] int key_width() const { return fingerprints_.key_width(); }
  void add(rows::Row row);
  // Call it once the rows are written. `were_written_late` says that a later subtransaction has done that.
  void finish(bool were_written_late);

 private:
  void flush();

  Oid table_;
  Fingerprints fingerprints_;
  Store store_;
  std::vector<std::pair<int64, int64>> ranges_;
  bool has_flushed_ = false;
};

enum class Forget : bool { loads, all };
void forget_provenance(Oid table, Forget what);

// Before ALTER TABLE rewrites a table: drops the notes from before a TRUNCATE, which new rows could not be told from.
void forget_truncated_rows(Oid table);

// Says that this transaction inserts the rows of a table, or of one of its partitions, anew.
void follow_rewrite(Oid table);
// No row shows any longer when it was written, if that was at this moment or before.
Moment last_rewrite(Oid table, Snapshot snapshot);

// Whether any row has been written or deleted since note_contents(). Each reads the whole table.
enum class NewRows : bool { ignore, count };
void note_contents(const LocalTable& table);
bool has_other_contents(const LocalTable& table, NewRows new_rows);

}  // namespace lu::write
