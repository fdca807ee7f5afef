#include "pg/boundary.hpp"

#include <new>

#include "pg/nesting.hpp"
#include "pg/scopes.hpp"

namespace lu::pg {
namespace {

// Returns null for an empty field, and also without memory: raising an error here would jump out of a catch block.
char* field(const std::string& text) noexcept {
  if (text.empty() || !AllocSizeIsValid(text.size() + 1)) {
    return nullptr;
  }
  void* copy = palloc_extended(text.size() + 1, MCXT_ALLOC_NO_OOM);
  return copy == nullptr ? nullptr : static_cast<char*>(memcpy(copy, text.c_str(), text.size() + 1));
}

ErrorData error_data(int level, int code, char* message) noexcept {
  ErrorData data{};
  data.elevel = level;
  data.sqlerrcode = code;
  // A PL/pgSQL handler crashes on an error that has none.
  data.message = message != nullptr ? message : const_cast<char*>("");
  data.filename = __FILE__;
  data.funcname = "lu_population";
  return data;
}

ErrorData error_data(int level, const Error& error) noexcept {
  const std::string& state = error.sqlstate;
  const int code =
      state.size() == 5 ? MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]) : ERRCODE_INTERNAL_ERROR;
  ErrorData data = error_data(level, code, field(error.message));
  data.detail = field(error.detail);
  data.hint = field(error.hint);
  data.context = field(error.context);
  data.schema_name = field(error.schema);
  data.table_name = field(error.table);
  data.column_name = field(error.column);
  data.constraint_name = field(error.constraint);
  return data;
}

int entries = 0;  // that have not returned yet

template <typename Fn>
Datum enter(Fn function) {
  ErrorData ours{};
  ErrorData* caught = nullptr;
  try {
    const LocalValue<int> entered(entries, entries + 1);
    return function();
  } catch (const PendingError&) {
    ours.elevel = 0;
  } catch (const CaughtError& error) {
    caught = error.data;
  } catch (const Error& error) {
    ours = error_data(ERROR, error);
  } catch (const std::bad_alloc&) {
    ours = error_data(ERROR, ERRCODE_OUT_OF_MEMORY, field("out of memory"));
  } catch (const std::exception& error) {
    ours = error_data(ERROR, ERRCODE_INTERNAL_ERROR, field(error.what()));
  } catch (...) {
    ours = error_data(ERROR, ERRCODE_INTERNAL_ERROR, nullptr);
  }
  if (caught != nullptr) {
    ReThrowError(caught);
  }
  if (ours.elevel != 0) {
    ThrowErrorData(&ours);
  }
  PG_RE_THROW();
}

}  // namespace

bool is_nested_call() { return entries > 1; }

void detail::guarded(void (*run)(void*) noexcept, void* state) {
  MemoryContext caller_context = CurrentMemoryContext;
  volatile bool failed = false;
  PG_TRY();
  { run(state); }
  PG_CATCH();
  { failed = true; }
  PG_END_TRY();
  if (failed) {
    MemoryContextSwitchTo(caller_context);
    throw PendingError{};
  }
}

void detail::release(void (*run)(void*) noexcept, void* state) noexcept {
  // With interrupts held, the error that a destructor has to swallow cannot be a cancel.
  const uint32 held = InterruptHoldoffCount;
  InterruptHoldoffCount = held + 1;
  try {
    guarded(run, state);
  } catch (const PendingError&) {
    FlushErrorState();
  }
  InterruptHoldoffCount = held;
}

CaughtError take_pending_error() {
  MemoryContextSwitchTo(TopTransactionContext != nullptr ? TopTransactionContext : TopMemoryContext);
  ErrorData* const data = call([]() noexcept { return CopyErrorData(); });
  FlushErrorState();
  return {data};
}

Error CaughtError::to_error() const {
  const auto text = [](const char* value) { return std::string(value == nullptr ? "" : value); };
  Error error(sqlstate(), text(data->message));
  error.detail = text(data->detail);
  error.hint = text(data->hint);
  error.context = text(data->context);
  error.schema = text(data->schema_name);
  error.table = text(data->table_name);
  error.column = text(data->column_name);
  error.constraint = text(data->constraint_name);
  return error;
}

void wait_for_latch(long timeout_ms) {
  check_for_interrupts();
  const int events = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout_ms < 0 ? 0 : WL_TIMEOUT);
  call(WaitLatch, MyLatch, events, timeout_ms, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  check_for_interrupts();
}

Datum entry(Datum (*function)(FunctionCallInfo), FunctionCallInfo fcinfo) {
  return enter([=] { return function(fcinfo); });
}

void entry(const std::function<void()>& function) {
  enter([&] {
    function();
    return Datum{0};
  });
}

void subtransaction(const std::function<Outcome()>& body) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto finish = [&](void (*end)()) {
    call([&]() noexcept { end(); });
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
  };
  const auto roll_back = [&] { finish(RollbackAndReleaseCurrentSubTransaction); };
  call([]() noexcept { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(context);
  try {
    body() == Outcome::keep ? finish(ReleaseCurrentSubTransaction) : roll_back();
  } catch (const PendingError&) {
    ErrorData* const error = take_pending_error().data;
    roll_back();
    throw CaughtError{error};
  } catch (...) {
    roll_back();
    throw;
  }
}

std::optional<Error> failure_of(const std::function<void()>& body, Cancel cancel) {
  try {
    subtransaction([&] {
      body();
      return Outcome::keep;
    });
  } catch (const CaughtError& error) {
    if (cancel == Cancel::goes_through && error.sqlstate() == sqlstate::query_canceled) {
      throw;
    }
    return error.to_error();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

// The replacement ends in the same abort as the original would have.
void withholding_errors(const std::function<void()>& body,
                        const std::function<Error(const std::string& sqlstate)>& replacement) {
  try {
    body();
  } catch (const PendingError&) {
    const int code = call([]() noexcept { return CopyErrorData(); })->sqlerrcode;
    if (code == ERRCODE_QUERY_CANCELED) {
      throw;
    }
    FlushErrorState();
    throw replacement(unpack_sql_state(code));
  }
}

void report(int level, const Error& message) {
  ErrorData data = error_data(level, message);
  call(ThrowErrorData, &data);
}

ErrorContext::ErrorContext(const std::string& line) : line_(&line) {
  callback_.previous = error_context_stack;
  callback_.arg = this;
  callback_.callback = [](void* self) {
    const std::string& text = *static_cast<ErrorContext*>(self)->line_;
    if (!text.empty()) {
      errcontext("%s", text.c_str());
    }
  };
  error_context_stack = &callback_;
}

}  // namespace lu::pg
