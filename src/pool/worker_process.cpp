// A fetch worker's side of a read: it runs each assignment as the backend's role and with the backend's settings, and
// sends the rows. Every assignment that it accepts ends in Reply::done or Reply::failed, after its last row.
#include "pool/worker_process.hpp"

#include "pg/workers.hpp"
#include "pool/channel.hpp"
#include "pool/messages.hpp"

namespace lu::pool {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t max_batch_bytes = size_t{64} << 10U;

// Messages that wait for room in a channel, so that a worker can read on while its backend is busy.
class Backlog {
 public:
  explicit Backlog(Channel& channel) : channel_(channel) {}

  // Takes the message, and leaves an empty string.
  void add(std::string& message) {
    bytes_ += message.size();
    messages_.push_back(std::exchange(message, std::exchange(spare_, {})));
    message.clear();
  }

  // Sends what fits now, and then waits until at most `bytes` are left. Nothing else may be sent while any is.
  void reduce_to(size_t bytes) {
    for (; !messages_.empty(); messages_.pop_front()) {
      if (bytes_ > bytes) {
        channel_.send(messages_.front());
      } else if (!channel_.try_send(messages_.front())) {
        return;
      }
      bytes_ -= messages_.front().size();
      spare_ = std::move(messages_.front());
    }
  }

 private:
  Channel& channel_;
  std::deque<std::string> messages_;
  std::string spare_;  // the buffer of a sent message, for the next one
  size_t bytes_ = 0;
};

class ReadRunner : private source::RowSink {
 public:
  explicit ReadRunner(Channel& channel) : channel_(channel), backlog_(channel) {}

  // False if the worker should exit: after an error, a wrapper's state cannot be trusted.
  bool run(const Assignment& assignment) {
    channel_.send(message_of(Reply::accepted));
    rows_ = 0;
    bulk_ = &assignment.bulk;
    pg::call([&]() noexcept {
      SetCurrentStatementStartTimestamp();
      // Not the SQL: it may hold keys, and the user who can see this process need not be the one who may know them.
      pgstat_report_activity(STATE_RUNNING, assignment.statement.context.c_str());
      StartTransactionCommand();
    });
    const std::optional<Error> failure = attempt(assignment);
    pg::check_for_interrupts();  // a worker that was told to stop must not blame its source
    pg::call([]() noexcept { CommitTransactionCommand(); });
    if (!failure) {
      send_rows();
      backlog_.reduce_to(0);
      channel_.send(message_of(Reply::done, rows_, source::take_remarks()));
      return true;
    }
    backlog_.reduce_to(0);
    const source::Handover handover = sources_[assignment.source_number].handover_after(*failure, rows_ > 0);
    sources_.erase(assignment.source_number);
    channel_.send(message_of(Reply::failed, handover, *failure));
    return handover == source::Handover::to_caller;
  }

  void end_transactions() { sources_.clear(); }

 private:
  std::optional<Error> attempt(const Assignment& assignment) {
    try {
      pg::subtransaction([&] {
        const pg::RunAs owner(assignment.server.role, namespace_search_path);
        SetUserIdAndSecContext(assignment.server.role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
        pg::LocalSettings settings;
        for (const auto& [name, value] : assignment.settings) {
          if (const char* const own = pg::call(GetConfigOption, name.c_str(), true, false);
              own == nullptr || own != value) {
            settings.set(name.c_str(), value);
          }
        }
        std::optional<transform::TupleFormer> former;
        former_ = assignment.bulk.form.columns.empty() ? nullptr : &former.emplace(assignment.bulk.form);
        sources_[assignment.source_number].join(assignment).read(std::array{&assignment.statement}, *this);
        return pg::Outcome::keep;
      });
      return std::nullopt;
    } catch (const Error& error) {
      return error;
    } catch (const pg::CaughtError& caught) {
      return caught.to_error();
    }
  }

  void receive(size_t /*statement*/, rows::Fields row) override {
    if (batch_.empty()) {
      batch_ += message_of(former_ == nullptr ? Reply::rows : Reply::tuples);
    }
    ++rows_;
    pack_row(batch_, former_ == nullptr ? row : former_->form(row));
    if (batch_.size() >= max_batch_bytes || rows_ % bulk_->chunk_rows == 0) {
      send_rows();
    }
  }

  bool use_idle_time() override {
    backlog_.reduce_to(bulk_->read_ahead_bytes);
    return false;
  }

  void send_rows() {
    if (!batch_.empty()) {
      backlog_.add(batch_);
      backlog_.reduce_to(bulk_->read_ahead_bytes);
    }
  }

  Channel& channel_;
  Backlog backlog_;
  const Bulk* bulk_ = nullptr;                // of the running assignment
  transform::TupleFormer* former_ = nullptr;  // if that has a form
  std::map<size_t, OpenSource> sources_;
  std::string batch_;
  std::uint64_t rows_ = 0;
};

void log_in() {
  WorkerLogin login;
  memcpy(&login, MyBgworkerEntry->bgw_extra, sizeof login);
  pg::call(BackgroundWorkerInitializeConnectionByOid, login.database, login.user, 0);
  pg::call(SetConfigOption, "application_name", MyBgworkerEntry->bgw_name, PGC_USERSET, PGC_S_SESSION);
}

// Nothing if the backend has gone or the deadline has passed.
std::optional<std::string_view> await_request(Channel& channel, std::optional<Clock::time_point> deadline) {
  pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
  while (true) {
    pg::do_idle_duties();
    const auto request = channel.try_receive();
    if (request || channel.is_closed()) {
      return request;
    }
    const long left_ms = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count() : -1;
    if (deadline && left_ms <= 0) {
      return std::nullopt;
    }
    pg::wait_for_latch(left_ms);
  }
}

}  // namespace

void serve_backend() {
  pg::call([]() noexcept {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
  });
  const auto channel = Channel::attach(DatumGetUInt32(MyBgworkerEntry->bgw_main_arg));
  if (channel == nullptr) {
    return;
  }
  log_in();
  ReadRunner runner(*channel);
  std::optional<Clock::time_point> deadline;
  while (auto request = await_request(*channel, deadline)) {
    if (take<Request>(*request) == Request::release) {
      runner.end_transactions();
      deadline = Clock::now() + std::chrono::milliseconds(take<int>(*request));
    } else if (runner.run(take<Assignment>(*request))) {
      deadline.reset();
    } else {
      return;
    }
  }
}

}  // namespace lu::pool
