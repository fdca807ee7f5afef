// The part of the DDL follower that keeps masks and skips in force while tables gain and lose parents.
//
// A table that comes under a mask has its values masked, as by lu.mask_column, and one that leaves keeps the mask as
// its own. A partition has only those of its table, since that is what rows are written through.
#include "define/masking.hpp"

#include "catalog/tables.hpp"
#include "define/guard.hpp"
#include "transform/guard.hpp"

namespace lu::define {
namespace {

using transform::Mask;

ColumnRules rules_of(Oid table) { return {transform::masks_of(table), catalog::read_skipped_columns({&table, 1})}; }

bool has_skip_on(const std::vector<SkippedColumn>& skips, const std::string& column) {
  return std::ranges::count(skips, column, &SkippedColumn::column) > 0;
}

bool has_column(Oid table, const std::string& column) {
  return pg::call(get_attnum, table, column.c_str()) != InvalidAttrNumber;
}

bool can_hold_masks(Oid table) {
  const char kind = pg::call(get_rel_relkind, table);
  return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
         pg::call(get_rel_persistence, table) != RELPERSISTENCE_TEMP;
}

// Parents come before their children.
std::vector<Oid> table_and_heirs(Oid table) {
  std::vector<Oid> tables = pg::oids_in(pg::call(find_all_inheritors, table, AccessShareLock, nullptr));
  std::erase_if(tables, [](Oid member) { return !can_hold_masks(member); });
  return tables;
}

// Whether the table had a mask on that column and path before `parent` became one of its ancestors.
bool was_masked(Oid table, const Mask& mask, Oid parent) {
  const std::vector<Oid> gained = catalog::ancestors_by_inheritance(parent);
  std::vector<Oid> line = catalog::ancestors_by_inheritance(table);
  line.push_back(table);
  return std::ranges::any_of(line, [&](Oid holder) {
    return holder != parent && std::ranges::count(gained, holder) == 0 &&
           transform::has_mask_at(transform::own_masks_of(holder), mask);
  });
}

void follow_inherit(Oid child, Oid parent) {
  const ColumnRules rules = rules_of(parent);
  // Sessions that have kept a plan for a grandchild hear of nothing else.
  if (!rules.masks.empty() || !rules.skips.empty()) {
    lock_against_writes(child);
    pg::call(CacheInvalidateRelcacheByRelid, catalog::definitions_table());
  }
  // All are listed before any is saved, since the others would inherit it.
  std::vector<Mask> missing;
  for (const Oid table : rules.masks.empty() ? std::vector<Oid>{} : table_and_heirs(child)) {
    if (std::ranges::none_of(transform::masks_of(table),
                             [&](const Mask& mask) { return was_masked(table, mask, parent); })) {
      take_over_guard(table, parent);
    }
    for (const Mask& mask : rules.masks) {
      if (has_column(table, mask.column) && !was_masked(table, mask, parent)) {
        missing.emplace_back(mask).table = table;
      }
    }
  }
  StoredValues stored(catalog::table_owner(parent));
  for (Mask& mask : missing) {
    const TableDef table = catalog::read_table(mask.table);
    mask.is_unique = is_in_unique_index(table, mask);
    add_mask(table, mask, stored);
  }
  stored.analyze();
}

// Removes the masks and skips that the partition had as a table, and returns the masks.
std::vector<Mask> take_own_rules(Oid partition, Oid root, const ColumnRules& of_root) {
  const auto refuse = [&](const std::string& column, std::string_view verb, std::string_view done) {
    throw Error(sqlstate::invalid_definition,
                cat("column ", in_quotes(column), " is ", done, " in table ", catalog::table_label(partition),
                    ", but not in table ", catalog::table_label(root)))
        .with_detail("Rows reach a partition through its partitioned table.")
        .with_hint(
            cat("Call lu.", verb, "_column for that table, or lu.un", verb, "_column for the partition, first."));
  };
  for (const SkippedColumn& skipped : catalog::read_skipped_columns({&partition, 1})) {
    if (!has_skip_on(of_root.skips, skipped.column)) {
      refuse(skipped.column, "skip", "skipped");
    }
    if (!skipped.is_inherited) {
      catalog::delete_skipped_column(partition, skipped.column);
    }
  }
  std::vector<Mask> masks = transform::own_masks_of(partition);
  for (const Mask& mask : masks) {
    if (!transform::has_mask_over(of_root.masks, mask)) {
      refuse(mask.column, "mask", "masked");
    }
    transform::delete_mask(partition, mask.column);
  }
  return masks;
}

void follow_attach(Oid partition, Oid root) {
  const ColumnRules rules = rules_of(root);
  const std::vector<Mask> former = take_own_rules(partition, root, rules);
  if (!transform::own_guards({&partition, 1}).empty()) {
    transform::delete_guard(partition);
  }
  StoredValues stored(catalog::table_owner(root));
  for (const Mask& mask : rules.masks) {
    if (has_column(partition, mask.column) && !transform::has_mask_at(former, mask)) {
      // An empty partition is welcome whatever keys its table has gained since the mask.
      if (const TableDef table = catalog::read_table(partition); has_stored_value(table, mask.column)) {
        make_way_for_mask(table, mask);
      }
      stored.mask(catalog::read_table(partition), mask);
    }
  }
  stored.analyze();
}

}  // namespace

void hand_down(const ColumnRules& rules, Oid table) {
  if ((rules.masks.empty() && rules.skips.empty()) || !catalog::table_exists(table)) {
    return;
  }
  for (const Oid heir : table_and_heirs(table)) {
    if (pg::call(get_rel_relispartition, heir)) {
      continue;
    }
    const ColumnRules present = rules_of(heir);
    for (Mask mask : rules.masks) {
      if (has_column(heir, mask.column) && !transform::has_mask_at(present.masks, mask)) {
        mask.table = heir;
        transform::save_mask(mask);
      }
    }
    for (SkippedColumn skipped : rules.skips) {
      if (has_column(heir, skipped.column) && !has_skip_on(present.skips, skipped.column)) {
        skipped.table = heir;
        catalog::save_skipped_column(skipped);
      }
    }
  }
}

void follow_new_parent(Oid child, Oid parent) {
  if (!pg::call(get_rel_relispartition, child)) {
    follow_inherit(child, parent);
  } else if (can_hold_masks(child)) {
    follow_attach(child, catalog::ancestors_by_inheritance(child).back());
  }
}

void follow_lost_parent(Oid child, Oid parent) {
  if (transform::is_guarded(parent) && can_hold_masks(child) && transform::own_guards({&child, 1}).empty()) {
    take_over_guard(child, parent);
  }
  hand_down(rules_of(parent), child);
}

}  // namespace lu::define
