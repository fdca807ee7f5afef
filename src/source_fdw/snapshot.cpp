// Runs a wrapper's or a local population's statements in this transaction, read-only.
//
// A wrapper that ends a read early, or whose source is lost, must give an error and not a short result. A worker runs a
// statement only if it is sure to read the rows that the caller would.
#include "source_fdw/local_query.hpp"

#include "pg/session.hpp"
#include "source_fdw/wrapper_source.hpp"

namespace lu::source_fdw {
namespace {

// Runs the sink as if outside the read: what it opens, such as a temporary file, is not closed with the read's
// subtransaction, and its errors do not get the read's context.
class OuterSink : public source::RowSink {
 public:
  OuterSink(source::RowSink& sink, size_t statement) : sink_(sink), statement_(statement) {}

  void receive(size_t /*statement*/, rows::Fields row) override {
    ResourceOwner inner_owner = std::exchange(CurrentResourceOwner, owner_);
    ErrorContextCallback* const inner_context = std::exchange(error_context_stack, context_);
    has_failed_ = true;
    sink_.receive(statement_, row);
    has_failed_ = false;
    ++rows_;
    error_context_stack = inner_context;
    CurrentResourceOwner = inner_owner;
  }

  [[nodiscard]] uint64 rows() const { return rows_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  source::RowSink& sink_;
  size_t statement_;
  ResourceOwner owner_ = CurrentResourceOwner;
  ErrorContextCallback* context_ = error_context_stack;
  uint64 rows_ = 0;
  bool has_failed_ = false;
};

struct RowCounter : source::RowSink {
  void receive(size_t /*statement*/, rows::Fields /*row*/) override { ++rows; }
  uint64 rows = 0;
};

struct CountReader : source::RowSink {
  void receive(size_t /*statement*/, rows::Fields row) override {
    memcpy(&count, row.front().data, sizeof count);
    count = pg_ntoh64(count);
  }
  uint64 count = 0;
};

std::string search_path_of(const Access& access) {
  return access.search_path.value_or(access.qualifies_names ? "pg_catalog, pg_temp" : namespace_search_path);
}

// mysql_fdw has one code for every failed query, so only the client library's words tell.
bool means_wrapper_lost_connection(const Error& error) {
  return error.sqlstate == "HV00L" && (error.message.find("Lost connection to") != std::string::npos ||
                                       error.message.find("has gone away") != std::string::npos);
}

bool is_bad_value(const Error& error) { return error.sqlstate.starts_with("22"); }

// A wrapper that is blocked in a call does not look for interrupts. A cancel that came meanwhile goes before whatever
// the wrapper made of that call, which may be an error that a caller tolerates, or an early end of its rows.
void read_in_subtransaction(const std::function<void()>& read) {
  try {
    pg::subtransaction([&] {
      read();
      pg::check_for_interrupts();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError&) {
    pg::check_for_interrupts();
    throw;
  }
}

class LocalRead {
 public:
  LocalRead(const Server& server, const Access& access, const Statement& statement, size_t position,
            source::RowSink& sink)
      : server_(server),
        access_(access),
        statement_(statement),
        context_(source::context_lines(server.name, statement.context)),
        sink_(sink, position) {}

  void read() {
    with_query(statement_.sql, [&](LocalQuery& query) {
      columns_ = query.columns();
      if (!std::ranges::equal(columns_, statement_.result_types, {}, &Column::base_type)) {
        throw source::other_result_types().with_context(context_);
      }
      query.run(sink_);
    });
  }

  void read_wrapper() {
    // mysql_fdw takes a row that it cannot fetch, such as one with a BLOB of more than 8 kB, for the end of the result.
    const bool may_end_silently = source::wrapper_symbol(server_) == "mysql_fdw_handler";
    try {
      read_in_subtransaction([&] { may_end_silently ? read_and_count() : read(); });
    } catch (const pg::CaughtError& caught) {
      Error error = caught.to_error();
      error.is_unreachable = source::means_unreachable(error) || means_wrapper_lost_connection(error);
      // The wrapper may have kept a connection that had died. Now it knows.
      if (sink_.rows() == 0 && !sink_.has_failed() && means_wrapper_lost_connection(error)) {
        error.retry = Retry::stale_source;
      }
      if (error.is_unreachable) {
        throw std::move(error);
      }
      const bool lacks_column =
          is_bad_value(error) && !sink_.has_failed() && error.context.find("column ") == std::string::npos;
      if (const std::optional<std::string> column = lacks_column ? find_unreadable_column() : std::nullopt) {
        error.column = *column;
        error.context = cat("column ", in_quotes(*column), "\n", error.context);
        throw Error(std::move(error));
      }
      throw;
    }
  }

 private:
  void with_query(const std::string& sql, const std::function<void(LocalQuery&)>& use) const {
    const pg::ErrorContext context(context_);
    const pg::RunAs owner(server_.role, search_path_of(access_));
    pg::LocalSettings settings;
    settings.set("row_security", access_.allow_row_security ? "on" : "off");
    LocalQuery query(sql);
    use(query);
  }

  template <typename Sink>
  [[nodiscard]] Sink select(const std::string& list) const {
    Sink sink;
    with_query(cat("SELECT ", list, " FROM (", statement_.sql, "\n) s"), [&](LocalQuery& query) { query.run(sink); });
    return sink;
  }

  [[nodiscard]] uint64 count() const { return select<CountReader>("pg_catalog.count(*)").count; }

  // There is no snapshot, so a read is short only if the source had more rows both before and after it.
  void read_and_count() {
    const uint64 before = count();
    read();
    if (sink_.rows() >= before || sink_.rows() >= count()) {
      return;
    }
    Error error(sqlstate::wrapper_error, cat("the wrapper of server ", in_quotes(server_.name), " stopped after ",
                                             sink_.rows(), " of ", before, " rows"));
    if (const std::optional<std::string> column = find_unreadable_column()) {
      error.column = *column;
      error.detail = cat("It cannot fetch a value of column ", in_quotes(*column), ".");
    }
    error.hint =
        "mysql_fdw reads no BLOB of more than 8,192 bytes. Leave such a column out with lu.skip_column, or read it "
        "as hexadecimal text from a view on the source.";
    throw std::move(error).with_context(context_).with_retry(Retry::stale_source);
  }

  // A wrapper fetches only the columns that a query uses, so reading them one by one shows which is at fault.
  [[nodiscard]] std::optional<std::string> find_unreadable_column() const {
    std::optional<std::string> suspect;
    try {
      read_in_subtransaction([&] {
        const uint64 rows = count();
        for (const Column& column : columns_) {
          suspect = column.name;
          if (select<RowCounter>(sql_name(column.name)).rows < rows) {
            break;
          }
          suspect.reset();
        }
      });
    } catch (const pg::CaughtError& caught) {
      if (!is_bad_value(caught.to_error())) {
        throw;
      }
    }
    return suspect;
  }

  const Server& server_;
  const Access& access_;
  const Statement& statement_;
  std::string context_;
  OuterSink sink_;
  std::vector<Column> columns_;
};

// What is shared with a worker is only whether the caller has rows that no other process sees.
constexpr std::string_view with_private_rows = "private rows";
constexpr std::string_view without_private_rows = "committed rows";

// The lock may be the caller's, or be queued behind it, and no deadlock check sees that the caller waits for us.
constexpr const char* worker_lock_timeout = "20ms";

class WrapperSnapshot final : public source::Snapshot {
 public:
  WrapperSnapshot(Server server, const Access& access, std::string shared)
      : server_(std::move(server)), access_(access), shared_(std::move(shared)) {}

  void read(std::span<const Statement* const> statements, source::RowSink& sink) override {
    for (size_t position = 0; position < statements.size(); ++position) {
      LocalRead read(server_, access_, *statements[position], position, sink);
      if (!is_foreign(server_)) {
        read_in_subtransaction([&] { read.read(); });
      } else if (shared_.empty()) {
        ++source::round_trips;
        read.read_wrapper();
      } else {
        read_in_worker(read, *statements[position]);
      }
    }
  }

  [[nodiscard]] bool can_share() const override { return is_foreign(server_) && !pg::may_hold_catalog_changes(); }
  std::string share() override {
    return std::string(pg::may_have_private_rows() ? with_private_rows : without_private_rows);
  }

  [[nodiscard]] source::Handover handover_after(const Error& error) const override {
    if (error.is_unreachable && worker_reads > static_cast<int>(has_called_wrapper_)) {
      return source::Handover::to_new_worker;  // the wrapper may have kept a connection from an earlier read
    }
    return !has_called_wrapper_ || source::may_spare_caller(error) ? source::Handover::to_caller
                                                                   : source::Handover::none;
  }

 private:
  // The statement must name only foreign tables and views of them, and call no function that could read private rows.
  [[nodiscard]] bool reads_alike_anywhere(const Statement& statement) const {
    const pg::RunAs owner(server_.role, search_path_of(access_));
    const LocalQuery query(statement.sql);
    return query.reads_only_foreign_tables() && !(shared_ == with_private_rows && query.may_read_through_functions());
  }

  void read_in_worker(LocalRead& read, const Statement& statement) {
    has_called_wrapper_ = false;
    pg::LocalSettings settings;
    settings.set("lock_timeout", worker_lock_timeout);
    pg::call([]() noexcept { PushActiveSnapshot(GetTransactionSnapshot()); });
    if (!reads_alike_anywhere(statement)) {
      throw Error(sqlstate::not_supported, "only the backend sees what it has written to its own tables");
    }
    has_called_wrapper_ = true;
    ++worker_reads;
    read.read_wrapper();
    pg::call([]() noexcept { PopActiveSnapshot(); });
  }

  static inline int64 worker_reads = 0;  // in this process
  Server server_;
  const Access& access_;
  std::string shared_;
  bool has_called_wrapper_ = false;
};

}  // namespace

std::unique_ptr<source::Snapshot> WrapperSource::open(const Access& access, const std::string& shared) const {
  return std::make_unique<WrapperSnapshot>(server, access, shared);
}

}  // namespace lu::source_fdw
