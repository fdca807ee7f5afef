// Decides the order of the steps, and runs the safe ones.
//
// No safe step needs an unsafe one, so the safe ones can run alone, and the others after them. lu.migrate runs exactly
// the statements that it returns as safe.
#include "migrate/steps.hpp"

#include "catalog/names.hpp"
#include "define/define.hpp"
#include "source_pg/login.hpp"

namespace lu::migrate {
namespace {

std::shared_ptr<const source::Source> find_postgres(const std::string& name) {
  std::shared_ptr<const source::Source> source = source::find_source(name);
  if (!source_pg::login_to(*source)) {
    throw Error(sqlstate::not_supported, cat("cannot read the definitions of server ", in_quotes(name)))
        .with_hint("That takes a PostgreSQL source. Alter the tables yourself.");
  }
  return source;
}

void hold_back_dependents(std::deque<Step>& steps) {
  std::unordered_map<std::string, std::vector<Step*>> dependents;
  std::vector<const Step*> unsafe;
  for (Step& step : steps) {
    for (const std::string& mark : step.needs) {
      dependents[mark].push_back(&step);
    }
    if (!step.is_safe) {
      unsafe.push_back(&step);
    }
  }
  for (size_t i = 0; i < unsafe.size(); ++i) {
    for (const std::string& mark : unsafe[i]->provides) {
      for (Step* const dependent : std::exchange(dependents[mark], {})) {
        if (std::exchange(dependent->is_safe, false)) {
          unsafe.push_back(dependent);
        }
      }
    }
  }
}

struct Plan {
  std::deque<Step> steps;
  Names awaiting_labels;
};

Plan plan_steps(const Request& request) {
  const std::shared_ptr<const source::Source> server = find_postgres(request.source);
  source::forget_tables();
  Diff diff{*server, read_source_definitions(*server), read_local_definitions()};
  pair_tables(diff, request);
  compare_labels(diff);
  compare_tables(diff);
  for (const Pair* const pair : diff.compared) {
    pg::check_for_interrupts();
    if (pair->local != nullptr) {
      compare_columns(diff, *pair);
    }
  }
  compare_parts(diff);
  add_new_objects(diff);
  Names awaiting_labels = hold_back_uses_of_new_labels(diff);
  hold_back_dependents(diff.steps);
  std::ranges::stable_sort(diff.steps, {}, [](const Step& step) { return std::pair(!step.is_safe, step.phase); });
  return {std::move(diff.steps), std::move(awaiting_labels)};
}

// A new default is evaluated for the stored rows, and its function's body may count on the caller's search path.
void run_step(const Step& step, const std::string& search_path) {
  const std::string line = cat("migrating ", step.object, ": ", step.change);
  const pg::ErrorContext context(line);
  const pg::ScratchMemory memory;
  pg::LocalSettings settings;
  if (step.extended_table != InvalidOid &&
      std::ranges::count(step.uses, Oid{ProcedureRelationId}, &Object::catalog) > 0) {
    settings.set("search_path", cat("pg_catalog, ", search_path));
  }
  pg::query(step.statement);
}

// Takes them out of the plan.
void run_safe_steps(Plan& plan, const std::string& search_path, std::vector<Change>& done) {
  std::set<Oid> extended;
  for (; !plan.steps.empty() && plan.steps.front().is_safe; plan.steps.pop_front()) {
    const Step& step = plan.steps.front();
    run_step(step, search_path);
    if (step.extended_table != InvalidOid && !extended.contains(step.extended_table)) {
      const std::vector<Oid> family = pg::oids_in(pg::call(find_all_inheritors, step.extended_table, NoLock, nullptr));
      extended.insert(family.begin(), family.end());
    }
    done.push_back(step);
  }
  define::follow_new_columns({extended.begin(), extended.end()});
}

}  // namespace

std::vector<Change> schema_diff(const Request& request) {
  const DefinitionSettings settings;
  const Plan plan = plan_steps(request);
  return {plan.steps.begin(), plan.steps.end()};
}

std::vector<Change> migrate(const Request& request) {
  const std::string search_path = catalog::current_search_path();
  const DefinitionSettings settings;
  std::vector<Change> changes;
  Plan plan = plan_steps(request);
  run_safe_steps(plan, search_path, changes);
  // The types and functions that were missing for a proof are here now.
  if (!changes.empty() && std::ranges::any_of(plan.steps, &Step::awaits_proof)) {
    plan = plan_steps(request);
    run_safe_steps(plan, search_path, changes);
  }
  if (!plan.awaiting_labels.empty()) {
    pg::report(NOTICE, Error(sqlstate::success, "some changes have to wait until the new enum labels are committed")
                           .with_detail(cat("They are of: ", short_list(plan.awaiting_labels), "."))
                           .with_hint("Call lu.migrate again in the next transaction."));
  }
  changes.insert(changes.end(), plan.steps.begin(), plan.steps.end());
  return changes;
}

}  // namespace lu::migrate
