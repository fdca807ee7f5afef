// The phases of an unload, in their order.
#pragma once

#include "load/phases.hpp"
#include "target_files/file_target.hpp"
#include "unload/unload.hpp"

namespace lu::unload {

// In choice.cpp.

struct ChosenTable {
  std::string schema;  // under which it is unloaded
  std::string name;
  source::Origin origin;
  Oid counterpart = InvalidOid;  // the local table whose masks and skipped columns apply
  std::shared_ptr<const TableDef> from = nullptr;
  std::vector<Oid> excluded_partitions = {};  // on the source
  bool is_excluded = false;
};

// By name. Each inheritance child is a table of its own.
std::vector<ChosenTable> choose_tables(const Request& request, const source::Source& source);
// With the schemas that this database lacks.
std::string typed_search_path();
// A member of the table's family on the source, with all below it.
std::set<Oid> member_with_descendants(const TableDef& from, Oid member);

// In filters.cpp.

// Once the plan's tables have their selections.
void apply_filters(load::Plan& plan, std::span<const ChosenTable> tables, const Choice& choice);

// In reads.cpp.

// Makes the plan's tables. Refuses one that could bring in what a mask or a skip keeps out.
void plan_reads(load::Plan& plan, const Request& request);
// Whether a local table's column is skipped, or is computed from one that is.
bool is_withheld(const TableDef& table, const Column& column, std::span<const SkippedColumn> skipped);
// The map's target, with only the columns that arrive.
TableDef table_in_files(const transform::ColumnMap& map);

// In parallel_files.cpp.

// Has parallel workers write the slices that they can, and marks those as written.
void write_in_parallel(load::Plan& plan, load::PlanReaders& reads, target_files::FileTarget& target);

// In manifest.cpp.

// All but the slices and the files. Refuses a choice of distribution that breaks a foreign key.
std::vector<UnloadedTable> describe_tables(std::span<const load::SourcedTable> tables,
                                           const load::DistributionRules& rules);
// In UTF-8.
std::string manifest_of(std::span<const UnloadedTable> tables, const target_files::Format& format);

}  // namespace lu::unload
