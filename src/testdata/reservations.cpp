#include "testdata/task.hpp"

#include "testdata/environments.hpp"

namespace lu::testdata {

std::vector<Result> change_reservations(const unit::Model& model, const Request& request) {
  const Environment environment = find_environment(model.unit, request.environment);
  const unit::TaskTables tables = unit::make_task_tables(model.unit.name);
  const Placements placements(tables, environment.name);
  const Names ids = spelled_as_placed(model, request.ids, placements);
  const std::map<std::string, Placement> placed = placements.lock(ids);
  const bool releases = request.expires_in.is_null();
  const bool may_change_any = releases && pg::call(has_privs_of_role, request.caller, model.unit.owner);
  std::vector<Result> results;
  Names changed;
  for (const std::string& id : ids) {
    Result& result = results.emplace_back();
    result.id = id;
    if (const Placement& placement = placed.at(id); placement.holder == InvalidOid) {
      result.reason = "it is not reserved";
    } else if (placement.holder != request.caller && !may_change_any) {
      result.reason = cat("it is ", placement.reservation_text());
    } else {
      changed.push_back(id);
    }
  }
  releases ? placements.release(changed) : placements.extend(changed, request.expires_in);
  placements.tidy(ids);
  return results;
}

}  // namespace lu::testdata
