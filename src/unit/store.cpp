#include "unit/store.hpp"

#include "unit/instances.hpp"

namespace lu::unit {

Store::Store(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers)
    : LocalTarget(model.tables, model.references, model.skipped_columns,
                  model.unit.fire_triggers ? write::Triggers::all : write::Triggers::replica, keys, suppliers),
      model_(model) {
  for (const Link& link : model.links) {
    tables[link.table].rows_may_be_shared |= !link.population->owned || model.owning_links[link.table].size() > 1;
  }
}

void Store::record_roots(const write::Changes& root_changes, rows::KeySet still_here) {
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
