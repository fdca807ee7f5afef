// Reads a statement's rows with binary COPY. The rows that arrived must be as many as the source says that it sent.
#include "source_pg/pipeline.hpp"

namespace lu::source_pg {
namespace {

// The signature, no flags, and no extension.
constexpr std::string_view header("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);
constexpr uint16 trailer = UINT16_MAX;

// The source sends each row as one message, after which libpq puts a zero byte. Parsing changes the message.
class RowParser {
 public:
  RowParser(const Statement& statement, source::RowSink& sink)
      : statement_(statement), sink_(sink), fields_(statement.result_types.size()) {}

  void parse(std::span<char> message) {
    rest_ = message;
    if (std::exchange(is_first_, false) && std::string_view(take(header.size()), header.size()) != header) {
      fail();
    }
    const uint16 count = pg_ntoh16(word_at<uint16>(take(sizeof(uint16))));
    if (count == trailer) {
      return;
    }
    for (rows::Field& field : fields_) {
      char* const length = take(sizeof(uint32));
      field.length = static_cast<int>(pg_ntoh32(word_at<uint32>(length)));
      *length = '\0';  // ends the field before
      field.data = field.length < 0 ? nullptr : take(field.length);
    }
    if (count != fields_.size() || !rest_.empty()) {
      fail();
    }
    ++rows_;
    sink_.receive(0, fields_);
  }

  void check_count(std::uint64_t sent) const {
    if (sent != rows_) {
      fail();
    }
  }

 private:
  template <typename Word>
  static Word word_at(const char* data) {
    Word word;
    memcpy(&word, data, sizeof word);
    return word;
  }

  char* take(size_t size) {
    if (size > rest_.size()) {
      fail();
    }
    return std::exchange(rest_, rest_.subspan(size)).data();
  }

  [[noreturn]] void fail() const {
    throw Error("08P01", "the source sent rows that are not in COPY's binary format")
        .with_hint("Check that the server leads to PostgreSQL.")
        .with_context(statement_.context);
  }

  const Statement& statement_;
  source::RowSink& sink_;
  std::vector<rows::Field> fields_;
  std::span<char> rest_;
  std::uint64_t rows_ = 0;
  bool is_first_ = true;
};

}  // namespace

Result Pipeline::await_status(ExecStatusType wanted, source::Waiter& waiter) {
  await_result(waiter);
  Result result(PQgetResult(get()));
  if (PQresultStatus(result.get()) != wanted) {
    fail(result.get(), expected_.front());
  }
  return result;
}

// As in await_result(), the socket is read only when libpq has no whole message left.
void Pipeline::receive_copy_data(source::Waiter& waiter, const std::function<void(std::span<char>)>& receive) {
  for (bool has_just_read = false;;) {
    pg::check_for_interrupts();
    char* data = nullptr;
    const int length = PQgetCopyData(get(), &data, 1);
    if (length > 0) {
      const std::unique_ptr<char, void (*)(void*)> owner(data, PQfreemem);
      receive({data, static_cast<size_t>(length)});
      has_just_read = false;
    } else if (length == -1) {
      return;
    } else {
      if (length == 0 && std::exchange(has_just_read, true) && !waiter.use_idle_time()) {
        socket_.wait(false);
      }
      if (length < 0 || PQconsumeInput(get()) == 0) {
        fail_in_libpq();
      }
    }
  }
}

void Pipeline::copy_rows(const Statement& statement, source::RowSink& sink) {
  Assert(expected_.empty());
  const std::string sql = cat("COPY (", statement.sql, ") TO STDOUT (FORMAT binary)");
  queued(PQexitPipelineMode(get()) == 0 ? 0 : PQsendQuery(get(), sql.c_str()), {.context = statement.context});
  flush();
  await_status(PGRES_COPY_OUT, sink);
  RowParser parser(statement, sink);
  receive_copy_data(sink, [&](std::span<char> message) { parser.parse(message); });
  const Result end = await_status(PGRES_COMMAND_OK, sink);
  await_result(sink);
  pass_answer();
  if (PQenterPipelineMode(get()) == 0) {
    fail_in_libpq();
  }
  parser.check_count(std::stoull(PQcmdTuples(end.get())));
}

}  // namespace lu::source_pg
