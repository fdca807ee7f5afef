// Decides when a source has drifted: it lacks a column that the unit has copied from it, which would go stale here.
//
// Columns are remembered with their table or query, so a user who reads something else starts afresh. The record is
// read when a plan finds a column that has no source, and written once for a plan, so a usual sync pays nothing.
#pragma once

#include "catalog/copied_columns.hpp"
#include "unit/model.hpp"

namespace lu::sync {

class DriftGuard {
 public:
  // While a plan is made: refuses a source that has drifted.
  void check(const unit::Model& model, const unit::Link& link, const TableDef& from);
  // Takes note of what the plan copies.
  void expect(const source::Selection& selection);
  // After a sync by the plan.
  void record(const std::string& unit);

 private:
  std::optional<catalog::CopiedColumns> copied_;
  std::set<catalog::CopiedColumn> unrecorded_;  // until a committed record is known to have them
  TransactionId recorded_by_ = InvalidTransactionId;
};

}  // namespace lu::sync
