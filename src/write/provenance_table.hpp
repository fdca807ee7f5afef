// The table lu.provenance, read and written below SQL: no role has a right to it, and a sync cannot afford a plan.
//
// Notes are only inserted and deleted, and never waited for, so the record makes no call wait for another.
#pragma once

#include "pg/base.hpp"

namespace lu::write {

// Tells the row versions that are newer than a note.
class NoteTime {
 public:
  NoteTime(int64 next_transaction, TransactionId writer);

  [[nodiscard]] bool precedes(TransactionId row_writer) const;

 private:
  TransactionId first_;
  uint32 count_ = 0;  // of the transactions since, or zero if their ids say nothing
};

class ProvenanceTable : NonCopyable {
 public:
  enum class Kind : char { synced = 's', loaded = 'l', contents = 'c' };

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
  Oid index_ = InvalidOid;
  CatalogIndexState open_indexes_ = nullptr;
  bool has_changed_ = false;
};

}  // namespace lu::write
