// The job that loads whole tables in several transactions. Its items are their names, and a chunk is one commit.
//
// All commits read one snapshot, which the first worker holds, and a table commits only with or after its parents. So
// the foreign keys hold after every commit.
#include "load/load.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "jobs/control.hpp"
#include "load/declared_links.hpp"
#include "load/job_request.hpp"
#include "load/parts.hpp"
#include "load/phases.hpp"
#include "write/provenance.hpp"

namespace lu::load {
namespace {

using pg::Value;

// Tables that commit together.
struct Commit {
  std::vector<Oid> tables;
  std::vector<size_t> parents;  // the earlier commits that it has to wait for
};

// Besides keys, a mirror heeds declared links, and a filter has to see the tables that it reads before they change.
void tie_mirrored_tables(const Plan& plan, std::vector<std::vector<size_t>>& needed) {
  std::vector<std::pair<size_t, size_t>> ties = linked_tables(plan);
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    for (const size_t read : tables_read_by_filter(plan, table)) {
      ties.emplace_back(table, read);
    }
  }
  for (const auto& [one, other] : ties) {
    needed[one].push_back(other);
    needed[other].push_back(one);
  }
}

// A table that loses rows needs its children in the same commit, as if they were its parents. A pooler can give no
// second connection the same snapshot, so behind one every table needs every other.
std::vector<std::vector<size_t>> needed_tables(const Plan& plan) {
  const auto is_copied = [&](size_t table) { return table != write::outside && plan.table_plans[table].copies(); };
  std::vector<std::vector<size_t>> needed(plan.tables.size());
  for (const write::Reference& key : plan.references.all) {
    if (is_copied(key.child.table) && is_copied(key.parent.table)) {
      needed[key.child.table].push_back(key.parent.table);
      if (plan.request.when_not_empty == WhenNotEmpty::replace || plan.request.when_not_empty == WhenNotEmpty::mirror) {
        needed[key.parent.table].push_back(key.child.table);
      }
    }
  }
  tie_mirrored_tables(plan, needed);
  if (plan.source->can.shares_only_if_quiet ||
      (plan.source->can.has_snapshots && !plan.source->open(plan.access, "")->can_share())) {
    for (size_t table = 0; table < needed.size(); ++table) {
      needed[table].push_back((table + 1) % needed.size());
    }
  }
  return needed;
}

// It leaves out the tables that the load would skip.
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

class TableLoad final : public jobs::Kind {
 public:
  TableLoad(const jobs::Job& job, jobs::JobSpec spec)
      : job_(job),
        spec_(std::move(spec)),
        when_not_empty_(
            static_cast<WhenNotEmpty>(spec_.arguments.choice("when_not_empty", when_not_empty_names, "error"))) {}

  [[nodiscard]] bool is_divisible() const override { return false; }

  // The finished tables came from a snapshot that has gone. They all move to the new one in this one transaction,
  // before any other table is filled, so no commit shows rows of both. What belongs to no table comes with them.
  std::string lead() override {
    refuse_appending_again();
    const Names finished = items_in_state(job_, "done");
    Names tables = items_in_state(job_, "waiting");
    if (tables.empty() && !finished.empty()) {
      return {};
    }
    std::erase_if(tables, [](const std::string& table) { return catalog::find_table(table) == InvalidOid; });
    tables.insert(tables.end(), finished.begin(), finished.end());
    held_.reset();
    std::string snapshot = hold_snapshot(request_for(tables, WhenNotEmpty::append));
    refuse_undoing_writes(finished, ShareRowExclusiveLock);
    if (!finished.empty() || tables.empty() || copies_all_objects_) {
      const bool keeps_rows =
          finished.empty() || when_not_empty_ == WhenNotEmpty::merge || when_not_empty_ == WhenNotEmpty::mirror;
      copy(request_for(finished, keeps_rows ? when_not_empty_ : WhenNotEmpty::replace), snapshot);
    }
    return snapshot;
  }

  // A table that was to be skipped is no item, so one that has rows now has been given them since the start.
  std::vector<jobs::Failure> run(const Names& items, const std::string& snapshot) override {
    Request request = request_for(items, when_not_empty_ == WhenNotEmpty::skip ? WhenNotEmpty::error : when_not_empty_);
    request.is_chunk = true;
    copy(std::move(request), snapshot);
    return {};
  }

  void check_may_go_on() const override {
    refuse_appending_again();
    if (has_undone_items(job_)) {
      refuse_undoing_writes(items_in_state(job_, "done"), AccessShareLock);
    }
  }

 private:
  void refuse_appending_again() const {
    const Names finished = when_not_empty_ == WhenNotEmpty::append ? items_in_state(job_, "done") : Names{};
    if (!finished.empty() && has_undone_items(job_)) {
      throw Error(sqlstate::wrong_state, cat("job ", job_.id, " cannot go on without its source snapshot"))
          .with_detail(cat("Its rows in ", short_list(finished),
                           " cannot be told from those that were there before, so they cannot be read again."))
          .with_hint("Load all its tables again with 'merge' or 'replace', or the unfinished ones alone.");
    }
  }

  [[nodiscard]] bool reloads_finished_tables() const { return when_not_empty_ != WhenNotEmpty::append; }

  void refuse_undoing_writes(const Names& finished, LOCKMODE lock) const {
    const bool merges = when_not_empty_ == WhenNotEmpty::merge;
    for (const std::string& name : reloads_finished_tables() ? finished : Names{}) {
      const Oid table = catalog::find_table(name);
      if (table == InvalidOid) {
        continue;
      }
      Request request;
      request.parts = stored_parts(spec_.arguments, {table});
      pg::call(find_all_inheritors, table, lock, nullptr);
      pg::call(LockRelationOid, table, lock);
      if (write::has_other_contents(write::LocalTable(read_chosen_table(request, table)),
                                    merges ? write::NewRows::ignore : write::NewRows::count)) {
        throw Error(sqlstate::wrong_state,
                    cat("job ", job_.id, " cannot go on without undoing changes to table ", name))
            .with_detail(
                "It would load its finished tables again from a new snapshot, and this one has been written since.")
            .with_hint(
                merges || when_not_empty_ == WhenNotEmpty::mirror
                    ? cat(merges ? "Merge" : "Mirror",
                          " only the unfinished tables to keep the changes, or all its tables to lose them.")
                    : "Start a new load with when_not_empty => 'skip' to keep the changes, or 'replace' to lose them.");
      }
    }
  }

  // Locks the request's tables on the source, in a transaction that outlasts the local one. Returns its snapshot, or
  // nothing if the source has none to share.
  std::string hold_snapshot(const Request& request) {
    std::string shared;
    explain(request, [&](const Plan& plan) {
      held_.reset();
      access_ = plan.access;
      copies_all_objects_ = plan.copies_all_objects;
      held_ = plan.source->can.has_snapshots ? plan.source->open(access_, "") : nullptr;
      if (held_ != nullptr && held_->can_share() && !plan.source->can.shares_only_if_quiet) {
        shared = held_->share();
      } else {
        held_.reset();
      }
    });
    return shared;
  }

  void copy(Request request, const std::string& snapshot) const {
    request.held_snapshot = snapshot;
    if (!snapshot.empty()) {
      request.snapshot.clear();  // the first worker has imported the user's, whose transaction may have ended by now
    }
    try {
      load(request);
    } catch (const Error& error) {
      // The source's versions give different codes for an unknown snapshot, but all name it.
      if (snapshot.empty() || error.message.find(snapshot) == std::string::npos) {
        throw;
      }
      throw Error(sqlstate::connection_failure, cat("lost the load's snapshot on server ", in_quotes(spec_.subject)))
          .with_hint("lu.resume_job takes a new one.");
    }
    for (const Oid table : reloads_finished_tables() ? request.tables : std::vector<Oid>{}) {
      write::note_contents(write::LocalTable(read_chosen_table(request, table)));
    }
  }

  [[nodiscard]] Request request_for(const Names& tables, WhenNotEmpty when_not_empty) const {
    Request request = stored_request(spec_, tables);
    request.when_not_empty = when_not_empty;
    return request;
  }

  jobs::Job job_;
  jobs::JobSpec spec_;
  WhenNotEmpty when_not_empty_;
  source::Access access_;
  bool copies_all_objects_ = false;
  std::unique_ptr<source::Snapshot> held_;  // in the first worker
};

}  // namespace

int64 start_load(const Request& request, int writers) {
  std::vector<Commit> commits;
  bool is_whole_schema = false;
  explain(request, [&](const Plan& plan) {
    refuse_filled_tables(plan);
    commits = commits_of(plan);
    is_whole_schema = request.is_whole_schema && std::ranges::all_of(plan.table_plans, &TablePlan::copies);
  });
  const jobs::JobSpec spec{.kind = std::string(load_kind),
                           .subject = request.source,
                           .arguments = job_arguments(request, is_whole_schema),
                           .workers = static_cast<int>(std::clamp<int64>(std::ssize(commits), 1, writers))};
  return start(spec, [&](jobs::ItemList& items) {
    for (const Commit& commit : commits) {
      items.add_chunk(labels_of(commit.tables), commit.parents);
    }
  });
}

std::unique_ptr<jobs::Kind> make_load(const jobs::Job& job, const jobs::JobSpec& spec) {
  return std::make_unique<TableLoad>(job, spec);
}

}  // namespace lu::load
