// Transactions on another PostgreSQL database that is written, with one round trip for each list of commands.
//
// Nothing there changes except through commit(), which sends the last writes and the COMMIT together. A transaction
// that is given up leaves nothing.
#pragma once

#include "source_pg/connection.hpp"

namespace lu::target_remote {

// Names a database whatever the way to it. A standby has the same identity as its primary.
inline constexpr std::string_view identity_sql = R"((
    SELECT pg_catalog.concat_ws('/', system_identifier, d.oid, d.datname)
    FROM pg_catalog.pg_control_system(), pg_catalog.pg_database d
    WHERE d.datname OPERATOR(pg_catalog.=) pg_catalog.current_database()))";

// The text of an array parameter, whose elements may be NULL.
class ArrayText {
 public:
  void add(std::string_view element) { (text_ += text_.size() == 1 ? "" : ",") += array_element(element); }
  void add_null() { text_ += text_.size() == 1 ? "NULL" : ",NULL"; }
  std::string finish() { return std::move(text_ += '}'); }

 private:
  std::string text_ = "{";
};

// A statement under construction.
struct Command {
  // Adds a parameter, and returns the SQL for it.
  std::string parameter(std::string text, std::string_view type) {
    parameters.push_back(std::move(text));
    return cat("$", parameters.size(), "::pg_catalog.", type);
  }
  [[nodiscard]] size_t bytes() const {
    return std::accumulate(parameters.begin(), parameters.end(), sql.size(),
                           [](size_t sum, const std::string& text) { return sum + text.size(); });
  }
  // Adds an array parameter, and returns the SQL for the set of its elements.
  std::string unnest(ArrayText& array) { return cat("pg_catalog.unnest(", parameter(array.finish(), "text[]"), ")"); }

  std::string sql;
  Names parameters = {};
};

using Results = std::vector<source_pg::Result>;

class Session {
 public:
  struct Start {
    std::string identity;
    std::string environment;
    Command settings;  // its SQL is a list of expressions
  };

  explicit Session(source::Server server) : server_(std::move(server)) {}
  ~Session();

  // Runs a read-only transaction on the catalogs, with the commands that `queue` adds, and returns their results.
  Results read(const std::function<void(source_pg::Connection&)>& queue);
  std::string identity();
  // How much has been sent and received in writing transactions.
  [[nodiscard]] size_t bytes() const { return bytes_; }

  // Gives up any earlier transaction. The new one starts with the next commands, which fail unless the server still
  // leads to the database with this identity.
  void begin_writing(Start start) { start_ = std::move(start); }
  // After an error, the transaction is of no further use.
  Results run(const std::vector<Command>& commands) { return send(commands, false); }
  // For writes that are too large to wait for commit().
  void write(const std::vector<Command>& commands);
  // `meanwhile` runs once while the server works, so it must not use this session, and the commit may yet fail.
  void commit(const std::vector<Command>& commands, const std::function<void()>& meanwhile = {});

 private:
  source_pg::Connection& begin();
  Results send(const std::vector<Command>& commands, bool commits, const std::function<void()>& meanwhile = {});

  source::Server server_;
  std::optional<source_pg::Lease> lease_;
  size_t bytes_ = 0;
  bool has_written_ = false;    // since the last commit
  std::optional<Start> start_;  // until it has been sent
};

// `a."x", a."y"`
std::string column_list(std::string_view alias, const Names& columns);

}  // namespace lu::target_remote
