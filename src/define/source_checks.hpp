// What an edit asks the sources. No row is read.
#pragma once

#include "source/source.hpp"

namespace lu::define {

// The tables that one edit looks at, each locked and read once.
class LockedTables {
 public:
  const TableDef& operator[](Oid table);

 private:
  std::map<Oid, TableDef> tables_;
};

// What each population reads, as it is now, with one request to each source.
source::TableDefs describe_populations(const Unit& unit, const std::vector<Population>& populations,
                                       LockedTables& tables);

// Refuses a population that its source cannot serve.
void check_on_sources(const Unit& unit, const std::vector<Population>& populations, LockedTables& tables);

void warn_if_unindexed(const Unit& unit, const Population& population, const TableDef& shape);

// Sets the unit's source_schema and the population's source table, where given, to the spelling that the source has.
void set_source_names(Unit& unit, Population& population, const TableDef& target,
                      const std::optional<std::string>& unit_schema, const std::optional<std::string>& source_table);

}  // namespace lu::define
