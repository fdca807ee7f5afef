// Keeps the declared keys in step with DDL, and the units in step with the declared keys.
//
// A population stores only its link's columns, and takes the filter from the key that it follows. So a change of that
// filter is an edit of the unit, and a population must not outlive its key where it would then take other rows.
#include "define/declared_keys.hpp"

#include "catalog/definitions.hpp"
#include "catalog/rights.hpp"
#include "pg/best_effort.hpp"
#include "pg/user_sql.hpp"

namespace lu::define {
namespace {

using catalog::DeclaredKey;

class KeyChange {
 public:
  KeyChange(const std::vector<DeclaredKey>& before, const std::vector<DeclaredKey>& after)
      : before_(catalog::declared_links(before)), after_(catalog::declared_links(after)) {}

  void follow_in_units() {
    for (const std::string& name : units_along_links()) {
      if (const std::optional<catalog::Definition> stored = catalog::lock_definition(name)) {
        follow_in(*stored);
      }
    }
  }

 private:
  // Anybody can define a unit. One whose owner cannot write the table must not hold up the table's owner.
  [[nodiscard]] Names units_along_links() const {
    std::set<std::pair<Oid, Oid>> ends;
    for (const plan::DeclaredKeys* keys : {&before_, &after_}) {
      for (const auto& [link, key] : *keys) {
        ends.insert({{link.target, link.parent}, {link.parent, link.target}});
      }
    }
    std::vector<Oid> targets;
    std::vector<Oid> parents;
    for (const auto& [target, parent] : ends) {
      targets.push_back(target);
      parents.push_back(parent);
    }
    const catalog::AsExtensionOwner as_owner;
    Names names;
    for (const pg::Row& row :
         pg::query(R"(
             SELECT DISTINCT u.name
             FROM ROWS FROM (unnest($1), unnest($2)) AS link(target, parent)
                  JOIN lu.population_definition p ON p.target = link.target AND p.parent = link.parent
                  JOIN lu.unit_definition u ON u.name = p.unit JOIN pg_class instances ON instances.oid = u.instance_table
             WHERE has_any_column_privilege(instances.relowner, p.target, 'INSERT, UPDATE') ORDER BY 1)",
                   {pg::Value::of(targets), pg::Value::of(parents)}, pg::HeldSnapshot::latest().get())) {
      names.push_back(row.front().text());
    }
    return names;
  }

  bool has_constraint(const plan::Link& link) {
    if (!constraints_) {
      constraints_.emplace();
      for (const plan::Key& key : plan::effective_keys(catalog::read_schema({}))) {
        if (key.is_constraint) {
          constraints_->insert(key.link.canonical());
        }
      }
    }
    return constraints_->contains(link.canonical());
  }

  // One that the user added stays as a link of its own, unless only the key's filter said which rows it means.
  bool loses_its_key(const Population& population, const std::set<plan::Link>& discovered) {
    const plan::Link link = plan::link_of(population);
    const plan::KeyBehind before = plan::key_behind(before_, link, population.owned);
    const plan::KeyBehind after = plan::key_behind(after_, link, population.owned);
    if (before.key == nullptr) {
      return false;
    }
    if (after.key != nullptr) {
      return population.owned && after.leaves_target && after.key->clears_on_delete && !before.key->clears_on_delete &&
             discovered.contains(link.canonical());
    }
    return (discovered.contains(link.canonical()) || (!before.filter.empty() && population.filter.empty())) &&
           !has_constraint(before.key->link);
  }

  void follow_in(const catalog::Definition& stored) {
    catalog::Definition edited = stored;
    Unit& unit = edited.unit;
    if (std::erase_if(unit.populations,
                      [&](const Population& population) { return loses_its_key(population, stored.discovered); }) > 0) {
      plan::remove_tables(unit, {});
      catalog::forget_links_of_lost_populations(stored.unit, edited);
      unit.revision = stored.unit.revision + 1;
      const size_t count = stored.unit.populations.size() - unit.populations.size();
      pg::report(NOTICE,
                 Error(sqlstate::success, cat("drop cascades to ", count, count == 1 ? " population" : " populations",
                                              " of unit ", in_quotes(unit.name))));
    }
    for (Population& population : unit.populations) {
      const plan::Link link = plan::link_of(population);
      if (plan::key_behind(before_, link, population.owned).filter !=
          plan::key_behind(after_, link, population.owned).filter) {
        unit.revision = population.linked_revision = stored.unit.revision + 1;
      }
    }
    catalog::save_definition(stored, edited);
  }

  plan::DeclaredKeys before_;
  plan::DeclaredKeys after_;
  std::optional<std::set<plan::Link>> constraints_;
};

bool has_columns(Oid table, const Names& columns) {
  return std::ranges::all_of(columns, [&](const std::string& column) {
    return pg::call(get_attnum, table, column.c_str()) != InvalidAttrNumber;
  });
}

}  // namespace

void change_keys_of(Oid target, const std::function<void()>& change) {
  const std::vector<DeclaredKey> before = catalog::declared_keys_from({&target, 1});
  change();
  KeyChange(before, catalog::declared_keys_from({&target, 1})).follow_in_units();
}

// A population that has lost a link column says so at its next sync. One that has lost its filter could not tell.
void follow_drops_in_keys(const std::vector<Oid>& altered) {
  for (const DeclaredKey& key : catalog::declared_keys_at(altered)) {
    if (!has_columns(key.target, key.columns) || !has_columns(key.parent, key.parent_columns)) {
      catalog::delete_declared_key(key);
    } else if (!has_columns(key.target, catalog::filter_columns(key))) {
      pg::try_or_warn(cat("could not drop ", key_label(key)), "Drop it with lu.drop_key.",
                      [&] { change_keys_of(key.target, [&] { catalog::delete_declared_key(key); }); });
    }
  }
}

void follow_rename_in_keys(const std::vector<Oid>& tables, const std::string& old_name, const std::string& new_name) {
  for (const DeclaredKey& stored : catalog::declared_keys_at(tables)) {
    DeclaredKey key = stored;
    if (std::ranges::count(tables, key.parent) > 0) {
      std::ranges::replace(key.parent_columns, old_name, new_name);
    }
    if (std::ranges::count(tables, key.target) > 0) {
      std::ranges::replace(key.columns, old_name, new_name);
      key.filter = key.filter.empty() ? "" : pg::with_columns_replaced(key.filter, [&](const std::string& name) {
        return pg::identifier(name == old_name ? new_name : name);
      });
    }
    if (key != stored) {
      catalog::delete_declared_key(stored);
      catalog::save_declared_key(key);
    }
  }
}

}  // namespace lu::define
