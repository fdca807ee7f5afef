#include "unit/link_roles.hpp"

namespace lu::unit {
namespace {

struct Firmness {
  bool is_mandatory = false;
  bool cascades = false;
};

Firmness firmness_of(const Model& model, const Link& link) {
  const auto cascades = [&](size_t number) {
    const write::Reference& reference = model.references.all[number];
    return reference.parent.table == link.parent && reference.key.has_action && !reference.key.clears_on_delete &&
           std::ranges::is_permutation(reference.child.columns, link.columns);
  };
  return {std::ranges::all_of(link.columns, &Column::not_null),
          std::ranges::any_of(model.references.leaving[link.table], cascades)};
}

}  // namespace

bool is_secondary(const Model& model, const Link& link) {
  if (link.parent != model.root || !link.population->owns_rows() || model.owning_links[link.table].size() < 2) {
    return false;
  }
  const Firmness own = firmness_of(model, link);
  return std::ranges::any_of(model.owning_links[link.table], [&](size_t number) {
    const Link& other = model.links[number];
    const Firmness firmness = firmness_of(model, other);
    return other.parent != other.table && other.population->filter.empty() && key_filter_of(other.columns) == nullptr &&
           !has_list(other.columns) && firmness.is_mandatory >= own.is_mandatory && firmness.cascades >= own.cascades &&
           (firmness.is_mandatory != own.is_mandatory || firmness.cascades != own.cascades);
  });
}

Pointing declared_pointing(const Model& model, const Link& link) {
  if (link.parent == none || link.follows_key || link.is_required || link.declared_key != Pointing::neither ||
      !link.population->adds_rows()) {
    return Pointing::neither;
  }
  const bool names_parent = covers_key(model.tables[link.parent], link.parent_columns);
  const bool names_row = covers_key(model.tables[link.table], link.columns);
  if (names_row && !(names_parent && link.owns())) {
    return Pointing::parent;
  }
  return names_parent ? Pointing::table : Pointing::neither;
}

bool has_one_parent(const Model& model, const Link& link) {
  return covers_key(model.tables[link.parent], link.parent_columns) && !has_list(link.columns);
}

bool covers_key(const TableDef& table, const Columns& columns) {
  return !has_list(columns) && std::ranges::any_of(table.keys, [&](const Names& key) {
    return std::ranges::all_of(
        key, [&](const std::string& name) { return std::ranges::count(columns, name, &Column::name) > 0; });
  });
}

}  // namespace lu::unit
