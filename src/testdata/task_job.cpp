#include "testdata/task_job.hpp"

#include "jobs/control.hpp"
#include "testdata/entities.hpp"
#include "testdata/task.hpp"

namespace lu::testdata {
namespace {

namespace stored {
// The order's arguments. An empty one was not given.
enum : size_t { action, policy, environment, version, adopt, expires_in, note, seed, counts, expressions };
}  // namespace stored

pg::Value parsed(const jobs::Order& order, size_t argument, Oid type) {
  std::string text = jobs::stored_argument(order, argument);
  if (text.empty()) {
    return pg::Value::null(type);
  }
  const pg::PortableValues portable;
  Oid function = InvalidOid;
  Oid parameter = InvalidOid;
  pg::call(getTypeInputInfo, type, &function, &parameter);
  return {type, pg::call(OidInputFunctionCall, function, text.data(), parameter, -1)};
}

// The items of a job that generates are numbers, and those of any other are ids.
class TaskJob final : public jobs::Kind {
 public:
  explicit TaskJob(jobs::Order order) : order_(std::move(order)) {}

  // It is always started with its items.
  void list(jobs::ItemList& /*items*/) override {}

  std::vector<jobs::Failure> run(const Names& items, const std::string& /*note*/) override {
    Request request = stored_request();
    const std::shared_ptr<unit::Model> model = unit::open_model(order_.subject, RowExclusiveLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    const bool generates = is_generating(request);
    if (generates) {
      request.shape.count = request.shape.seed = true;
      request.count = std::ssize(items);
      request.seed =
          static_cast<int64>(parsed(order_, stored::seed, INT8OID).integer() ^ std::hash<std::string>()(items.at(0)));
    } else {
      request.shape.ids = true;
      request.ids = unit::id_texts(unit::id_set(*model, items));
    }
    plan::check_task(request.shape);
    const std::vector<Result> results = run_task(*model, request);
    std::vector<jobs::Failure> failures;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_done()) {
        failures.push_back({items.at(i), Error(sqlstate::wrong_state, results[i].reason)});
      }
    }
    return failures;
  }

 private:
  [[nodiscard]] Request stored_request() const {
    Request request;
    request.caller = GetUserId();
    request.environment = jobs::stored_argument(order_, stored::environment);
    request.version = jobs::stored_argument(order_, stored::version);
    request.expires_in = parsed(order_, stored::expires_in, INTERVALOID);
    request.note = parsed(order_, stored::note, TEXTOID);
    request.counts = parsed(order_, stored::counts, JSONBOID);
    request.expressions = parsed(order_, stored::expressions, JSONBOID);
    request.shape = {
        .action = static_cast<plan::Action>(jobs::stored_choice(order_, stored::action, plan::action_names)),
        .policy = static_cast<plan::SyncPolicy>(jobs::stored_choice(order_, stored::policy, plan::sync_policy_names)),
        .environment = !request.environment.empty(),
        .version = !request.version.empty(),
        .adopt = jobs::stored_choice(order_, stored::adopt, {"false", "true"}) == 1,
        .expiry = !request.expires_in.is_null(),
        .note = !request.note.is_null()};
    return request;
  }

  jobs::Order order_;
};

Names task_arguments(const Request& request) {
  const pg::PortableValues portable;
  return {std::string(plan::action_names.at(static_cast<size_t>(request.shape.action))),
          std::string(plan::sync_policy_names.at(static_cast<size_t>(request.shape.policy))),
          request.environment,
          request.version,
          request.shape.adopt ? "true" : "false",
          request.expires_in.text(),
          request.note.text(),
          std::to_string(request.seed),
          request.counts.text(),
          request.expressions.text()};
}

}  // namespace

int64 start_task_job(const std::string& unit, const Request& request, int workers, int chunk_size) {
  const bool generates = is_generating(request);
  // Generating takes turns anyway, and one worker keeps the order that a seed needs.
  const jobs::Order order{std::string(task_kind), unit, task_arguments(request), generates ? 1 : workers, chunk_size};
  return jobs::start(order, [&](jobs::ItemList& items) {
    for (int64 number = 1; generates && number <= request.count; ++number) {
      items.add(std::to_string(number));
    }
    for (const std::string& id : request.ids) {
      items.add(id);
    }
  });
}

std::unique_ptr<jobs::Kind> make_task_job(const jobs::Order& order) { return std::make_unique<TaskJob>(order); }

}  // namespace lu::testdata
