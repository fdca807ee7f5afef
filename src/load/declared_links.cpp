#include "load/declared_links.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "unit/link_roles.hpp"
#include "write/rights.hpp"

namespace lu::load {
namespace {

size_t number_in(const Plan& plan, Oid table) {
  const auto found = std::ranges::lower_bound(plan.tables, table, {}, &TableDef::oid);
  return found != plan.tables.end() && found->oid == table ? found - plan.tables.begin() : write::outside;
}

bool guards(const Plan& plan, const plan::Link& link) {
  const size_t child = number_in(plan, link.target);
  return number_in(plan, link.parent) != write::outside &&
         (child == write::outside || !mirrors_every_row(plan.table_plans[child]));
}

std::vector<Oid> tables_at_stake(const Plan& plan) {
  std::vector<Oid> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].deletes_by_difference()) {
      tables.push_back(plan.tables[table].oid);
    }
  }
  return tables;
}

plan::DeclaredKeys keys_at_stake(const Plan& plan) {
  const std::vector<Oid> tables = tables_at_stake(plan);
  return tables.empty() ? plan::DeclaredKeys{} : catalog::declared_links(catalog::declared_keys_to(tables));
}

// As for a sync, a unit counts only if its owner may read all of its tables.
std::vector<std::shared_ptr<const unit::Model>> units_at_stake(const Plan& plan) {
  const std::vector<Oid> tables = tables_at_stake(plan);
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
  const auto add = [&](Oid one, Oid other) {
    if (number_in(plan, one) != write::outside && number_in(plan, other) != write::outside) {
      pairs.emplace_back(number_in(plan, one), number_in(plan, other));
    }
  };
  for (const auto& [link, key] : keys_at_stake(plan)) {
    add(link.parent, link.target);
  }
  for (const std::shared_ptr<const unit::Model>& model : units_at_stake(plan)) {
    for (const unit::Link& link : model->links) {
      if (unit::declared_pointing(*model, link) != unit::Pointing::neither) {
        add(model->tables[link.parent].oid, model->tables[link.table].oid);
      }
    }
  }
  return pairs;
}

DeclaredLinks::DeclaredLinks(const Plan& plan)
    : plan_(plan), references_(plan.references), holder_columns_(catalog::current_search_path()) {
  add_declared_keys();
  for (const std::shared_ptr<const unit::Model>& model : units_at_stake(plan)) {
    for (const unit::Link& link : model->links) {
      add(model, link);
    }
  }
}

size_t DeclaredLinks::add_reference(const TableDef& holder, const plan::Link& link, const std::string& name) {
  const size_t parent = number_in(plan_, link.parent);
  const TableDef& table = plan_.tables[parent];
  const ForeignKey key{.name = name,
                       .child = link.target,
                       .parent = link.parent,
                       .child_columns = link.columns,
                       .parent_columns = link.parent_columns,
                       .child_table = end_at(holder),
                       .parent_table = end_at(table),
                       .comparisons = std::vector<ForeignKey::Comparison>(link.columns.size())};
  const write::KeyEnd end{parent, table.find_all(key.parent_columns), std::vector(table.leaves.size(), true),
                          !plan_.table_plans[parent].is_part};
  references_.arriving[parent].push_back(references_.all.size());
  references_.all.push_back({key, {}, end});
  return references_.all.size() - 1;
}

void DeclaredLinks::add_declared_keys() {
  for (const auto& [link, key] : keys_at_stake(plan_)) {
    if (guards(plan_, link)) {
      const TableDef& holder = holders_.emplace_back(catalog::read_table(link.target));
      write::Reference& reference = references_.all[add_reference(holder, key.link, "")];
      reference.child.holds_declared_key = true;
      reference.child.columns =
          holder_columns_.of(holder, holder.find_all(key.link.columns), reference.parent.columns, key.filter);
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
  const plan::Link key{holder.oid, model->tables[way.table].oid, names_of(way.parent_columns), names_of(way.columns)};
  if (!guards(plan_, key)) {
    return;
  }
  const size_t number = add_reference(holder, key, link.population->name);
  if (has_list(way.parent_columns)) {
    references_.all[number].child.holds_declared_key = true;
    references_.all[number].child.columns = way.parent_columns;
  }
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
  if (violation.number >= plan_.references.all.size()) {
    const auto link = links_.find(violation.number);
    Error error = violation.error("");
    error.message =
        cat("a row of table ", violation.reference.key.child_table.label, " would break ",
            link == links_.end()
                ? cat("its declared key (", join(violation.reference.key.child_columns), ")")
                : cat("the link of ", unit::population_label(link->second.model->unit, *link->second.population)));
    error.constraint.clear();
    throw std::move(error).with_hint("Mirror both tables together, or correct the row.");
  }
}

}  // namespace lu::load
