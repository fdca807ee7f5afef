// The error boundary. ereport jumps over destructors and an exception must not cross C frames, so each call into the
// server goes through call(), and each call from it through entry().
#pragma once

#include "pg/server.hpp"

namespace lu::pg {

// Stands in for an ereport(ERROR) while C++ frames unwind. The error stays on the server's error stack, so none of its
// fields is lost. Only this folder catches it.
struct PendingError {};

// A server error whose subtransaction has been rolled back, so the caller may carry on or throw it further.
struct CaughtError {
  ErrorData* data;  // lives until the transaction ends

  [[nodiscard]] std::string sqlstate() const { return unpack_sql_state(data->sqlerrcode); }
  [[nodiscard]] Error to_error() const;
};

// For whoever has caught a PendingError, and aborts next. It changes the current memory context.
CaughtError take_pending_error();

namespace detail {
// Not inlined, so that sigsetjmp's demands on local variables stop here.
void guarded(void (*run)(void*) noexcept, void* state);
void release(void (*run)(void*) noexcept, void* state) noexcept;

template <typename Fn>
void invoke(void* fn) noexcept {
  (*static_cast<Fn*>(fn))();
}
}  // namespace detail

// A longjmp may leave `fn`, so it must own nothing that has a destructor.
template <typename Fn>
auto call(Fn fn) {
  static_assert(std::is_nothrow_invocable_v<Fn>, "mark the lambda noexcept");
  using Result = std::invoke_result_t<Fn>;
  if constexpr (std::is_void_v<Result>) {
    detail::guarded(detail::invoke<Fn>, &fn);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    call([&]() noexcept { result = fn(); });
    return result;
  }
}

// Calls one server function: call(table_open, oid, AccessShareLock).
template <typename Fn, typename First, typename... Rest>
auto call(Fn* fn, First first, Rest... rest) {
  return call([&]() noexcept { return fn(first, rest...); });
}

// For destructors: gives a server resource back. It does nothing while an exception unwinds, because every exception
// ends in an abort of the transaction or subtransaction, which releases what it owns.
template <typename Fn>
void release(Fn fn) noexcept {
  static_assert(std::is_nothrow_invocable_v<Fn>, "mark the lambda noexcept");
  if (std::uncaught_exceptions() == 0) {
    detail::release(detail::invoke<Fn>, &fn);
  }
}

// The same for what no transaction owns, so it also runs while an exception unwinds.
template <typename Fn>
void release_always(Fn fn) noexcept {
  static_assert(std::is_nothrow_invocable_v<Fn>, "mark the lambda noexcept");
  detail::release(detail::invoke<Fn>, &fn);
}

inline void check_for_interrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) {
    call([]() noexcept { ProcessInterrupts(); });
  }
}

// Sleeps until a queue or a signal sets the latch, or a timeout that is not negative has passed.
void wait_for_latch(long timeout_ms);

// Runs C++ for the server, and turns whatever it throws into an ereport(ERROR).
Datum entry(Datum (*function)(FunctionCallInfo), FunctionCallInfo fcinfo);
void entry(const std::function<void()>& function);

enum class Outcome : bool { roll_back, keep };

// Runs `body` in a subtransaction, which any exception rolls back. A server error then leaves as a CaughtError.
void subtransaction(const std::function<Outcome()>& body);

enum class Cancel : bool { goes_through, is_a_failure };

// Runs `body` in a subtransaction, and returns the error that has rolled it back, if any.
std::optional<Error> failure_of(const std::function<void()>& body, Cancel cancel = Cancel::goes_through);

// Runs `body`, and replaces a server error other than a cancel by one that is made from its SQLSTATE alone.
void withholding_errors(const std::function<void()>& body,
                        const std::function<Error(const std::string& sqlstate)>& replacement);

// Sends a NOTICE or a WARNING.
void report(int level, const Error& message);

// Adds a CONTEXT line to the server errors that are raised while it lives. `line` may change, and must outlive it.
class ErrorContext : NonCopyable {
 public:
  explicit ErrorContext(const std::string& line);
  ~ErrorContext() { error_context_stack = callback_.previous; }

  void set(const std::string& line) { line_ = &line; }

 private:
  const std::string* line_;
  ErrorContextCallback callback_{};
};

}  // namespace lu::pg

// Defines the SQL-callable function lu_NAME, which runs lu::api::NAME.
#define LU_FUNCTION(name)                                                            \
  extern "C" {                                                                       \
  PG_FUNCTION_INFO_V1(lu_##name);                                                    \
  Datum lu_##name(PG_FUNCTION_ARGS) { return lu::pg::entry(lu::api::name, fcinfo); } \
  }
