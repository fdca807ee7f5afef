#include "pool/worker.hpp"

#include "pg/settings.hpp"
#include "pg/workers.hpp"
#include "pool/worker_process.hpp"

namespace lu::pool {
namespace {

constexpr std::string_view system_error = "58000";
// A queue keeps a buffer as large as its longest message.
constexpr size_t max_kept_message_bytes = size_t{8} << 20U;
// For parallel queries, logical replication and other extensions.
constexpr int slots_left_to_others = 2;

BackgroundWorker registration(dsm_segment* segment) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_ConsistentState;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_notify_pid = MyProcPid;
  worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
  strlcpy(worker.bgw_library_name, "lu_population", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "lu_worker_main", sizeof worker.bgw_function_name);
  strlcpy(worker.bgw_type, "lu_population worker", sizeof worker.bgw_type);
  strlcpy(worker.bgw_name, cat("lu_population worker for PID ", MyProcPid).c_str(), sizeof worker.bgw_name);
  // The current role may be one that cannot log in.
  const WorkerLogin login{.database = MyDatabaseId, .user = GetAuthenticatedUserId()};
  memcpy(worker.bgw_extra, &login, sizeof login);
  return worker;
}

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

std::unique_ptr<Worker> Worker::launch() {
  std::unique_ptr<Worker> worker(new Worker);
  worker->channel_ = Channel::create();
  if (worker->channel_ == nullptr) {
    return nullptr;
  }
  dsm_segment* const segment = worker->channel_->segment();
  // This runs when the worker is destroyed, and also when the backend exits without unwinding.
  pg::call(on_dsm_detach, segment, stop_if_busy, PointerGetDatum(worker.get()));
  BackgroundWorker wanted = registration(segment);
  const pg::UseMemory use(worker->channel_->memory());
  if (!pg::call(RegisterDynamicBackgroundWorker, &wanted, &worker->process_)) {
    return nullptr;
  }
  worker->channel_->watch(worker->process_);
  return worker;
}

// Nobody waits for the worker: one that is blocked in a library's call exits when that call returns.
// A worker that waits for a request sees its queue close, and leaves without a line in the log.
void Worker::stop_if_busy(dsm_segment* /*segment*/, Datum self) noexcept {
  const Worker& worker = *reinterpret_cast<const Worker*>(DatumGetPointer(self));
  if (worker.state_ == State::asked || worker.state_ == State::working) {
    TerminateBackgroundWorker(worker.process_);
  }
}

bool Worker::has_exited() const {
  pid_t pid = 0;
  return pg::call(GetBackgroundWorkerPid, process_, &pid) == BGWH_STOPPED;
}

void Worker::start(size_t read, Assignment assignment) {
  Assert(is_free());
  context_ = source::context_lines(assignment.server.name, assignment.statement.context);
  read_ = read;
  rows_ = 0;
  unsent_ = message_of(Request::assignment, std::move(assignment));
  longest_message_ = std::max(longest_message_, unsent_.size());
  state_ = State::asked;
  if (channel_->try_send(unsent_)) {
    unsent_.clear();
  }
}

Worker::Progress Worker::poll(Receiver& receiver) {
  if (!unsent_.empty() && channel_->try_send(unsent_)) {
    unsent_.clear();
  }
  if (const auto message = channel_->try_receive()) {
    longest_message_ = std::max(longest_message_, message->size());
    return handle(*message, receiver);
  }
  return channel_->is_closed() ? handle_exit() : Progress::none;
}

Worker::Progress Worker::handle(std::string_view reply, Receiver& receiver) {
  switch (take<Reply>(reply)) {
    case Reply::accepted:
      state_ = State::working;
      has_worked_ = true;
      return Progress::some;
    case Reply::rows:
      for (; !reply.empty(); ++rows_) {
        unpack_row(reply, fields_);
        receiver.receive(read_, fields_);
      }
      return Progress::some;
    case Reply::tuples:
      for (; !reply.empty(); ++rows_) {
        unpack_row(reply, fields_);
        receiver.receive_tuple(read_, {fields_[0].data, static_cast<size_t>(fields_[0].length)});
      }
      return Progress::some;
    case Reply::done:
      if (take<std::uint64_t>(reply) != rows_) {
        throw Error(sqlstate::internal, "rows from a fetch worker were lost").with_context(context_);
      }
      std::ranges::for_each(take<std::vector<source::Remark>>(reply), source::add_remark);
      state_ = State::free;
      return Progress::done;
    default:
      return handle_failure(reply);
  }
}

Worker::Progress Worker::handle_failure(std::string_view reply) {
  const auto handover = take<source::Handover>(reply);
  state_ = handover == source::Handover::to_caller ? State::free : State::spent;
  if (handover == source::Handover::none) {
    throw take(reply, Error("", ""));
  }
  return handover == source::Handover::to_caller ? Progress::hand_back : Progress::try_another;
}

Worker::Progress Worker::handle_exit() {
  if (std::exchange(state_, State::spent) == State::working) {
    throw Error(system_error, "a fetch worker exited before it had sent all its rows")
        .with_hint("The server's log says why. Try again.")
        .with_context(context_);
  }
  return has_worked_ ? Progress::try_another : Progress::never_started;
}

bool Worker::release() noexcept {
  return is_free() && longest_message_ <= max_kept_message_bytes &&
         channel_->send_if_room(message_of(Request::release, pg::settings::worker_idle_timeout_ms));
}

void Worker::retire() {
  if (channel_->try_send(message_of(Request::release, 0))) {
    pg::call(WaitForBackgroundWorkerShutdown, process_);
  }
}

int available_slots() {
  const auto warm = std::ranges::count_if(warm_workers(), [](const auto& worker) { return !worker->has_exited(); });
  return pg::free_slots() - slots_left_to_others + static_cast<int>(warm);
}

int free_up_slots(int wanted) {
  int slots = pg::free_slots() - slots_left_to_others;
  for (std::unique_ptr<Worker> worker; slots < wanted && (worker = take_warm()) != nullptr; ++slots) {
    worker->retire();
  }
  return std::clamp(slots, 0, wanted);
}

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
