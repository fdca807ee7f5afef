#include "write/local_keys.hpp"

#include "catalog/tables.hpp"
#include "write/rights.hpp"

namespace lu::write {
namespace {

constexpr int max_join_kilobytes = 64 * 1024;

std::optional<TableDef> read_unless_whole(const KeyEnd& end, Oid declared_on, LOCKMODE lock) {
  if (end.is_whole) {
    return std::nullopt;
  }
  pg::call(LockRelationOid, declared_on, lock);
  return catalog::read_table(declared_on);
}

}  // namespace

OpenEnd::OpenEnd(std::span<const TableDef> tables, const Reference& reference, bool is_parent, LOCKMODE lock)
    : own_table(is_parent ? read_unless_whole(reference.parent, reference.key.parent, lock)
                          : read_unless_whole(reference.child, reference.key.child, lock)),
      local(own_table ? *own_table : tables[(is_parent ? reference.parent : reference.child).table]),
      columns(reference.compared_columns(local.table(), is_parent, stand_ins)) {}

OpenEnd LocalKeyFinder::open(size_t reference, bool is_parent) const {
  return {tables_, references_.all[reference], is_parent, seen_ == nullptr ? AccessShareLock : RowShareLock};
}

void LocalKeyFinder::look_up(std::span<KeyLookup> lookups) {
  // A child that was committed after a repeatable-read snapshot counts too. Later ones wait for our locks.
  const pg::HeldSnapshot latest = pg::HeldSnapshot::latest();
  for (KeyLookup& lookup : lookups) {
    if (lookup.purpose == KeyLookup::Purpose::children) {
      find_children(lookup, latest.get());
    } else if (lookup.purpose == KeyLookup::Purpose::parents && seen_ != nullptr) {
      lock_parents(lookup);
    } else {
      open(lookup.reference, true)
          .scan(lookup.keys, lookup.open_keys(), latest.get(),
                [&](rows::Place, rows::Row, uint32 key) { lookup.found[key] = true; });
    }
  }
}

void LocalKeyFinder::find_children(KeyLookup& lookup, Snapshot snapshot) const {
  const OpenEnd child = open(lookup.reference, false);
  const TableDef& table = child.local.table();
  const bool may_show = Rights(table).may_read();
  RowReader now(child.local, snapshot);
  uint32 first = rows::absent;
  child.scan(lookup.keys, lookup.open_keys(), snapshot, [&](rows::Place place, rows::Row row, uint32 key) {
    if (may_be_orphan(lookup.reference, place, row)) {
      return;
    }
    lookup.found[key] = true;
    if (key >= first) {
      return;
    }
    // It came after the sync looked, so the row that it references has not been read again.
    if (seen_ != nullptr && now.try_read(place) && !now.was_written_by_this_transaction(place) &&
        !RowReader(child.local, seen_).try_read(place)) {
      throw concurrent_change(table);
    }
    first = key;
    lookup.holder = may_show ? rows::describe_row(table, row) : "";
  });
}

void LocalKeyFinder::lock_parents(KeyLookup& lookup) const {
  if (lookup.open_keys().empty()) {
    return;
  }
  const OpenEnd parent = open(lookup.reference, true);
  const pg::HeldSnapshot current = pg::HeldSnapshot::of_statement();
  RowReader locker(parent.local, current.get());
  parent.scan(lookup.keys, lookup.open_keys(), current.get(), [&](rows::Place place, rows::Row, uint32 key) {
    locker.lock(place, LockTupleKeyShare);
    lookup.found[key] = true;
  });
  // If one was here when the sync looked, and the sync left it alone, another transaction has taken it away.
  parent.scan(lookup.keys, lookup.open_keys(), seen_, [&](rows::Place place, rows::Row, uint32) {
    if (locker.was_changed_by_another_transaction(place)) {
      throw concurrent_change(parent.local.table());
    }
  });
}

// The server's own join is a query, so it would miss the rows that forced row security hides from a table's owner. It
// also returns false, without checking, when it lacks rights.
void LocalKeyFinder::join(size_t reference, const RowVisitor& otherwise) {
  Assert(seen_ == nullptr);  // it locks no row
  const pg::ScratchMemory memory;
  const ForeignKey& key = references_.all[reference].key;
  const OpenEnd child = open(reference, false);
  const OpenEnd parent = open(reference, true);
  if (Rights(child.local.table()).may_read() && Rights(parent.local.table()).may_read()) {
    const std::string line = cat("checking foreign key ", in_quotes(key.name), " from table ", key.child_table.label,
                                 " to table ", key.parent_table.label, " after the load");
    const pg::ErrorContext context(line);
    pg::LocalSettings settings;
    settings.set("maintenance_work_mem", cat(std::min(maintenance_work_mem, max_join_kilobytes)));
    settings.set("jit", "off");
    Trigger trigger{};
    trigger.tgname = const_cast<char*>(key.name.c_str());
    trigger.tgconstrrelid = key.parent;
    trigger.tgconstraint = key.oid;
    if (pg::call(RI_Initial_Check, &trigger, child.local.relation(), parent.local.relation())) {
      return;
    }
  }
  const pg::HeldSnapshot latest = pg::HeldSnapshot::latest();
  RowReader(child.local, latest.get()).scan_all([&](rows::Place, rows::Row row, uint32) {
    otherwise(child.columns, row);
  });
}

}  // namespace lu::write
