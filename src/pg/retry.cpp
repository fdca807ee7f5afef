#include "pg/retry.hpp"

namespace lu::pg {
namespace {

int max_tries(Retry reason) {
  switch (reason) {
    case Retry::concurrent_change:
      // Each failure means that another call has committed, so there is progress overall. But a repeatable-read
      // transaction would only see the same rows again.
      return IsolationUsesXactSnapshot() ? 1 : 100;
    case Retry::new_plan:
      return INT_MAX;  // each plan reads more than the last, so this ends
    case Retry::conflict:
      return 2;
    default:
      return 3;
  }
}

bool is_due_to(Retry reason, Retry marked, std::string_view state) {
  if (reason == Retry::conflict || reason == Retry::lost_race) {
    return state == sqlstate::unique_violation || state == sqlstate::exclusion_violation;
  }
  return reason == Retry::deadlock ? state == sqlstate::deadlock : reason == marked;
}

}  // namespace

void with_retries(std::initializer_list<Retry> reasons, const std::function<Outcome(Retry)>& attempt) {
  std::map<Retry, int> failures;
  Retry last = Retry::no;
  const auto may_retry = [&](Retry marked, std::string_view state) {
    return std::ranges::any_of(reasons, [&](Retry reason) {
      last = reason;
      return is_due_to(reason, marked, state) && ++failures[reason] < max_tries(reason);
    });
  };
  for (;;) {
    try {
      return subtransaction([&] { return attempt(last); });
    } catch (Error& error) {
      if (!may_retry(error.retry, error.sqlstate)) {
        error.retry = failures.contains(error.retry) ? Retry::no : error.retry;
        throw;
      }
    } catch (const CaughtError& error) {
      if (!may_retry(Retry::no, error.sqlstate())) {
        throw;
      }
    }
  }
}

}  // namespace lu::pg
