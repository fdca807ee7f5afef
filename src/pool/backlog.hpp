// Messages that wait for room in a channel, so that a worker can read on while its backend is busy.
#pragma once

#include "pool/channel.hpp"

namespace lu::pool {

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

}  // namespace lu::pool
