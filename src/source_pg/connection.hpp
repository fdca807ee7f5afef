// Sessions on a PostgreSQL server, for a source or for an environment.
#pragma once

#include "source_pg/pipeline.hpp"

namespace lu::source_pg {

// In connection.cpp.

class Connection {
 public:
  explicit Connection(const Server& server);

  [[nodiscard]] const Server& server() const { return server_; }
  // Behind a pooler, each transaction may get another session, and another connection may have to wait for ours.
  [[nodiscard]] bool is_pooled() const { return pooled_; }
  Pipeline& pipeline() { return pipeline_; }

  // Queues the start of a read-only, repeatable-read transaction, which takes no snapshot yet. It has this process's
  // time zone and date order, so that a filter or a key means the same on both sides.
  void begin(int lock_timeout_ms, bool allow_row_security);
  // Queues what frees the transaction from the timeouts of the source's role and database.
  void lift_timeouts();
  // Queues a statement that sets it for the transaction, and takes the snapshot.
  void set_search_path(const std::string& search_path);
  // The same, with this process's text search configuration and time zone abbreviations.
  void prepare_for_user_sql(const std::string& search_path);
  // Queues a query. A reusable one is planned once for all parameters, and any other for the given ones.
  void query(const std::string& sql, std::span<const std::string> parameters, bool reusable, Expect expect);

 private:
  void probe();
  void configure(std::string_view scope);
  void set_calendar(std::string_view scope);
  void forget_prepared();
  const std::string* prepared_name(const std::string& sql, std::string_view context);
  [[nodiscard]] bool has_room_to_prepare() const;

  Server server_;
  Pipeline pipeline_;
  bool pooled_ = false;
  bool notices_closed_socket_ = false;  // the source has client_connection_check_interval
  int session_lock_timeout_ms_;
  std::string time_zone_;
  int date_order_ = 0;
  std::string abbreviations_;  // that the prepared statements were read with
  bool plans_generically_ = false;
  std::unordered_map<std::string, std::string> prepared_;  // SQL to name
  size_t prepared_bytes_ = 0;
};

// The sole use of a connection, for one transaction that the holder begins: the one kept for the source's server and
// role, or else a new one. At the end, a connection with nothing in flight is sent COMMIT and kept. Any other is
// closed, which stops its query.
class Lease : NonCopyable {
 public:
  explicit Lease(const Server& server);
  ~Lease();

  Connection* operator->() const { return connection_.get(); }
  Connection& operator*() const { return *connection_; }

  // Ends the transaction in the current flight, instead of when the lease ends.
  void queue_commit();
  [[nodiscard]] bool has_committed() const { return has_committed_; }

 private:
  std::unique_ptr<Connection> connection_;
  bool has_committed_ = false;
};

// Unless a connection is kept already, makes one and keeps it, with a transaction under way whose answers nobody needs.
// `queue` adds its commands. If connecting fails, this statement's next lease throws that instead of trying again.
void connect_early(const Server& server, const std::function<void(Connection&)>& queue);

// In describe.cpp.

// For a connection with an open transaction. The first queues the query of catalog/table_query, and the second takes
// its answer, for a caller that has other commands in the same round trip.
void queue_table_query(Connection& connection, const Names& schemas, const Names& tables, bool with_sizes);
std::vector<TableDef> parse_table_answer(const Result& answer, size_t count);

void forget_descriptions();

}  // namespace lu::source_pg
