#include "jobs/log.hpp"

namespace lu::jobs {
namespace {

void log_line(const Job& job, const std::string& event, const std::string& detail) {
  // The server would add the caller's statement, which may hold a password.
  const pg::LocalValue<const char*> no_statement(debug_query_string, nullptr);
  pg::report(LOG, Error(sqlstate::success, cat("lu_population job ", job.id, " ", event)).with_detail(detail));
}

std::string with_code(const Error& error) { return cat(error.sqlstate, ": ", error_text(error)); }

}  // namespace

void log_start(const Job& job, const StoredJob& stored) {
  log_line(
      job, cat("started: ", stored.spec.kind, " of ", in_quotes(stored.spec.subject)),
      stored.ended_items == 0 ? "" : cat("It goes on after ", stored.ended_items, " of ", stored.items, " items."));
}

void log_retry(const Job& job, const Error& error) { log_line(job, "failed, and tries again", with_code(error)); }

void log_failures(const Job& job, const std::vector<Failure>& failures) {
  std::map<std::string, Names> items_by_error;
  for (const Failure& failure : failures) {
    items_by_error[with_code(failure.error)].push_back(failure.item);
  }
  for (const auto& [error, items] : items_by_error) {
    log_line(job, cat("failed on ", join(items)), error);
  }
}

void log_stop(const Job& job, plan::JobState state, const std::string& detail) {
  log_line(job, cat("stopped in state '", plan::name_of(state), "'"), detail);
}

}  // namespace lu::jobs
