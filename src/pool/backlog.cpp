// Messages that wait for room in a channel, so that a worker can read on while its backend is busy.
#include "pool/read_runner.hpp"

namespace lu::pool {

void Backlog::add(std::string& message) {
  bytes_ += message.size();
  messages_.push_back(std::exchange(message, std::exchange(spare_, {})));
  message.clear();
}

void Backlog::reduce_to(size_t bytes) {
  for (; !messages_.empty(); messages_.pop_front()) {
    if (bytes_ > bytes) {
      channel_.send(messages_.front());
    } else if (!channel_.try_send(messages_.front())) {
      return;
    }
    bytes_ -= messages_.front().size();
    spare_ = std::move(messages_.front());
  }
}

}  // namespace lu::pool
