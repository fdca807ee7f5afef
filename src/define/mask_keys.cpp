// Adds and removes the method `key`, for all columns that keys and links join to the named one at once.
//
// Whatever is stored of such a key is taken to be masked. So nothing may be stored of it when that changes.
#include "define/masking.hpp"

#include "catalog/rights.hpp"
#include "catalog/tables.hpp"
#include "define/guard.hpp"
#include "plan/joins.hpp"
#include "transform/key_masks.hpp"
#include "unit/task_tables.hpp"
#include "unit/versions.hpp"
#include "write/provenance.hpp"

namespace lu::define {
namespace {

using plan::TableColumn;

// Another role's key or unit cannot make the owner mask more.
plan::Joins joins_with_say() {
  plan::Joins joins;
  const auto add = [&](plan::Link link, Oid author) {
    link.target = catalog::partition_root(link.target);
    link.parent = catalog::partition_root(link.parent);
    if (catalog::table_exists(link.target) && catalog::table_exists(link.parent) &&
        (pg::call(has_privs_of_role, GetUserId(), author) || catalog::acts_as_owner(author, link.parent))) {
      joins.add(link);
    }
  };
  for (const plan::Key& key : plan::effective_keys(catalog::read_schema({}))) {
    add(key.link, catalog::table_owner(key.link.target));
  }
  for (const std::string& name : catalog::unit_names()) {
    if (const std::optional<catalog::Definition> definition = catalog::read_definition(name)) {
      for (const Population& population : definition->unit.populations) {
        if (!population.is_root()) {
          add(plan::link_of(population), definition->unit.owner);
        }
      }
    }
  }
  return joins;
}

// A mask reaches a table's heirs, which may have keys of their own.
std::vector<TableColumn> joined_columns(const TableColumn& named) {
  const plan::Joins joins = joins_with_say();
  std::vector<TableColumn> columns{named};
  for (size_t known = 0; std::exchange(known, columns.size()) < columns.size();) {
    std::vector<TableColumn> with_heirs = columns;
    for (const TableColumn& column : columns) {
      for (const Oid heir : catalog::inheritance_children(column.table)) {
        with_heirs.push_back({heir, column.name});
      }
    }
    columns = joins.joined_to(with_heirs);
  }
  return columns;
}

// The columns with their tables, which are locked so that no key or link can join another.
class KeyGroup {
 public:
  explicit KeyGroup(const TableColumn& named) : named_(named) {
    for (size_t locked = SIZE_MAX; std::exchange(locked, tables_.size()) != tables_.size();) {
      columns_ = joined_columns(named);
      for (const TableColumn& column : columns_) {
        if (!tables_.contains(column.table)) {
          in_context(column, [&] { tables_.emplace(column.table, std::move(lock_family(column.table).front())); });
        }
      }
    }
  }

  [[nodiscard]] const std::vector<TableColumn>& columns() const { return columns_; }

  void for_each(const std::vector<TableColumn>& columns,
                const std::function<void(const TableDef&, const std::string&)>& work) const {
    for (const TableColumn& column : columns) {
      in_context(column, [&] { work(tables_.at(column.table), column.name); });
    }
  }

 private:
  void in_context(const TableColumn& column, const std::function<void()>& work) const {
    const std::string line = column == named_ ? ""
                                              : cat("it is joined by keys or links to column ", in_quotes(named_.name),
                                                    " of table ", catalog::table_label(named_.table));
    try {
      work();
    } catch (Error& error) {
      error.context = error.context.empty() ? line : error.context;
      throw;
    }
  }

  TableColumn named_;
  std::vector<TableColumn> columns_;
  std::map<Oid, TableDef> tables_;
};

// What holds ids of the unit, if anything does.
std::string holder_of_ids(const Unit& unit) {
  const auto has_rows = [&](const std::string& table) {
    const pg::RunAs as_owner(unit.owner, "pg_catalog, pg_temp");
    return !table.empty() &&
           !pg::query(cat("SELECT FROM ", table, " LIMIT 1"), {}, pg::HeldSnapshot::latest().get()).empty();
  };
  if (has_rows(catalog::table_label(unit.instance_table))) {
    return "stored instances";
  }
  if (const auto tasks = unit::find_task_tables(unit.name);
      tasks && (has_rows(tasks->placements) || has_rows(tasks->history) || has_rows(tasks->versions))) {
    return "records of tasks";
  }
  const pg::RunAs as_caller(GetUserId(), "pg_catalog, pg_temp");
  return pg::query("SELECT FROM lu.jobs WHERE subject = $1 AND kind IN ('batch', 'task')", {pg::Value::of(unit.name)})
                 .empty()
             ? ""
             : "jobs";
}

void check_nothing_is_stored(const TableDef& table, const std::string& column, std::string_view verb) {
  const auto refuse = [&](std::string detail, std::string hint) {
    throw Error(sqlstate::wrong_state,
                cat("cannot ", verb, " the keys in column ", in_quotes(column), " of table ", table.label, " any more"))
        .with_detail(std::move(detail))
        .with_hint(std::move(hint));
  };
  if (has_stored_value(table, column)) {
    refuse("It has stored values.",
           "Empty the tables first: with lu.delete_instance and lu.prune, or else with TRUNCATE.");
  }
  check_versions_are_visible(table);
  if (const std::optional<std::string> version = unit::version_with_column(table.oid, column)) {
    refuse(cat("There are values of it in ", *version, "."), "Remove it with lu.drop_version first.");
  }
  if (const std::string holder = unit_with_ids_in(table, column); !holder.empty()) {
    refuse(holder, std::string(drop_unit_hint));
  }
  // The notes of rows that have gone still hold their keys.
  if (table.find(column)->not_null) {
    write::forget_provenance(table.oid, write::Forget::all);
  }
}

// A column that is masked already decides. Otherwise the owners' names do, as they would in any other database.
transform::Mask mask_for_group(const KeyGroup& group) {
  const auto rank = [](const TableColumn& column) {
    const std::optional<std::string> name = transform::key_mask_of(column.table, column.name);
    return std::tuple(!name, !(name && has_stored_value(catalog::read_table(column.table), column.name)),
                      name.value_or(pg::role_name(catalog::table_owner(column.table))));
  };
  const TableColumn& first = *std::ranges::min_element(group.columns(), {}, rank);
  transform::Mask mask{.table = first.table, .column = first.name, .method = transform::Method::key, .value = ""};
  transform::choose_key(mask);
  return mask;
}

}  // namespace

std::string unit_with_ids_in(const TableDef& table, const std::string& column) {
  for (const std::string& name : catalog::units_using_tables({table.oid})) {
    const std::optional<catalog::Definition> definition = catalog::read_definition(name);
    if (!definition || !catalog::is_intact(definition->unit) || definition->unit.root != table.oid ||
        std::ranges::count(definition->unit.id_columns, column) == 0 ||
        !catalog::may_write(definition->unit.owner, table.oid)) {
      continue;
    }
    if (const std::string holder = holder_of_ids(definition->unit); !holder.empty()) {
      return cat("Unit ", in_quotes(name), " has ", holder, " with ids from it.");
    }
  }
  return {};
}

void mask_keys(Oid table, const std::string& column) {
  const KeyGroup group({table, column});
  transform::Mask mask = mask_for_group(group);
  std::vector<TableColumn> changed;
  std::ranges::copy_if(group.columns(), std::back_inserter(changed), [&](const TableColumn& one) {
    return transform::key_mask_of(one.table, one.name) != mask.key_name;
  });
  group.for_each(changed, [&](const TableDef& member, const std::string& name) {
    check_nothing_is_stored(member, name, "mask");
    start_guards({member});
  });
  StoredValues stored(catalog::table_owner(table));
  group.for_each(changed, [&](const TableDef& member, const std::string& name) {
    mask.table = member.oid;
    mask.column = name;
    mask.is_unique = is_in_unique_index(member, mask);
    make_way_for_mask(member, mask);
    transform::delete_mask(member.oid, name);
    transform::save_mask(mask);
    revise_units(member);
    stored.mask(member, mask);  // it checks the type, and clears the statistics
  });
  // Until all have it, a link would join a masked column to a bare one.
  group.for_each(changed, [](const TableDef& member, const std::string&) { check_units(member); });
}

void unmask_keys(Oid table, const std::string& column) {
  const KeyGroup group({table, column});
  std::vector<TableColumn> masked;
  std::ranges::copy_if(group.columns(), std::back_inserter(masked),
                       [](const TableColumn& one) { return transform::key_mask_of(one.table, one.name).has_value(); });
  group.for_each(masked, [](const TableDef& member, const std::string& name) {
    check_nothing_is_stored(member, name, "unmask");
    transform::delete_mask(member.oid, name);
    revise_units(member);
  });
  group.for_each(masked, [](const TableDef& member, const std::string& name) {
    check_is_not_inherited(member.oid, name, std::nullopt);
  });
}

}  // namespace lu::define
