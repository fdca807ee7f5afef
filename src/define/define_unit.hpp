// Making, changing and dropping a unit.
#pragma once

#include "define/edit.hpp"
#include "define/source_checks.hpp"

namespace lu::define {

// Names are as the user typed them.
struct NewUnit {
  std::string name;
  Oid root = 0;
  std::string source;
  std::optional<std::string> id_column;
  std::optional<std::string> source_schema;
  std::optional<std::string> source_table;
  bool discover = true;
  std::vector<Oid> excluded;
  // If set, it makes all the populations.
  std::function<void(catalog::Definition&, LockedTables&)> populate = nullptr;
};

// The settings that were given.
struct UnitChange {
  std::optional<std::string> source;
  std::optional<std::string> source_schema;
  std::optional<std::vector<Oid>> excluded;
  std::optional<std::string> search_path;
  std::optional<bool> fire_triggers;
  std::optional<bool> allow_row_security;
  FreshnessChange freshness;
  std::optional<std::int64_t> sync_timeout_us;
};

Unit create_unit(const NewUnit& request);
Unit discover_unit(std::string_view name);
void alter_unit(std::string_view name, const UnitChange& change);
void drop_unit(std::string_view name);
void set_may_run(std::string_view name, Oid role, bool may_run);

}  // namespace lu::define
