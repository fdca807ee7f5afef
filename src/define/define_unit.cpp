// Makes, changes and drops a unit.
//
// A new unit is stored before any source is asked, which claims its name. A change of its source, schema or search_path
// checks again every enabled population that it could affect.
#include "define/define.hpp"

#include "catalog/names.hpp"
#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"
#include "define/table_rules.hpp"
#include "unit/instances.hpp"
#include "unit/masked_links.hpp"

namespace lu::define {
namespace {

Columns find_id_columns(const TableDef& root, const NewUnit& request) {
  if (!request.id_column && !root.has_primary_key) {
    throw Error(sqlstate::invalid_definition, cat("root table ", root.label, " has no primary key"))
        .with_hint("Name the column that identifies an instance with id_column => '...', or several as '{a,b}'.");
  }
  const bool is_a_name = request.id_column && root.find(*request.id_column) != nullptr;
  const Names names = !request.id_column ? root.keys.front()
                      : is_a_name        ? Names{*request.id_column}
                                         : catalog::parse_id_columns(*request.id_column);
  const std::string subject = cat("the id of unit ", in_quotes(request.name));
  Columns columns;
  for (const std::string& name : names) {
    columns.push_back(&catalog::find_column(root, name, subject));
  }
  // The instance table's primary key has one column more.
  if (columns.size() >= INDEX_MAX_KEYS || std::set(columns.begin(), columns.end()).size() < columns.size()) {
    throw Error(sqlstate::invalid_definition, cat(subject, " repeats a column, or has too many"))
        .with_hint(cat("Give up to ", INDEX_MAX_KEYS - 1, " different columns."));
  }
  return columns;
}

void check_id_column(const TableDef& root, const Column& column) {
  const std::string refusal =
      cat("column ", in_quotes(column.name), " of table ", root.label, " cannot be a unit's id");
  if (pg::call(lookup_type_cache, column.base_type, TYPECACHE_CMP_PROC)->cmp_proc == InvalidOid ||
      pg::call(get_element_type, column.base_type) != InvalidOid) {
    throw Error(sqlstate::datatype_mismatch, refusal)
        .with_detail(cat("It is of type ", pg::type_name(column.type), "."))
        .with_hint("Choose an id_column whose values can be sorted and are not arrays.");
  }
  for (const SkippedColumn& skipped : catalog::read_skipped_columns({&root.oid, 1})) {
    if (skipped.column == column.name) {
      throw Error(sqlstate::invalid_definition, refusal)
          .with_detail("It is skipped, so it is never read from a source.")
          .with_hint("Choose another id_column, or call lu.unskip_column.");
    }
  }
}

void check_id_columns(const TableDef& root, const Names& names) {
  for (const Column* column : root.find_all(names)) {
    check_id_column(root, *column);
  }
  const auto is_within_id = [&](const Names& key) {
    return std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
  };
  if (std::ranges::none_of(root.keys, is_within_id)) {
    pg::report(WARNING, Error(sqlstate::warning, cat("id column ", in_quotes(catalog::id_columns_text(names)),
                                                     " of table ", root.label, " has no unique index"))
                            .with_detail("A sync refuses an id that has several root rows."));
  }
}

void set_exclusions(Unit& unit, const Exclusions& excluded) {
  std::ranges::for_each(excluded.tables, catalog::check_is_target);
  const std::set tables(excluded.tables.begin(), excluded.tables.end());
  const std::set patterns(excluded.patterns.begin(), excluded.patterns.end());
  unit.excluded.assign(tables.begin(), tables.end());
  unit.excluded_patterns.assign(patterns.begin(), patterns.end());
}

void add_root_population(Unit& unit, const NewUnit& request, LockedTables& tables) {
  Population population;
  population.name = tables[unit.root].name;
  population.target = unit.root;
  set_source_names(unit, population, tables[unit.root], request.source_schema, request.source_table);
  check_on_sources(unit, {population}, tables);
  unit.populations.push_back(std::move(population));
}

void set_source_schema(Unit& unit, const std::string& given, LockedTables& tables) {
  // Any population that reads from the unit's schema tells which spelling the source has.
  const auto reader = std::ranges::find_if(unit.populations, [&](const Population& population) {
    return unit::source_name(unit, population) == unit.source && population.query.empty() &&
           population.source_schema.empty();
  });
  if (reader == unit.populations.end()) {
    unit.source_schema = given;
  } else {
    set_source_names(unit, *reader, tables[reader->target], given, std::nullopt);
  }
}

bool excludes(const Unit& unit, Oid table) {
  return std::ranges::count(unit.excluded, table) > 0 || catalog::is_matched(unit.excluded_patterns, table);
}

void change_exclusions(Unit& unit, const Exclusions& excluded) {
  const Unit before = unit;
  set_exclusions(unit, excluded);
  for (const Oid table : plan::owned_tables(unit)) {
    if (table != unit.root && excludes(unit, table) && !excludes(before, table)) {
      pg::report(NOTICE, Error(sqlstate::success, cat("table ", catalog::table_label(table), " is still owned by unit ",
                                                      in_quotes(unit.name)))
                             .with_hint("exclude only steers discovery. Use lu.drop_population for its populations."));
    }
  }
}

void change_what_is_read(Unit& unit, const UnitChange& change, LockedTables& tables) {
  const Unit before = unit;
  if (change.source) {
    unit.source = checked_source(*change.source);
  }
  if (change.search_path) {
    unit.search_path = catalog::resolved_search_path(*change.search_path, unit.owner);
  }
  const pg::RunAs under_new_path(unit.owner, unit.search_path);
  if (change.source_schema) {
    set_source_schema(unit, *change.source_schema, tables);
  }
  const bool has_moved = unit.source != before.source || unit.source_schema != before.source_schema;
  std::vector<Population> affected;
  std::ranges::copy_if(unit.populations, std::back_inserter(affected), [&](const Population& population) {
    const bool has_sql = !(population.query.empty() && population.filter.empty() && population.source_filter.empty());
    return population.enabled && ((has_moved && unit::source_name(unit, population) == unit.source) ||
                                  (has_sql && unit.search_path != before.search_path));
  });
  check_on_sources(unit, affected, tables);
  check_rules_on_sources(unit, tables);
}

}  // namespace

Unit create_unit(const NewUnit& request, const Change& populate) {
  Edit edit;
  const TableDef& root = edit.tables[request.root];
  const Columns id_columns = find_id_columns(root, request);
  Unit& unit = edit.unit;
  unit.name = checked_new_name(request.name, "unit");
  unit.owner = GetUserId();
  unit.root = root.oid;
  unit.id_columns = names_of(id_columns);
  unit.source = checked_source(request.source);
  unit.search_path = catalog::current_search_path();
  const catalog::Definition empty = edit;
  catalog::insert_definition(empty);
  set_exclusions(unit, request.excluded);
  check_id_columns(root, unit.id_columns);

  if (populate) {
    populate(edit);
  } else {
    const pg::RunAs under_own_path(unit.owner, unit.search_path);
    add_root_population(unit, request, edit.tables);
    if (request.discover) {
      discover_populations(edit);
    }
  }
  unit::check_no_masked_link(unit);
  unit.instance_table = unit::create_instance_table(unit, id_columns);
  plan::stamp_edit(empty.unit, unit, edit.last_population_id);
  catalog::save_definition(empty, edit);
  return unit;
}

Unit discover_unit(std::string_view name) { return edit_unit(name, discover_populations); }

void alter_unit(std::string_view name, const UnitChange& change) {
  edit_unit(name, [&](Edit& edit) {
    Unit& unit = edit.unit;
    unit.fire_triggers = change.fire_triggers.value_or(unit.fire_triggers);
    unit.allow_row_security = change.allow_row_security.value_or(unit.allow_row_security);
    unit.sync_timeout_us = change.sync_timeout_us.value_or(unit.sync_timeout_us);
    unit.freshness = changed_freshness(change.freshness.clears(unit.freshness) ? Freshness{} : unit.freshness,
                                       change.freshness, cat("unit ", in_quotes(unit.name)));
    if (change.excluded) {
      change_exclusions(unit, *change.excluded);
    }
    if (change.whole_tables) {
      set_whole_tables(unit, *change.whole_tables, edit.tables);
    }
    if (change.source || change.source_schema || change.search_path) {
      change_what_is_read(unit, change, edit.tables);
    } else if (change.whole_tables) {
      check_rules_on_sources(unit, edit.tables);
    }
  });
}

void drop_unit(std::string_view name) {
  const Unit unit = lock_for_edit(name).unit;
  catalog::delete_definition(unit.name);
  unit::drop_instance_table(unit);
}

void set_may_run(std::string_view name, Oid role, bool may_run) {
  edit_unit(name, [&](Edit& edit) {
    std::vector<Oid>& runners = edit.unit.runners;
    if (!may_run) {
      std::erase(runners, role);
    } else if (std::ranges::find(runners, role) == runners.end()) {
      runners.push_back(role);
    }
  });
}

}  // namespace lu::define
