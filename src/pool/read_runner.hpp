// Runs assignments in a worker, and sends their rows and their outcome to its backend.
#pragma once

#include "pool/backlog.hpp"
#include "pool/channel.hpp"
#include "pool/messages.hpp"
#include "source/source.hpp"
#include "transform/tuple_former.hpp"

namespace lu::pool {

class ReadRunner : private source::RowSink {
 public:
  explicit ReadRunner(Channel& channel) : channel_(channel), backlog_(channel) {}

  // False if the worker should exit: after an error, a wrapper's state cannot be trusted.
  bool run(const Assignment& assignment);
  void end_transactions() { sources_.clear(); }

 private:
  struct OpenSource {
    source::Access access;
    std::string shared;
    std::unique_ptr<source::Snapshot> snapshot;
  };

  std::optional<Error> attempt(const Assignment& assignment);
  source::Snapshot& open(const Assignment& assignment);
  [[nodiscard]] Reply reply_to(const Error& error, const Assignment& assignment) const;
  void receive(size_t statement, rows::Fields row) override;
  bool use_idle_time() override;
  void send_rows();

  Channel& channel_;
  Backlog backlog_;
  const Bulk* bulk_ = nullptr;                // of the running assignment
  transform::TupleFormer* former_ = nullptr;  // if that has a form
  std::map<size_t, OpenSource> sources_;
  MessageWriter batch_;
  std::uint64_t rows_ = 0;
};

}  // namespace lu::pool
