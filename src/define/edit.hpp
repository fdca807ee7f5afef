// What the edits of a definition share.
#pragma once

#include "catalog/definitions.hpp"
#include "source/source.hpp"

namespace lu::define {

// In edit.cpp.

// The tables that one edit looks at, each locked and read once.
class LockedTables {
 public:
  const TableDef& operator[](Oid table);
  // One query for all is much quicker than one for each.
  void read(std::vector<Oid> tables);

 private:
  std::map<Oid, TableDef> tables_;
};

// A definition while it is being changed.
struct Edit : catalog::Definition {
  LockedTables tables = {};
};

using Change = std::function<void(Edit&)>;

// Checks that the current role may change the unit, waits for other edits of it, and reads it as they left it.
catalog::Definition lock_for_edit(std::string_view unit);

// Runs `change` as the unit's owner under its search_path, and stores what it leaves.
Unit edit_unit(std::string_view unit, const Change& change);

// The column, and the generated columns that change with it.
Names with_computed_columns(Oid table, const std::string& column);

// The settings that were given.
struct FreshnessChange {
  bool clears_method = false;
  bool clears_decision = false;
  std::optional<SyncMethod> method;
  std::optional<std::int64_t> max_age_us;
  std::optional<std::string> decision;

  // Whether to go back to the default first.
  [[nodiscard]] bool clears(const Freshness& current) const {
    return clears_method || (clears_decision && current.method == SyncMethod::decision);
  }
  [[nodiscard]] bool is_empty() const { return !method && !max_age_us && !decision; }
};

// `subject` names the unit or the population in an error.
Freshness changed_freshness(const Freshness& current, const FreshnessChange& change, std::string_view subject);

// In source_checks.cpp.

// The real name of a server that the current role may read from.
std::string checked_source(std::string_view given);

// What each population reads, as it is now, with one request to each source.
source::TableDefs describe_populations(const Unit& unit, const std::vector<Population>& populations,
                                       LockedTables& tables);

// Refuses a population that its source cannot serve.
void check_on_sources(const Unit& unit, const std::vector<Population>& populations, LockedTables& tables);

void warn_if_unindexed(const Unit& unit, const Population& population, const TableDef& shape);

// Sets the unit's source_schema and the population's source table, where given, to the spelling that the source has.
void set_source_names(Unit& unit, Population& population, const TableDef& target,
                      const std::optional<std::string>& unit_schema, const std::optional<std::string>& source_table);

// In resolve_link.cpp.

// Column names are as the user typed them.
struct LinkRequest {
  Oid parent = 0;
  std::optional<Names> columns;
  std::optional<Names> parent_columns;
};

// The link from the population's target to a parent, completed from the foreign keys and checked.
plan::Link resolve_link(const Unit& unit, const Population& population, const LinkRequest& request,
                        LockedTables& tables);

// Refuses columns that cannot be paired. `subject` names what has the link.
void check_link_columns(const plan::Link& link, const TableDef& target, const TableDef& parent,
                        const std::string& subject);

// One of the link's columns that is skipped, at either end.
std::optional<SkippedColumn> find_skipped_column(const plan::Link& link);

// In discover.cpp.

// Adds the populations that the local foreign keys call for and the source can serve, and reports what is odd.
void discover_populations(Edit& edit);
// Only those whose links are wanted.
void discover_links(Edit& edit, const plan::Usable& is_wanted);

}  // namespace lu::define
