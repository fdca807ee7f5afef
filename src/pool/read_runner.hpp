// Runs assignments in a worker, and sends their rows and their outcome to its backend.
#pragma once

#include "fetch/transaction.hpp"
#include "fetch/tuple_former.hpp"
#include "pool/backlog.hpp"
#include "pool/channel.hpp"
#include "pool/messages.hpp"

namespace lu::pool {

class ReadRunner : private fetch::RowSink {
 public:
  explicit ReadRunner(Channel& channel) : channel_(channel), backlog_(channel) {}

  // False if the worker should exit: after an error, a wrapper's state cannot be trusted.
  bool run(const Assignment& assignment);
  void end_transactions() { sources_.clear(); }

 private:
  struct OpenSource {
    fetch::Access access;
    std::optional<fetch::Transaction> transaction;
  };
  struct Failure {
    Reply kind;
    Error error;
  };

  std::optional<Failure> attempt(const Assignment& assignment);
  void read_postgres(const Assignment& assignment);
  void read_foreign(const Assignment& assignment);
  [[nodiscard]] Reply reply_to(const Failure& failure, const Assignment& assignment) const;
  void receive(size_t statement, fetch::Fields row) override;
  bool use_idle_time() override;
  void send_rows();

  Channel& channel_;
  Backlog backlog_;
  const Bulk* bulk_ = nullptr;            // of the running assignment
  fetch::TupleFormer* former_ = nullptr;  // if that has a form
  std::map<size_t, OpenSource> sources_;
  bool has_used_wrappers_ = false;  // in an earlier assignment, so they may hold connections
  bool wrapper_called_ = false;
  MessageWriter batch_;
  std::uint64_t rows_ = 0;
};

}  // namespace lu::pool
