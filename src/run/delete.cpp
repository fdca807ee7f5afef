#include "run/delete.hpp"

#include "core/names.hpp"
#include "core/text.hpp"
#include "pg/progress.hpp"
#include "run/leavers.hpp"
#include "run/retry.hpp"
#include "run/walk.hpp"

namespace lu::run {
namespace {

using core::cat;

// Keeps the rows that other instances own, and then those that the remaining rows of the unit reference.
int64 keep_needed_rows(const Model& model, write::Targets& targets, const stage::KeySet& ids) {
  Leavers leavers = find_leavers(targets);
  find_owners(model, targets, ids, leavers);
  find_references(targets, Users::in_unit, leavers);
  std::vector<LeaverLinks::Found> needed;
  for (size_t table = 0; table < leavers.size(); ++table) {
    for (Leaver& leaver : leavers[table]) {
      if (leaver.is_shared || leaver.is_referenced || !leaver.was_owned) {
        needed.push_back({table, &leaver});
      }
    }
  }
  LeaverLinks links(targets, leavers);
  int64 kept = 0;
  while (!needed.empty()) {
    const LeaverLinks::Found next = needed.back();
    needed.pop_back();
    if (stage::Entry& entry = targets[next.table].staged[next.leaver->entry]; !entry.kept) {
      entry.kept = true;
      ++kept;
      links.follow(next, needed);
    }
  }
  return kept;
}

std::vector<TableResult> attempt_delete(const Model& model, const stage::KeySet& ids, int64& kept) {
  const pg::Memory memory(CurTransactionContext);
  const pg::UseMemory use(memory);
  std::vector<stage::Columns> keys;
  for (const core::Table& table : model.tables) {
    keys.push_back(table.keys.empty() ? stage::Columns{} : stage::find_columns(table, table.keys.front()));
  }
  Workspace workspace(model, keys, {});
  write::Targets& targets = workspace.targets();
  Walk walk(model, targets, std::vector<bool>(model.links.size()));
  pg::progress::begin(pg::progress::Phase::comparing);
  walk.start(ids);
  walk.finish();
  kept = keep_needed_rows(model, targets, ids);
  std::vector<write::Changes> changes = workspace.diff();
  workspace.write(changes);
  stage::KeySet kept_roots(model.id_columns());
  write::Target& roots = targets[model.root];
  write::RowReader(roots.local, targets.snapshot)
      .scan(model.id_columns(), ids, [&](stage::Place place, stage::Row row, uint32 id) {
        const uint32 entry = roots.staged.find_local(place, row);
        if (entry != stage::absent && roots.staged[entry].kept) {
          kept_roots.insert(ids[id]);
        }
      });
  workspace.record_roots(changes[model.root], std::move(kept_roots));
  return summarize(model, changes);
}

}  // namespace

std::vector<TableResult> delete_instances(Model& model, const stage::KeySet& ids) {
  const pg::progress::Call progress(pg::progress::Command::remove, model.unit.instance_table, model.unit.name);
  const std::vector<Instance> instances = lock_instances(model, ids);
  stage::KeySet stored(model.id_columns());
  core::Names unknown;
  for (uint32 id = 0; id < ids.size(); ++id) {
    if (instances[id].is_stored) {
      stored.insert(ids[id]);
    } else {
      unknown.push_back(ids.types().front().text(ids[id][0]));
    }
  }
  std::vector<TableResult> results;
  int64 kept = 0;
  with_retries(model, [&] { results = attempt_delete(model, stored, kept); });
  record_instances(model, ids, instances, std::vector(ids.size(), Ending::deleted), {}, 0);
  const std::string unit = core::in_quotes(model.unit.name);
  if (!unknown.empty()) {
    pg::report(NOTICE,
               {"00000", cat("unit ", unit, " has no stored instance ", core::short_list(unknown), ", skipping")});
  }
  if (kept > 0) {
    pg::report(NOTICE, core::Error("00000", cat(kept, kept == 1 ? " row" : " rows", " of unit ", unit, " not deleted"))
                           .with_detail("Other instances own or reference them, or no sync has covered them."));
  }
  return results;
}

}  // namespace lu::run
