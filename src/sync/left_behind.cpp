// Notes the provenance of rows at the moment when their stored instance ceases to vouch for it.
//
// An instance vouches only for the rows that its last sync has seen. One that was written since may have been made
// here.
#include "sync/safeguards.hpp"

#include "write/provenance.hpp"

namespace lu::sync {
namespace {

// A row that the call updates as a referenced one may move to an instance that is not stored, with all below it.
void add_moved_rows(Claims& claims, const std::vector<write::Changes>& changes,
                    std::vector<std::set<uint32>>& entries) {
  const unit::Model& model = claims.model;
  write::LocalTarget& store = claims.store;
  unit::StoredRows finder(model, store);
  std::optional<unit::Walker> walker;
  const auto add = [&](size_t table, uint32 entry, rows::Row row) {
    if (entries[table].insert(entry).second) {
      std::ranges::for_each(model.owning_links_below[table], [&](size_t link) { walker->follow(link, row); });
    }
  };
  walker.emplace(model.links, finder, [&](size_t link, uint32, rows::Place place, rows::Row row) {
    const size_t table = model.links[link].table;
    add(table, store[table].staged.add_local(place, row), row);
  });
  for (size_t table = 0; table < changes.size(); ++table) {
    write::Changes referenced;
    std::ranges::copy_if(changes[table].updates, std::back_inserter(referenced.updates),
                         [&](uint32 entry) { return !store[table].staged.judge(entry).owned; });
    for_each_move(model, store, table, referenced,
                  [&](uint32 entry, size_t, rows::Row old) { add(table, entry, old); });
  }
  walker->finish();
}

}  // namespace

void note_rows_left_behind(Claims& claims, const std::vector<write::Changes>& changes, bool has_unlinked_rows) {
  write::LocalTarget& store = claims.store;
  std::vector<std::set<uint32>> moved(store.size());
  add_moved_rows(claims, changes, moved);
  Candidates staying(store.size());
  for (size_t table = 0; table < store.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      const bool has_moved = moved[table].contains(entry);
      // Its owner will not have seen it as it is now. A root row has a note already.
      const bool is_updated = staged[entry].will_write && staged[entry].place.exists() && table != claims.model.root &&
                              !claims.model.owning_links[table].empty();
      if (!staged[entry].locally_owned && !has_moved && !is_updated) {
        continue;
      }
      const rows::Verdict verdict = staged.judge(entry);
      const bool is_spared = staged[entry].kept && verdict.supplied && !staged[entry].will_write;  // see ReviewedRows
      if ((!verdict.owned || has_unlinked_rows) && !is_spared && !write::is_leaving(staged[entry], verdict) &&
          (has_moved || verdict.supplied || staged[entry].read_again)) {
        staying[table].push_back({entry});
      }
    }
  }
  claims.find_owners(staying);
  note_owned_rows(claims, staying);
}

void note_owned_rows(Claims& claims, Candidates& candidates) {
  claims.find_provenance(candidates);
  for (std::vector<Candidate>& rows : candidates) {
    std::erase_if(rows, [](const Candidate& row) {
      return !row.was_owned || row.is_synced || row.is_loaded || row.is_generated || row.has_local_owner;
    });
  }
  claims.find_seen_rows(candidates);
  for (size_t table = 0; table < candidates.size(); ++table) {
    if (candidates[table].empty()) {
      continue;
    }
    const write::Fingerprints fingerprints(claims.store[table].local);
    std::vector<int64> noted;
    for_each_row(claims.store, table, candidates[table], [&](const Candidate& row, rows::Row values) {
      if (row.was_seen || claims.store[table].staged.judge(row.entry).supplied) {
        noted.push_back(fingerprints.of(values));
      }
    });
    write::note_synced_rows(claims.store.table(table).oid, noted);
  }
}

}  // namespace lu::sync
