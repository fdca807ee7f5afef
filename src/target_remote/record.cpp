// Keeps what later tasks must know of a write: which rows are the tasks', and which may be needless.
#include "target_remote/environment_target.hpp"
#include "unit/instances.hpp"

namespace lu::target_remote {

// Rows that nothing can reference are left out, which are most rows of most units.
void EnvironmentTarget::record_rows() {
  using Role = DeliveredRows::Role;
  std::vector<DeliveredRows::Note> notes;
  std::vector<RowName> deleted;
  std::set<TableEntry> noted;
  // A row that a load finds as it should be has a note already. That it names the owner matters only for a root
  // row, and for one that a secondary link may lead to.
  const auto was_noted = [&](size_t entity, size_t table, uint32 entry) {
    return !entities_[entity].takes_over() && !staged_[table][entry].will_write && table != model_.root &&
           !database_.secondary_tables.contains(table);
  };
  const auto note = [&](size_t table, uint32 entry, Role role, std::string_view owner) {
    for (const RowName& name : all_names_of(table, entry)) {
      notes.push_back({name, role, owner});
    }
  };
  const auto forget = [&](size_t table, uint32 entry) {
    std::ranges::copy(all_names_of(table, entry), std::back_inserter(deleted));
  };
  rows::RowMemory memory;
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    for (const auto& [table, entry, is_owned, is_secondary] : rows_[entity].wanted) {
      memory.next_row();
      const bool is_firm = is_owned && !is_secondary;
      const bool is_kept = is_owned || taken_over_.contains({table, entry});
      const bool is_new = staged_[table][entry].will_write && !staged_[table][entry].place.exists();
      if (!database_.is_recorded[table] || (is_firm && was_noted(entity, table, entry))) {
        continue;
      }
      if (is_new && database_.secondary_tables.contains(table)) {
        forget(table, entry);  // an earlier row of this name may have had another owner
      }
      if (is_owned && entities_[entity].is_copy) {
        note(table, entry, Role::copied, is_firm ? std::string_view(entities_[entity].id) : std::string_view());
      } else if (is_firm) {
        note(table, entry, Role::owned, entities_[entity].id);
      } else if ((is_kept || is_new) && noted.emplace(table, entry).second) {
        note(table, entry, is_kept ? Role::kept : Role::referenced, {});
      }
    }
  }
  for (size_t table = 0; table < staged_.size(); ++table) {
    for (size_t i = 0; database_.is_recorded[table] && i < changes_[table].deletes.size(); ++i) {
      memory.next_row();
      forget(table, changes_[table].deletes[i]);
    }
  }
  destination_.delivered.forget(deleted);
  destination_.delivered.note(notes);
  record_groups();
}

void EnvironmentTarget::record_groups() {
  RowGroups groups(database_);
  rows::RowMemory memory;
  for (size_t table = 0; table < staged_.size(); ++table) {
    if (!groups.concerns(table)) {
      continue;
    }
    rows::StagedTable& staged = staged_[table];
    rows::MergedRow merged(staged.width());
    const std::set<uint32> deleted(changes_[table].deletes.begin(), changes_[table].deletes.end());
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      memory.next_row();
      if (staged[entry].place.exists() ? !deleted.contains(entry) : staged[entry].will_write) {
        groups.add(table, named_row(table, entry, merged));
      }
    }
  }
  groups.record(destination_.delivered, present_groups_);
}

// A row that this write has deleted, or has been given, is no leftover.
void EnvironmentTarget::note_leftovers(size_t need) {
  const write::KeyEnd& child = database_.needs[need].reference.child;
  const write::KeyEnd& parent = database_.needs[need].reference.parent;
  if (child.table == write::outside || database_.needs[need].is_ownership) {
    return;
  }
  std::vector<int> positions;
  std::ranges::transform(child.columns, std::back_inserter(positions), &Column::position);
  if (const KeyFilter* const filter = key_filter_of(child.columns)) {
    std::ranges::transform(database_.tables[child.table].find_all(filter->columns), std::back_inserter(positions),
                           &Column::position);
  }
  rows::KeyReader reader(child.columns, parent.columns);
  rows::StagedTable& staged = staged_[child.table];
  rows::StagedTable& parents = staged_[parent.table];
  rows::MergedRow merged(staged.width());
  rows::RowMemory memory;
  const auto note = [&](uint32 entry) {
    reader.for_each(present_[child.table].read(staged[entry].place), [&](rows::Key old) {
      const uint32 known = entry_named(parent, old);
      if (known == rows::absent || !(parents[known].locally_owned || parents.judge(known).supplied)) {
        destination_.leftovers.note(need, old);
      }
    });
    memory.next_row();
  };
  std::ranges::for_each(changes_[child.table].deletes, note);
  for (const uint32 entry : changes_[child.table].updates) {
    const rows::Row row = written_row(child.table, entry, merged);
    if (!write::same_values(staged.layout(), positions, row, present_[child.table].read(staged[entry].place))) {
      note(entry);
    }
  }
}

void EnvironmentTarget::note_released_objects() {
  ReleasedObjects& released = destination_.leftovers.objects;
  rows::RowMemory memory;
  for (size_t table = 0; table < staged_.size(); ++table) {
    for (const std::vector<uint32>* entries : {&changes_[table].deletes, &changes_[table].updates}) {
      for (size_t i = 0; released.concerns(table) && i < entries->size(); ++i) {
        memory.next_row();
        released.note(table, present_[table].read(staged_[table][(*entries)[i]].place));
      }
    }
  }
}

void EnvironmentTarget::note_referenced_roots() {
  rows::StagedTable& roots = staged_[model_.root];
  rows::KeySet ids(model_.id_columns());
  rows::KeyReader id_of(model_.id_columns());
  rows::MergedRow row(roots.width());
  for (const uint32 entry : changes_[model_.root].inserts) {
    if (!roots.merge(entry, row).owned) {
      ids.insert(id_of.read(row.row()));
    }
  }
  referenced_roots = unit::id_texts(ids);
}

}  // namespace lu::target_remote
