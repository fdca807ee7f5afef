// Answers the key checks from this database's tables, after the call has written them.
//
// A load holds a lock on one end of each key, which keeps other transactions from breaking it. A sync holds none, so it
// locks the parent rows that it needs, as the key's trigger would.
#pragma once

#include "write/key_checks.hpp"
#include "write/row_reader.hpp"

namespace lu::write {

// The table that one end of a foreign key is declared on, open and locked. It may be a partition, or outside the call.
struct OpenEnd {
  OpenEnd(std::span<const TableDef> tables, const Reference& reference, bool is_parent, LOCKMODE lock);

  void scan(const rows::KeySet& keys, std::span<const uint32> numbers, Snapshot snapshot,
            const RowReader::Visitor& visit) const {
    RowReader(local, snapshot).scan_some(columns, keys, numbers, visit);
  }

  std::optional<TableDef> own_table;
  LocalTable local;
  StandIns stand_ins;
  Columns columns;
};

class LocalKeyFinder : public KeyFinder {
 public:
  // `seen` is the snapshot with which a sync looked at the tables, and null for a load.
  LocalKeyFinder(std::span<const TableDef> tables, const References& references, Snapshot seen)
      : tables_(tables), references_(references), seen_(seen) {}

  void look_up(std::span<KeyLookup> lookups) override;
  void join(size_t reference, const RowVisitor& otherwise) override;

 protected:
  // Whether a row of the reference's child may stay without its parent.
  [[nodiscard]] virtual bool may_be_orphan(size_t /*reference*/, rows::Place /*place*/, rows::Row /*row*/) const {
    return false;
  }

 private:
  [[nodiscard]] OpenEnd open(size_t reference, bool is_parent) const;
  void find_children(KeyLookup& lookup, Snapshot snapshot) const;
  void lock_parents(KeyLookup& lookup) const;

  std::span<const TableDef> tables_;
  const References& references_;
  Snapshot seen_;
};

}  // namespace lu::write
