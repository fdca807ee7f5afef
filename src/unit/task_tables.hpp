// What tasks remember about a unit. Like its instance table, these are ordinary tables of the unit's owner, so that
// other roles cannot read them and the owner's pg_dump can. They are made on first use, and go with the instance table.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

struct TaskTables {
  // Runs a statement on the tables, as their owner.
  std::vector<pg::Row> query(const std::string& sql, const pg::Row& parameters = {}) const;  // NOLINT(*-nodiscard)

  Oid owner = InvalidOid;
  // The tables' names, as SQL.
  std::string placements;  // what was loaded into each environment, and who holds it
  std::string versions;
  std::string history;
};

// The text of each row's first value.
Names first_texts(const std::vector<pg::Row>& rows);

std::optional<TaskTables> find_task_tables(const std::string& unit);
// Of the units whose versions may hold rows of one of these tables.
std::vector<TaskTables> task_tables_with_versions_of(const std::vector<Oid>& tables);
TaskTables make_task_tables(const std::string& unit);
// Call it before rows of these tables go into a version.
void note_versioned_tables(const std::string& unit, const std::vector<Oid>& tables);

}  // namespace lu::unit
