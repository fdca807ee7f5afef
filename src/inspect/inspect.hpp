// Showing what a unit or a load does, and why.
#pragma once

#include "load/load.hpp"
#include "plan/diagram.hpp"
#include "sync/sync.hpp"

namespace lu::inspect {

// In why.cpp.

// With its schema only where the search_path needs it.
std::string table_name(Oid table);

// Writes links as conditions.
class LinkTexts {
 public:
  LinkTexts();

  // `customer_id = customer.id`, with a declared key's filter. Empty if there is no parent, or no longer one.
  [[nodiscard]] std::string of(const plan::Link& link, bool owned) const;
  [[nodiscard]] std::string of(const Population& population) const {
    return of(plan::link_of(population), population.owned);
  }

 private:
  plan::DeclaredKeys keys_;
};

struct Reason {
  Oid table = 0;
  std::string population;  // empty for a table that is left out
  std::string link;
  std::string text;
};

// The chain from the root to the table, or else what keeps it out. It may read the source's catalogs, but no row.
std::vector<Reason> why(std::string_view unit, Oid table);

// In explain.cpp.

struct ExplainedStep {
  std::string_view step;
  std::string population = {};
  Oid table = InvalidOid;
  std::optional<int64> rows = {};
  std::chrono::nanoseconds time = {};
  std::optional<int64> round_trips = {};
  std::string source_index = {};  // the CREATE INDEX that is missing
  std::string local_index = {};
  std::string sql = {};
};

// Runs a sync and takes it back. The caller has opened the model for writing and acts as the unit's owner.
std::vector<ExplainedStep> explain_sync(unit::Model& model, const rows::KeySet& ids, sync::SyncOptions options);

// In load_diagram.cpp.

// A box for each table, in its wave, and an arrow to each table from those that it references.
plan::Diagram load_diagram(const load::Request& request);

}  // namespace lu::inspect
