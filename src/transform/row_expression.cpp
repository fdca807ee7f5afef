#include "transform/row_expression.hpp"

#include "pg/user_sql.hpp"

namespace lu::transform {

RowExpression::RowExpression(Expr* expression, TupleDesc layout) {
  pg::call([&]() noexcept {
    Expr* const planned = expression_planner(expression);
    is_volatile_ = contain_volatile_functions(reinterpret_cast<Node*>(planned));
    state_ = ExecInitExpr(planned, nullptr);
    context_ = CreateStandaloneExprContext();
    // A copy of the descriptor is not reference-counted, so the slot needs no release.
    context_->ecxt_scantuple = MakeSingleTupleTableSlot(CreateTupleDescCopy(layout), &TTSOpsVirtual);
  });
}

NullableDatum RowExpression::evaluate(rows::Row row) {
  return pg::call([&]() noexcept {
    rows::store_in_slot(row, context_->ecxt_scantuple);
    ResetExprContext(context_);
    NullableDatum result{};
    result.value = ExecEvalExpr(state_, context_, &result.isnull);
    return result;
  });
}

RowFilter::RowFilter(TupleDesc layout, const Population& population) {
  if (!population.filter.empty()) {
    const std::string line = cat("the filter of population ", in_quotes(population.name), ", on the local table");
    const pg::ErrorContext context(line);
    // The source reads the same condition, and only this style would read an interval otherwise.
    pg::LocalSettings settings;
    if (IntervalStyle == INTSTYLE_SQL_STANDARD) {
      settings.set("intervalstyle", "postgres");
    }
    condition_.emplace(pg::compile_row_expression(population.target, population.filter, BOOLOID, -1), layout);
  }
}

bool RowFilter::passes(rows::Row row) {
  if (!condition_) {
    return true;
  }
  const NullableDatum result = condition_->evaluate(row);
  return !result.isnull && DatumGetBool(result.value);
}

RowDefaults::RowDefaults(const TableDef& table, Relation relation, std::span<const SkippedColumn> skipped)
    : table_(table), relation_(relation) {
  for (const Column& column : table.columns) {
    const auto fill = std::ranges::find_if(skipped, [&](const SkippedColumn& candidate) {
      return candidate.table == table.oid && candidate.column == column.name && !candidate.fill.empty();
    });
    if (fill != skipped.end() && !column.generated) {
      gaps_.push_back(
          {&column, &*fill, std::nullopt, cat("fill of column ", in_quotes(column.name), " of table ", table.label)});
    } else if (!column.generated) {
      gaps_.push_back({&column, nullptr, std::nullopt, ""});
    }
  }
  std::stable_partition(gaps_.begin(), gaps_.end(), [](const Gap& gap) { return gap.fill == nullptr; });
}

Expr* RowDefaults::expression_for(const Gap& gap) const {
  const Column& column = *gap.column;
  if (gap.fill != nullptr) {
    pg::LocalSettings settings;
    settings.set("search_path", gap.fill->search_path);
    return pg::compile_row_expression(table_.oid, gap.fill->fill, column.type, column.typmod);
  }
  return reinterpret_cast<Expr*>(pg::call([&]() noexcept {
    Node* const value = build_column_default(relation_, column.position + 1);
    // The cast lets a domain refuse the NULL.
    return value != nullptr
               ? value
               : coerce_to_target_type(nullptr, reinterpret_cast<Node*>(makeNullConst(UNKNOWNOID, -1, InvalidOid)),
                                       UNKNOWNOID, column.type, column.typmod, COERCION_ASSIGNMENT,
                                       COERCE_IMPLICIT_CAST, -1);
  }));
}

void RowDefaults::complete(rows::MergedRow& row, DrawnValues* drawn, uint32 entry, bool is_trial) {
  if (row.given.size() == gaps_.size()) {
    return;
  }
  is_given_.assign(row.values.size(), false);
  for (const int position : row.given) {
    is_given_[position] = true;
  }
  for (Gap& gap : gaps_) {
    if (is_given_[gap.column->position]) {
      continue;
    }
    // A fill is the code of the table's owner, and must not gain the rights of whoever writes the row.
    std::optional<pg::RunAs> as_author;
    if (const Oid author = relation_->rd_rel->relowner; gap.fill != nullptr && author != GetUserId()) {
      as_author.emplace(author, gap.fill->search_path);
    }
    const pg::ErrorContext context(gap.context);
    if (!gap.value) {
      const pg::UseMemory use(memory_);
      gap.value.emplace(expression_for(gap), RelationGetDescr(relation_));
    }
    const int position = gap.column->position;
    if (drawn != nullptr && drawn->values.contains({entry, position})) {
      row.set(position, drawn->values.at({entry, position}));
      continue;
    }
    NullableDatum result = gap.value->evaluate(row.row());
    if (drawn != nullptr && is_trial && gap.value->is_volatile()) {
      const FormData_pg_attribute* const column = TupleDescAttr(RelationGetDescr(relation_), position);
      const pg::UseMemory use(drawn->memory);
      result.value = result.isnull ? 0 : pg::call(datumCopy, result.value, column->attbyval, int{column->attlen});
      drawn->values.emplace(std::pair(entry, position), result);
    }
    row.set(position, result);
  }
}

}  // namespace lu::transform
