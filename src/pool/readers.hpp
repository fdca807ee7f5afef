// Runs the reads of one sync, in the caller or in workers, from one snapshot per PostgreSQL source.
#pragma once

#include "fetch/source.hpp"
#include "fetch/statement.hpp"
#include "fetch/tuple_form.hpp"

namespace lu::pool {

enum class Reader : std::uint8_t {
  any,
  caller,
  worker,  // if there is one to be had, even for a single task
};

// How a statement with very many rows is read.
struct Bulk {
  bool by_copy = false;
  size_t chunk_rows = SIZE_MAX;  // a worker hands on at most so many at a time
  size_t read_ahead_bytes = 0;   // what a worker holds back, rather than wait for a busy caller
  fetch::TupleForm form = {};    // unless it is empty, a worker makes heap tuples of the rows
};

struct Read {
  size_t source = 0;  // from Readers::add_source
  fetch::Statement statement;
  Reader reader = Reader::any;
  Bulk bulk = {};
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  // Rows of tasks that run at the same time may alternate. The fields are valid until it returns.
  virtual void receive(size_t task, fetch::Fields row) = 0;
  // Instead of receive(), for a row that a worker has formed. The bytes are not aligned.
  virtual void receive_tuple(size_t /*task*/, std::string_view /*tuple*/) {}
  // All rows of the task have been received.
  virtual void end_read(size_t /*task*/) {}
  // Does a short piece of other work while no row is ready. Returns false when there is none left.
  virtual bool use_idle_time() { return false; }
};

class Readers {
 public:
  // Up to `parallel` tasks of one read() run at the same time.
  explicit Readers(int parallel);
  // Without finish(), it gives up the connections and workers that are in the middle of something.
  ~Readers();
  Readers(const Readers&) = delete;
  Readers& operator=(const Readers&) = delete;

  // Nothing is sent until a task needs the source. With a `snapshot`, it reads what its exporter does.
  size_t add_source(fetch::Source source, fetch::Access access, std::string snapshot = {});

  // Returns only when every row of every task has been received, and the checks of fetch::Access have passed. Tasks
  // start in order. Consecutive ones that the caller runs on one PostgreSQL source take one round trip together, the
  // start of the transaction included.
  void read(std::span<const Read> tasks, Receiver& receiver);

  // Ends the source transactions, without waiting for an answer.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lu::pool
