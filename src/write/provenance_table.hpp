// The table lu.provenance, read and written below SQL: no role has a right to it, and a sync cannot afford a plan.
//
// Notes are only inserted and deleted, and never waited for, so the record makes no call wait for another.
#pragma once

#include "write/row_versions.hpp"

namespace lu::write {

// Tells the row versions and the files that are newer than a note.
struct NoteTime {
  [[nodiscard]] bool precedes(Moment written_at) const { return written_at >= next_transaction; }

  Moment next_transaction;  // the highest there is, if transaction ids say nothing about the note
  Oid next_oid;
};

class ProvenanceTable : NonCopyable {
 public:
  enum class Kind : char { synced = 's', loaded = 'l', contents = 'c', rewritten = 'r' };

  struct Note {
    int64 lowest;
    int64 highest;
    std::string_view ranges;  // valid while the note is visited
    NoteTime time;
    ItemPointerData tid;
  };

  // Until the extension has been updated there is no such table, and so nothing is noted.
  ProvenanceTable(Oid target, Kind kind);
  ~ProvenanceTable();

  // Visits the notes that overlap these fingerprints, until the visitor returns false.
  void scan(Snapshot snapshot, const std::function<bool(const Note&)>& visit, int64 lowest = INT64_MIN,
            int64 highest = INT64_MAX) const;
  [[nodiscard]] bool is_empty(Snapshot snapshot) const;
  void insert(int64 lowest, int64 highest, std::string_view ranges = {});
  // False if another transaction, or this one, was first.
  bool remove(ItemPointerData tid);
  void clear();

 private:
  Oid target_;
  Kind kind_;
  Relation table_ = nullptr;
  Oid index_;
  CatalogIndexState open_indexes_ = nullptr;
  Oid next_oid_ = InvalidOid;
  bool has_changed_ = false;
};

}  // namespace lu::write
