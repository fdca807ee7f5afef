#include "define/edit.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

void refuse_masked(Oid table, const Names& columns, const std::string& use) {
  for (const transform::Mask& mask : transform::masks_of(table)) {
    Names changed = catalog::columns_computed_from(table, mask.column);
    changed.push_back(mask.column);
    if (const auto used = std::ranges::find_first_of(columns, changed); used != columns.end()) {
      throw Error(sqlstate::invalid_definition, cat("column ", in_quotes(*used), " of table ",
                                                    catalog::table_label(table), " cannot be both masked and ", use))
          .with_detail("Its values are compared with the source's, which are not masked.")
          .with_hint("Use another column, or leave this one unmasked.");
    }
  }
}

}  // namespace

void check_no_masked_link(const Unit& unit) {
  if (!transform::any_mask_exists()) {
    return;
  }
  refuse_masked(unit.root, {unit.id_column}, cat("the id of unit ", in_quotes(unit.name)));
  for (const Population& population : unit.populations) {
    const std::string label = unit::population_label(unit, population);
    refuse_masked(population.target, population.columns, cat("a link column of ", label));
    refuse_masked(population.parent, population.parent_columns, cat("a link column of ", label));
    if (!population.filter.empty() && !transform::masks_of(population.target).empty()) {
      const pg::RunAs as_owner(unit.owner, unit.search_path);
      Expr* const filter = pg::compile_row_expression(population.target, population.filter, BOOLOID, -1);
      refuse_masked(population.target, pg::columns_read_by(population.target, filter), cat("in the filter of ", label));
    }
  }
}

}  // namespace lu::define
