#include "sync/owned_rows.hpp"

namespace lu::sync {

void OwnedRows::start(const rows::KeySet& ids) {
  walker_ = std::make_unique<unit::Walker>(
      model_.links, finder_,
      [this](size_t link, uint32, rows::Place place, rows::Row row) { visit(link, place, row); });
  parent_keys_seen_.assign(model_.links.size(), 0);
  kept_rows_.clear();
  for (write::TargetTable& target : store_.tables) {
    for (uint32 entry = 0; entry < target.staged.size(); ++entry) {
      target.staged[entry].locally_owned = target.staged[entry].kept = false;
    }
  }
  for (const size_t link : model_.owning_links[model_.root]) {
    Assert(model_.links[link].is_root());  // an instance owns no other row of the root table
    for (uint32 id = 0; id < ids.size(); ++id) {
      walker_->want(link, ids[id]);
    }
  }
}

void OwnedRows::add_parent_keys(size_t link, const rows::KeySet& keys) {
  const unit::Link& own = model_.links[link];
  rows::StagedTable& parents = store_[own.parent].staged;
  const bool can_tell = own.needs_parent && own.parent_columns == parents.key_columns();
  rows::KeyReader to_parent(own.columns, own.parent_columns);
  for (uint32& key = parent_keys_seen_[link]; key < keys.size(); ++key) {
    const uint32 parent = can_tell ? parents.keys().find(to_parent.convert(keys[key])) : rows::absent;
    if (parent == rows::absent || (parents[parent].place.exists() && !parents[parent].locally_owned)) {
      walker_->want(link, keys[key]);
    }
  }
}

void OwnedRows::visit(size_t link, rows::Place place, rows::Row row) {
  const size_t table = model_.links[link].table;
  rows::StagedTable& staged = store_[table].staged;
  const uint32 number = staged.add_local(place, row);
  rows::Entry& entry = staged[number];
  if (duties_[link] != unit::Duty::runs) {
    entry.kept = true;
    kept_rows_.emplace_back(link, number);
  }
  if (entry.locally_owned) {
    return;
  }
  entry.locally_owned = true;
  for (const size_t child : model_.owning_links_below[table]) {
    walker_->follow(child, row);
  }
}

}  // namespace lu::sync
