// Skips and unskips columns, which are then never read from a source. A call covers the table's inheritance children.
//
// No unit may find rows by a skipped column, and a new row must get a value for it from its fill or its default.
#include "define/define.hpp"

#include "catalog/names.hpp"
#include "catalog/rights.hpp"
#include "define/declared_keys.hpp"
#include "define/in_use.hpp"
#include "pg/user_sql.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

bool contains(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

[[noreturn]] void refuse(const TableDef& table, const std::string& column, std::string detail, std::string hint) {
  throw Error(sqlstate::invalid_definition, cat("cannot skip column ", in_quotes(column), " of table ", table.label))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

void check_not_needed(const Unit& unit, const TableDef& table, const std::string& column) {
  if (unit.root == table.oid && contains(unit.id_columns, column)) {
    refuse(table, column, cat("It is the id column of unit ", in_quotes(unit.name), "."), "Drop that unit first.");
  }
  for (const Population& population : unit.populations) {
    const bool is_target = population.target == table.oid;
    if ((is_target && contains(population.columns, column)) ||
        (population.parent == table.oid && contains(population.parent_columns, column))) {
      refuse(table, column, cat("It is a link column of ", unit::population_label(unit, population), "."),
             "Drop or relink that population first.");
    }
    if (is_target && !population.adds_rows() && !table.keys.empty() && contains(table.keys.front(), column)) {
      refuse(table, column, cat("It is in the key by which ", unit::population_label(unit, population), " finds rows."),
             "Drop that population first.");
    }
  }
}

bool rejects_null(Oid type) noexcept {
  HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  const FormData_pg_type form = *reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
  ReleaseSysCache(tuple);
  return form.typnotnull || (form.typbasetype != InvalidOid && rejects_null(form.typbasetype));
}

bool needs_fill(const TableDef& table, const Column& column) {
  return pg::call([&]() noexcept {
    Relation relation = table_open(table.oid, NoLock);
    const bool has_default = build_column_default(relation, column.position + 1) != nullptr;
    table_close(relation, NoLock);
    return !has_default && (column.not_null || rejects_null(column.type));
  });
}

Names columns_in_fill(const TableDef& table, const SkippedColumn& skipped) {
  const Column* const column = table.find(skipped.column);
  if (skipped.fill.empty() || column == nullptr) {
    return {};
  }
  const std::string line = cat("the fill of column ", in_quotes(skipped.column), " of table ", table.label);
  const pg::ErrorContext context(line);
  const pg::RunAs as_owner(catalog::table_owner(table.oid), skipped.search_path);
  return pg::columns_read_by(table.oid,
                             pg::compile_row_expression(table.oid, skipped.fill, column->type, column->typmod));
}

// A fill sees only values that came from the source, so fills need no order among themselves.
void check_fill(const TableDef& table, const SkippedColumn& skipped, const std::vector<SkippedColumn>& others) {
  const Column& column = *table.find(skipped.column);
  if (skipped.fill.empty() && needs_fill(table, column)) {
    refuse(table, column.name, "It is NOT NULL and has no default.", "Give an expression for new rows as fill.");
  }
  if (!skipped.fill.empty() && column.generated) {
    refuse(table, column.name, "It is generated, so it cannot have a fill.", "Leave out fill.");
  }
  for (const std::string& used : columns_in_fill(table, skipped)) {
    if (used == column.name || std::ranges::count(others, used, &SkippedColumn::column) > 0 ||
        table.find(used)->generated) {
      refuse(table, column.name, cat("Its fill uses column ", in_quotes(used), ", which is not read from a source."),
             "Use only columns that are neither skipped nor generated.");
    }
  }
  for (const SkippedColumn& other : others) {
    if (other.column != column.name && contains(columns_in_fill(table, other), column.name)) {
      refuse(table, column.name, cat("The fill of column ", in_quotes(other.column), " uses it."),
             "Change that fill first.");
    }
  }
}

// Read before any member changes, since the others would inherit the change.
std::vector<std::vector<SkippedColumn>> skipped_by_member(const std::vector<TableDef>& family) {
  std::vector<std::vector<SkippedColumn>> skipped;
  skipped.reserve(family.size());
  for (const TableDef& member : family) {
    check_is_own_table(member.oid);
    skipped.push_back(catalog::read_skipped_columns({&member.oid, 1}));
  }
  return skipped;
}

bool is_among(const SkippedColumn& skipped, const std::vector<SkippedColumn>& others) {
  const auto same = std::ranges::find(others, skipped.column, &SkippedColumn::column);
  return same != others.end() && same->fill == skipped.fill && same->search_path == skipped.search_path;
}

void skip_in(const TableDef& table, const SkippedColumn& skipped, const std::vector<SkippedColumn>& others) {
  if (is_among(skipped, others)) {
    return;
  }
  if (table.has_primary_key && contains(table.keys.front(), skipped.column)) {
    refuse(table, skipped.column, "It is in the primary key, by which rows are matched.", "Skip other columns only.");
  }
  for (const catalog::DeclaredKey& key : keys_using(table.oid, skipped.column)) {
    if (contains(catalog::filter_columns(key), skipped.column)) {
      refuse(table, skipped.column, cat("It is in the filter of ", key_label(key), "."), "Drop that key first.");
    }
  }
  revise_units(table, &skipped.column);
  check_fill(table, skipped, others);
  catalog::save_skipped_column(skipped);
}

}  // namespace

bool is_own_table(Oid table) { return catalog::acts_as_owner(GetUserId(), table); }

void check_is_own_table(Oid table) {
  if (!is_own_table(table)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of table ", catalog::table_label(table)))
        .with_hint("Only a table's owner chooses which of its columns are skipped or masked.");
  }
}

// The locks wait for running syncs, for edits that may be linking by a column, and for new children. Readers carry on.
void lock_against_writes(Oid table) {
  pg::call(LockRelationOid, table, ExclusiveLock);
  if (!catalog::table_exists(table)) {
    throw catalog::no_such_table(table);
  }
  std::ranges::for_each(pg::oids_in(pg::call(find_all_inheritors, table, ExclusiveLock, nullptr)), check_not_in_use);
}

std::vector<TableDef> lock_family(Oid table) {
  catalog::check_is_target(table);
  check_is_own_table(table);
  lock_against_writes(table);
  std::vector<Oid> family = catalog::inheritance_children(table);
  family.insert(family.begin(), table);
  return catalog::lock_targets(family);
}

void revise_units(const TableDef& table, const std::string* newly_skipped) {
  for (const std::string& name : catalog::units_using_tables({table.oid})) {
    // Anybody can define a unit. One whose owner cannot write the table must not hold up the table's owner.
    const std::optional<catalog::Definition> seen = catalog::read_definition(name);
    if (!seen || !catalog::may_write(seen->unit.owner, table.oid)) {
      continue;
    }
    const std::optional<catalog::Definition> stored = catalog::lock_definition(name);
    if (!stored || std::ranges::count(stored->unit.populations, table.oid, &Population::target) == 0) {
      continue;
    }
    if (newly_skipped != nullptr) {
      check_not_needed(stored->unit, table, *newly_skipped);
    }
    catalog::Definition edited = *stored;
    ++edited.unit.revision;
    catalog::save_definition(*stored, edited);
  }
}

void skip_column(Oid table, std::string_view column, const std::optional<std::string>& fill) {
  if (!is_own_table(table) && is_among({table, std::string(column), fill.value_or(""), catalog::current_search_path()},
                                       catalog::read_skipped_columns({&table, 1}))) {
    return;
  }
  const std::vector<TableDef> family = lock_family(table);
  const std::string name = catalog::find_column(family.front(), column, "").name;
  const std::string expression = fill ? pg::checked_expression(*fill, cat("the fill of column ", in_quotes(name))) : "";
  const auto skipped = skipped_by_member(family);
  for (size_t i = 0; i < family.size(); ++i) {
    skip_in(family[i], {family[i].oid, name, expression, catalog::current_search_path()}, skipped[i]);
  }
}

void unskip_column(Oid table, std::string_view column) {
  const std::vector<TableDef> family = lock_family(table);
  const std::string name = catalog::find_column(family.front(), column, "").name;
  const auto skipped = skipped_by_member(family);
  for (size_t i = 0; i < family.size(); ++i) {
    if (std::ranges::count(skipped[i], name, &SkippedColumn::column) > 0) {
      revise_units(family[i]);
      catalog::delete_skipped_column(family[i].oid, name);
    }
  }
  if (std::ranges::count(catalog::read_skipped_columns({&table, 1}), name, &SkippedColumn::column) > 0) {
    throw Error(sqlstate::invalid_definition,
                cat("column ", in_quotes(name), " of table ", family.front().label, " is skipped by inheritance"))
        .with_hint("Unskip it in the parent table. The view lu.skipped_columns shows which.");
  }
}

}  // namespace lu::define
