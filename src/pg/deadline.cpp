#include "pg/deadline.hpp"

#include <csignal>

namespace lu::pg {
namespace {

volatile sig_atomic_t has_fired = 0;
volatile sig_atomic_t was_cancelled_before = 0;

TimeoutId timer() {
  static const TimeoutId id = RegisterTimeout(USER_TIMEOUT, [] {
    has_fired = 1;
    was_cancelled_before = QueryCancelPending;
    QueryCancelPending = 1;
    InterruptPending = 1;
    SetLatch(MyLatch);
  });
  return id;
}

}  // namespace

Deadline::Deadline(int64 microseconds) {
  if (microseconds == 0) {
    return;
  }
  const TimestampTz end = GetCurrentTimestamp() + microseconds;
  outer_ = get_timeout_active(timer()) ? get_timeout_finish_time(timer()) : 0;
  is_set_ = outer_ == 0 || end < outer_;
  if (is_set_) {
    has_fired = 0;
    enable_timeout_at(timer(), end);
  }
}

Deadline::~Deadline() {
  if (!is_set_) {
    return;
  }
  disable_timeout(timer(), false);
  // If the work ended just in time, the cancel must not hit what follows. Somebody else's must.
  if (has_fired != 0) {
    has_fired = 0;
    QueryCancelPending = was_cancelled_before != 0 ? QueryCancelPending : 0;
    if (get_timeout_indicator(STATEMENT_TIMEOUT, false)) {
      QueryCancelPending = 1;
      InterruptPending = 1;
    }
  }
  if (outer_ != 0) {
    enable_timeout_at(timer(), outer_);
  }
}

bool Deadline::has_passed() const { return is_set_ && has_fired != 0; }

}  // namespace lu::pg
