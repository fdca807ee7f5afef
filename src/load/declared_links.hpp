// Lets declared keys, and the links that units declare, protect rows from a mirror, as foreign keys do.
//
// Each such link joins the load's references as a key that only guards its parent, so the one module of key checks
// proves it. A table that the load makes equal to the source's guards nothing: its rows are as they should be.
#pragma once

#include "load/load.hpp"
#include "transform/row_expression.hpp"
#include "unit/model.hpp"
#include "write/local_keys.hpp"

namespace lu::load {

// Whether the table will hold the source's rows and no others.
inline bool mirrors_every_row(const TablePlan& table_plan) {
  return table_plan.method == Method::mirror && table_plan.takes_all_rows();
}

// The pairs of the plan's tables between which such a link runs.
std::vector<std::pair<size_t, size_t>> linked_tables(const Plan& plan);

class DeclaredLinks {
 public:
  explicit DeclaredLinks(const Plan& plan);

  // The plan's, and then the links.
  [[nodiscard]] const write::References& references() const { return references_; }
  // Whether a row of the reference's child points at its parent. A link's filter may say that it means another table.
  [[nodiscard]] bool points(size_t reference, rows::Row row);
  // Throws if the reference is a link or a declared key.
  void refuse(const write::Violation& violation) const;

 private:
  struct Link {
    std::shared_ptr<const unit::Model> model;
    const Population* population;
    std::optional<transform::RowFilter> filter = {};
  };

  void add(const std::shared_ptr<const unit::Model>& model, const unit::Link& link);
  void add_declared_keys();
  // Returns its number.
  size_t add_reference(const TableDef& holder, const plan::Link& link, const std::string& name);

  const Plan& plan_;
  write::References references_;
  std::deque<TableDef> holders_;  // of the declared keys
  write::HolderColumns holder_columns_;
  std::map<size_t, Link> links_;  // by reference
};

class LoadKeyFinder final : public write::LocalKeyFinder {
 public:
  LoadKeyFinder(const Plan& plan, DeclaredLinks& links, Snapshot seen)
      : LocalKeyFinder(plan.tables, links.references(), plan.request.shares_tables() ? seen : nullptr),
        plan_(plan),
        links_(links) {}

  // In key_join.cpp.
  void join(size_t reference, const RowVisitor& otherwise) override;

 private:
  [[nodiscard]] bool may_be_orphan(size_t reference, rows::Place /*place*/, rows::Row row) const override {
    return !links_.points(reference, row);
  }

  const Plan& plan_;
  DeclaredLinks& links_;
};

}  // namespace lu::load
