// The job that syncs instances.
#include "sync/sync.hpp"

namespace lu::sync {
namespace {

class Batch final : public jobs::Kind {
 public:
  explicit Batch(const jobs::JobSpec& spec)
      : unit_(spec.subject),
        id_query_(spec.arguments.text("id_query")),
        on_missing_(static_cast<OnMissing>(spec.arguments.choice("on_missing", on_missing_names, "error"))),
        adopt_(spec.arguments.flag("adopt")),
        only_stored_(spec.arguments.flag("only_stored")) {}

  void list(jobs::ItemList& items) override {
    const Oid starter = GetUserId();
    const std::shared_ptr<unit::Model> model = unit::open_model(unit_, AccessShareLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    const auto add = [&](std::string id) { items.add(std::move(id)); };
    if (id_query_.empty()) {
      const pg::PortableValues portable;
      unit::scan_stored_instances(model->unit.instance_table, [&](const pg::Row& row) { add(row.front().text()); });
    } else {
      list_query_ids(*model, checked_id_query(*model, starter, id_query_), add);
    }
  }

  // An id that the source lacks is the commonest bad one. Skipping it finds it without narrowing the chunk down.
  std::vector<jobs::Failure> run(const Names& items, const std::string& /*note*/) override {
    const std::shared_ptr<unit::Model> model = unit::open_model(unit_, RowExclusiveLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    const bool rejects_missing = on_missing_ == OnMissing::error;
    std::vector<uint32> numbers;
    const rows::KeySet ids = unit::id_set(*model, items, &numbers);
    rows::KeySet skipped(model->id_columns());
    SyncOptions options{rejects_missing ? OnMissing::skip : on_missing_, adopt_};
    options.only_stored = only_stored_;
    options.skipped = &skipped;
    sync::sync(*model, ids, options);
    std::vector<jobs::Failure> failures;
    for (size_t i = 0; rejects_missing && i < items.size(); ++i) {
      if (skipped.find(ids[numbers[i]]) != rows::absent) {
        failures.push_back({items[i], missing_ids_error(*model, {items[i]})});
      }
    }
    return failures;
  }

  // A batch of the stored instances is a refresh.
  void conclude() override {
    if (only_stored_) {
      const std::shared_ptr<unit::Model> model = unit::open_model(unit_, RowExclusiveLock);
      const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
      prune_lost_rows(*model);
    }
  }

 private:
  std::string unit_;
  std::string id_query_;
  OnMissing on_missing_;
  bool adopt_;
  bool only_stored_;  // an instance that is deleted before its turn stays deleted
};

}  // namespace

jobs::Arguments batch_arguments(const std::string& id_query, const SyncOptions& options) {
  jobs::Arguments arguments;
  arguments.set("id_query", pg::Value::of(id_query));
  arguments.set("on_missing", pg::Value::of(on_missing_names.at(static_cast<size_t>(options.on_missing))));
  arguments.set("adopt", pg::Value::of(options.adopt));
  arguments.set("only_stored", pg::Value::of(options.only_stored));
  return arguments;
}

std::unique_ptr<jobs::Kind> make_batch(const jobs::Job& /*job*/, const jobs::JobSpec& spec) {
  return std::make_unique<Batch>(spec);
}

}  // namespace lu::sync
