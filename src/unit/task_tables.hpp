// What tasks remember about a unit. Like its instance table, these are ordinary tables of the unit's owner, so that
// other roles cannot read them and the owner's pg_dump can. They are made on first use, and go with the instance table.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

struct TaskTables {
  // Runs a statement on the tables, as their owner.
  std::vector<pg::Row> query(const std::string& sql, const pg::Row& parameters = {}) const;  // NOLINT(*-nodiscard)

  std::string unit;
  Oid owner = InvalidOid;
  // The tables' names, as SQL.
  std::string placements;  // what was loaded into each environment, and who holds it
  std::string versions;
  std::string history;
  std::string deliveries;  // which rows tasks have put there. Empty until a task has run since version 0.1.0.
  std::string copies;      // the entities that are there under new ids. Likewise.
};

// The condition that a row of a placements table is reserved. A dropped role holds nothing.
inline constexpr std::string_view is_held_sql =
    "(expires_at > clock_timestamp() AND holder::oid IN (SELECT oid FROM pg_roles))";

// The text of each row's first value.
Names first_texts(const std::vector<pg::Row>& rows);

std::optional<TaskTables> find_task_tables(const std::string& unit);
// Of the units whose versions may hold rows of one of these tables.
std::vector<TaskTables> task_tables_with_versions_of(const std::vector<Oid>& tables);
// Of the units that have an environment in the same database as this unit's, which has `identity` now.
std::vector<TaskTables> task_tables_sharing(const std::string& unit, const std::string& environment,
                                            const std::string& identity);
TaskTables make_task_tables(const std::string& unit);
// Call it before rows of these tables go into a version.
void note_versioned_tables(const std::string& unit, const std::vector<Oid>& tables);
// After a restore, the OID of a dropped table could name another.
void forget_deliveries_of_dropped_tables(const std::string& unit);

}  // namespace lu::unit
