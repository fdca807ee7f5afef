#include "load/commits.hpp"

#include "load/load.hpp"
#include "load/methods.hpp"
#include "load/reads.hpp"

namespace lu::load {
namespace {

// A table that is replaced needs its children in the same commit, as if they were its parents. A pooler can give no
// second connection the same snapshot, so behind one every table needs every other.
std::vector<std::vector<size_t>> needed_tables(const Plan& plan) {
  const auto is_copied = [&](size_t table) { return table != write::outside && plan.steps[table].copies(); };
  std::vector<std::vector<size_t>> needed(plan.tables.size());
  for (const write::Reference& key : plan.references.all) {
    if (is_copied(key.child.target) && is_copied(key.parent.target)) {
      needed[key.child.target].push_back(key.parent.target);
      if (plan.request.when_not_empty == WhenNotEmpty::replace) {
        needed[key.parent.target].push_back(key.child.target);
      }
    }
  }
  if (plan.source.kind == fetch::SourceKind::postgres && fetch::Lease(plan.source)->is_pooled()) {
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
      if (plan.steps[table].copies()) {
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
    if (plan.source.kind != fetch::SourceKind::postgres) {
      return;
    }
    if (transaction_.emplace(plan.source, access_).can_share()) {
      fetch::Waiter waiter;
      snapshot_ = transaction_->share(waiter);
    } else {
      transaction_.reset();
    }
  });
}

}  // namespace lu::load
