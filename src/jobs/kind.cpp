#include "jobs/kind.hpp"

#include "jobs/batch.hpp"
#include "jobs/table_load.hpp"

namespace lu::jobs {
namespace {

Error altered_order() {
  return Error(sqlstate::wrong_state, "the job's stored arguments have been altered")
      .with_hint("Remove it with lu.drop_job, and start another.");
}

std::map<std::string_view, KindMaker>& added_kinds() {
  static std::map<std::string_view, KindMaker> kinds;
  return kinds;
}

}  // namespace

void add_kind(std::string_view name, KindMaker make) { added_kinds()[name] = make; }

std::unique_ptr<Kind> make_kind(const Job& job, const Order& order) {
  if (order.kind == batch_kind) {
    return make_batch(order);
  }
  if (order.kind == load_kind) {
    return make_load(job, order);
  }
  if (const auto added = added_kinds().find(order.kind); added != added_kinds().end()) {
    return added->second(order);
  }
  throw altered_order();
}

const std::string& stored_argument(const Order& order, size_t argument) {
  if (argument >= order.arguments.size()) {
    throw altered_order();
  }
  return order.arguments[argument];
}

size_t stored_choice(const Order& order, size_t argument, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, stored_argument(order, argument));
  if (found == choices.end()) {
    throw altered_order();
  }
  return found - choices.begin();
}

}  // namespace lu::jobs
