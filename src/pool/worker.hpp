// The backend's side of its fetch workers. Nothing here waits for a read.
//
// A read is done only when the worker's count of rows has arrived and agrees, so a worker that dies never looks like
// the end of the rows.
#pragma once

#include "pool/channel.hpp"
#include "pool/messages.hpp"

namespace lu::pool {

class Worker : NonCopyable {
 public:
  enum class Progress : std::uint8_t {
    none,
    some,
    done,
    hand_back,    // the worker cannot do it, and has sent no row
    try_another,  // the worker has gone, and has sent no row
    never_started,
  };

  // Null if the server has no slot.
  static std::unique_ptr<Worker> launch();

  void start(size_t read, Assignment assignment);
  // Passes on at most one batch of rows. Throws what the worker failed with, or an error if it died during the read.
  Progress poll(Receiver& receiver);
  [[nodiscard]] size_t read() const { return read_; }

  [[nodiscard]] bool is_free() const { return state_ == State::free; }
  [[nodiscard]] bool has_exited() const;
  // Has it end its source transactions and start its idle time. False if it is not worth keeping.
  bool release() noexcept;
  // Has a free worker exit now, and waits for that.
  void retire();

 private:
  enum class State : std::uint8_t { free, asked, working, spent };

  Worker() = default;
  static void stop_if_busy(dsm_segment* segment, Datum self) noexcept;
  Progress handle(std::string_view reply, Receiver& receiver);
  Progress handle_failure(std::string_view reply);
  Progress handle_exit();

  BackgroundWorkerHandle* process_ = nullptr;
  State state_ = State::free;
  bool has_worked_ = false;
  size_t longest_message_ = 0;
  size_t read_ = 0;
  std::string context_;
  std::string unsent_;
  std::uint64_t rows_ = 0;
  std::vector<rows::Field> fields_;
  std::unique_ptr<Channel> channel_;  // last, because closing it reads the members above
};

// The worker slots that this backend could take, with those of its warm workers.
int available_slots();
// Retires warm workers until so many slots are free, as far as that is possible. Returns how many of them are.
int free_up_slots(int wanted);

// The workers of one Readers. They come from, and go back to, those that this backend keeps warm.
class WorkerGroup : NonCopyable {
 public:
  WorkerGroup() = default;
  ~WorkerGroup() { dismiss(); }

  // Null if all are busy and the server cannot spare another.
  Worker* free_worker();
  void stop_launching() { spare_slots_ = 0; }

  // Keeps the free workers warm, and stops the others.
  void dismiss() noexcept;

 private:
  std::unique_ptr<Worker> launch();

  std::vector<std::unique_ptr<Worker>> workers_;
  std::optional<int> spare_slots_;  // counted once: a worker that is still starting cannot be seen
};

}  // namespace lu::pool
