#include "unit/masked_links.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "transform/key_masks.hpp"
#include "unit/model.hpp"

namespace lu::unit {
namespace {

// Other than masked keys, and with the generated columns that are computed from them.
Names masked_columns_of(Oid table) {
  Names names;
  for (const transform::Mask& mask : transform::masks_of(table)) {
    if (!mask.is_key()) {
      names.push_back(mask.column);
    }
    std::ranges::copy(catalog::columns_computed_from(table, mask.column), std::back_inserter(names));
  }
  return names;
}

Names columns_in_filter(const Unit& unit, const Population& population) {
  const pg::RunAs as_owner(unit.owner, unit.search_path);
  return pg::columns_read_by(population.target,
                             pg::compile_row_expression(population.target, population.filter, BOOLOID, -1));
}

std::optional<Error> find_filtered_key(const Unit& unit, const Population& population) {
  const auto has_keys = [](Oid table) {
    return std::ranges::any_of(transform::masks_of(table), &transform::Mask::is_key);
  };
  const std::string label = population_label(unit, population);
  const bool may_filter_keys = !population.filter.empty() && has_keys(population.target);
  for (const std::string& column : may_filter_keys ? columns_in_filter(unit, population) : Names{}) {
    if (transform::key_mask_of(population.target, column)) {
      return Error(sqlstate::invalid_definition,
                   cat("column ", in_quotes(column), " of table ", catalog::table_label(population.target),
                       " cannot be both masked and in the filter of ", label))
          .with_detail("A filter runs both here and on the source, which has other values.")
          .with_hint("Filter by other columns, or give a population the condition as its source_filter.");
    }
  }
  return std::nullopt;
}

}  // namespace

void for_each_compared_column(const Unit& unit, const std::function<bool(Oid)>& is_wanted, const VisitUse& visit) {
  const auto look_at = [&](Oid in, const Names& columns, const std::string& use) {
    for (size_t i = 0; i < columns.size() && is_wanted(in); ++i) {
      visit(in, columns[i], use);
    }
  };
  look_at(unit.root, unit.id_columns, cat("the id of unit ", in_quotes(unit.name)));
  for (const Population& population : unit.populations) {
    const std::string label = population_label(unit, population);
    look_at(population.target, population.columns, cat("a link column of ", label));
    look_at(population.parent, population.parent_columns, cat("a link column of ", label));
    if (!population.filter.empty() && is_wanted(population.target)) {
      look_at(population.target, columns_in_filter(unit, population), cat("in the filter of ", label));
    }
  }
}

std::optional<Error> find_masked_link(const Unit& unit, Oid table) {
  if (!transform::any_mask_exists()) {
    return std::nullopt;
  }
  std::map<Oid, Names> masked;
  for (const auto& [target, order] : plan::table_orders(unit)) {
    if ((table == InvalidOid || target == table) && catalog::table_exists(target)) {
      masked[target] = masked_columns_of(target);
    }
  }
  std::optional<Error> first;
  const auto has_masks = [&](Oid in) { return masked.contains(in) && !masked[in].empty(); };
  for_each_compared_column(unit, has_masks, [&](Oid in, const std::string& column, const std::string& use) {
    if (std::ranges::count(masked[in], column) > 0 && !first) {
      first = Error(sqlstate::invalid_definition, cat("column ", in_quotes(column), " of table ",
                                                      catalog::table_label(in), " cannot be both masked and ", use))
                  .with_detail("Its values are compared with the source's, which are not masked.")
                  .with_hint("Use another column, or leave this one unmasked.");
    }
  });
  for (const Population& population : unit.populations) {
    if (!first && masked.contains(population.target)) {
      first = find_filtered_key(unit, population);
    }
  }
  return first;
}

std::optional<Error> find_unlike_link(const Unit& unit) {
  std::optional<Error> first;
  for (const Population& population : unit.populations) {
    if (!first && transform::any_masked_key_exists() && catalog::table_exists(population.target) &&
        catalog::table_exists(population.parent)) {
      first = transform::find_unlike_masks(plan::link_of(population), population_label(unit, population));
    }
  }
  return first;
}

void check_masks_suit(const Unit& unit) {
  check_no_masked_link(unit);
  if (std::optional<Error> error = find_unlike_link(unit)) {
    throw Error(std::move(*error));
  }
}

void check_no_masked_link(const Unit& unit, Oid table) {
  if (std::optional<Error> error = find_masked_link(unit, table)) {
    throw Error(std::move(*error));
  }
}

}  // namespace lu::unit
