#include "define/guard.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "define/masking.hpp"
#include "transform/guard.hpp"

namespace lu::define {
namespace {

using transform::Guard;

// All are read before any is saved, since the others could inherit it.
void edit_guards(const std::vector<Oid>& tables, const std::function<void(Oid, Guard&)>& edit) {
  std::map<Oid, Guard> guards;
  for (const Oid table : tables) {
    edit(table, guards[table] = transform::guard_of(table));
  }
  for (const auto& [table, guard] : guards) {
    transform::save_guard(table, guard);
  }
}

std::vector<Oid> oids_of_tables(const std::vector<TableDef>& tables) {
  std::vector<Oid> oids;
  std::ranges::transform(tables, std::back_inserter(oids), &TableDef::oid);
  return oids;
}

// Whoever owns a parent must not weaken the guard of masks that another owner has chosen.
bool is_guarded_by_stranger(Oid child, Oid parent) {
  const std::vector<transform::Mask> of_parent = transform::masks_of(parent);
  return !is_own_table(child) && std::ranges::any_of(transform::masks_of(child), [&](const transform::Mask& mask) {
    return !has_mask_on(of_parent, mask.column);
  });
}

bool forget_column(Guard& guard, const std::string& column) {
  return guard.known.erase(column) + guard.allowed.erase(column) > 0;
}

// A column that was allowed stays so if it is among them.
Guard guard_passing(Oid table, const std::optional<Names>& given) {
  Guard guard = transform::guard_of(table);
  guard.known = transform::copyable_columns(table);
  if (given) {
    const Names present(guard.known.begin(), guard.known.end());
    guard.known.clear();
    for (const std::string& name : *given) {
      if (const std::optional<std::string> column = match_name(present, name)) {
        guard.known.insert(*column);
      }
    }
    std::erase_if(guard.allowed, [&](const std::string& column) { return std::ranges::count(*given, column) == 0; });
  }
  std::erase_if(guard.known, [&](const std::string& column) { return guard.allowed.contains(column); });
  return guard;
}

}  // namespace

void allow_column(Oid table, std::string_view column) {
  if (!is_own_table(table) && transform::guard_of(table).allowed.contains(std::string(column))) {
    return;
  }
  const std::vector<TableDef> family = lock_family(table);
  const std::string name = catalog::find_column(family.front(), column, "").name;
  edit_guards(oids_of_tables(family), [&](Oid member, Guard& guard) {
    if (!is_guarded_by_stranger(member, table)) {
      guard.allowed.insert(name);
    }
  });
}

void disallow_column(Oid table, std::string_view column) {
  const std::vector<TableDef> family = lock_family(table);
  const std::string name = catalog::find_column(family.front(), column, "").name;
  edit_guards(oids_of_tables(family), [&](Oid member, Guard& guard) {
    if (!is_guarded_by_stranger(member, table)) {
      forget_column(guard, name);
    }
  });
}

void guard_table(Oid table, const std::optional<Names>& columns) {
  if (!is_own_table(table) && transform::is_guarded(table) &&
      guard_passing(table, columns) == transform::guard_of(table)) {
    return;
  }
  const std::string label = lock_family(table).front().label;
  if (!transform::is_guarded(table)) {
    throw Error(sqlstate::wrong_state, cat("table ", label, " has no mask, so it is not guarded"))
        .with_hint("Call lu.mask_column first.");
  }
  transform::save_guard(table, guard_passing(table, columns));
}

void start_guards(const std::vector<TableDef>& family) {
  edit_guards(oids_of_tables(family), [](Oid table, Guard& guard) {
    if (!transform::is_guarded(table)) {
      guard.known = transform::copyable_columns(table);
    }
  });
}

void start_missing_guards(const AlterTableStmt& statement) {
  bool adds_column = false;
  for (int i = 0; i < list_length(statement.cmds); ++i) {
    adds_column =
        adds_column || static_cast<const AlterTableCmd*>(list_nth(statement.cmds, i))->subtype == AT_AddColumn;
  }
  if (adds_column && transform::can_store_guards()) {
    const catalog::AsExtensionOwner as_owner;
    pg::query("SELECT lu.start_missing_guards()");
  }
}

void drop_from_guards(const std::vector<Oid>& altered, const std::set<std::pair<Oid, std::string>>& columns) {
  std::set<Oid> changed;
  for (const auto& [table, guard] : transform::own_guards(altered)) {
    if (!catalog::table_exists(table)) {
      transform::delete_guard(table);
      continue;
    }
    // A child may keep the column, or a mask on it, so it needs a guard of its own now.
    changed.insert(table);
    std::ranges::copy(catalog::inheritance_children(table), std::inserter(changed, changed.end()));
  }
  edit_guards({changed.begin(), changed.end()}, [&](Oid member, Guard& guard) {
    for (const auto& [table, column] : columns) {
      if (table == member) {
        forget_column(guard, column);
      }
    }
  });
}

void rename_in_guards(const std::vector<Oid>& tables, const std::string& old_name, const std::string& new_name) {
  for (auto& [table, guard] : transform::own_guards(tables)) {
    std::set<std::string>& passing = guard.allowed.contains(old_name) ? guard.allowed : guard.known;
    // A name that is left from DDL which nobody followed must not pass another column.
    forget_column(guard, new_name);
    if (passing.erase(old_name) > 0) {
      passing.insert(new_name);
    }
    transform::save_guard(table, guard);
  }
}

void take_over_guard(Oid table, Oid parent) {
  Guard guard = transform::guard_of(parent);
  for (auto& [same, own] : transform::own_guards({&table, 1})) {
    guard.allowed.merge(own.allowed);
  }
  transform::save_guard(table, guard);
}

}  // namespace lu::define
