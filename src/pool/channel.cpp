#include "pool/channel.hpp"

namespace lu::pool {
namespace {

constexpr size_t request_queue_bytes = size_t{64} << 10U;
constexpr size_t reply_queue_bytes = size_t{512} << 10U;

void* reply_address(dsm_segment* segment) {
  return static_cast<char*>(dsm_segment_address(segment)) + request_queue_bytes;
}

shm_mq_handle* attach_as_sender(void* queue, dsm_segment* segment) {
  shm_mq_set_sender(static_cast<shm_mq*>(queue), MyProc);
  return shm_mq_attach(static_cast<shm_mq*>(queue), segment, nullptr);
}

shm_mq_handle* attach_as_receiver(void* queue, dsm_segment* segment) {
  shm_mq_set_receiver(static_cast<shm_mq*>(queue), MyProc);
  return shm_mq_attach(static_cast<shm_mq*>(queue), segment, nullptr);
}

}  // namespace

Channel::Channel()
    : memory_(pg::call([]() noexcept {
        return AllocSetContextCreate(TopMemoryContext, "lu_population worker", ALLOCSET_SMALL_SIZES);
      })) {}

Channel::~Channel() {
  if (segment_ != nullptr) {
    pg::release_always([&]() noexcept { dsm_detach(segment_); });
  }
  MemoryContextDelete(memory_);
}

std::unique_ptr<Channel> Channel::create() {
  std::unique_ptr<Channel> channel(new Channel);
  const pg::UseMemory use(channel->memory_);
  pg::call([&self = *channel]() noexcept {
    self.segment_ = dsm_create(request_queue_bytes + reply_queue_bytes, DSM_CREATE_NULL_IF_MAXSEGMENTS);
    if (self.segment_ != nullptr) {
      dsm_pin_mapping(self.segment_);
      self.outgoing_ =
          attach_as_sender(shm_mq_create(dsm_segment_address(self.segment_), request_queue_bytes), self.segment_);
      self.incoming_ =
          attach_as_receiver(shm_mq_create(reply_address(self.segment_), reply_queue_bytes), self.segment_);
    }
  });
  return channel->segment_ == nullptr ? nullptr : std::move(channel);
}

std::unique_ptr<Channel> Channel::attach(uint32 handle) {
  std::unique_ptr<Channel> channel(new Channel);
  const pg::UseMemory use(channel->memory_);
  pg::call([&self = *channel, handle]() noexcept {
    self.segment_ = dsm_attach(handle);
    if (self.segment_ != nullptr) {
      dsm_pin_mapping(self.segment_);
      self.outgoing_ = attach_as_sender(reply_address(self.segment_), self.segment_);
      self.incoming_ = attach_as_receiver(dsm_segment_address(self.segment_), self.segment_);
    }
  });
  return channel->segment_ == nullptr ? nullptr : std::move(channel);
}

void Channel::watch(BackgroundWorkerHandle* worker) {
  shm_mq_set_handle(outgoing_, worker);
  shm_mq_set_handle(incoming_, worker);
}

bool Channel::try_send(std::string_view message) {
  return pg::call(shm_mq_send, outgoing_, message.size(), message.data(), true, true) == SHM_MQ_SUCCESS;
}

void Channel::send(std::string_view message) {
  if (pg::call(shm_mq_send, outgoing_, message.size(), message.data(), false, true) != SHM_MQ_SUCCESS) {
    throw Error(sqlstate::query_canceled, "the backend no longer waits for this fetch worker");
  }
}

bool Channel::send_if_room(std::string_view message) noexcept {
  bool sent = false;
  pg::release_always(
      [&]() noexcept { sent = shm_mq_send(outgoing_, message.size(), message.data(), true, true) == SHM_MQ_SUCCESS; });
  return sent;
}

std::optional<std::string_view> Channel::try_receive() {
  Size size = 0;
  void* data = nullptr;
  const shm_mq_result result = pg::call(shm_mq_receive, incoming_, &size, &data, true);
  closed_ = result == SHM_MQ_DETACHED;
  if (result != SHM_MQ_SUCCESS) {
    return std::nullopt;
  }
  return std::string_view(static_cast<const char*>(data), size);
}

}  // namespace lu::pool
