// Deletes stored instances without reading a source. A row stays if another instance owns or references it.
#include "pg/progress.hpp"
#include "sync/owned_rows.hpp"
#include "sync/safeguards.hpp"

namespace lu::sync {
namespace {

// Keeps the rows that other instances own, and then those that the remaining rows of the unit reference.
int64 keep_needed_rows(const unit::Model& model, write::LocalTarget& store, const rows::KeySet& ids) {
  DeleteCandidates candidates = find_delete_candidates(store);
  find_owners(model, store, ids, candidates);
  find_references(store, Users::in_unit, candidates);
  std::vector<CandidateLinks::Found> needed;
  for (size_t table = 0; table < candidates.size(); ++table) {
    for (DeleteCandidate& candidate : candidates[table]) {
      if (candidate.is_shared || candidate.is_referenced || !candidate.was_owned) {
        needed.push_back({table, &candidate});
      }
    }
  }
  CandidateLinks links(store, candidates);
  int64 kept = 0;
  while (!needed.empty()) {
    const CandidateLinks::Found next = needed.back();
    needed.pop_back();
    if (rows::Entry& entry = store[next.table].staged[next.candidate->entry]; !entry.kept) {
      entry.kept = true;
      ++kept;
      links.follow(next, needed);
    }
  }
  return kept;
}

std::vector<write::Counts> attempt_delete(const unit::Model& model, const rows::KeySet& ids, int64& kept) {
  std::vector<Columns> keys;
  for (const TableDef& table : model.tables) {
    keys.push_back(table.first_key());
  }
  unit::Store store(model, keys, {});
  OwnedRows owned_rows(model, store, std::vector(model.links.size(), unit::Duty::runs));
  pg::progress::begin(pg::progress::Phase::comparing);
  owned_rows.start(ids);
  owned_rows.finish();
  kept = keep_needed_rows(model, store, ids);
  std::vector<write::Changes> changes = store.diff();
  store.write(changes);
  rows::KeySet kept_roots(model.id_columns());
  rows::StagedTable& roots = store[model.root].staged;
  store.reader(model.root).scan(model.id_columns(), ids, [&](rows::Place place, rows::Row row, uint32 id) {
    if (const uint32 entry = roots.find_local(place, row); entry != rows::absent && roots[entry].kept) {
      kept_roots.insert(ids[id]);
    }
  });
  store.record_roots(changes[model.root], std::move(kept_roots));
  return unit::summarize(model, changes);
}

}  // namespace

std::vector<write::Counts> delete_instances(unit::Model& model, const rows::KeySet& ids) {
  const pg::progress::Call progress(pg::progress::Command::remove, model.unit.instance_table, model.unit.name);
  const std::vector<unit::Instance> instances = unit::lock_instances(model, ids);
  rows::KeySet stored(model.id_columns());
  Names unknown;
  for (uint32 id = 0; id < ids.size(); ++id) {
    if (instances[id].is_stored) {
      stored.insert(ids[id]);
    } else {
      unknown.push_back(ids.text(id));
    }
  }
  std::vector<write::Counts> results;
  int64 kept = 0;
  unit::with_retries(model, [&] { results = attempt_delete(model, stored, kept); });
  unit::record_instances(model, ids, instances, std::vector(ids.size(), unit::Ending::deleted));
  const std::string unit = in_quotes(model.unit.name);
  if (!unknown.empty()) {
    pg::report(NOTICE,
               {sqlstate::success, cat("unit ", unit, " has no stored instance ", short_list(unknown), ", skipping")});
  }
  if (kept > 0) {
    pg::report(NOTICE,
               Error(sqlstate::success, cat(kept, kept == 1 ? " row" : " rows", " of unit ", unit, " not deleted"))
                   .with_detail("Other instances own or reference them, or no sync has covered them."));
  }
  return results;
}

}  // namespace lu::sync
