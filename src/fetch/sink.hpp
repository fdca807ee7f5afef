#pragma once

#include "fetch/statement.hpp"

namespace lu::fetch {

// Whoever waits for a source.
class Waiter {
 public:
  virtual ~Waiter() = default;
  // Does a short piece of other work. After false, the process sleeps until the source answers or its latch is set.
  virtual bool use_idle_time() { return false; }
};

class RowSink : public Waiter {
 public:
  // `statement` is a position in what is being read. The fields are valid until it returns.
  virtual void receive(size_t statement, Fields row) = 0;
  // After the last row of a timed statement of a flight.
  virtual void end_timed_statement() {}
};

}  // namespace lu::fetch
