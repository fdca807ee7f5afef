// The phases of a load, in their order.
#pragma once

#include "load/place_set.hpp"
#include "load/ranges.hpp"
#include "write/target.hpp"

namespace lu::load {

// In table_state.cpp.

struct TableState {
  bool has_rows = false;       // by a new snapshot
  bool can_be_rebuilt = true;  // the current role could TRUNCATE and REINDEX it now, and that would change nothing else
  bool fires_on_truncate = false;   // it has such a trigger, which a new file would pass by
  bool has_mutable_checks = false;  // its own, or those of its columns' domains
};

TableState read_state(const TableDef& table);

// Whether a column that is not among `supplied` has a mutable default other than the next value of a sequence.
bool uses_mutable_defaults(const TableDef& table, std::span<const int> supplied);

struct FiredTriggers {
  bool of_users = false;
  bool of_constraints = false;  // those that recheck a deferrable unique or exclusion constraint
};

// Refuses a table whose other triggers the current role may not suppress.
FiredTriggers fired_triggers(const TableDef& table, std::initializer_list<CmdType> commands);

// In subscribers.cpp.

// Takes Method::bulk from the tables whose TRUNCATE a subscriber could not repeat.
void serve_subscribers(Plan& plan);

// In methods.cpp.

// Reads the tables, and sets their methods and waves. It blocks no reader or writer.
void choose_methods(Plan& plan);

// The same, for a load that is to run: it holds the locks that the methods need, and refuses Method::error.
void lock_and_choose_methods(Plan& plan);

// Once the columns to write are known.
void check_column_rights(const TableDef& table, const TablePlan& table_plan);

void refuse_filled_tables(const Plan& plan);

// In reads.cpp.

// Completes a plan whose methods are chosen, in a fixed number of round trips. Refuses what the source cannot supply.
void plan_reads(Plan& plan);

// In new_tables.cpp.

// After plan_reads(), which estimates the rows.
void spare_small_new_tables(Plan& plan);

// In writers.cpp.

// The estimated rows, plus as many as its out-of-line values are worth in time. Those can be nearly all of a table.
std::optional<int64> weighted_rows(const TablePlan& table_plan);
// A small table is not worth a worker, or the round trips of COPY. The caller reads many of them in one.
bool is_small(const Plan& plan, const TablePlan& table_plan);
// So that no worker is left with a large one at the end.
void sort_largest_first(const Plan& plan, std::vector<size_t>& tables);
// Why no parallel worker can take a slice of any table. Empty if one can.
const char* obstacle_in_load(const Plan& plan);
// Whether a parallel worker may apply the map's masks and casts.
bool is_mapped_safely(const transform::ColumnMap& map);
// After plan_reads(): gives each bulk table that parallel workers cannot write its reason.
void choose_writers(Plan& plan);

// In filters.cpp.

// The user's SQL, as a condition that means the same in every transaction.
std::string checked_filter(std::string_view sql, const std::string& table_label);
// A filter may qualify columns with the `name` of the table that it was written for.
std::string filter_for_relative(const std::string& filter, const std::string& name, const source::Selection& selection);
// Once the table has its selection.
void restrict_rows(Plan& plan, TablePlan& table_plan);

// In local_filter.cpp.

// Of a table whose filter also chooses local rows. Refuses one that reads a column whose local values are not the
// source's.
void check_local_filter(const Plan& plan, size_t table);
// The tables of the plan that such a filter may read.
std::vector<size_t> tables_read_by_filter(const Plan& plan, size_t table);
// The local rows that match the table's filter and the condition.
PlaceSet filtered_rows(const Plan& plan, size_t table, const std::string& condition, Snapshot snapshot);
// Those of them that lie in its differing ranges, or have its changed keys.
PlaceSet compared_rows(const Plan& plan, size_t table, Snapshot snapshot);

// In rest.cpp.

// Plans the sequences and the large objects, and remarks on what else the load leaves behind. Returns the tables of the
// source that have no namesake here, in the schemas that are loaded as a whole.
std::vector<source::SchemaContents::Name> plan_rest(Plan& plan);
void add_remark(Plan& plan, std::string_view start, const Names& names);

// In sequences.cpp.

// Each with where the source is expected to have it.
std::map<Oid, source::SequenceName> sequences_of(const Plan& plan, const std::vector<Oid>& of_schema);
// Moves them as far as the source's have come. No rollback takes that back.
void follow_sequences(const Plan& plan);

// In fill.cpp.

class HeldTables;
class LoadObjects;

// The one snapshot of the source in which a plan's rows are hashed and read.
struct PlanReaders {
  explicit PlanReaders(const Plan& plan)
      : readers(plan.request.workers),
        source(readers.add_source(plan.source, plan.access, plan.request.held_snapshot)) {}

  pool::Readers readers;
  size_t source;
};

// Takes out of these tables' slices the rows that hashes prove equal to the local ones, as `snapshot` sees those.
void narrow_reads(Plan& plan, PlanReaders& reads, std::span<const size_t> tables, Snapshot snapshot, Hashing hashing);

// Returns how many rows the source has for each table. It leaves Target::finish() to the caller. `held` and `objects`
// are null for a target that writes nothing. `first` may write some slices in another way.
std::vector<int64> fill(const Plan& plan, PlanReaders& reads, write::Target& target, HeldTables* held,
                        LoadObjects* objects, const std::function<void()>& first = nullptr);

// In instances.cpp.

// Makes the stored instances of every unit that fills one of these tables, given in OID order, due for a sync.
void make_instances_due(const std::vector<Oid>& tables);

}  // namespace lu::load
