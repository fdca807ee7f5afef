// Commands that travel to a PostgreSQL source together, and their answers in the same order.
//
// `expected_` has one entry for each command whose answer is unread. An error that a new connection or a new
// description of the tables may cure is marked Retry::stale_source.
#include "source_pg/pipeline.hpp"

#include <poll.h>

namespace lu::source_pg {
namespace {

using Kind = Expect::Kind;

int result_format(const Expect& expect) { return expect.kind == Kind::rows ? 1 : 0; }

std::string field(const PGresult* result, int code) {
  const char* const value = PQresultErrorField(result, code);
  return value == nullptr ? "" : value;
}

// A result without a severity is libpq's own report of a lost connection.
bool ends_session(const PGresult* error) { return field(error, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR"; }

// Whether a change to the source's tables, since they were described, could be the reason.
bool means_changed_tables(const PGresult* result) {
  static constexpr std::array states = {
      "3F000",  // invalid_schema_name
      "42702",  // ambiguous_column
      "42703",  // undefined_column
      "42704",  // undefined_object
      "42725",  // ambiguous_function
      "42804",  // datatype_mismatch
      "42809",  // wrong_object_type
      "42846",  // cannot_coerce
      "42883",  // undefined_function
      "42P01",  // undefined_table
  };
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  // "cached plan must not change result type" has a general code, and its words may be translated.
  return std::ranges::find(states, state) != states.end() ||
         (state == sqlstate::not_supported && field(result, PG_DIAG_SOURCE_FUNCTION) == "RevalidateCachedQuery");
}

// A standby has cancelled the query, or ended the session, in order to replay its primary's changes.
bool means_recovery_conflict(const PGresult* result) {
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  return (state == sqlstate::serialization_failure || state == sqlstate::deadlock) &&
         field(result, PG_DIAG_SOURCE_FUNCTION).starts_with("Process");
}

}  // namespace

Error connection_lost(std::string_view server, std::string_view reason) {
  return Error(sqlstate::connection_failure, cat("lost the connection to server ", in_quotes(server)))
      .with_detail(trimmed(reason))
      .with_hint("Try again when the source can be reached.");
}

Error remote_error(const PGresult* result) {
  Error error(field(result, PG_DIAG_SQLSTATE), field(result, PG_DIAG_MESSAGE_PRIMARY));
  error.detail = field(result, PG_DIAG_MESSAGE_DETAIL);
  error.hint = field(result, PG_DIAG_MESSAGE_HINT);
  error.context = field(result, PG_DIAG_CONTEXT);
  error.schema = field(result, PG_DIAG_SCHEMA_NAME);
  error.table = field(result, PG_DIAG_TABLE_NAME);
  error.column = field(result, PG_DIAG_COLUMN_NAME);
  error.constraint = field(result, PG_DIAG_CONSTRAINT_NAME);
  return error;
}

// Closing the socket is how a query is abandoned: PQcancel would block on a source that hangs.
Pipeline::~Pipeline() {
  if (!suspended_ && !expected_.empty()) {
    socket_.reset_on_close();
  }
}

const char* const* Pipeline::pointers(std::span<const std::string> parameters) {
  pointers_.clear();
  for (const std::string& parameter : parameters) {
    pointers_.push_back(parameter.c_str());
  }
  return pointers_.data();
}

void Pipeline::queued(int status, Expect expect) {
  if (status == 0) {
    fail_in_libpq();
  }
  failed_ = true;  // an answer that could not be noted would be taken for the next one
  expected_.push_back(expect);
  failed_ = false;
}

void Pipeline::run(const char* sql, std::span<const std::string> parameters, Expect expect) {
  queued(PQsendQueryParams(get(), sql, static_cast<int>(parameters.size()), nullptr, pointers(parameters), nullptr,
                           nullptr, result_format(expect)),
         expect);
}

void Pipeline::prepare(const char* name, const std::string& sql, Expect expect) {
  queued(PQsendPrepare(get(), name, sql.c_str(), 0, nullptr), expect);
}

void Pipeline::run_prepared(const char* name, std::span<const std::string> parameters, Expect expect) {
  queued(PQsendQueryPrepared(get(), name, static_cast<int>(parameters.size()), pointers(parameters), nullptr, nullptr,
                             result_format(expect)),
         expect);
}

void Pipeline::describe(const std::string& sql, std::string_view context) {
  prepare("", sql, {.context = context});
  queued(PQsendDescribePrepared(get(), ""), {.kind = Kind::result, .context = context});
}

void Pipeline::ask_for_answers() {
  if (PQsendFlushRequest(get()) == 0) {
    fail_in_libpq();
  }
}

void Pipeline::send() {
  queued(PQpipelineSync(get()), {.kind = Kind::end_of_flight});
  flush();
  just_sent_ = true;
  ++source::round_trips;
}

void Pipeline::flush() {
  const int status = PQflush(get());
  if (status < 0) {
    fail_in_libpq();
  }
  has_unsent_ = status > 0;
}

// The socket is read only when libpq has no whole message left, so its buffer stays small however slow the reader is.
void Pipeline::await_result(source::Waiter& waiter) {
  while (PQisBusy(get()) != 0) {
    if (!std::exchange(just_sent_, false)) {
      if (PQconsumeInput(get()) == 0) {
        fail_in_libpq();
      }
      flush();
      if (PQisBusy(get()) == 0) {
        return;
      }
    }
    if (waiter.use_idle_time()) {
      pg::check_for_interrupts();
    } else {
      socket_.wait(has_unsent_);
    }
  }
}

bool Pipeline::is_acceptable(const PGresult* result, Kind kind) const {
  switch (PQresultStatus(result)) {
    case PGRES_COMMAND_OK:
      return kind != Kind::rows && kind != Kind::end_of_flight;
    case PGRES_TUPLES_OK:
      return kind != Kind::end_of_flight;
    case PGRES_PIPELINE_SYNC:
      return kind == Kind::end_of_flight;
    case PGRES_PIPELINE_ABORTED:
      return kind == Kind::outcome;
    default:
      return kind == Kind::outcome && !ends_session(result) && answers_until_proven_ == 0;
  }
}

void Pipeline::pass_answer() {
  if (expected_.front().kind != Kind::end_of_flight) {
    PQclear(PQgetResult(get()));  // the null that libpq puts between two commands
  }
  expected_.pop_front();
  in_pieces_ = false;
  if (answers_until_proven_ > 0) {
    --answers_until_proven_;
  }
}

Result Pipeline::next(source::Waiter& waiter) {
  while (!expected_.empty()) {
    const Kind kind = expected_.front().kind;
    if (kind == Kind::rows && !std::exchange(in_pieces_, true)) {
      pg::compat::return_rows_in_pieces(get(), expected_.front().rows_per_piece);
    }
    pg::check_for_interrupts();
    await_result(waiter);
    Result result(PQgetResult(get()));
    if (pg::compat::is_piece(PQresultStatus(result.get()))) {
      return result;
    }
    if (!is_acceptable(result.get(), kind)) {
      fail(result.get(), expected_.front());
    }
    pass_answer();
    if (kind == Kind::result || kind == Kind::rows || kind == Kind::outcome) {
      return result;
    }
  }
  return nullptr;
}

void Pipeline::await_all(source::Waiter& waiter) {
  while (next(waiter) != nullptr) {
  }
}

void Pipeline::fail(const PGresult* error, const Expect& expect) {
  failed_ = true;
  const bool is_remote = !field(error, PG_DIAG_SQLSTATE).empty();
  Error report = is_remote ? remote_error(error) : connection_lost(server_, PQerrorMessage(get()));
  source::add_context(report, is_remote ? server_ : "", expect.context);
  const bool lost_privilege = expect.kind == Kind::locks && report.sqlstate == sqlstate::insufficient_privilege;
  if (answers_until_proven_ > 0 || lost_privilege || means_changed_tables(error) || means_recovery_conflict(error)) {
    report.retry = Retry::stale_source;
  }
  report.is_unreachable = source::means_unreachable(report);
  throw std::move(report);
}

void Pipeline::fail_as_stale(Error cause, std::string_view context) {
  Assert(cause.retry == Retry::stale_source);
  failed_ = true;
  source::add_context(cause, server_, context);
  throw std::move(cause);
}

void Pipeline::fail_in_libpq() {
  // A source that ends the session first says why, and libpq may have read that without parsing it.
  const Result last_words(PQstatus(get()) == CONNECTION_BAD ? PQgetResult(get()) : nullptr);
  fail(last_words.get(), expected_.empty() ? Expect{} : expected_.front());
}

bool Pipeline::suspend(const char* sql) noexcept {
  try {
    if (sql != nullptr) {
      run(sql);
      send();
      --source::round_trips;  // nobody waits for this one
    }
  } catch (const std::exception&) {
    return false;
  }
  answers_until_proven_ = expected_.size() + 1;
  suspended_ = !has_unsent_;
  return suspended_;
}

bool Pipeline::resume(const std::string& server) {
  server_ = server;
  suspended_ = false;
  // The first read may only find the last answer, or the source's farewell, and the second the end of the stream.
  for (int reads = 0; reads < 2; ++reads) {
    if (PQconsumeInput(get()) == 0) {
      return false;
    }
  }
  return true;
}

void Pipeline::await_suspension() noexcept {
  constexpr int patience_ms = 50;
  pollfd readable{.fd = PQsocket(get()), .events = POLLIN, .revents = 0};
  if (!expected_.empty() && poll(&readable, 1, patience_ms) > 0) {
    PQconsumeInput(get());
  }
}

}  // namespace lu::source_pg
