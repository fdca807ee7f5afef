#include "fetch/local_read.hpp"

#include "fetch/errors.hpp"
#include "fetch/local_query.hpp"

extern "C" {
#include "port/pg_bswap.h"
}

namespace lu::fetch {
namespace {

// Runs the sink as if outside the read: what it opens, such as a temporary file, is not closed with the read's
// subtransaction, and its errors do not get the read's context.
class OuterSink : public RowSink {
 public:
  explicit OuterSink(RowSink& sink) : sink_(sink) {}

  void receive(size_t statement, Fields row) override {
    ResourceOwner inner_owner = std::exchange(CurrentResourceOwner, owner_);
    ErrorContextCallback* const inner_context = std::exchange(error_context_stack, context_);
    has_failed_ = true;
    sink_.receive(statement, row);
    has_failed_ = false;
    ++rows_;
    error_context_stack = inner_context;
    CurrentResourceOwner = inner_owner;
  }

  [[nodiscard]] uint64 rows() const { return rows_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  RowSink& sink_;
  ResourceOwner owner_ = CurrentResourceOwner;
  ErrorContextCallback* context_ = error_context_stack;
  uint64 rows_ = 0;
  bool has_failed_ = false;
};

struct RowCounter : RowSink {
  void receive(size_t /*statement*/, Fields /*row*/) override { ++rows; }
  uint64 rows = 0;
};

struct CountReader : RowSink {
  void receive(size_t /*statement*/, Fields row) override {
    memcpy(&count, row.front().data, sizeof count);
    count = pg_ntoh64(count);
  }
  uint64 count = 0;
};

std::string search_path_of(const Access& access) { return access.search_path.value_or(namespace_search_path); }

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
  LocalRead(const Source& source, const Access& access, const Statement& statement, RowSink& sink)
      : source_(source), access_(access), statement_(statement), sink_(sink) {}

  void read() {
    with_query(statement_.sql, [&](LocalQuery& query) {
      columns_ = query.columns();
      if (!std::ranges::equal(columns_, statement_.result_types, {}, &SourceColumn::type)) {
        throw StaleSource{placed(other_result_types())};
      }
      query.run(sink_);
    });
  }

  void read_wrapper(bool may_retry = true) {
    try {
      read_in_subtransaction([&] { may_end_reads_silently(source_) ? read_and_count() : read(); });
    } catch (const pg::CaughtError& caught) {
      Error error = caught.to_error();
      // The wrapper may have kept a connection that had died. Now it knows.
      if (may_retry && sink_.rows() == 0 && !sink_.has_failed() && means_wrapper_lost_connection(error)) {
        return read_wrapper(false);
      }
      if (means_unreachable(error)) {
        throw Unreachable(std::move(error));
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
    const Error place = placed({"", ""});
    const pg::ErrorContext context(place.context);
    const pg::RunAs owner(source_.role, search_path_of(access_));
    pg::LocalSettings settings;
    settings.set("row_security", access_.allow_row_security ? "on" : "off");
    LocalQuery query(sql);
    use(query);
  }

  [[nodiscard]] Error placed(Error error) const {
    add_context(error, source_.name, statement_.context);
    return error;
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
    Error error(sqlstate::wrapper_error, cat("the wrapper of server ", in_quotes(source_.name), " stopped after ",
                                             sink_.rows(), " of ", before, " rows"));
    if (const std::optional<std::string> column = find_unreadable_column()) {
      error.column = *column;
      error.detail = cat("It cannot fetch a value of column ", in_quotes(*column), ".");
    }
    error.hint =
        "mysql_fdw reads no BLOB of more than 8,192 bytes. Leave such a column out with lu.skip_column, or read it "
        "as hexadecimal text from a view on the source.";
    throw StaleSource{placed(std::move(error))};
  }

  // A wrapper fetches only the columns that a query uses, so reading them one by one shows which is at fault.
  [[nodiscard]] std::optional<std::string> find_unreadable_column() const {
    std::optional<std::string> suspect;
    try {
      read_in_subtransaction([&] {
        const uint64 rows = count();
        for (const SourceColumn& column : columns_) {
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

  const Source& source_;
  const Access& access_;
  const Statement& statement_;
  OuterSink sink_;
  std::vector<SourceColumn> columns_;
};

}  // namespace

void read_locally(const Source& source, const Access& access, const Statement& statement, RowSink& sink) {
  LocalRead read(source, access, statement, sink);
  source.kind == SourceKind::foreign ? read.read_wrapper() : read_in_subtransaction([&] { read.read(); });
}

bool reads_alike_anywhere(const Source& source, const Access& access, const Statement& statement,
                          bool has_private_rows) {
  const pg::RunAs owner(source.role, search_path_of(access));
  const LocalQuery query(statement.sql);
  return query.reads_only_foreign_tables() && !(has_private_rows && query.may_read_through_functions());
}

}  // namespace lu::fetch
