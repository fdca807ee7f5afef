// Runs a wrapper's or a local population's statements in this transaction, read-only.
//
// A worker runs a statement only if it is sure to read the rows that the caller would.
#include "source_fdw/local_query.hpp"

#include "pg/session.hpp"
#include "source/mysql_module.hpp"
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
    sink_.receive(statement_, row);
    error_context_stack = inner_context;
    CurrentResourceOwner = inner_owner;
  }

 private:
  source::RowSink& sink_;
  size_t statement_;
  ResourceOwner owner_ = CurrentResourceOwner;
  ErrorContextCallback* context_ = error_context_stack;
};

std::string search_path_of(const Access& access) {
  return access.search_path.value_or(access.qualifies_names ? "pg_catalog, pg_temp" : namespace_search_path);
}

bool is_mysql_table(Oid table) {
  return pg::call(get_rel_relkind, table) == RELKIND_FOREIGN_TABLE &&
         source::is_mysql_fdw(pg::call(GetForeignTable, table)->serverid);
}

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
    const pg::ErrorContext context(context_);
    const pg::RunAs owner(server_.role, search_path_of(access_));
    pg::LocalSettings settings;
    settings.set("row_security", access_.allow_row_security ? "on" : "off");
    LocalQuery query(statement_.sql);
    if (!std::ranges::equal(query.columns(), statement_.result_types, {}, &Column::base_type)) {
      throw source::other_result_types().with_context(context_);
    }
    if (statement_.sql.starts_with(source::scans_start) || !std::ranges::any_of(query.named_tables(), is_mysql_table)) {
      query.run(sink_);
    } else {
      source::with_mysql_scans([&] { LocalQuery(cat(source::scans_start, ' ', statement_.sql)).run(sink_); });
    }
  }

  void read_wrapper() {
    try {
      read_in_subtransaction([&] { read(); });
    } catch (const pg::CaughtError& caught) {
      if (Error error = caught.to_error(); source::means_unreachable(error)) {
        error.is_unreachable = true;
        throw std::move(error);
      }
      throw;
    }
  }

 private:
  const Server& server_;
  const Access& access_;
  const Statement& statement_;
  std::string context_;
  OuterSink sink_;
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
