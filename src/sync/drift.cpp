#include "sync/drift.hpp"

namespace lu::sync {
namespace {

Error drift_error(const unit::Model& model, const unit::Link& link, const TableDef& from, const std::string& column) {
  const TableDef& table = model.tables[link.table];
  Error error(sqlstate::wrong_state,
              cat("column ", in_quotes(column), " of table ", table.label, " is gone from the source of ",
                  unit::population_label(model.unit, *link.population)));
  error.detail = "The unit has copied it before, so its values here would go stale.";
  error.hint =
      cat("Rename or drop it here too, or supply it with a query. To keep it as it is, run SELECT lu.skip_column(",
          sql_literal(table.label), ", ", sql_literal(column), ").",
          from.is_table ? " lu.schema_diff lists what has changed." : "");
  error.schema = table.schema;
  error.table = table.name;
  error.column = column;
  return error;
}

}  // namespace

void DriftGuard::check(const unit::Model& model, const unit::Link& link, const TableDef& from) {
  const TableDef& table = model.tables[link.table];
  for (const Column& column : table.columns) {
    if (!from.exists || from.find(column.name) != nullptr || column.generated ||
        transform::is_skipped(model.skipped_columns, table.oid, column.name)) {
      continue;
    }
    const auto& copied = (copied_ ? *copied_ : copied_.emplace(catalog::read_copied_columns(model.unit.name))).all;
    const auto first = copied.lower_bound({table.oid, from.from_sql, column.name, ""});
    const auto last = copied.lower_bound({table.oid, from.from_sql, column.name + '\0', ""});
    // One that was only renamed here is still there.
    const auto is_there = [&](const catalog::CopiedColumn& one) { return from.find(one.source_column) != nullptr; };
    if (first != last && std::none_of(first, last, is_there)) {
      throw drift_error(model, link, from, column.name);
    }
  }
}

void DriftGuard::expect(const source::Selection& selection) {
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    unrecorded_.insert({selection.map->target->oid, selection.from->from_sql, item.column->name, item.column->name});
  }
}

// What this transaction has recorded may yet be rolled back, so a later one looks again.
void DriftGuard::record(const std::string& unit) {
  if (unrecorded_.empty() || TransactionIdIsCurrentTransactionId(recorded_by_)) {
    return;
  }
  copied_.reset();
  const catalog::CopiedColumns copied = catalog::read_copied_columns(unit);
  std::vector<catalog::CopiedColumn> missing;
  std::ranges::set_difference(unrecorded_, copied.all, std::back_inserter(missing));
  if (missing.empty() && copied.is_committed) {
    unrecorded_.clear();
    return;
  }
  catalog::add_copied_columns(unit, missing);
  recorded_by_ = pg::call([]() noexcept { return GetCurrentTransactionId(); });
}

}  // namespace lu::sync
