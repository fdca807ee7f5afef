// The stored definitions of units and skipped columns.
#pragma once

#include "pg/base.hpp"
#include "plan/definition.hpp"

namespace lu::catalog {

// Reading, in units.cpp.

// The latest committed definition with this transaction's own edits, at any isolation level. An unknown name is an
// error.
Unit read_unit(std::string_view name);

// A column without a setting of its own has that of the nearest table that it inherits from.
std::vector<SkippedColumn> read_skipped_columns(std::span<const Oid> tables);

// The units that add rows to one of these tables, and whose owner may insert into it.
Names units_filling(std::span<const Oid> tables);

Names unit_names();
// The names, sorted, of the units that mention one of these tables, or this server.
Names units_using_tables(const std::vector<Oid>& tables);
Names units_using_server(const std::string& server);

// Every edit of a definition or a skipped column sends a relcache invalidation for this table.
Oid definitions_table();

// These refuse (42501) a current role that may not run, or may not change, the unit.
void check_may_run(const Unit& unit);
void check_may_change(const Unit& unit);

// Zero if the unit does not exist, or the current role may not run it.
Oid visible_instance_table(const std::string& unit);

// A unit's id columns as users give and see them: the name of the only one, or else the text of an array.
std::string id_columns_text(const Names& columns);
Names parse_id_columns(const std::string& text);

// The words for Mode and SyncMethod, by position.
inline const std::vector<std::string_view> mode_names{"upsert", "insert", "update", "delete"};
inline const std::vector<std::string_view> sync_method_names{"interval", "none", "decision"};

struct Definition {
  Unit unit;
  int last_population_id = 0;
  std::set<plan::Link> discovered;  // canonical

  bool operator==(const Definition&) const = default;
};

// Acts as the owner of the extension's tables, with a safe search_path. No user's SQL may run meanwhile.
class AsExtensionOwner {
 public:
  AsExtensionOwner();

 private:
  pg::RunAs run_as_;
};

// The real name of a unit, from its name as people type it. An unknown name is an error.
std::string unit_name(std::string_view given);

// As it is stored by now, with any tables that no longer exist.
std::optional<Definition> read_definition(const std::string& name);

// Takes out what hangs on tables that no longer exist. The event trigger never waits, so it may have left some.
void forget_dropped_tables(Definition& definition);

// For populations that the user did not drop, so that discovery may make them again.
void forget_links_of_lost_populations(const Unit& before, Definition& definition);

// Whether its root table and its instance table exist. If not, check_is_intact() says to drop it.
bool is_intact(const Unit& unit);
void check_is_intact(const Unit& unit);

// Writing, in definitions.cpp.

// Locks a unit against other edits, and then reads it. Nothing if it has gone.
std::optional<Definition> lock_definition(const std::string& name);

// Stores a unit that has no populations yet. A name that is taken is an error.
void insert_definition(const Definition& definition);
// These need the unit's lock.
void save_definition(const Definition& stored, const Definition& edited);
void delete_definition(const std::string& name);

// Runs a statement that changes a definition, and has all sessions read the definitions again.
void write_definition(const std::string& sql, const pg::Row& parameters);

void save_skipped_column(const SkippedColumn& column);
void delete_skipped_column(Oid table, const std::string& column);

}  // namespace lu::catalog
