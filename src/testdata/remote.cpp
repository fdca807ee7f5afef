#include "testdata/remote.hpp"

#include "fetch/errors.hpp"
#include "pg/settings.hpp"

namespace lu::testdata {

fetch::Connection& Remote::connection() {
  if (!lease_) {
    lease_.emplace(server_);
    has_begun_ = false;
  }
  return **lease_;
}

// Every flight leaves a transaction open, empty or failed, since the lease ends with a COMMIT.
fetch::Connection& Remote::begin() {
  fetch::Connection& session = connection();
  if (std::exchange(has_begun_, true)) {
    session.pipeline().run("ROLLBACK");
    session.pipeline().send();
  }
  session.begin(pg::settings::source_lock_timeout_ms, false);
  return session;
}

std::vector<fetch::Result> Remote::read(const std::vector<Command>& commands) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      fetch::Connection& session = begin();
      session.set_search_path("pg_catalog, pg_temp");
      for (const Command& command : commands) {
        session.query(command.sql, command.parameters, true, {.kind = fetch::Expect::Kind::result});
      }
      session.pipeline().run("COMMIT AND CHAIN");
      session.pipeline().send();
      fetch::Waiter waiter;
      std::vector<fetch::Result> results;
      while (fetch::Result result = session.pipeline().next(waiter)) {
        results.push_back(std::move(result));
      }
      return results;
    } catch (fetch::StaleSource& stale) {
      if (is_last_try) {
        throw std::move(stale.cause);
      }
      lease_.reset();
    }
  }
}

Remote::Written Remote::write(const std::vector<Command>& commands) {
  constexpr fetch::Expect outcome{.kind = fetch::Expect::Kind::outcome};
  Written written;
  try {
    fetch::Connection& session = begin();
    session.pipeline().run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE");
    for (const Command& command : commands) {
      session.query(command.sql, command.parameters, false, outcome);
    }
    session.pipeline().run("COMMIT AND CHAIN", {}, outcome);
    session.pipeline().send();
    fetch::Waiter waiter;
    while (fetch::Result result = session.pipeline().next(waiter)) {
      if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
        written.error = fetch::remote_error(result.get());
      } else if (PQresultStatus(result.get()) == PGRES_TUPLES_OK) {
        written.result = std::move(result);
      }
    }
  } catch (fetch::StaleSource& stale) {
    throw std::move(stale.cause);
  }
  return written;
}

}  // namespace lu::testdata
