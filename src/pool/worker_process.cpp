#include "pool/worker_process.hpp"

#include "pg/workers.hpp"
#include "pool/read_runner.hpp"

namespace lu::pool {
namespace {

using Clock = std::chrono::steady_clock;

void start_up() {
  pg::call([]() noexcept {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
  });
}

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
  start_up();
  const auto channel = Channel::attach(DatumGetUInt32(MyBgworkerEntry->bgw_main_arg));
  if (channel == nullptr) {
    return;
  }
  log_in();
  ReadRunner runner(*channel);
  std::optional<Clock::time_point> deadline;
  while (const auto message = await_request(*channel, deadline)) {
    MessageReader request(*message);
    if (request.next<Request>() == Request::release) {
      runner.end_transactions();
      deadline = Clock::now() + std::chrono::milliseconds(request.next<int>());
    } else if (runner.run(request.next<Assignment>())) {
      deadline.reset();
    } else {
      return;
    }
  }
}

}  // namespace lu::pool
