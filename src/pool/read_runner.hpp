// A fetch worker's side of a read.
#pragma once

#include "pool/channel.hpp"
#include "pool/messages.hpp"

namespace lu::pool {

// In backlog.cpp.

class Backlog {
 public:
  explicit Backlog(Channel& channel) : channel_(channel) {}

  // Takes the message, and leaves an empty string.
  void add(std::string& message);
  // Sends what fits now, and then waits until at most `bytes` are left. Nothing else may be sent while any is.
  void reduce_to(size_t bytes);

 private:
  Channel& channel_;
  std::deque<std::string> messages_;
  std::string spare_;  // the buffer of a sent message, for the next one
  size_t bytes_ = 0;
};

// In read_runner.cpp.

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
