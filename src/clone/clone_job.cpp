// The job that clones a source. It has one item, since a clone is one transaction, and so starts again from nothing.
#include "clone/clone.hpp"

#include "jobs/control.hpp"
#include "load/job_request.hpp"
#include "pg/settings.hpp"

namespace lu::clone {
namespace {

class CloneJob final : public jobs::Kind {
 public:
  explicit CloneJob(jobs::JobSpec spec) : spec_(std::move(spec)) {}

  [[nodiscard]] bool is_divisible() const override { return false; }

  std::vector<jobs::Failure> run(const Names& /*items*/, const std::string& /*note*/) override {
    const jobs::Arguments& stored = spec_.arguments;
    Request request{.load = load::stored_request(spec_, {}),
                    .schemas = stored.get("source_schemas", TEXTARRAYOID).texts(),
                    .exclude = stored.get("exclude", TEXTARRAYOID).texts(),
                    .rows = stored.flag("rows"),
                    .privileges = stored.flag("privileges"),
                    .casts = stored.text("casts")};
    // The job's owner can edit its arguments, so only a superuser's say which program runs.
    const pg::LocalSettings settings;
    if (const std::string program = stored.text("pg_dump"); !program.empty() && pg::call(superuser_arg, GetUserId())) {
      pg::call(set_config_option, "lu.pg_dump", program.c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
               false);
    }
    clone(request);
    return {};
  }

 private:
  jobs::JobSpec spec_;
};

}  // namespace

int64 start_clone(const Request& request) {
  using pg::Value;
  check(request);
  jobs::JobSpec spec{.kind = std::string(clone_kind),
                     .subject = request.load.source,
                     .arguments = load::job_arguments(request.load, false)};
  spec.arguments.set("source_schemas", Value::of(request.schemas));
  spec.arguments.set("exclude", Value::of(request.exclude));
  spec.arguments.set("rows", Value::of(request.rows));
  spec.arguments.set("privileges", Value::of(request.privileges));
  spec.arguments.set("casts", Value::of(request.casts));
  spec.arguments.set("pg_dump", Value::of(pg::settings::pg_dump));
  return jobs::start(spec, [&](jobs::ItemList& items) { items.add_chunk({request.load.source}, {}); });
}

std::unique_ptr<jobs::Kind> make_clone(const jobs::Job& /*job*/, const jobs::JobSpec& spec) {
  return std::make_unique<CloneJob>(spec);
}

}  // namespace lu::clone
