// Decides which entities an environment must not take, because of whose rows they would change. It runs once the
// difference is known, and before any of it is written.
#include "target_remote/environment_target.hpp"
#include "unit/link_roles.hpp"

namespace lu::target_remote {
namespace {

bool is_at_or_below(const unit::Model& model, size_t table, const std::function<bool(const unit::Link&)>& matches) {
  std::vector<size_t> tables{table};
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const size_t number : model.owning_links[tables[i]]) {
      const unit::Link& link = model.links[number];
      if (!link.is_root() && matches(link)) {
        return true;
      }
      if (!link.is_root() && std::ranges::count(tables, link.parent) == 0) {
        tables.push_back(link.parent);
      }
    }
  }
  return false;
}

// Whether the table is at or below a link whose value several parent rows can have, such as a customer's address.
bool has_common_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) { return !unit::has_one_parent(model, link); });
}

// Whether two entities can own one row of the table: in that way, or through two links.
bool has_shared_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) {
    return model.owning_links[link.table].size() > 1 || !unit::has_one_parent(model, link);
  });
}

}  // namespace

void EnvironmentTarget::reject_foreign_rows(size_t entity) {
  for (const WantedRow& row : rows_[entity].wanted) {
    rows::StagedTable& staged = staged_[row.table];
    const rows::Entry& entry = staged[row.entry];
    // Entities may have a row in common, such as an address. If it is as it should be, nothing is overwritten.
    if (row.is_owned && entry.has_key && entry.place.exists() && !entry.locally_owned &&
        (entry.will_write || !has_common_rows(model_, row.table))) {
      reject(entity, cat("row ", rows::describe_key(staged.key_columns(), staged.keys()[row.entry]), " of table ",
                         staged.table().label, " is another entity's in the environment"));
    }
  }
}

// A copy shares no row that it owns, neither with what is there nor with another row of this write.
void EnvironmentTarget::reject_taken_keys() {
  if (std::ranges::none_of(entities_, &Entity::is_copy)) {
    return;
  }
  std::vector<std::vector<uint32>> uses;  // by table and entry
  for (const rows::StagedTable& staged : staged_) {
    uses.emplace_back(staged.size());
  }
  for (const Rows& rows : rows_) {
    std::ranges::for_each(rows.wanted, [&](const WantedRow& row) { ++uses[row.table][row.entry]; });
  }
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    if (!entities_[entity].is_copy) {
      continue;
    }
    const Rows& rows = rows_[entity];
    if (!entities_[entity].is_loaded && !rows.present.empty()) {
      taken_rows.push_back({entity, 0});
      reject(entity, cat("a row of table ", database_.tables[rows.present.front().table].label,
                         " already has one of its new keys in the environment"));
    }
    for (size_t number = 0; number < rows.wanted.size(); ++number) {
      const WantedRow& row = rows.wanted[number];
      rows::StagedTable& staged = staged_[row.table];
      const rows::Entry& entry = staged[row.entry];
      if (row.is_owned && entry.has_key &&
          (uses[row.table][row.entry] > 1 || (entry.place.exists() && !entry.locally_owned))) {
        taken_rows.push_back({entity, number});
        reject(entity, cat("key ", rows::describe_key(staged.key_columns(), staged.keys()[row.entry]), " of table ",
                           staged.table().label, " is another row's too"));
      }
    }
  }
}

// An exact copy passes: a task whose own transaction was rolled back leaves one, and writing it changes nothing.
void EnvironmentTarget::reject_foreign_root(size_t entity) {
  const Rows& rows = rows_[entity];
  const auto root = std::ranges::find(rows.present, model_.root, &PresentRow::table);
  if (root == rows.present.end() || entities_[entity].is_loaded || entities_[entity].adopts ||
      entities_[entity].is_copy) {
    return;
  }
  const bool differs =
      std::ranges::any_of(rows.present, [&](const PresentRow& row) { return will_change(row.table, row.place); }) ||
      std::ranges::any_of(
          rows.wanted, [&](const WantedRow& row) { return row.is_owned && staged_[row.table][row.entry].will_write; });
  if (!differs) {
    return;
  }
  // Another unit may have brought it as a referenced row.
  const auto records = destination_.delivered.find(std::array{name_of(root->table, entry_at(*root))});
  if (records.empty() || records.begin()->second.is_of_other_unit) {
    reject(entity,
           "the environment has a root row with this id that no task loaded, or only one that was rolled back; adopt "
           "=> true takes it over");
  }
}

// A row without a key cannot be updated, so its new form would come to stand beside the other entity's old one.
void EnvironmentTarget::reject_doubled_rows(size_t entity) {
  std::set<size_t> tables;
  for (const PresentRow& row : rows_[entity].common) {
    rows::StagedTable& staged = staged_[row.table];
    const uint32 entry = entry_at(row);
    if (!staged[entry].has_key && !staged[entry].locally_owned && !staged.judge(entry).supplied) {
      tables.insert(row.table);
    }
  }
  for (const WantedRow& row : rows_[entity].wanted) {
    if (row.is_owned && tables.contains(row.table) && !staged_[row.table][row.entry].place.exists()) {
      reject(entity, cat("the rows of table ", database_.tables[row.table].label,
                         " that it has in common with another entity differ in the environment; load both together"));
    }
  }
}

void EnvironmentTarget::reject_unwritable_rows(size_t entity) {
  const auto lacks = [&](std::string_view has, const TableDef& table, std::string_view privilege) {
    reject(entity, cat("the environment ", has, " row of table ", table.label, ", and its role has no ", privilege,
                       " privilege on that table"));
  };
  for (const WantedRow& row : rows_[entity].wanted) {
    const TableDef& table = database_.tables[row.table];
    const rows::Entry& entry = staged_[row.table][row.entry];
    if (!entry.place.exists() && !table.may_insert) {
      lacks("lacks a", table, "INSERT");
    } else if (entry.place.exists() && entry.will_write && !table.may_update) {
      lacks("has an outdated", table, "UPDATE");
    } else if (entry.place.exists() && entry.will_write && changes_identity(row.table, row.entry) &&
               !database_.can_reinsert(row.table)) {
      reject(entity, cat("a row of table ", table.label,
                         " differs in an identity column, which the environment does not let an UPDATE set"));
    }
  }
  for (const PresentRow& row : rows_[entity].displaced) {
    if (const TableDef& table = database_.tables[row.table]; !table.may_update || !table.may_delete) {
      lacks("has an outdated", table, table.may_delete ? "UPDATE" : "DELETE");
    }
  }
}

void EnvironmentTarget::reject_reserved_rows() {
  for (size_t entity = 0; !destination_.reserved.empty() && entity < entities_.size(); ++entity) {
    const auto check = [&](const PresentRow& row) {
      if (const auto holder = reserved_rows().find({row.table, row.place.number()}); holder != reserved_rows().end()) {
        reject(entity, cat("it would change a row of table ", model_.tables[row.table].label,
                           " that it shares with entity ", holder->second, ", which another role has reserved"));
      }
    };
    for (const PresentRow& row : rows_[entity].present) {
      if (will_change(row.table, row.place) && has_shared_rows(model_, row.table)) {
        check(row);
      }
    }
    std::ranges::for_each(rows_[entity].displaced, check);
  }
}

}  // namespace lu::target_remote
