#include "testdata/remote.hpp"

#include "pg/settings.hpp"
#include "source_pg/errors.hpp"

namespace lu::testdata {

source_pg::Connection& Remote::connection() {
  if (!lease_) {
    lease_.emplace(server_);
    has_begun_ = false;
  }
  return **lease_;
}

// Every flight leaves a transaction open, empty or failed, since the lease ends with a COMMIT.
source_pg::Connection& Remote::begin() {
  source_pg::Connection& session = connection();
  if (std::exchange(has_begun_, true)) {
    session.pipeline().run("ROLLBACK");
    session.pipeline().send();
  }
  session.begin(pg::settings::source_lock_timeout_ms, false);
  return session;
}

std::vector<source_pg::Result> Remote::read(const std::vector<Command>& commands) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      source_pg::Connection& session = begin();
      session.set_search_path("pg_catalog, pg_temp");
      for (const Command& command : commands) {
        session.query(command.sql, command.parameters, true, {.kind = source_pg::Expect::Kind::result});
      }
      session.pipeline().run("COMMIT AND CHAIN");
      session.pipeline().send();
      source::Waiter waiter;
      std::vector<source_pg::Result> results;
      while (source_pg::Result result = session.pipeline().next(waiter)) {
        results.push_back(std::move(result));
      }
      return results;
    } catch (const Error& error) {
      if (is_last_try || error.retry != Retry::stale_source) {
        throw;
      }
      lease_.reset();
    }
  }
}

Remote::Written Remote::write(const std::vector<Command>& commands) {
  constexpr source_pg::Expect outcome{.kind = source_pg::Expect::Kind::outcome};
  Written written;
  try {
    source_pg::Connection& session = begin();
    session.pipeline().run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE");
    for (const Command& command : commands) {
      session.query(command.sql, command.parameters, false, outcome);
    }
    session.pipeline().run("COMMIT AND CHAIN", {}, outcome);
    session.pipeline().send();
    source::Waiter waiter;
    while (source_pg::Result result = session.pipeline().next(waiter)) {
      if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
        written.error = source_pg::remote_error(result.get());
      } else if (PQresultStatus(result.get()) == PGRES_TUPLES_OK) {
        written.result = std::move(result);
      }
    }
  } catch (const Error&) {
    throw;
  }
  return written;
}

}  // namespace lu::testdata
