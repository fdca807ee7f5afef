// The table that lists a unit's stored instances. It is an ordinary table of the unit's owner, so that other roles
// cannot read the ids and the owner's pg_dump can.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

// Its columns, by position.
enum InstanceColumn : int {
  instance_id,            // of the root's id type and collation
  instance_stored,        // false marks a root row that a sync wrote only as a referenced row
  instance_synced_at,     // timestamptz; infinity for a generated instance
  instance_revision,      // bigint: the unit's, at that sync; its complement once a load has replaced the rows
  instance_lagging,       // integer[]: the ids of the populations that did not run then, or NULL
  instance_lagging_since  // timestamptz[]: when each of them last ran, or -infinity
};

// Makes it in schema lu, with the primary key (id, stored). It goes with the extension.
Oid create_instance_table(const Unit& unit, const Column& id_column);

// Follows a change of the id column's type or collation.
void retype_instance_table(const Unit& unit, const Column& id_column);

void drop_instance_table(const Unit& unit);

// Calls `receive` with the id as text, the time and the revision of each stored instance that the statement can see.
void scan_stored_instances(Oid table, const std::function<void(const pg::Row&)>& receive);

}  // namespace lu::unit
