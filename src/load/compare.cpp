// Decides which rows of a comparison are read, and counts how those differ.
//
// It is a mirror's plan with a target that only counts. The hashes and the rows come from one snapshot on each side,
// and the local one is taken under the tables' locks, since an older one sees a rewritten table as empty.
#include "load/compare.hpp"

#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "load/matcher.hpp"
#include "load/parts.hpp"
#include "load/phases.hpp"
#include "pg/session.hpp"
#include "write/rights.hpp"

namespace lu::load {
namespace {

using write::Difference;

// A load's defaults.
constexpr int64 compared_rows_per_slice = 100'000;
constexpr int64 compared_rows_per_chunk = 10'000;

// None if the partitions have different keys.
Columns shown_key(const TableDef& table, const TablePlan& table_plan) {
  const auto key_of = [&](const LeafKey& leaf) {
    Columns key;
    std::ranges::transform(leaf.columns, std::back_inserter(key),
                           [&](const Column& column) { return table.find(column.name); });
    return key;
  };
  const std::vector<LeafKey>& leaves = table_plan.leaf_keys;
  const Columns key = leaves.empty() ? table_plan.key : key_of(leaves.front());
  return std::ranges::all_of(leaves, [&](const LeafKey& leaf) { return key_of(leaf) == key; }) ? key : Columns{};
}

class TableCount final : private Differences, NonCopyable {
 public:
  TableCount(const Plan& plan, size_t table, Snapshot snapshot, const PlaceSet* compared,
             write::DifferenceCounter& counter)
      : plan_(plan.table_plans[table]),
        compared_(compared),
        counter_(counter),
        local_(plan.tables[table]),
        matcher_(local_, plan_, snapshot, compared, plan.request.chunk_rows, *this) {}

  void add(const rows::MappedRow& row) { matcher_.add(row); }
  bool try_add_tuple(std::string_view tuple) { return matcher_.try_add_tuple(tuple).has_value(); }

  void finish() {
    matcher_.finish();
    matcher_.for_each_unpaired(compared_, [&](rows::Place, rows::Row row, uint32) { count(Difference::extra, row); });
  }

 private:
  void count(Difference difference, rows::Row row) { counter_.add(difference, row, plan_.positions()); }
  void add_missing(rows::Row wanted) override { count(Difference::missing, wanted); }
  void add_different(rows::Place /*place*/, rows::Row wanted) override { count(Difference::different, wanted); }

  const TablePlan& plan_;
  const PlaceSet* compared_;
  write::DifferenceCounter& counter_;
  write::LocalTable local_;
  RowMatcher matcher_;
};

class CountingTarget final : public write::Target {
 public:
  CountingTarget(const Plan& plan, Snapshot snapshot) : plan_(plan), snapshot_(snapshot) {
    for (size_t table = 0; table < plan.tables.size(); ++table) {
      const TablePlan& table_plan = plan.table_plans[table];
      Table& own = tables_.emplace_back(plan.tables[table], shown_key(plan.tables[table], table_plan));
      if (table_plan.copies() && table_plan.compares_some_rows()) {
        own.compared = compared_rows(plan, table, snapshot);
      }
    }
  }

  [[nodiscard]] const TableDef& table(size_t table) const override { return plan_.tables[table]; }

  void begin_table(size_t table) override {
    Table& own = tables_[table];
    own.open =
        std::make_unique<TableCount>(plan_, table, snapshot_, own.compared ? &*own.compared : nullptr, own.counter);
  }
  void add(size_t table, const rows::MappedRow& row, write::Scope /*scope*/) override { tables_[table].open->add(row); }
  bool try_add_tuple(size_t table, std::string_view tuple) override {
    return tables_[table].open->try_add_tuple(tuple);
  }
  void end_table(size_t table) override {
    Table& own = tables_[table];
    own.open->finish();
    own.open.reset();
    own.compared.reset();
  }
  std::vector<write::Counts> finish() override { return {}; }

  [[nodiscard]] write::Comparison result(size_t table, int64 source_rows) const {
    return tables_[table].counter.result(source_rows);
  }

 private:
  struct Table {
    Table(const TableDef& table, Columns key) : counter(table, std::move(key)) {}

    write::DifferenceCounter counter;
    std::optional<PlaceSet> compared;  // unless all its rows are
    std::unique_ptr<TableCount> open;
  };

  const Plan& plan_;
  Snapshot snapshot_;
  std::deque<Table> tables_;
};

write::Comparison without_source_table(const TableDef& table, Snapshot snapshot) {
  write::DifferenceCounter counter(table, table.first_key());
  const write::LocalTable local(table);
  write::RowReader(local, snapshot).scan_all([&](rows::Place, rows::Row row, uint32) {
    counter.add_local(Difference::extra, row);
  });
  write::Comparison comparison = counter.result(0);
  comparison.source_has_table = false;
  return comparison;
}

void check_is_readable(const TableDef& table) {
  write::Rights(table, write::Acting::as_loader).require_read();
  const auto is_unlogged = [](Oid leaf) { return pg::call(get_rel_persistence, leaf) == RELPERSISTENCE_UNLOGGED; };
  if (RecoveryInProgress() && std::ranges::any_of(table.leaves, is_unlogged)) {
    throw Error(sqlstate::not_supported, cat("a standby does not have the rows of unlogged table ", table.label))
        .with_hint("Leave it out with exclude.");
  }
}

void plan_comparison(Plan& plan) {
  for (const Oid table : plan.request.tables) {
    pg::call(LockRelationOid, table, AccessShareLock);
    catalog::check_is_target(table);
  }
  plan.tables = read_chosen_tables(plan.request);
  plan.skipped_columns = catalog::read_skipped_columns(plan.request.tables);
  plan.workers_see_types = !pg::may_hold_catalog_changes();
  plan::LoadGroup& all = plan.groups.emplace_back();
  for (const TableDef& table : plan.tables) {
    check_is_readable(table);
    all.tables.push_back(plan.table_plans.size());
    plan.table_plans.emplace_back().method = Method::merge;
  }
  plan_reads(plan);
  // A result without rows would read as one without differences.
  if (plan.tables.empty() && plan.request.excluded.empty() && !plan.remarks.empty()) {
    throw Error(sqlstate::undefined_table,
                cat("there is no table to compare with server ", in_quotes(plan.source->server.name)))
        .with_detail(join(plan.remarks, "\n"))
        .with_hint(catalog::missing_tables_hint);
  }
}

// Returns those that the source has. The ones that prove equal are then skipped.
std::vector<size_t> hash_tables(Plan& plan, PlanReaders& reads, Snapshot snapshot) {
  std::vector<size_t> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].copies()) {
      tables.push_back(table);
    }
  }
  narrow_reads(plan, reads, tables, snapshot, Hashing::spares_network);
  for (TablePlan& table_plan : plan.table_plans) {
    table_plan.method = DifferingRanges{table_plan.differing}.is_none() ? Method::skip : table_plan.method;
  }
  return tables;
}

void report_what_is_left_out(Plan& plan, std::span<const size_t> tables) {
  Names columns;
  for (const size_t table : tables) {
    const TableDef& local = plan.tables[table];
    for (const Column& column : local.columns) {
      if (!column.generated && plan.table_plans[table].selection.from->find(column.name) == nullptr &&
          !transform::is_skipped(plan.skipped_columns, local.oid, column.name)) {
        columns.push_back(cat(local.label, ".", pg::identifier(column.name)));
      }
    }
  }
  add_remark(plan, "These local columns have no source column: ", columns);
  if (!plan.remarks.empty()) {
    // No row of the result tells of those tables.
    const bool may_mislead = plan.request.takes_all_schemas && !plan.source_only_tables.empty();
    pg::report(may_mislead ? WARNING : NOTICE,
               Error(may_mislead ? sqlstate::warning : sqlstate::success,
                     cat("some tables or columns are not compared with server ", in_quotes(plan.source->server.name)))
                   .with_detail(join(plan.remarks, "\n")));
  }
}

bool has_all_columns(const Plan& plan, size_t table) {
  return std::ranges::all_of(plan.table_plans[table].selection.from->columns,
                             [&](const Column& column) { return plan.tables[table].find(column.name) != nullptr; });
}

std::vector<write::Comparison> compare_once(const Request& request) {
  Plan plan(request);
  plan_comparison(plan);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  PlanReaders reads(plan);
  const std::vector<size_t> on_both_sides = hash_tables(plan, reads, snapshot.get());
  CountingTarget target(plan, snapshot.get());
  const std::vector<int64> source_rows = fill(plan, reads, target, nullptr, nullptr);

  std::vector<size_t> order = plan.groups.front().tables;
  std::ranges::sort(order, {},
                    [&](size_t table) { return std::tie(plan.tables[table].schema, plan.tables[table].name); });
  std::vector<write::Comparison> comparisons;
  for (const size_t table : order) {
    const bool is_on_source = std::ranges::binary_search(on_both_sides, table);
    comparisons.push_back(is_on_source ? target.result(table, source_rows[table])
                                       : without_source_table(plan.tables[table], snapshot.get()));
    comparisons.back().table = reported_table(request, plan.tables[table].oid);
    comparisons.back().has_all_columns = !is_on_source || has_all_columns(plan, table);
  }
  for (const std::string& name : request.takes_all_schemas ? Names{} : plan.source_only_tables) {
    comparisons.push_back({.examples = {name}});
  }
  report_what_is_left_out(plan, on_both_sides);
  return comparisons;
}

}  // namespace

std::vector<write::Comparison> compare(Request request) {
  Assert(request.only_compares);
  request.min_slice_rows = compared_rows_per_slice;
  request.chunk_rows = compared_rows_per_chunk;
  std::vector<write::Comparison> comparisons;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    const pg::ScratchMemory memory(CurTransactionContext);
    comparisons = compare_once(request);
    return pg::Outcome::keep;
  });
  return comparisons;
}

}  // namespace lu::load
