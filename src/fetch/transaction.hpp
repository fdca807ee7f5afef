// Reads from one snapshot of a PostgreSQL source.
#pragma once

#include "fetch/connection.hpp"
#include "fetch/statement.hpp"

namespace lu::fetch {

// It connects when it is made, starts with the first flight, and ends when it is destroyed.
class Transaction {
 public:
  // With a `snapshot` from share(), it reads what that transaction reads, and fails rather than wait for a lock: a
  // request that queues behind the other transaction's locks would make a deadlock that no server can see.
  // `access` must outlive it.
  Transaction(const Source& source, const Access& access, std::string snapshot = {});

  [[nodiscard]] bool can_share() const { return !connection_->is_pooled(); }
  // Exports the snapshot, in one round trip the first time.
  const std::string& share(Waiter& waiter);

  // One round trip. It returns only after every row, and after the checks of Access.
  void read(std::span<const Statement* const> statements, RowSink& sink);

  // The same for one statement without parameters, with COPY: more round trips, and much less work for each row.
  void copy(const Statement& statement, RowSink& sink);

  // Whether the source has confirmed the locks and the snapshot.
  [[nodiscard]] bool has_started() const { return started_; }

 private:
  void queue_start();
  void await_start(Waiter& waiter);
  void receive_rows(const Statement& statement, size_t position, RowSink& sink);
  void expect_no_row(Waiter& waiter, Error (*explain)(std::string_view));

  const Access& access_;
  Lease connection_;
  std::string snapshot_;
  bool imports_;
  bool started_ = false;
  std::vector<Field> fields_;
};

}  // namespace lu::fetch
