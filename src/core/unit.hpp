// A unit's definition, as plain values. An empty string or a zero OID means "not set".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/table_def.hpp"

namespace lu {

enum class Mode : std::uint8_t { upsert, insert, update, remove };
enum class SyncMethod : std::uint8_t { interval, none, decision };

struct Freshness {
  SyncMethod method = SyncMethod::interval;
  std::int64_t max_age_us = 0;
  std::string decision;  // a function's qualified, quoted name

  bool operator==(const Freshness&) const = default;
};

struct Population {
  std::string name;
  Oid target = 0;
  Oid parent = 0;        // none for a root population
  Names columns;         // of the target; empty for a root population
  Names parent_columns;  // pairwise with `columns`
  bool owned = true;
  std::string source;         // a foreign server; the unit's when not set
  std::string source_schema;  // the unit's, or else the target's, when not set
  std::string source_table;   // the target's name when not set
  std::string filter;
  std::string source_filter;
  std::string query;
  bool local = false;
  Mode mode = Mode::upsert;
  int order = 1;
  bool enabled = true;
  std::optional<Freshness> freshness;  // the unit's when not set
  // The unit's revision when the population was made, or last changed which local rows it owns. Zero until saved.
  std::int64_t linked_revision = 0;
  int id = 0;  // unique in the unit and never reused. Zero until saved.

  [[nodiscard]] bool is_root() const { return parent == 0; }
  // It reads every row, and so has no link. Only a model has such populations.
  [[nodiscard]] bool is_whole() const { return !is_root() && columns.empty(); }
  [[nodiscard]] bool adds_rows() const { return mode == Mode::upsert || mode == Mode::insert; }
  [[nodiscard]] bool owns_rows() const { return owned && adds_rows(); }
  bool operator==(const Population&) const = default;
};

// What a unit says about one table and its inheritance children, whichever populations fill them.
struct TableRule {
  std::string source_filter;  // limits the owned rows
  Names owning_key;           // discovery makes no owned link by other columns
  bool is_whole = false;

  bool operator==(const TableRule&) const = default;
};

struct Unit {
  std::string name;
  Oid owner = 0;
  std::vector<Oid> runners;  // roles that the owner lets run it
  Oid root = 0;
  Names id_columns;
  std::string source;
  std::string source_schema;
  std::vector<Oid> excluded;
  Names excluded_patterns;  // sorted
  std::map<Oid, TableRule> table_rules;
  std::string search_path;  // for the user's SQL
  bool fire_triggers = false;
  bool allow_row_security = false;  // on the sources
  Freshness freshness;
  std::int64_t sync_timeout_us = 0;
  Oid instance_table = 0;
  std::int64_t revision = 0;  // rises with each edit that can change what a sync gives
  std::vector<Population> populations;

  bool operator==(const Unit&) const = default;
};

struct SkippedColumn {
  Oid table = 0;
  std::string column;
  std::string fill;
  std::string search_path;  // for `fill`
  bool is_inherited = false;
};

}  // namespace lu
