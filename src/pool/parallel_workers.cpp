#include "pool/parallel_workers.hpp"

#include "pool/worker.hpp"

namespace lu::pool {
namespace {

constexpr uint64 channels_key = 1;

}  // namespace

int available_parallel_workers() { return std::clamp(available_slots(), 0, max_parallel_workers); }

ParallelWorkers::ParallelWorkers(const char* function, int wanted) {
  for (int slots = free_up_slots(std::min(wanted, max_parallel_workers)); slots > 0; --slots) {
    if (std::unique_ptr<Channel> channel = Channel::create()) {
      channels_.push_back(std::move(channel));
    }
  }
  // The workers get the transaction as it is now, so it needs its id, and must see all that it has done.
  pg::call([]() noexcept {
    if (!RecoveryInProgress()) {
      GetCurrentTransactionId();
    }
    CommandCounterIncrement();
  });
  pg::call(PushCopiedSnapshot, pg::HeldSnapshot::of_statement().get());
  pg::call([&]() noexcept {
    EnterParallelMode();
    context_ = CreateParallelContext("lu_population", function, static_cast<int>(channels_.size()));
    const size_t bytes = (channels_.size() + 1) * sizeof(dsm_handle);
    shm_toc_estimate_chunk(&context_->estimator, bytes);
    shm_toc_estimate_keys(&context_->estimator, 1);
    InitializeParallelDSM(context_);
    auto* const handles = static_cast<dsm_handle*>(shm_toc_allocate(context_->toc, bytes));
    for (size_t i = 0; i < channels_.size(); ++i) {
      handles[i] = dsm_segment_handle(channels_[i]->segment());
    }
    shm_toc_insert(context_->toc, channels_key, handles);
    LaunchParallelWorkers(context_);
  });
  channels_.resize(context_->nworkers_launched);
  for (size_t i = 0; i < channels_.size(); ++i) {
    channels_[i]->watch(context_->worker[i].bgwhandle);
  }
}

void ParallelWorkers::finish() {
  channels_.clear();
  pg::call(WaitForParallelWorkersToFinish, context_);
  stop();
}

void ParallelWorkers::stop() {
  pg::call([&]() noexcept {
    DestroyParallelContext(context_);
    ExitParallelMode();
    PopActiveSnapshot();
    AcceptInvalidationMessages();  // the sizes of visibility maps are cached
  });
  channels_.clear();
}

Channel* attach_to_caller(shm_toc* contents) {
  const auto* const handles = static_cast<const dsm_handle*>(pg::call(shm_toc_lookup, contents, channels_key, false));
  static Channel* const channel = Channel::attach(handles[ParallelWorkerNumber]).release();
  return channel;
}

}  // namespace lu::pool
