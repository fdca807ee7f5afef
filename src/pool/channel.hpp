// The two queues in shared memory between a backend and one worker. No transaction owns them.
#pragma once

#include "pg/base.hpp"

namespace lu::pool {

class Channel : NonCopyable {
 public:
  // The backend's end. Null if the server has no segment left.
  static std::unique_ptr<Channel> create();
  // The worker's end. Null if the backend has already gone.
  static std::unique_ptr<Channel> attach(uint32 handle);
  ~Channel();

  [[nodiscard]] dsm_segment* segment() const { return segment_; }
  // Lives as long as the channel.
  [[nodiscard]] MemoryContext memory() const { return memory_; }
  // Makes a worker that never attaches count as gone.
  void watch(BackgroundWorkerHandle* worker);

  // False if it could not all be sent. Unless the other end has gone, call again with the same message.
  bool try_send(std::string_view message);
  void send(std::string_view message);
  // For destructors. After false, the channel is of no further use.
  bool send_if_room(std::string_view message) noexcept;
  // The message is valid until the next call.
  std::optional<std::string_view> try_receive();
  // Whether try_receive() has found the other end gone, after all that it had sent.
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  Channel();

  MemoryContext memory_;
  dsm_segment* segment_ = nullptr;
  shm_mq_handle* outgoing_ = nullptr;
  shm_mq_handle* incoming_ = nullptr;
  bool closed_ = false;
};

}  // namespace lu::pool
