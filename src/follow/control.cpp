#include "follow/control.hpp"

#include <sstream>

#include "jobs/process.hpp"

namespace lu::follow {
namespace {

// Far below deadlock_timeout. If we waited with some tables locked, the source might end the deadlock by cancelling the
// application's DDL.
constexpr const char* short_lock_timeout = "SET lock_timeout = '100ms'";

constexpr std::string_view wal_end_columns = R"(
    pg_current_wal_insert_lsn() - '0/0', pg_current_wal_flush_lsn() - '0/0', current_setting('wal_block_size'))";

// The insert position may lie just behind a page's header, where no record ends.
WalEnd wal_end_in(const Names& row) {
  constexpr Position longest_page_header = 40;
  const Position inserted = std::stoull(row.at(0));
  const Position in_page = inserted % std::stoull(row.at(2));
  const Position end = in_page <= longest_page_header ? inserted - in_page : inserted;
  return {end, std::stoull(row.at(1)) >= end};
}

bool precedes(TransactionId a, TransactionId b) { return static_cast<int32>(a - b) < 0; }

}  // namespace

const std::string_view session_setup_sql = R"(
SELECT pg_catalog.set_config(name, value, false)
FROM (VALUES ('search_path', 'pg_catalog, pg_temp'), ('default_transaction_isolation', 'read committed'),
             ('datestyle', 'ISO'), ('intervalstyle', 'postgres'), ('extra_float_digits', '3'),
             ('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_session_timeout', '0'),
             ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'), ('wal_sender_timeout', '0'),
             ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'))
     AS wanted (name, value)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL)";

// The feed gives transactions without their epoch.
Visibility::Visibility(const std::string& text) {
  std::istringstream parts(text);
  uint64 number = 0;
  char separator = 0;
  parts >> number >> separator;
  first_running_ = static_cast<TransactionId>(number);
  parts >> number;
  first_unseen_ = static_cast<TransactionId>(number);
  if (precedes(first_unseen_, first_running_)) {  // as it may be in a slot's snapshot
    first_unseen_ = first_running_;
  }
  while (parts >> separator >> number) {
    running_.insert(static_cast<TransactionId>(number));
  }
}

bool Visibility::sees(TransactionId transaction) const {
  return precedes(transaction, first_unseen_) && !running_.contains(transaction);
}

bool Visibility::sees_all_of(const Visibility& other) const {
  return !precedes(first_unseen_, other.first_unseen_) &&
         std::ranges::none_of(running_, [&](TransactionId transaction) { return other.sees(transaction); });
}

source::Server feed_server(const std::string& name) {
  std::optional<source::Server> server = source_pg::find_postgres_server(name);
  if (!server) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(name), " has no change feed"))
        .with_hint("Only a PostgreSQL source can be followed. Repeat lu.refresh, or lu.load with 'mirror', instead.");
  }
  return std::move(*server);
}

ControlSession::ControlSession(const source::Server& server) : connection_(server) {
  if (connection_.is_pooled()) {
    throw Error(sqlstate::not_supported, cat("cannot follow server ", in_quotes(server.name), " through a pooler"))
        .with_hint("Give lu.add_source the host and port of PostgreSQL itself.");
  }
  source_pg::Pipeline& pipeline = connection_.pipeline();
  pipeline.run("SET transaction_isolation = 'read committed'");
  pipeline.run(std::string(session_setup_sql).c_str());
  pipeline.run(short_lock_timeout);
  pipeline.send();
  pipeline.await_all();
}

std::vector<Names> ControlSession::ask(const std::string& sql, const Names& parameters) {
  source_pg::Pipeline& pipeline = connection_.pipeline();
  const auto [statement, is_new] = prepared_.try_emplace(sql, cat("lu_follow_", prepared_.size()));
  if (is_new) {
    pipeline.prepare(statement->second.c_str(), sql, {});
  }
  pipeline.run_prepared(statement->second.c_str(), parameters, {.kind = source_pg::Expect::Kind::result});
  pipeline.send();
  const source_pg::Result result = pipeline.next();
  pipeline.await_all();
  std::vector<Names> rows(PQntuples(result.get()));
  for (int row = 0; std::cmp_less(row, rows.size()); ++row) {
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      rows[row].emplace_back(source_pg::text_at(result, row, column));
    }
  }
  return rows;
}

WalEnd ControlSession::find_wal_end() { return wal_end_in(ask(cat("SELECT ", wal_end_columns)).at(0)); }

void ControlSession::await_flush(WalEnd end) {
  if (end.is_flushed) {
    return;
  }
  ask_for_flush(server());
  while (std::stoull(ask("SELECT pg_current_wal_flush_lsn() - '0/0'").at(0).at(0)) < end.position) {
    jobs::rest(std::chrono::milliseconds(10));
  }
}

// The locks come before the snapshot: one that is older than a TRUNCATE sees an empty table.
SourceSnapshot ControlSession::begin_snapshot(const Names& locked) {
  source_pg::Pipeline& pipeline = connection_.pipeline();
  pipeline.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  if (!locked.empty()) {
    pipeline.run(cat("LOCK ", join(locked, ","), " IN ACCESS SHARE MODE").c_str(), {},
                 {.kind = source_pg::Expect::Kind::locks, .context = "locking the followed tables"});
  }
  const Names row = ask(cat("SELECT ", wal_end_columns, ", pg_export_snapshot(), txid_current_snapshot()")).at(0);
  return {row.at(3), Visibility(row.at(4)), wal_end_in(row)};
}

void ControlSession::end_snapshot() {
  source_pg::Pipeline& pipeline = connection_.pipeline();
  pipeline.run("COMMIT");
  pipeline.send();
  pipeline.await_all();
}

bool ControlSession::try_to_reset() {
  if (!connection_.pipeline().is_sound()) {
    return false;
  }
  try {
    if (PQtransactionStatus(connection_.pipeline().get()) != PQTRANS_IDLE) {
      end_snapshot();
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

void ask_for_flush(const source::Server& server) {
  source_pg::Lease connection(server);
  connection->begin(0, false);
  connection->pipeline().run("SELECT pg_catalog.txid_current()");
  connection.queue_commit();
  connection->pipeline().send();
  connection->pipeline().await_all();
}

}  // namespace lu::follow
