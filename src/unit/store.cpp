#include "unit/store.hpp"

#include "unit/instances.hpp"
#include "write/provenance.hpp"

namespace lu::unit {
namespace {

std::vector<Columns> first_keys(const Model& model) {
  std::vector<Columns> keys;
  std::ranges::transform(model.tables, std::back_inserter(keys),
                         [](const TableDef& table) { return table.first_key(); });
  return keys;
}

}  // namespace

Store::Store(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers)
    : LocalTarget(model.tables, model.references, model.skipped_columns,
                  model.unit.fire_triggers ? write::Triggers::all : write::Triggers::replica, keys, suppliers),
      model_(model) {
  for (const Link& link : model.links) {
    tables[link.table].rows_may_be_shared |= !link.population->owned || model.owning_links[link.table].size() > 1;
  }
  tables[model.root].reports_owned_inserts = true;
}

Store::Store(const Model& model) : Store(model, first_keys(model), {}) {}

void Store::record(const std::vector<write::Changes>& changes, const write::Written& written) {
  std::vector<std::vector<const write::Inserted*>> inserted(size());
  for (const write::Inserted& row : written.inserted) {
    inserted[row.table].push_back(&row);
  }
  for (size_t table = 0; table < size(); ++table) {
    write::TargetTable& target = tables[table];
    std::vector<int64> fingerprints;
    std::vector<rows::Place> removed;
    std::vector<int64> replacements;  // for the first of those, which were updated by a delete and an insert
    for (const write::Inserted* row : inserted[table]) {
      const rows::Place old = target.staged[row->entry].place;
      (old.exists() ? replacements : fingerprints).push_back(row->fingerprint);
      if (old.exists()) {
        removed.push_back(old);
      }
    }
    for (size_t i = 0; const write::Provenance old : write::read_provenance(target.local, snapshot, removed)) {
      if (const int64 fingerprint = replacements[i++]; old.is_synced && !old.is_loaded) {
        fingerprints.push_back(fingerprint);
      }
    }
    renew_updated_rows(table, changes[table], removed);
    for (const uint32 entry : changes[table].deletes) {
      removed.push_back(target.staged[entry].place);
    }
    write::forget_synced_rows(target.local, snapshot, removed);
    write::note_synced_rows(target.table().oid, fingerprints);
  }
  record_roots(changes[model_.root]);
}

// So that a referenced row is newer than its note only if others have written it. `removed` has the rows that were
// deleted and inserted again.
void Store::renew_updated_rows(size_t table, const write::Changes& changes, std::span<const rows::Place> removed) {
  write::TargetTable& target = tables[table];
  std::set<uint64> replaced;
  std::ranges::transform(removed, std::inserter(replaced, replaced.end()), &rows::Place::number);
  std::vector<uint32> entries;
  std::vector<rows::Place> places;
  for (const uint32 entry : changes.updates) {
    if (const rows::Place place = target.staged[entry].place;
        !target.staged.judge(entry).owned && !replaced.contains(place.number())) {
      entries.push_back(entry);
      places.push_back(place);
    }
  }
  std::vector<uint32> noted;
  for (size_t i = 0; const write::Provenance& row : write::read_provenance(target.local, snapshot, places)) {
    if (const uint32 entry = entries[i++]; row.is_synced && !row.is_loaded) {
      noted.push_back(entry);
    }
  }
  write::renew_synced_rows(target.local, snapshot, target.staged, noted);
}

void Store::mark_equal_roots() {
  rows::StagedTable& roots = tables[model_.root].staged;
  std::vector<rows::Place> places;
  for (uint32 entry = 0; entry < roots.size(); ++entry) {
    if (!roots[entry].place.exists() || roots[entry].will_write || roots[entry].locally_owned) {
      continue;
    }
    if (roots.has_version(entry, [](const rows::Supplier& by) { return by.fetches && by.mode == Mode::upsert; })) {
      places.push_back(roots[entry].place);
    }
  }
  if (places.empty()) {
    return;
  }
  rows::KeySet ids(model_.id_columns());
  rows::KeyReader id_of(model_.id_columns());
  write::RowReader present = reader(model_.root);
  for (const rows::Place place : places) {
    ids.insert(id_of.read(present.read(place)));
  }
  rows::KeySet unknown(model_.id_columns());
  for (uint32 id = 0; const Instance& instance : read_instances(model_, ids, snapshot)) {
    if (const rows::Key key = ids[id++]; !instance.is_stored && !instance.root_was_written) {
      unknown.insert(key);
    }
  }
  mark_written_roots(model_, unknown, rows::KeySet(model_.id_columns()));
}

void Store::record_roots(const write::Changes& root_changes) {
  rows::KeySet still_here(model_.id_columns());
  write::TargetTable& roots = tables[model_.root];
  rows::KeyReader id_of(model_.id_columns());
  rows::MergedRow merged(roots.staged.width());
  for (const std::vector<uint32>* entries : {&root_changes.inserts, &root_changes.updates}) {
    for (const uint32 entry : *entries) {
      if (!roots.staged.judge(entry).owned) {
        roots.staged.merge(entry, merged);
        still_here.insert(id_of.read(merged.row()));
      }
    }
  }
  rows::KeySet deleted(model_.id_columns());
  write::RowReader present = reader(model_.root);
  for (const uint32 entry : root_changes.deletes) {
    deleted.insert(id_of.read(present.read(roots.staged[entry].place)));
  }
  mark_written_roots(model_, still_here, deleted);
}

std::vector<write::Counts> summarize(const Model& model, const std::vector<write::Changes>& changes) {
  std::vector<write::Counts> results;
  std::vector<bool> is_listed(model.tables.size());
  for (const Link& link : model.links) {
    if (!is_listed[link.table]) {
      is_listed[link.table] = true;
      results.push_back(changes[link.table].counts(model.tables[link.table].oid));
    }
  }
  return results;
}

}  // namespace lu::unit
