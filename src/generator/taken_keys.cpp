#include "generator/taken_keys.hpp"

namespace lu::generator {
namespace {

// Each row gets days of its own, so only recent rows are likely to overlap it. Comparing all would take quadratic time.
constexpr size_t max_compared = 500;

// Nothing if it cannot be computed, and NULL for a row that the index leaves out.
std::optional<pg::Value> claim_of(Rule& key, const Trial& trial) {
  return key.may_raise ? key.term.formula.try_value(trial.row()) : key.term.formula.value(trial.row());
}

bool overlaps_any(Rule& key, const Trial& trial, std::span<const std::vector<Datum>> others) {
  const pg::ScratchMemory memory;
  std::vector<Datum> own;
  std::vector<FmgrInfo> tests(key.overlaps.size());
  for (Overlap& part : key.overlaps) {
    pg::call(fmgr_info, part.function, &tests[own.size()]);
    own.push_back(part.value.value(trial.row()).datum());
  }
  return std::ranges::any_of(others.last(std::min(others.size(), max_compared)), [&](const std::vector<Datum>& other) {
    for (size_t i = 0; i < own.size(); ++i) {
      if (!DatumGetBool(pg::call(FunctionCall2Coll, &tests[i], key.overlaps[i].collation, own[i], other[i]))) {
        return false;
      }
    }
    return true;
  });
}

}  // namespace

bool TakenKeys::is_taken(Rule& key, const Trial& trial) const {
  const std::optional<pg::Value> claim = claim_of(key, trial);
  if (!claim || claim->is_null()) {
    return !claim;
  }
  if (key.overlaps.empty()) {
    return claims_.contains(key.label + claim->text());
  }
  const auto others = extents_.find(key.label + claim->text());
  return others != extents_.end() && overlaps_any(key, trial, others->second);
}

// A writer opens its partitions as it goes, so this must not run in one of the short subtransactions.
bool TakenKeys::conflicts_with_stored(const Trial& trial) {
  if (!probes_.contains(trial.draft.table)) {
    const pg::UseMemory use(memory_);
    probes_.try_emplace(trial.draft.table, trial.table.local, CMD_INSERT, write::Triggers::none, snapshot_);
  }
  write::TableWriter& probe = probes_.at(trial.draft.table);
  TupleTableSlot* const row = probe.slot_of(trial.row());
  return probe.leaf(probe.route(row)).find_conflict(row).has_value();
}

void TakenKeys::claim(const Trial& trial) {
  const bool is_final = trial.draft.deferred.empty();
  for (Rule& key : trial.table.rules) {
    const bool is_due = key.kind == Rule::Kind::key && !trial.draft.has_open(key.reads());
    const std::optional<pg::Value> claim = is_due ? claim_of(key, trial) : std::nullopt;
    if (!claim || claim->is_null()) {
      continue;
    }
    std::string text = key.label + claim->text();
    if (key.overlaps.empty()) {
      if (claims_.insert(text).second && !is_final) {
        trial.draft.claims.push_back(std::move(text));
      }
    } else if (is_final) {
      std::vector<Datum>& extent = extents_[text].emplace_back();
      for (Overlap& part : key.overlaps) {
        const pg::Value value = part.value.value(trial.row());
        const pg::UseMemory use(memory_);
        extent.push_back(pg::call(datumCopy, value.datum(), pg::call(get_typbyval, value.type()),
                                  int{pg::call(get_typlen, value.type())}));
      }
    }
  }
}

void TakenKeys::release(Draft& row) {
  for (const std::string& claim : std::exchange(row.claims, {})) {
    claims_.erase(claim);
  }
}

}  // namespace lu::generator
