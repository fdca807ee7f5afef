#include "load/declared_links.hpp"

#include "catalog/definitions.hpp"
#include "unit/link_roles.hpp"
#include "write/rights.hpp"

namespace lu::load {
namespace {

size_t number_in(const Plan& plan, const TableDef& table) {
  const auto found = std::ranges::lower_bound(plan.tables, table.oid, {}, &TableDef::oid);
  return found != plan.tables.end() && found->oid == table.oid ? found - plan.tables.begin() : write::outside;
}

// As for a sync, a unit counts only if its owner may read all of its tables.
std::vector<std::shared_ptr<const unit::Model>> units_at_stake(const Plan& plan) {
  std::vector<Oid> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].deletes_by_difference()) {
      tables.push_back(plan.tables[table].oid);
    }
  }
  std::vector<std::shared_ptr<const unit::Model>> models;
  for (const std::string& name : tables.empty() ? Names{} : catalog::units_filling(tables)) {
    std::shared_ptr<const unit::Model> model = unit::consult_model(name);
    const pg::RunAs owner(model->unit.owner, model->unit.search_path);
    if (std::ranges::all_of(model->tables, [](const TableDef& table) { return write::Rights(table).may_read(); })) {
      models.push_back(std::move(model));
    }
  }
  return models;
}

ForeignKey::End end_at(const TableDef& table) {
  return {.root = table.oid, .root_schema = table.schema, .root_name = table.name, .label = table.label};
}

}  // namespace

std::vector<std::pair<size_t, size_t>> linked_tables(const Plan& plan) {
  std::vector<std::pair<size_t, size_t>> pairs;
  for (const std::shared_ptr<const unit::Model>& model : units_at_stake(plan)) {
    for (const unit::Link& link : model->links) {
      if (unit::declared_pointing(*model, link) == unit::Pointing::neither) {
        continue;
      }
      const size_t parent = number_in(plan, model->tables[link.parent]);
      const size_t table = number_in(plan, model->tables[link.table]);
      if (parent != write::outside && table != write::outside) {
        pairs.emplace_back(parent, table);
      }
    }
  }
  return pairs;
}

DeclaredLinks::DeclaredLinks(const Plan& plan) : plan_(plan), references_(plan.references) {
  for (const std::shared_ptr<const unit::Model>& model : units_at_stake(plan)) {
    for (const unit::Link& link : model->links) {
      add(model, link);
    }
  }
}

void DeclaredLinks::add(const std::shared_ptr<const unit::Model>& model, const unit::Link& link) {
  const unit::Pointing pointing = unit::declared_pointing(*model, link);
  if (pointing == unit::Pointing::neither) {
    return;
  }
  const unit::Link way = pointing == unit::Pointing::parent ? link : link.reversed();
  const TableDef& holder = model->tables[way.parent];
  const TableDef& target = model->tables[way.table];
  const size_t child = number_in(plan_, holder);
  const size_t parent = number_in(plan_, target);
  if (parent == write::outside || (child != write::outside && mirrors_every_row(plan_.table_plans[child]))) {
    return;
  }
  const ForeignKey key{.name = link.population->name,
                       .child = holder.oid,
                       .parent = target.oid,
                       .child_columns = names_of(way.parent_columns),
                       .parent_columns = names_of(way.columns),
                       .child_table = end_at(holder),
                       .parent_table = end_at(target),
                       .comparisons = std::vector<ForeignKey::Comparison>(way.columns.size())};
  const TableDef& table = plan_.tables[parent];
  const write::KeyEnd end{parent, table.find_all(key.parent_columns), std::vector(table.leaves.size(), true),
                          !plan_.table_plans[parent].is_part};
  const size_t number = references_.all.size();
  references_.all.push_back({key, {}, end});
  references_.arriving[parent].push_back(number);
  Link& added = links_.try_emplace(number, Link{model, link.population}).first->second;
  if (pointing == unit::Pointing::table && !link.population->filter.empty()) {
    const pg::RunAs owner(model->unit.owner, model->unit.search_path);
    added.filter.emplace(write::LocalTable(holder).layout(), *link.population);
  }
}

bool DeclaredLinks::points(size_t reference, rows::Row row) {
  const auto link = links_.find(reference);
  if (link == links_.end()) {
    return true;
  }
  std::optional<transform::RowFilter>& filter = link->second.filter;
  if (!filter) {
    return true;
  }
  const Unit& unit = link->second.model->unit;
  const pg::RunAs owner(unit.owner, unit.search_path);
  return filter->passes(row);
}

void DeclaredLinks::refuse(const write::Violation& violation) const {
  if (const auto link = links_.find(violation.number); link != links_.end()) {
    Error error = violation.error("");
    error.message = cat("a row of table ", violation.reference.key.child_table.label, " would break the link of ",
                        unit::population_label(link->second.model->unit, *link->second.population));
    error.constraint.clear();
    throw std::move(error).with_hint("Mirror both tables together, or correct the row.");
  }
}

}  // namespace lu::load
