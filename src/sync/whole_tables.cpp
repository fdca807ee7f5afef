#include "sync/whole_tables.hpp"

namespace lu::sync {

WholeTables::WholeTables(Claims& claims, const std::vector<unit::Instance>& instances, const SyncOptions& options)
    : claims_(claims),
      store_(claims.store),
      spares_local_rows_(!options.prunes && !options.adopt && options.followed == nullptr) {
  const unit::Model& model = claims.model;
  const auto is_behind = [&](const unit::Instance& instance) {
    return !instance.is_stored || instance.revision != model.unit.revision;
  };
  if (!model.has_whole_tables) {
    return;
  }
  const Followed* const followed = options.followed;
  const bool reads_all = options.prunes || (followed == nullptr && std::ranges::any_of(instances, is_behind));
  for (size_t link = 0; link < model.links.size(); ++link) {
    if (model.links[link].population->is_whole() &&
        (reads_all || (followed != nullptr && followed->whole_tables.contains(model.links[link].table)))) {
      links_.push_back(link);
    }
  }
}

void WholeTables::read(Fetcher& fetcher) {
  fetcher.read_whole(links_);
  for (const size_t link : links_) {
    const size_t table = claims_.model.links[link].table;
    store_.reader(table).scan_all(
        [&](rows::Place place, rows::Row row, uint32) { store_[table].staged.add_local(place, row); });
  }
}

// The call's own rows, and those that were in its way, are judged as in any other table.
Candidates WholeTables::find_lost_rows() {
  Candidates lost(store_.size());
  for (const size_t link : links_) {
    const size_t table = claims_.model.links[link].table;
    rows::StagedTable& staged = store_[table].staged;
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      const rows::Entry& row = staged[entry];
      if (row.place.exists() && !row.locally_owned && !row.read_again && !row.kept && !staged.judge(entry).supplied) {
        lost[table].push_back({entry});
      }
    }
  }
  if (is_empty(lost)) {
    return lost;
  }
  claims_.find_owners(lost);
  claims_.find_provenance(lost);
  for (std::vector<Candidate>& rows : lost) {
    std::erase_if(rows, [&](const Candidate& row) {
      return row.is_shared || row.is_generated || (spares_local_rows_ && !row.is_copy());
    });
  }
  return lost;
}

bool WholeTables::remove_lost_rows(StaleRows& stale_rows) {
  Candidates lost = find_lost_rows();
  if (is_empty(lost)) {
    return true;
  }
  const auto for_each_lost = [&](const std::function<void(Candidate&, rows::Entry&)>& visit) {
    for (size_t table = 0; table < lost.size(); ++table) {
      for (Candidate& row : lost[table]) {
        visit(row, store_[table].staged[row.entry]);
      }
    }
  };
  for_each_lost([](Candidate&, rows::Entry& entry) { entry.evicted = true; });
  claims_.pointers().find_references(lost, [](const Pointer& way) { return way.kind != Pointer::Kind::need; });
  if (stale_rows.clear_holders(lost)) {
    return false;
  }
  const Pointers::Choice is_foreign_key = [](const Pointer& way) { return way.kind == Pointer::Kind::foreign_key; };
  for_each_lost([](Candidate& row, rows::Entry&) { row.is_referenced = false; });
  claims_.pointers().find_references(lost, is_foreign_key);
  CandidateLinks(claims_, lost, is_foreign_key).keep(&Candidate::is_referenced);
  // A row that is marked as kept could not give way to a unique value.
  for_each_lost([](Candidate&, rows::Entry& entry) {
    entry.evicted = !entry.kept;
    entry.kept = false;
  });
  return true;
}

}  // namespace lu::sync
