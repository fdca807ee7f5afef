// Deletes stored instances without reading a source. A row stays if another instance owns or references it.
#include "pg/progress.hpp"
#include "sync/owned_rows.hpp"
#include "sync/safeguards.hpp"

namespace lu::sync {
namespace {

// Keeps the rows that other entities own, and then those that the remaining rows point at. A foreign key from outside
// the unit keeps nothing, so it fails the call. Returns the rows that are kept.
Candidates keep_claimed_rows(Claims& claims) {
  Candidates candidates = find_leaving_rows(claims.store);
  if (is_empty(candidates)) {
    return candidates;
  }
  claims.lock(candidates);
  claims.find_owners(candidates);
  claims.find_other_entities(candidates, false);
  claims.pointers().find_references(candidates, [](const Pointer& pointer) {
    return pointer.kind != Pointer::Kind::foreign_key || pointer.holder.table != write::outside;
  });
  CandidateLinks(claims, candidates).keep([](const Candidate& row) {
    // The generator makes further root rows for its entities to deal with.
    return row.is_shared || (row.has_local_owner && !row.is_generated) || row.is_referenced || !row.was_owned;
  });
  for (size_t table = 0; table < candidates.size(); ++table) {
    std::erase_if(candidates[table], [&](const Candidate& row) { return !claims.store[table].staged[row.entry].kept; });
  }
  return candidates;
}

std::vector<write::Counts> attempt_delete(const unit::Model& model, const rows::KeySet& ids, int64& kept) {
  unit::Store store(model);
  Claims claims(model, store, ids);
  OwnedRows owned_rows(model, store, std::vector(model.links.size(), unit::Duty::runs));
  pg::progress::begin(pg::progress::Phase::comparing);
  owned_rows.start(ids);
  owned_rows.finish();
  Candidates kept_rows = keep_claimed_rows(claims);
  kept = 0;
  for (const std::vector<Candidate>& own : kept_rows) {
    kept += std::ssize(own);
  }
  std::vector<write::Changes> changes = store.diff();
  store.record(changes, store.write(changes));
  note_owned_rows(claims, kept_rows);
  rows::KeySet kept_roots(model.id_columns());
  rows::StagedTable& roots = store[model.root].staged;
  store.reader(model.root).scan(model.id_columns(), ids, [&](rows::Place place, rows::Row row, uint32 id) {
    if (const uint32 entry = roots.find_local(place, row); entry != rows::absent && roots[entry].kept) {
      kept_roots.insert(ids[id]);
    }
  });
  unit::mark_written_roots(model, kept_roots, rows::KeySet(model.id_columns()));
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
