// Where a difference between the two sides' columns could make a link miss rows.
#include "sync/read_plan.hpp"

namespace lu::sync {

void check_collations(const unit::Link& link, const std::string& label) {
  for (size_t i = 0; link.follows_key && i < link.columns.size(); ++i) {
    const Oid collation = link.parent_columns[i]->collation;
    if (collation != InvalidOid && collation != link.columns[i]->collation &&
        !pg::call(get_collation_isdeterministic, collation)) {
      throw Error(sqlstate::datatype_mismatch,
                  cat(label, " is linked by column ", in_quotes(link.columns[i]->name),
                      ", which lacks the nondeterministic collation of the column that it references"))
          .with_hint(cat("Give it collation ", in_quotes(pg::call(get_collation_name, collation)),
                         ", here and on the source, or with COLLATE in a query."));
    }
  }
}

Columns columns_that_find_rows(const unit::Model& model, const ReadPlan& plan, size_t table, const TableDef& shape) {
  const auto source_type = [](const TableDef& in, const Column* column) {
    return in.find(column->name) == nullptr ? InvalidOid : in.find(column->name)->base_type;
  };
  Columns columns;
  for (size_t number = 0; number < model.links.size(); ++number) {
    const unit::Link& link = model.links[number];
    if (link.population->local || !link.population->enabled || plan.shapes[number] == nullptr) {
      continue;
    }
    if (link.table == table) {
      columns.insert(columns.end(), link.columns.begin(), link.columns.end());
    }
    for (size_t i = 0; link.parent == table && i < link.columns.size(); ++i) {
      const Oid far_type = source_type(*plan.shapes[number], link.columns[i]);
      if (far_type != link.columns[i]->base_type || far_type == source_type(shape, link.parent_columns[i])) {
        columns.push_back(link.parent_columns[i]);
      }
    }
  }
  return columns;
}

}  // namespace lu::sync
