// Decides what a sync reads, and how, from a model and the descriptions of its sources' tables.
#pragma once

#include "rows/staged_table.hpp"
#include "sync/drift.hpp"
#include "unit/model.hpp"
#include "write/tolerated.hpp"

namespace lu::sync {

// In read_plan.cpp.

struct Step {
  enum class Kind : std::uint8_t {
    population,
    mirror,  // an owned link backwards, for the parents of rows that came another way
    by_key,  // reads a row again
  };

  Kind kind = Kind::population;
  unit::Link link;  // later root populations have the root as their parent here
  bool takes_ids = false;
  size_t mirrored = unit::none;                // the step that a mirror reverses
  size_t source = unit::none;                  // none if it reads stored rows
  std::optional<source::Selection> selection;  // likewise
  std::vector<size_t> children;                // the steps that take keys from its rows

  [[nodiscard]] bool is_local() const { return selection && link.population->local; }
  [[nodiscard]] bool may_read(const TableDef& table) const;  // for a local one
};

struct FlightLeg {
  size_t step = 0;
  source::Statement statement;
  std::vector<size_t> covered;  // the children that a later leg fetches for this one's rows
};

struct ReadPlan {
  struct Source {
    std::string name;
    source::Access access;
    source::Abilities can;
  };

  std::vector<unit::Duty> duties;   // by link
  source::TableDefs source_tables;  // by link; null where none is needed
  std::vector<Source> sources;
  std::vector<Step> steps;                        // one for each link, and then the implicit ones
  std::vector<unit::Link> links;                  // by step, for the walker
  std::vector<rows::Supplier> suppliers;          // by step
  std::vector<Columns> keys;                      // by table: what its rows are matched by
  std::vector<std::vector<size_t>> by_key_steps;  // by table
  std::vector<bool> is_revised;                   // by table: one version of a row may change or remove another
  bool revises = false;                           // any table is
  write::Tolerated tolerated;
  std::vector<FlightLeg> flight;
  bool flight_is_whole = false;                 // it seldom leaves anything to read, and is cheap to repeat
  mutable std::map<Oid, bool> has_other_units;  // by table, as far as it has been asked
  mutable DriftGuard drift;
};

// The model's kept plan, or a new one if a duty or a source's table has changed.
std::shared_ptr<const ReadPlan> plan_reads(unit::Model& model, const std::vector<unit::Duty>& duties);

// May throw a better error for one that a source has raised.
void explain_source_error(const ReadPlan& plan, const Error& error);

// Every enabled population runs.
std::vector<unit::Duty> full_duties(const unit::Model& model);

// In flight.cpp.

// The statements that fetch a few instances in one round trip, by chaining their keys on the source.
std::vector<FlightLeg> plan_flight(const ReadPlan& plan);
bool is_whole(const ReadPlan& plan, const std::vector<FlightLeg>& flight);

}  // namespace lu::sync
