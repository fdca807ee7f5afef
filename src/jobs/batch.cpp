#include "jobs/batch.hpp"

#include "jobs/ids.hpp"
#include "sync/sync.hpp"

namespace lu::jobs {
namespace {

const std::vector<std::string_view> on_missing_names{"error", "skip", "delete"};

class Batch final : public Kind {
 public:
  explicit Batch(const Order& order)
      : unit_(order.subject),
        id_query_(stored_argument(order, 0)),
        on_missing_(static_cast<sync::OnMissing>(stored_choice(order, 1, on_missing_names))),
        adopt_(stored_choice(order, 2, {"false", "true"}) == 1),
        only_stored_(stored_choice(order, 3, {"false", "true"}) == 1) {}

  void list(ItemList& items) override {
    const Oid starter = GetUserId();
    const std::shared_ptr<unit::Model> model = unit::open_model(unit_, AccessShareLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    if (id_query_.empty()) {
      list_stored_ids(*model, items);
    } else {
      list_query_ids(*model, checked_id_query(*model, starter, id_query_),
                     [&](std::string id) { items.add(std::move(id)); });
    }
  }

  // An id that the source lacks is the commonest bad one. Skipping it finds it without narrowing the chunk down.
  std::vector<Failure> run(const Names& items, const std::string& /*note*/) override {
    const std::shared_ptr<unit::Model> model = unit::open_model(unit_, RowExclusiveLock);
    const pg::RunAs as_owner(model->unit.owner, model->unit.search_path);
    const bool rejects_missing = on_missing_ == sync::OnMissing::error;
    std::vector<uint32> numbers;
    const rows::KeySet ids = ids_of_items(*model, items, numbers);
    rows::KeySet skipped(model->id_columns());
    sync::SyncOptions options{rejects_missing ? sync::OnMissing::skip : on_missing_, adopt_};
    options.only_stored = only_stored_;
    options.skipped = &skipped;
    sync::sync(*model, ids, options);
    std::vector<Failure> failures;
    for (size_t i = 0; rejects_missing && i < items.size(); ++i) {
      if (skipped.find(ids[numbers[i]]) != rows::absent) {
        failures.push_back({items[i], sync::missing_ids_error(*model, {items[i]})});
      }
    }
    return failures;
  }

 private:
  std::string unit_;
  std::string id_query_;
  sync::OnMissing on_missing_;
  bool adopt_;
  bool only_stored_;  // an instance that is deleted before its turn stays deleted
};

}  // namespace

Names batch_arguments(const std::string& id_query, const sync::SyncOptions& options) {
  return {id_query, std::string(on_missing_names.at(static_cast<size_t>(options.on_missing))),
          options.adopt ? "true" : "false", options.only_stored ? "true" : "false"};
}

std::unique_ptr<Kind> make_batch(const Order& order) { return std::make_unique<Batch>(order); }

}  // namespace lu::jobs
