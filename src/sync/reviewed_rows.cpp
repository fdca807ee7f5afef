#include "sync/reviewed_rows.hpp"

#include "sync/safeguards.hpp"
#include "unit/link_roles.hpp"
#include "write/provenance.hpp"

namespace lu::sync {

// Those of rows that the call's instances have, but not firmly or not for certain.
std::vector<ReviewedRows::Update> ReviewedRows::find_updates(const std::vector<write::Changes>& changes) {
  const unit::Model& model = claims_.model;
  write::LocalTarget& store = claims_.store;
  std::vector<bool> is_firm;
  std::ranges::transform(model.links, std::back_inserter(is_firm),
                         [&](const unit::Link& link) { return !unit::is_secondary(model, link); });
  if (std::ranges::count(is_firm, false) == 0) {
    return {};
  }
  const pg::ScratchMemory memory;
  Owners owners(model, store.snapshot);
  std::vector<std::pair<Update, Owners::Node>> starts;
  std::set<std::pair<size_t, uint32>> moved;
  for (size_t table = 0; table < changes.size(); ++table) {
    write::RowReader reader = store.reader(table);
    rows::StagedTable& staged = store[table].staged;
    for (const uint32 entry : changes[table].updates) {
      if (table != model.root && (staged[entry].locally_owned || staged.judge(entry).owned)) {
        starts.emplace_back(Update{table, entry}, owners.add(table, reader.read(staged[entry].place)));
      }
    }
    for_each_move(model, store, table, changes[table], [&](uint32 entry, size_t link, rows::Row) {
      if (is_firm[link]) {
        moved.emplace(table, entry);
      }
    });
  }
  const std::vector<unit::Instance> instances = owners.climb();
  const auto counts = [&](size_t link) -> bool { return is_firm[link]; };
  const std::vector<bool> ours = owners.owned_by([&](uint32 id) { return claims_.acts_for(owners.ids()[id]); }, counts);
  const std::vector<write::Moment> last_syncs = owners.last_syncs(instances, counts);
  std::vector<Update> updates;
  for (const auto& [start, node] : starts) {
    if (moved.contains({start.table, start.entry})) {
      updates.push_back(start);
    } else if (!ours[node] && last_syncs[node] != write::long_ago) {
      const write::RowVersion version =
          write::version_at(store[start.table].local, store[start.table].staged[start.entry].place);
      updates.push_back({start.table, start.entry, version.is_update && version.written_at > last_syncs[node]});
    }
  }
  return updates;
}

// The row as it is may point at one that goes, or lack a value that others are to point at.
bool ReviewedRows::is_in_the_way(const Update& update, const std::vector<write::Changes>& changes) {
  write::TargetTable& target = claims_.store[update.table];
  const pg::ScratchMemory memory;
  write::RowReader reader = claims_.store.reader(update.table);
  const rows::Row old = reader.read(target.staged[update.entry].place);
  rows::MergedRow merged(target.staged.width());
  target.staged.merge(update.entry, merged);
  const auto changes_end = [&](const write::KeyEnd& end) {
    return end.table == update.table && std::ranges::any_of(end.columns, [&](const Column* column) {
             return changes_column(target.local.layout(), *column, old, merged);
           });
  };
  const auto may_lose_values = [&](const write::KeyEnd& end) {
    return !changes[end.table].deletes.empty() ||
           (!changes[end.table].updates.empty() &&
            names_of(end.columns) != names_of(claims_.store[end.table].staged.key_columns()));
  };
  return needed_.contains({update.table, update.entry}) ||
         std::ranges::any_of(claims_.pointers().all, [&](const Pointer& pointer) {
           return changes_end(pointer.target) || (changes_end(pointer.holder) && may_lose_values(pointer.target));
         });
}

void ReviewedRows::spare_edits(std::vector<write::Changes>& changes) {
  written_.clear();
  spared_.clear();
  if (std::ranges::all_of(changes, [](const write::Changes& own) { return own.updates.empty(); })) {
    return;
  }
  write::LocalTarget& store = claims_.store;
  for (const Update& update : find_updates(changes)) {
    write::TargetTable& target = store[update.table];
    rows::Entry& entry = target.staged[update.entry];
    if (update.is_newer &&
        !write::read_provenance(target.local, store.snapshot, {&entry.place, 1}).front().is_unchanged &&
        !is_in_the_way(update, changes)) {
      entry.will_write = false;
      entry.kept = true;
      spared_.emplace(update.table, update.entry);
    } else {
      written_.push_back(update);
    }
  }
  for (size_t table = 0; !spared_.empty() && table < changes.size(); ++table) {
    std::erase_if(changes[table].updates, [&](uint32 entry) { return spared_.contains({table, entry}); });
  }
}

void ReviewedRows::give_way(std::vector<write::Conflict>& conflicts) {
  std::erase_if(conflicts, [&](const write::Conflict& conflict) {
    const std::pair row(conflict.table, conflict.entry);
    if (spared_.contains(row)) {
      needed_.insert(row);
    }
    return spared_.contains(row);
  });
}

// The rows that the call does not own are noted as rows that it leaves behind.
void ReviewedRows::note_updates() {
  write::LocalTarget& store = claims_.store;
  std::map<size_t, std::vector<uint32>> entries;
  for (const Update& update : written_) {
    if (store[update.table].staged.judge(update.entry).owned) {
      entries[update.table].push_back(update.entry);
    }
  }
  for (const auto& [table, own] : entries) {
    write::renew_synced_rows(store[table].local, store.snapshot, store[table].staged, own);
  }
}

}  // namespace lu::sync
