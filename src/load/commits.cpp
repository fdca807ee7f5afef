// For a load that commits in several transactions, all of which read one snapshot.

#include "load/phases.hpp"

namespace lu::load {
namespace {

// A table that is replaced needs its children in the same commit, as if they were its parents. A pooler can give no
// second connection the same snapshot, so behind one every table needs every other.
std::vector<std::vector<size_t>> needed_tables(const Plan& plan) {
  const auto is_copied = [&](size_t table) { return table != write::outside && plan.table_plans[table].copies(); };
  std::vector<std::vector<size_t>> needed(plan.tables.size());
  for (const write::Reference& key : plan.references.all) {
    if (is_copied(key.child.table) && is_copied(key.parent.table)) {
      needed[key.child.table].push_back(key.parent.table);
      if (plan.request.when_not_empty == WhenNotEmpty::replace) {
        needed[key.parent.table].push_back(key.child.table);
      }
    }
  }
  if (plan.source->can.has_snapshots && !plan.source->open(plan.access, "")->can_share()) {
    for (size_t table = 0; table < needed.size(); ++table) {
      needed[table].push_back((table + 1) % needed.size());
    }
  }
  return needed;
}

std::vector<Commit> commits_of(const Plan& plan) {
  std::vector<Commit> commits;
  std::vector<size_t> commit_of_group;
  for (const plan::LoadGroup& group : plan::load_groups(needed_tables(plan))) {
    Commit commit;
    for (const size_t table : group.tables) {
      if (plan.table_plans[table].copies()) {
        commit.tables.push_back(plan.tables[table].oid);
      }
    }
    for (const size_t parent : group.parents) {
      commit.parents.push_back(commit_of_group[parent]);
    }
    commit_of_group.push_back(commits.size());
    if (!commit.tables.empty()) {
      commits.push_back(std::move(commit));
    }
  }
  return commits;
}

}  // namespace

std::vector<Commit> plan_commits(const Request& request) {
  std::vector<Commit> commits;
  explain(request, [&](const Plan& plan) {
    refuse_filled_tables(plan);
    commits = commits_of(plan);
  });
  return commits;
}

HeldSource::HeldSource(const Request& request) {
  explain(request, [&](const Plan& plan) {
    transaction_.reset();
    access_ = plan.access;
    transaction_ = plan.source->can.has_snapshots ? plan.source->open(access_, "") : nullptr;
    if (transaction_ != nullptr && transaction_->can_share()) {
      snapshot_ = transaction_->share();
    } else {
      transaction_.reset();
    }
  });
}

}  // namespace lu::load
