// The protocol takes only simple queries, so this session uses no pipeline.
#include "source_pg/replication.hpp"

#include <thread>

namespace lu::source_pg {
namespace {

// Too short for the messages to fill the socket's buffer.
constexpr std::chrono::microseconds gathering_time{200};

Server for_replication(Server server) {
  server.options.emplace_back("replication", "database");
  return server;
}

}  // namespace

ReplicationSession::ReplicationSession(const Server& server) : server_(server.name), socket_(for_replication(server)) {
  check_password_use(server, socket_.get());
  if (PQexitPipelineMode(socket_.get()) == 0) {
    fail(nullptr);
  }
}

Result ReplicationSession::next_result() {
  while (PQisBusy(socket_.get()) != 0) {
    const int unsent = PQflush(socket_.get());
    socket_.wait(unsent > 0);
    if (unsent < 0 || PQconsumeInput(socket_.get()) == 0) {
      fail(nullptr);
    }
  }
  return Result(PQgetResult(socket_.get()));
}

Result ReplicationSession::run(const std::string& command) {
  if (PQsendQuery(socket_.get(), command.c_str()) == 0) {
    fail(nullptr);
  }
  Result last;
  while (Result result = next_result()) {
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_BOTH || status == PGRES_COPY_OUT) {
      return result;
    }
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      fail(result.get());
    }
    last = std::move(result);
  }
  return last;
}

void ReplicationSession::copy(const std::string& command, const std::function<void(std::span<const char>)>& visit) {
  run(command);
  for (int length = 0; (length = take_message()) != -1;) {
    if (length < 0) {
      fail(nullptr);
    }
    length == 0 ? socket_.wait(false) : visit({message_.get(), static_cast<size_t>(length)});
  }
  while (const Result result = next_result()) {
    if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) {
      fail(result.get());
    }
  }
}

// Returns what PQgetCopyData() does.
int ReplicationSession::take_message() {
  char* data = nullptr;
  int length = PQgetCopyData(socket_.get(), &data, 1);
  if (length == 0) {
    pg::check_for_interrupts();
    length = PQconsumeInput(socket_.get()) == 0 ? -2 : PQgetCopyData(socket_.get(), &data, 1);
  }
  message_.reset(data);
  return length;
}

std::span<const char> ReplicationSession::receive() {
  const int length = take_message();
  if (length < 0) {  // a source that shuts down ends the stream without an error
    fail(length == -1 ? next_result().get() : nullptr);
  }
  return {message_.get(), static_cast<size_t>(length)};
}

void ReplicationSession::send(std::span<const char> message) {
  if (PQputCopyData(socket_.get(), message.data(), static_cast<int>(message.size())) < 0 ||
      PQflush(socket_.get()) < 0) {
    fail(nullptr);
  }
}

// The source sends each message by itself, and waking us for each would take a fifth of its time.
void ReplicationSession::wait(std::chrono::milliseconds time) {
  socket_.wait(false, time.count());
  std::this_thread::sleep_for(gathering_time);
}

void ReplicationSession::fail(const PGresult* error) {
  const bool is_remote = PQresultErrorField(error, PG_DIAG_SQLSTATE) != nullptr;
  Error report = is_remote ? remote_error(error) : connection_lost(server_, PQerrorMessage(socket_.get()));
  source::add_context(report, is_remote ? server_ : "", "reading the change feed");
  report.is_unreachable = source::means_unreachable(report);
  throw std::move(report);
}

}  // namespace lu::source_pg
