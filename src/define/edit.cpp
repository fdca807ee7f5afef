// The frame of every edit of a unit.
//
// An edit holds the unit's lock, works on a copy as the unit's owner, and is stored only if all its checks pass. The
// right to change the unit is checked before the lock too, so that other roles cannot even wait for it.
#include "define/edit.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

void refuse_masked(Oid table, const Names& columns, const std::string& use) {
  for (const transform::Mask& mask : transform::masks_of(table)) {
    const Names changed = with_computed_columns(table, mask.column);
    if (const auto used = std::ranges::find_first_of(columns, changed); used != columns.end()) {
      throw Error(sqlstate::invalid_definition, cat("column ", in_quotes(*used), " of table ",
                                                    catalog::table_label(table), " cannot be both masked and ", use))
          .with_detail("Its values are compared with the source's, which are not masked.")
          .with_hint("Use another column, or leave this one unmasked.");
    }
  }
}

}  // namespace

const TableDef& LockedTables::operator[](Oid table) {
  read({table});
  return tables_.at(table);
}

void LockedTables::read(std::vector<Oid> tables) {
  std::ranges::sort(tables);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
  std::erase_if(tables, [&](Oid table) { return tables_.contains(table); });
  for (TableDef& table : tables.empty() ? std::vector<TableDef>() : catalog::lock_targets(tables)) {
    tables_.emplace(table.oid, std::move(table));
  }
}

catalog::Definition lock_for_edit(std::string_view unit) {
  // It goes round again if the unit is dropped meanwhile, and then unit_name() says so.
  for (;;) {
    const std::string name = catalog::unit_name(unit);
    if (const auto unlocked = catalog::read_definition(name)) {
      catalog::check_may_change(unlocked->unit);
      if (auto locked = catalog::lock_definition(name)) {
        catalog::check_may_change(locked->unit);
        return std::move(*locked);
      }
    }
  }
}

Unit edit_unit(std::string_view unit, const Change& change) {
  const catalog::Definition stored = lock_for_edit(unit);
  catalog::check_is_intact(stored.unit);
  Edit edited{stored};
  catalog::forget_dropped_tables(edited);
  std::erase_if(edited.unit.runners, [](Oid role) { return pg::call(GetUserNameFromId, role, true) == nullptr; });
  const Unit before = edited.unit;
  {
    const pg::RunAs as_owner(before.owner, before.search_path);
    change(edited);
    check_no_masked_link(edited.unit);
  }
  // The instance table was made for this root and this id column.
  Assert(edited.unit.root == before.root && edited.unit.id_columns == before.id_columns);
  plan::stamp_edit(before, edited.unit, edited.last_population_id);
  catalog::save_definition(stored, edited);
  return std::move(edited.unit);
}

void check_no_masked_link(const Unit& unit) {
  if (!transform::any_mask_exists()) {
    return;
  }
  refuse_masked(unit.root, unit.id_columns, cat("the id of unit ", in_quotes(unit.name)));
  for (const Population& population : unit.populations) {
    const std::string label = unit::population_label(unit, population);
    refuse_masked(population.target, population.columns, cat("a link column of ", label));
    refuse_masked(population.parent, population.parent_columns, cat("a link column of ", label));
    if (!population.filter.empty() && !transform::masks_of(population.target).empty()) {
      const pg::RunAs as_owner(unit.owner, unit.search_path);
      Expr* const filter = pg::compile_row_expression(population.target, population.filter, BOOLOID, -1);
      refuse_masked(population.target, pg::columns_read_by(population.target, filter), cat("in the filter of ", label));
    }
  }
}

Names with_computed_columns(Oid table, const std::string& column) {
  Names names = catalog::columns_computed_from(table, column);
  names.insert(names.begin(), column);
  return names;
}

Freshness changed_freshness(const Freshness& current, const FreshnessChange& change, std::string_view subject) {
  const auto refuse = [&](std::string_view problem, std::string hint) {
    throw Error(sqlstate::invalid_parameter, cat(subject, " ", problem)).with_hint(std::move(hint));
  };
  const SyncMethod implied = change.decision ? SyncMethod::decision : SyncMethod::interval;
  const SyncMethod method = change.method.value_or(change.is_empty() ? current.method : implied);
  if ((change.max_age_us && method != SyncMethod::interval) || (change.decision && method != SyncMethod::decision)) {
    refuse("can have only one sync method",
           "max_age belongs to sync_method 'interval', and decision to sync_method 'decision'.");
  }
  Freshness freshness{.method = method, .max_age_us = 0, .decision = {}};
  if (method == SyncMethod::interval) {
    freshness.max_age_us = change.max_age_us.value_or(current.max_age_us);
  } else if (method == SyncMethod::decision) {
    freshness.decision = change.decision.value_or(current.decision);
    if (freshness.decision.empty()) {
      refuse("needs a function for sync_method 'decision'", "Name it with decision => 'my_function'.");
    }
  }
  return freshness;
}

}  // namespace lu::define
