// The part of planning a read that needs no local table: what the source has to allow, sizes, and slices.
#pragma once

#include "load/load.hpp"

namespace lu::load {

inline constexpr const char* no_search_path = "pg_catalog, pg_temp";

// A table of a plan that is not skipped.
struct TableRead {
  [[nodiscard]] bool has_known_size() const {
    return std::ranges::count(members, RELKIND_FOREIGN_TABLE, &Relative::kind) == 0 &&
           (plan.selection.from->is_table || std::ranges::any_of(members, &Relative::has_storage));
  }

  const TableDef& table;
  TablePlan& plan;
  source::Origin origin;
  std::vector<Relative> members = {};  // the source's relations whose rows go to the table
};

// Sets what every read of the request needs of the source, and runs `plan_tables`, which adds the tables' needs.
void plan_access(Plan& plan, const std::function<void()>& plan_tables);

void refuse_row_security(const Plan& plan, const TableDef& from);

// These take reads that have their selections and members. Each takes a fixed number of round trips.

// Also finds a wrong filter or snapshot, and a source table that the role may not read. Locking proves that for the
// others.
void measure_reads(const Plan& plan, std::span<const TableRead> reads);
void slice_reads(const Plan& plan, std::span<const TableRead> reads);

}  // namespace lu::load
