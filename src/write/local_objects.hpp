// This database's large objects: as the target of a sync or a load, and as the source of a task.
//
// A lock for each object would exhaust the lock table, so one lock stands for all, until the transaction ends. Calls
// that only rely on objects share it. Those that write any take turns. One that removes any waits for all the others,
// whose rows it could not see yet.
#pragma once

#include "rows/large_objects.hpp"

namespace lu::write {

class LocalTarget;
struct Changes;

// Each object with a table that names it, or with zero.
using NamedObjects = std::map<Oid, Oid>;

// `since` was taken before the source's snapshot. An object that another transaction has written since then may be
// newer than the source's, and is a concurrent change. Without it, the call waits for its turn before it looks.
// The owners of `tables` may have copies that no table is known to name.
void copy_objects_here(rows::ObjectSource& source, const std::string& server, const NamedObjects& named, Snapshot since,
                       std::span<const Oid> tables = {});

// For copies that this role made before it knew their tables: gives them to the tables' owners, where it may.
void hand_over_copies(const std::string& server, const NamedObjects& named);

// Adds the OIDs that the table's rows have in these columns, which are among its object_columns().
void add_stored_oids(const TableDef& table, const Columns& columns, std::vector<Oid>& oids);

// Removes those of the objects that are copies, and that no column of any table names any more.
void remove_unnamed_copies(std::vector<Oid> oids);

// The same for those that rows named before these changes, which have been written. In released_objects.cpp.
void remove_released_objects(LocalTarget& target, std::span<const Changes> changes);

// The objects that were copied from this server.
std::vector<Oid> copies_from(const std::string& server);

// For a clone, whose objects have the source's comments. Takes the mark off the copies from this server, lets
// `describe` alter them, and notes elsewhere that they are copies.
void unmark_copies(const std::string& server, const std::function<void(const std::set<Oid>&)>& describe);

// The objects as this snapshot sees them. It must be destroyed in the subtransaction that made it.
std::shared_ptr<rows::ObjectSource> stored_objects(Snapshot snapshot);

}  // namespace lu::write
