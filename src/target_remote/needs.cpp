#include "target_remote/needs.hpp"

#include "unit/link_roles.hpp"

namespace lu::target_remote {
namespace {

// From the rows that a link starts at to those that it finds.
write::Reference reference_along(const unit::Link& link, std::span<const TableDef> tables) {
  write::Reference reference;
  const auto describe = [&](size_t number, const Columns& columns, write::KeyEnd& end, ForeignKey::End& relation) {
    const TableDef& table = tables[number];
    end = {number, columns, std::vector<bool>(table.leaves.size(), true), true};
    relation = {table.oid, table.schema, table.name, table.label, table.partitioned, true};
  };
  describe(link.parent, link.parent_columns, reference.child, reference.key.child_table);
  describe(link.table, link.columns, reference.parent, reference.key.parent_table);
  return reference;
}

bool is_covered(const write::Reference& wanted, const write::References& references) {
  const auto is_same = [](const write::KeyEnd& a, const write::KeyEnd& b) {
    return a.table == b.table && a.is_whole && std::ranges::is_permutation(names_of(a.columns), names_of(b.columns));
  };
  return std::ranges::any_of(references.leaving[wanted.child.table], [&](size_t number) {
    return is_same(references.all[number].child, wanted.child) && is_same(references.all[number].parent, wanted.parent);
  });
}

// A column that the environment lacks is an error only once a row has to be found by it.
bool exists_there(const write::Reference& reference) {
  const auto is_missing = [](const Column* column) { return column->type_sql.empty(); };
  return std::ranges::none_of(reference.child.columns, is_missing) &&
         std::ranges::none_of(reference.parent.columns, is_missing);
}

}  // namespace

void add_declared_references(const unit::Model& model, std::span<const unit::Link> links,
                             std::span<const TableDef> tables, write::References& references) {
  for (unit::Link link : links) {
    if (link.is_root()) {
      continue;
    }
    write::Reference down = reference_along(link, tables);
    write::Reference up = reference_along(link.reversed(), tables);
    link.is_required = is_covered(down, references);
    link.follows_key = is_covered(up, references);
    const bool is_key = link.population == nullptr;
    if (is_key && link.is_required) {
      continue;
    }
    down.child.holds_declared_key = is_key;
    const unit::Pointing pointing = is_key ? unit::Pointing::parent : unit::declared_pointing(model, link);
    // Rows that fail the filter may hold the same values, and mean the rows of another table.
    const bool points_up = pointing == unit::Pointing::table && link.population->filter.empty();
    if ((points_up || pointing == unit::Pointing::parent) && exists_there(down)) {
      write::Reference& reference = points_up ? up : down;
      references.leaving[reference.child.table].push_back(references.all.size());
      references.arriving[reference.parent.table].push_back(references.all.size());
      references.all.push_back(std::move(reference));
    }
  }
}

std::vector<Need> needs_of(std::span<const unit::Link> links, std::span<const TableDef> tables,
                           const write::References& references) {
  std::vector<Need> needs;
  for (const write::Reference& reference : references.all) {
    if (reference.parent.table != write::outside) {
      needs.push_back({reference, false});
    }
  }
  for (const unit::Link& link : links) {
    if (!link.is_root() && link.population->adds_rows()) {
      write::Reference reference = reference_along(link, tables);
      if (exists_there(reference) && !is_covered(reference, references)) {
        needs.push_back({std::move(reference), link.owns()});
      }
    }
  }
  return needs;
}

std::vector<unit::Link> links_of(std::span<const Need> needs, std::span<const TableDef> tables) {
  std::vector<unit::Link> links;
  for (const Need& need : needs) {
    const auto& [key, child, parent] = need.reference;
    const Columns columns =
        key.comparisons.empty() ? parent.columns : tables[parent.table].find_all(names_of(parent.columns));
    links.push_back({nullptr, parent.table, child.table, columns, child.columns});
  }
  return links;
}

}  // namespace lu::target_remote
