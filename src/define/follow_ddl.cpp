// The one follower of DDL: keeps all that names a table, a column or a server in step with it, from event triggers.
//
// The DDL may be any role's, so a unit never fails it or holds it up: what cannot be done at once gives a warning, and
// a later sync or edit deals with it or says what to change. Masks, skips and versions are followed whatever it takes,
// or the DDL fails, since a mask that had lost its column would let raw values in.
#include "define/define.hpp"

#include "catalog/copied_columns.hpp"
#include "catalog/matches.hpp"
#include "catalog/tables.hpp"
#include "define/declared_keys.hpp"
#include "define/guard.hpp"
#include "define/in_use.hpp"
#include "pg/best_effort.hpp"
#include "transform/changed_masks.hpp"
#include "unit/instances.hpp"
#include "unit/versions.hpp"
#include "write/provenance.hpp"

namespace lu::define {
namespace {

void try_without_waiting(const std::string& subject, const std::function<void()>& work) {
  pg::try_or_warn(cat("could not bring ", subject, " up to date"),
                  "If anything needs changing, the next sync says what.", work);
}

void for_each_unit(const Names& names, const std::function<void(const catalog::Definition&)>& follow) {
  for (const std::string& name : names) {
    try_without_waiting(cat("unit ", in_quotes(name)), [&] {
      if (const std::optional<catalog::Definition> stored = catalog::lock_definition(name)) {
        follow(*stored);
      }
    });
  }
}

// A rename changes no population's rows, so only the unit's revision rises.
void rename_in_units(const Names& names, const std::function<void(catalog::Definition&)>& rename) {
  for_each_unit(names, [&](const catalog::Definition& stored) {
    catalog::Definition edited = stored;
    rename(edited);
    edited.unit.revision += edited.unit == stored.unit ? 0 : 1;
    catalog::save_definition(stored, edited);
  });
}

std::vector<pg::Row> ask_event(const char* sql) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql);
}

void drop_what_has_gone(const catalog::Definition& stored) {
  const std::string unit = cat("unit ", in_quotes(stored.unit.name));
  if (!catalog::is_intact(stored.unit)) {
    catalog::delete_definition(stored.unit.name);
    unit::drop_instance_table(stored.unit);
    pg::report(NOTICE, Error(sqlstate::success, cat("drop cascades to ", unit)));
    return;
  }
  catalog::Definition edited = stored;
  catalog::forget_dropped_tables(edited);
  catalog::save_definition(stored, edited);
  unit::forget_deliveries_of_dropped_tables(stored.unit.name);
  if (const size_t count = stored.unit.populations.size() - edited.unit.populations.size(); count > 0) {
    pg::report(NOTICE, Error(sqlstate::success, cat("drop cascades to ", count,
                                                    count == 1 ? " population of " : " populations of ", unit)));
  }
}

// A child keeps a column that its parent drops with ONLY, or that it has declared itself.
void forget_rules(Oid table, const std::function<bool(const std::string& column)>& has_gone) {
  ColumnRules gone{transform::own_masks_of(table), catalog::read_skipped_columns({&table, 1})};
  std::erase_if(gone.masks, [&](const transform::Mask& mask) { return !has_gone(mask.column); });
  std::erase_if(gone.skips, [&](const SkippedColumn& skipped) { return !has_gone(skipped.column); });
  for (const transform::Mask& mask : gone.masks) {
    transform::delete_mask(table, mask.column);
  }
  for (const SkippedColumn& skipped : gone.skips) {
    catalog::delete_skipped_column(table, skipped.column);
  }
  hand_down(gone, table);
}

struct ColumnRename {
  std::vector<Oid> tables;
  std::string old_name;
  std::string new_name;

  [[nodiscard]] bool covers(Oid table) const { return std::ranges::find(tables, table) != tables.end(); }

  [[nodiscard]] plan::Link applied_to(plan::Link link) const {
    if (covers(link.target)) {
      std::ranges::replace(link.columns, old_name, new_name);
    }
    if (covers(link.parent)) {
      std::ranges::replace(link.parent_columns, old_name, new_name);
    }
    return link;
  }

  void operator()(catalog::Definition& definition) const {
    if (covers(definition.unit.root)) {
      std::ranges::replace(definition.unit.id_columns, old_name, new_name);
    }
    for (Population& population : definition.unit.populations) {
      plan::set_link(population, applied_to(plan::link_of(population)));
    }
    for (auto& [table, rule] : definition.unit.table_rules) {
      if (covers(table)) {
        std::ranges::replace(rule.owning_key, old_name, new_name);
      }
    }
    for (const plan::Link& link : std::exchange(definition.discovered, {})) {
      definition.discovered.insert(applied_to(link).canonical());
    }
  }
};

}  // namespace

void follow_drops() {
  check_dropped_parts();
  std::vector<Oid> tables;
  std::vector<Oid> altered;
  std::set<std::pair<Oid, std::string>> columns;
  for (const pg::Row& row : ask_event(R"(
           SELECT objid, address_names[3] FROM pg_event_trigger_dropped_objects()
           WHERE object_type IN ('table', 'table column') AND NOT is_temporary)")) {
    altered.push_back(row[0].oid());
    if (row[1].is_null()) {
      tables.push_back(row[0].oid());
    } else {
      columns.emplace(row[0].oid(), row[1].text());
    }
  }
  if (altered.empty()) {
    return;
  }
  try_without_waiting("the units", [&] {
    for_each_unit(catalog::units_using_tables(tables), drop_what_has_gone);
    catalog::forget_copied_tables(tables);
    for (const auto& [table, column] : columns) {
      catalog::rename_copied_column({&table, 1}, column, "");
    }
  });
  drop_from_guards(altered, columns);
  follow_drops_in_keys(altered);
  catalog::follow_drops_in_matches(altered);
  std::set<Oid> with_skips;
  for (const SkippedColumn& skipped : catalog::read_skipped_columns(altered)) {
    with_skips.insert(skipped.table);
  }
  for (const Oid table : altered) {
    if (with_skips.contains(table) || !transform::own_masks_of(table).empty()) {
      forget_rules(table, [&](const std::string& column) {
        return !catalog::table_exists(table) || columns.contains({table, column});
      });
    }
  }
  // A dropped column's values must leave the versions: no mask could reach them there any more.
  for (const auto& [table, column] : columns) {
    unit::rename_in_versions(table, column, "");
    transform::rename_changed_mask(table, column, "");
  }
  unit::drop_from_versions(tables);
  transform::forget_changed_masks(tables);
  for (const Oid table : tables) {
    write::forget_provenance(table, write::Forget::all);
  }
}

void follow_column_rename(const std::string& old_name, const std::string& new_name) {
  ColumnRename rename{{}, old_name, new_name};
  // A composite type's attribute is also a column of the tables of that type.
  for (const pg::Row& row : ask_event(R"(
           SELECT unnest(objid || CASE relkind WHEN 'c' THEN ARRAY(
                    SELECT d.objid FROM pg_depend AS d
                    WHERE refclassid = 'pg_type'::regclass AND refobjid = reltype AND d.objsubid = 0
                      AND d.classid = 'pg_class'::regclass AND deptype = 'n') END)
           FROM pg_event_trigger_ddl_commands() JOIN pg_class ON oid = objid)")) {
    std::ranges::copy(pg::oids_in(pg::call(find_all_inheritors, row[0].oid(), NoLock, nullptr)),
                      std::back_inserter(rename.tables));
  }
  try_without_waiting("the units", [&] {
    rename_in_units(catalog::units_using_tables(rename.tables), rename);
    catalog::rename_copied_column(rename.tables, old_name, new_name);
  });
  follow_rename_in_keys(rename.tables, old_name, new_name);
  catalog::rename_in_matches(rename.tables, old_name, new_name);
  for (SkippedColumn& skipped : catalog::read_skipped_columns(rename.tables)) {
    if (skipped.column == old_name && !skipped.is_inherited) {
      catalog::delete_skipped_column(skipped.table, std::exchange(skipped.column, new_name));
      catalog::save_skipped_column(skipped);
    }
  }
  rename_in_guards(rename.tables, old_name, new_name);
  for (const Oid table : rename.tables) {
    for (transform::Mask& mask : transform::own_masks_of(table)) {
      if (mask.column == old_name) {
        transform::delete_mask(table, std::exchange(mask.column, new_name));
        transform::save_mask(mask);
      }
    }
    unit::rename_in_versions(table, old_name, new_name);
    transform::rename_changed_mask(table, old_name, new_name);
  }
}

void follow_new_columns(const std::vector<Oid>& tables) {
  for_each_unit(catalog::units_using_tables(tables), [](const catalog::Definition& stored) {
    catalog::Definition edited = stored;
    ++edited.unit.revision;
    catalog::save_definition(stored, edited);
  });
}

void follow_server_rename(const std::string& old_name, const std::string& new_name) {
  try_without_waiting("the units", [&] {
    rename_in_units(catalog::units_using_server(old_name), [&](catalog::Definition& definition) {
      const auto rename = [&](std::string& source) { source = source == old_name ? new_name : source; };
      rename(definition.unit.source);
      for (Population& population : definition.unit.populations) {
        rename(population.source);
      }
    });
  });
  const catalog::AsExtensionOwner as_owner;
  pg::query(R"(
      UPDATE lu.environment_definition
      SET server = CASE server WHEN $1 THEN $2 ELSE server END, other_servers = array_replace(other_servers, $1, $2)
      WHERE server = $1 OR $1 = ANY (other_servers))",
            {pg::Value::of(old_name), pg::Value::of(new_name)});
}

}  // namespace lu::define
