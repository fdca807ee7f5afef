// Reads statements in one transaction WITH CONSISTENT SNAPSHOT.
//
// The source cannot export a snapshot, and the locks with which its own tools align several would stall its writers. So
// another process joins only if it can show that its snapshot is equal: InnoDB has given out no transaction number from
// before the first snapshot until after its own. Each commit takes one before it becomes visible. One that had taken
// its number earlier, and was not yet visible, would have been running after the first reading, and nothing else was.
#include "source_mysql/mysql_source.hpp"

namespace lu::source_mysql {
namespace {

constexpr const char* begin_sql = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
constexpr const char* lift_timeouts_sql = "SET max_statement_time = 0";
// With all that tells one run of one server from another, behind the same address.
constexpr const char* state_sql =
    "SELECT CONCAT_WS(':', VARIABLE_VALUE, @@hostname, @@port, @@server_id) FROM information_schema.GLOBAL_STATUS "
    "WHERE VARIABLE_NAME = 'INNODB_MAX_TRX_ID'";
// Threads of replication and events count as running. Another engine's commits would take no number.
constexpr const char* is_quiet_sql =
    "SELECT VARIABLE_VALUE = '1' AND NOT EXISTS (SELECT 1 FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES' "
    "AND ENGINE NOT IN ('InnoDB', 'SEQUENCE', 'Aria')) FROM information_schema.GLOBAL_STATUS "
    "WHERE VARIABLE_NAME = 'THREADS_RUNNING'";
constexpr std::string_view unprovable = "unprovable";

std::string only_value(const TextRows& rows) { return rows.empty() ? "" : rows.front().front().value_or(""); }

class MysqlSnapshot final : public source::Snapshot {
 public:
  MysqlSnapshot(Server server, const Access& access, std::string shared)
      : server_(std::move(server)), access_(access), state_(std::move(shared)), joins_(!state_.empty()) {}

  void read(std::span<const Statement* const> statements, source::RowSink& sink) override {
    if (can_share() || joins_) {
      begin();
    }
    for (size_t first = 0; first < statements.size();) {
      first = read_flight(statements, first, sink);
    }
  }

  // The proof costs more than a sync's short reads would gain.
  [[nodiscard]] bool can_share() const override { return access_.lifts_timeouts; }

  std::string share() override {
    begin();
    return state_;
  }

  [[nodiscard]] source::Handover handover_after(const Error& error) const override {
    return !has_joined_ || source::may_spare_caller(error) ? source::Handover::to_caller : source::Handover::none;
  }

 private:
  Connection& connection() { return *(lease_ ? *lease_ : lease_.emplace(server_)); }

  void begin() {
    if (has_begun_) {
      return;
    }
    const Error cannot_join(sqlstate::wrong_state, "the source may have changed since the caller's snapshot");
    if (joins_ && state_ == unprovable) {
      throw Error(cannot_join);
    }
    if (joins_) {
      if (only_value(connection().ask_all({lift_timeouts_sql, begin_sql, state_sql}).at(0)) != state_) {
        throw Error(cannot_join);
      }
      has_joined_ = true;
    } else if (connection().is_mariadb()) {
      const std::vector<TextRows> answers =
          connection().ask_all({lift_timeouts_sql, state_sql, is_quiet_sql, begin_sql});
      state_ = only_value(answers.at(1)) == "1" ? only_value(answers.at(0)) : "";
    } else {
      connection().ask_all({"SET max_execution_time = 0", begin_sql});
    }
    state_ = state_.empty() ? unprovable : state_;
    has_begun_ = true;
  }

  // As many statements as the source takes in one packet. Returns the position of the next.
  size_t read_flight(std::span<const Statement* const> statements, size_t first, source::RowSink& sink) {
    Connection& source = connection();
    std::string flight = std::exchange(has_begun_, true) ? "" : cat(begin_sql, "; ");
    std::vector<Reading> readings;
    for (const Statement* const statement : statements.subspan(first)) {
      Reading reading = reading_of(*statement);
      const std::string sql = reading.has_user_query ? as_user_statement(statement->sql) : statement->sql;
      // UTF-8 may take more bytes than this database's encoding.
      if (!readings.empty() && flight.size() + sql.size() > source.max_packet_bytes() / MAX_CONVERSION_GROWTH) {
        break;
      }
      flight += cat(readings.empty() ? "" : "; ", sql);
      readings.push_back(std::move(reading));
    }
    scope_of(*statements[first]).from_source([&] { source.send(flight, sink); });
    size_t position = first;
    for (const Reading& reading : readings) {
      const ReaderScope scope = scope_of(*statements[position]);
      if (!scope.from_source([&] { return next_result(); })) {
        throw Error(sqlstate::internal, "the source has answered fewer statements than it was sent");
      }
      read_result(source, reading, scope, [&](rows::Fields row) { sink.receive(position, row); });
      if (statements[position++]->is_timed) {
        sink.end_timed_statement();
      }
    }
    if (scope_of(*statements[position - 1]).from_source([&] { return next_result(); })) {
      throw Error(sqlstate::internal, "the source has answered more statements than it was sent");
    }
    return position;
  }

  // The table was there when it was described.
  bool next_result() {
    try {
      return connection().next_result();
    } catch (Error& error) {
      if (error.sqlstate == sqlstate::undefined_column || error.sqlstate == sqlstate::undefined_table) {
        error.retry = Retry::stale_source;
      }
      throw;
    }
  }

  [[nodiscard]] ReaderScope scope_of(const Statement& statement) const { return {server_, access_, statement.context}; }

  Server server_;
  const Access& access_;
  std::string state_;  // of the source, as another process must find it
  bool joins_;
  bool has_begun_ = false;
  bool has_joined_ = false;
  std::optional<Lease> lease_;
};

}  // namespace

std::unique_ptr<source::Snapshot> MysqlSource::open(const Access& access, const std::string& shared) const {
  if (!access.snapshot.empty()) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(server.name), " cannot import a snapshot"))
        .with_hint("Leave snapshot out.");
  }
  return std::make_unique<MysqlSnapshot>(server, access, shared);
}

}  // namespace lu::source_mysql
