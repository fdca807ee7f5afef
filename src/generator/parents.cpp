#include "generator/parents.hpp"

#include "catalog/tables.hpp"

namespace lu::generator {
namespace {

constexpr size_t max_offered = 100;  // from each of the store, the entity and earlier entities

const std::vector<Names>& stored_keys(Dependency& dependency) {
  if (!dependency.stored) {
    const std::string columns = join(dependency.parent_columns, ", ", [](auto& name) { return sql_name(name); });
    const bool has_children = !catalog::inheritance_children(dependency.parent_table).empty();
    dependency.stored.emplace();
    for (const pg::Row& row : pg::query(cat(
             "SELECT ", columns, " FROM ", has_children ? "ONLY " : "", catalog::table_label(dependency.parent_table),
             " WHERE pg_catalog.num_nulls(", columns, ") = 0 ORDER BY ", columns, " LIMIT ", max_offered))) {
      std::ranges::transform(row, std::back_inserter(dependency.stored->emplace_back()), &pg::Value::text);
    }
  }
  return *dependency.stored;
}

template <typename Item, typename Visit>
bool any_from(const std::vector<Item>& items, size_t start, Visit visit) {
  for (size_t i = 0; i < std::min(items.size(), max_offered); ++i) {
    if (visit(items[(start + i) % items.size()])) {
      return true;
    }
  }
  return false;
}

}  // namespace

Draft& Parents::keep(Draft row, bool is_guest) {
  row.number = rows_.size();
  Draft& kept = rows_.emplace_back(std::move(row));
  if (!is_guest) {
    by_table_[kept.table].push_back(&kept);
  } else if (shared_[kept.table].size() < max_offered) {
    shared_[kept.table].push_back({kept.table, {}, kept.texts, {}});
  }
  return kept;
}

void Parents::end_entity() {
  for (Draft& row : rows_) {
    by_table_[row.table].clear();
    if (!is_owned(row.table) && shared_[row.table].size() < max_offered) {
      shared_[row.table].push_back({row.table, {}, std::move(row.texts), {}});
    }
  }
  rows_.clear();
  indexes_.clear();
}

const std::vector<const Draft*>& Parents::agreeing_rows(const Trial& trial, const Dependency& dependency) {
  Positions held;
  Names values;
  for (size_t i = 0; i < dependency.columns.size(); ++i) {
    if (const Text& text = trial.draft.texts[dependency.columns[i]];
        text && trial.is_held(dependency, dependency.columns[i])) {
      held.push_back(dependency.parent_positions[i]);
      values.push_back(*text);
    }
  }
  const std::vector<const Draft*>& all = by_table_[dependency.parent];
  if (held.empty()) {
    return all;
  }
  Index& index = indexes_[{dependency.parent, held}];
  for (; index.rows < all.size(); ++index.rows) {
    if (const std::optional<Names> key = all[index.rows]->key_at(held)) {
      index.by_values[*key].push_back(all[index.rows]);
    }
  }
  return index.by_values[values];
}

// Within one table a row points at an earlier one, or if it must at itself. So no chain of optional keys is a loop.
bool Parents::offer(const Trial& trial, Dependency& dependency, plan::Random& random, const Visitor& visit) {
  const Draft& row = trial.draft;
  const size_t start = random.below(SIZE_MAX / 2);
  const auto visit_row = [&](const Draft& parent, const Draft* as_parent) {
    const std::optional<Names> key = parent.key_at(dependency.parent_positions);
    return key && visit(*key, as_parent);
  };
  const auto visit_own = [&](const Draft* parent) {
    return parent != nullptr && (parent->table != row.table || parent->number < row.number) &&
           visit_row(*parent, parent);
  };
  if (is_owned(dependency.parent)
          ? visit_own(ancestor_in(row, dependency.parent))
          : any_from(stored_keys(dependency), start, [&](const Names& key) { return visit(key, nullptr); })) {
    return true;
  }
  if (dependency.parent == unit::none) {
    return false;
  }
  // Counting on from the row's place among its siblings meets the parents that they have not taken.
  return any_from(agreeing_rows(trial, dependency), is_owned(dependency.parent) ? row.standing.sibling : start,
                  visit_own) ||
         any_from(shared_[dependency.parent], start, [&](const Draft& parent) { return visit_row(parent, nullptr); }) ||
         (dependency.parent == row.table && !trial.may_unlink(dependency) && visit_row(row, nullptr));
}

const Draft* ancestor_in(const Draft& row, size_t table) {
  constexpr size_t max_visited = 50;
  std::vector<const Draft*> ancestors = row.parents;
  for (size_t i = 0; i < std::min(ancestors.size(), max_visited); ++i) {
    const Draft* const ancestor = ancestors[i];
    if (ancestor->table == table) {
      return ancestor;
    }
    ancestors.insert(ancestors.end(), ancestor->parents.begin(), ancestor->parents.end());
  }
  return nullptr;
}

}  // namespace lu::generator
