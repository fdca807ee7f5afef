// Decides the order of the steps, and runs the safe ones.
//
// No safe step needs an unsafe one, so the safe ones can run alone, and the others after them. lu.migrate runs exactly
// the statements that it returns as safe.
#include "migrate/steps.hpp"

#include "clone/mysql_definitions.hpp"
#include "clone/script.hpp"
#include "define/define.hpp"
#include "migrate/blueprint.hpp"
#include "source_pg/login.hpp"

namespace lu::migrate {
namespace {

std::shared_ptr<const source::Source> source_with_definitions(const Request& request) {
  const std::string& name = request.source;
  std::shared_ptr<const source::Source> source = source::find_source(name);
  if (!source->can.speaks_mysql && !source_pg::login_to(*source)) {
    throw Error(sqlstate::not_supported, cat("cannot read the definitions of server ", in_quotes(name)))
        .with_hint("That takes a PostgreSQL, MySQL or MariaDB source. Alter the tables yourself.");
  }
  clone::check_takes_casts(*source, request.casts);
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

void put_in_order(std::deque<Step>& steps) {
  hold_back_dependents(steps);
  std::ranges::stable_sort(steps, {}, [](const Step& step) { return std::pair(!step.is_safe, step.phase); });
}

struct Plan {
  std::deque<Step> steps;
  Names awaiting_labels;
};

Plan plan_steps(const Request& request, const SearchPaths& paths) {
  const std::shared_ptr<const source::Source> server = source_with_definitions(request);
  source::forget_tables();
  Diff diff{*server, {}, read_local_definitions(), paths};
  std::optional<plan::Blueprint> blueprint;
  if (server->can.speaks_mysql) {
    blueprint = pair_with_blueprint(diff, request);
  } else {
    diff.source = read_source_definitions(*server);
    pair_tables(diff, request);
  }
  compare_labels(diff);
  compare_tables(diff);
  for (const Pair* const pair : diff.compared) {
    pg::check_for_interrupts();
    if (pair->local != nullptr) {
      compare_columns(diff, *pair);
    }
  }
  compare_parts(diff);
  blueprint ? add_new_objects(diff, *blueprint) : add_new_objects(diff);
  Names awaiting_labels = hold_back_uses_of_new_labels(diff);
  put_in_order(diff.steps);
  return {std::move(diff.steps), std::move(awaiting_labels)};
}

// A function's body may count on the caller's search path. From PostgreSQL 17 on, no index build has that path, so
// such an index cannot be made. Returns false then.
bool try_step(const Step& step, const std::string& search_path) {
  const std::string line = cat("migrating ", step.object, ": ", step.change);
  const pg::ErrorContext context(line);
  const pg::ScratchMemory memory;
  try {
    pg::subtransaction([&] {
      clone::with_path_if_needed(search_path, [&] { pg::query(step.statement); });
      return pg::Outcome::keep;
    });
    return true;
  } catch (const pg::CaughtError& error) {
    if (step.phase != Phase::add_part || !clone::is_unknown_name(error)) {
      throw;
    }
    pg::report(NOTICE, Error(sqlstate::success, cat("could not make ", step.object))
                           .with_detail(cat("A function that it calls fails: ", error.to_error().message, "."))
                           .with_hint("Give that function a search path with ALTER FUNCTION, and migrate again."));
    return false;
  }
}

// Takes them out of the plan.
void run_safe_steps(Plan& plan, const std::string& search_path, std::vector<Change>& done) {
  std::set<Oid> extended;
  while (!plan.steps.empty() && plan.steps.front().is_safe) {
    Step& step = plan.steps.front();
    if (!try_step(step, search_path)) {
      step.is_safe = false;
      put_in_order(plan.steps);
      continue;
    }
    if (step.extended_table != InvalidOid && !extended.contains(step.extended_table)) {
      const std::vector<Oid> family = pg::oids_in(pg::call(find_all_inheritors, step.extended_table, NoLock, nullptr));
      extended.insert(family.begin(), family.end());
    }
    done.push_back(step);
    plan.steps.pop_front();
  }
  define::follow_new_columns({extended.begin(), extended.end()});
}

}  // namespace

std::vector<Change> schema_diff(const Request& request) {
  const SearchPaths paths;
  const DefinitionSettings settings;
  const Plan plan = plan_steps(request, paths);
  return {plan.steps.begin(), plan.steps.end()};
}

std::vector<Change> migrate(const Request& request) {
  const SearchPaths paths;
  const DefinitionSettings settings;
  std::vector<Change> changes;
  Plan plan = plan_steps(request, paths);
  run_safe_steps(plan, paths.of_statements, changes);
  // The types and functions that were missing for a proof are here now.
  if (!changes.empty() && std::ranges::any_of(plan.steps, &Step::awaits_proof)) {
    plan = plan_steps(request, paths);
    run_safe_steps(plan, paths.of_statements, changes);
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
