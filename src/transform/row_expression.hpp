// Expressions over a row: filters, and the values of columns that no population supplies.
#pragma once

#include "rows/staged_table.hpp"

namespace lu::transform {

// It lives in the memory context that is current when it is made, and holds no other resource.
class RowExpression {
 public:
  RowExpression(Expr* expression, TupleDesc layout);

  // The result lives in the current memory context.
  NullableDatum evaluate(rows::Row row);
  [[nodiscard]] bool is_volatile() const { return is_volatile_; }

 private:
  ExprState* state_ = nullptr;
  ExprContext* context_ = nullptr;
  bool is_volatile_ = false;
};

// A population's `filter`. An empty one passes every row.
class RowFilter {
 public:
  RowFilter(TupleDesc layout, const Population& population);

  bool passes(rows::Row row);

 private:
  std::optional<RowExpression> condition_;
};

// What volatile defaults and fills gave in a trial. A local population has seen these values, so they have to stay.
struct DrawnValues {
  std::map<std::pair<uint32, int>, NullableDatum> values;  // by entry and position
  MemoryContext memory = CurrentMemoryContext;
};

// Completes a new row with fills and defaults.
class RowDefaults {
 public:
  RowDefaults(const TableDef& table, Relation relation, std::span<const SkippedColumn> skipped);

  // With `drawn`, it takes the values that were drawn for the entry before. A trial adds those that it draws.
  void complete(rows::MergedRow& row, DrawnValues* drawn = nullptr, uint32 entry = 0, bool is_trial = false);

 private:
  struct Gap {
    const Column* column;
    const SkippedColumn* fill;
    std::optional<RowExpression> value;
    std::string context;
  };
  Expr* expression_for(const Gap& gap) const;

  const TableDef& table_;
  Relation relation_;
  pg::Memory memory_;
  std::vector<Gap> gaps_;  // fills last, since they may use the other columns
  std::vector<bool> is_given_;
};

}  // namespace lu::transform
