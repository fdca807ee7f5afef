// The workers of one Readers. They come from, and go back to, those that this backend keeps warm.
#include "pool/worker.hpp"

#include "pg/workers.hpp"

namespace lu::pool {
namespace {

// For parallel queries, logical replication and other extensions.
constexpr int slots_left_to_others = 2;

// Never destroyed: when the backend exits, the server detaches their segments, which tells the workers to go.
std::vector<std::unique_ptr<Worker>>& warm_workers() {
  static auto* const workers = [] {
    auto* const list = new std::vector<std::unique_ptr<Worker>>;
    list->reserve(max_worker_processes);
    return list;
  }();
  return *workers;
}

std::unique_ptr<Worker> take_warm() {
  auto& warm = warm_workers();
  std::erase_if(warm, [](const auto& worker) { return worker->has_exited(); });
  if (warm.empty()) {
    return nullptr;
  }
  std::unique_ptr<Worker> worker = std::move(warm.back());
  warm.pop_back();
  return worker;
}

}  // namespace

Worker* WorkerGroup::free_worker() {
  const auto found = std::ranges::find_if(workers_, &Worker::is_free);
  if (found != workers_.end()) {
    return found->get();
  }
  std::unique_ptr<Worker> worker = take_warm();
  if (worker == nullptr) {
    worker = launch();
  }
  return worker == nullptr ? nullptr : workers_.emplace_back(std::move(worker)).get();
}

std::unique_ptr<Worker> WorkerGroup::launch() {
  if (!spare_slots_) {
    spare_slots_ = pg::free_slots() - slots_left_to_others;
  }
  std::unique_ptr<Worker> worker = *spare_slots_ > 0 ? Worker::launch() : nullptr;
  spare_slots_ = worker == nullptr ? 0 : *spare_slots_ - 1;
  return worker;
}

void WorkerGroup::dismiss() noexcept {
  // In reverse, so that the next call gives each worker the reads whose statements it has prepared.
  for (; !workers_.empty(); workers_.pop_back()) {
    auto& warm = warm_workers();
    if (warm.size() < warm.capacity() && workers_.back()->release()) {
      warm.push_back(std::move(workers_.back()));
    }
  }
}

}  // namespace lu::pool
