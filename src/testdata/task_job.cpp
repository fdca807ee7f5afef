// A task as a background job. Each chunk is a task of its own, and a rejected entity is a failed item.
#include "testdata/task.hpp"

#include "jobs/control.hpp"

namespace lu::testdata {
namespace {

// The items of a job that generates are numbers, and those of any other are ids.
class TaskJob final : public jobs::Kind {
 public:
  explicit TaskJob(jobs::JobSpec spec) : spec_(std::move(spec)) {}

  std::vector<jobs::Failure> run(const Names& items, const std::string& /*note*/) override {
    Request request = stored_request();
    const std::shared_ptr<unit::Model> model = unit::open_model(spec_.subject, RowExclusiveLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    const bool generates = is_generating(request);
    if (generates) {
      request.shape.count = request.shape.seed = true;
      request.count = std::ssize(items);
      request.seed =
          static_cast<int64>(spec_.arguments.get("seed", INT8OID).integer() ^ std::hash<std::string>()(items.at(0)));
    } else {
      request.shape.ids = true;
      request.ids = unit::id_texts(unit::id_set(*model, items));
    }
    plan::check_task(request.shape);
    const std::vector<Result> results = run_task(*model, request);
    std::vector<jobs::Failure> failures;
    for (const Result& result : results) {
      if (!result.is_done() && (failures.empty() || failures.back().item != items.at(result.entity))) {
        failures.push_back({items.at(result.entity), Error(sqlstate::wrong_state, result.reason)});
      }
    }
    return failures;
  }

 private:
  [[nodiscard]] Request stored_request() const {
    Request request;
    request.caller = GetUserId();
    request.environment = spec_.arguments.text("environment");
    request.version = spec_.arguments.text("version");
    request.expires_in = spec_.arguments.get("expires_in", INTERVALOID);
    request.note = spec_.arguments.get("note", TEXTOID);
    request.counts = spec_.arguments.get("counts", JSONBOID);
    request.expressions = spec_.arguments.get("expressions", JSONBOID);
    request.shape = {.action = static_cast<plan::Action>(spec_.arguments.choice("action", plan::action_names)),
                     .policy = static_cast<plan::SyncPolicy>(
                         spec_.arguments.choice("sync_policy", plan::sync_policy_names, "always")),
                     .environment = !request.environment.empty(),
                     .version = !request.version.empty(),
                     .adopt = spec_.arguments.flag("adopt"),
                     .expiry = !request.expires_in.is_null(),
                     .note = !request.note.is_null()};
    if (const pg::Value new_ids = spec_.arguments.get("new_ids", BOOLOID); !new_ids.is_null()) {
      request.shape.new_ids = new_ids.boolean();
    }
    request.copies = static_cast<int32>(spec_.arguments.get("copies", INT4OID).integer());
    request.shape.copies = request.copies > 0;
    return request;
  }

  jobs::JobSpec spec_;
};

jobs::Arguments task_arguments(const Request& request) {
  using pg::Value;
  jobs::Arguments arguments;
  arguments.set("action", Value::of(plan::action_names.at(static_cast<size_t>(request.shape.action))));
  arguments.set("sync_policy", Value::of(plan::sync_policy_names.at(static_cast<size_t>(request.shape.policy))));
  arguments.set("environment", Value::of(request.environment));
  arguments.set("version", Value::of(request.version));
  arguments.set("adopt", Value::of(request.shape.adopt));
  arguments.set("expires_in", request.expires_in);
  arguments.set("note", request.note);
  arguments.set("seed", Value::of(request.seed));
  arguments.set("counts", request.counts);
  arguments.set("expressions", request.expressions);
  if (request.shape.new_ids) {
    arguments.set("new_ids", Value::of(*request.shape.new_ids));
  }
  if (request.shape.copies) {
    arguments.set("copies", Value::of(request.copies));
  }
  return arguments;
}

}  // namespace

int64 start_task_job(const std::string& unit, const Request& request, int workers, int chunk_size) {
  const bool generates = is_generating(request);
  // Generating takes turns anyway, and one worker keeps the order that a seed needs.
  const jobs::JobSpec spec{std::string(task_kind), unit, task_arguments(request), generates ? 1 : workers, chunk_size};
  return jobs::start(spec, [&](jobs::ItemList& items) {
    for (int64 number = 1; generates && number <= request.count; ++number) {
      items.add(std::to_string(number));
    }
    for (const std::string& id : request.ids) {
      items.add(id);
    }
  });
}

std::unique_ptr<jobs::Kind> make_task_job(const jobs::Job& /*job*/, const jobs::JobSpec& spec) {
  return std::make_unique<TaskJob>(spec);
}

}  // namespace lu::testdata
