#include "pg/transaction.hpp"

#include "pg/scopes.hpp"

namespace lu::pg {
namespace {

void run_and_commit(const std::function<void()>& body, Oid role) {
  const Oid session_role = GetUserId();
  call([&]() noexcept {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    if (role != InvalidOid) {
      SetUserIdAndSecContext(role, SECURITY_LOCAL_USERID_CHANGE);
    }
  });
  body();
  call([&]() noexcept {
    PopActiveSnapshot();
    CommitTransactionCommand();
    SetUserIdAndSecContext(session_role, 0);
    pgstat_report_stat(false);
  });
}

[[noreturn]] void abort_with(const CaughtError& caught) {
  Error error = caught.to_error();
  call([]() noexcept { AbortOutOfAnyTransaction(); });
  throw std::move(error);
}

}  // namespace

void transaction(const std::function<void()>& body, Oid role) {
  const UseMemory caller_memory(CurrentMemoryContext);
  try {
    run_and_commit(body, role);
  } catch (const PendingError&) {
    abort_with(take_pending_error());
  } catch (const CaughtError& error) {
    abort_with(error);
  } catch (...) {
    call([]() noexcept { AbortOutOfAnyTransaction(); });
    throw;
  }
}

}  // namespace lu::pg
