// What a kind of job has to supply. Each call runs as the job's owner, in a transaction that the job commits. The
// owner can edit the order and the items, so a kind checks its rights and its input on every call.
#pragma once

#include "jobs/items.hpp"

namespace lu::jobs {

class Kind {
 public:
  virtual ~Kind() = default;

  // Runs in the first worker, unless the job was started with its items.
  virtual void list(ItemList& items) = 0;

  // Does a chunk's work, and returns the items that it had to reject. After an exception the transaction is rolled
  // back, and plan::react_to says what follows. `note` is what lead() returned.
  virtual std::vector<Failure> run(const Names& items, const std::string& note) = 0;

  // Whether a chunk that fails may be tried again in parts.
  [[nodiscard]] virtual bool is_divisible() const { return true; }

  // Runs in the first worker whenever the job starts or goes on, before any chunk. That worker is the last to leave.
  virtual std::string lead() { return {}; }

  // May refuse to let a stopped job go on. It runs in the session that asks.
  virtual void check_may_go_on() const {}
};

// For the kinds of later folders. Call it when the library is loaded.
using KindMaker = std::unique_ptr<Kind> (*)(const Order& order);
void add_kind(std::string_view name, KindMaker make);

// By Order::kind.
std::unique_ptr<Kind> make_kind(const Job& job, const Order& order);

// The position in `choices` of one of the order's arguments.
size_t stored_choice(const Order& order, size_t argument, const std::vector<std::string_view>& choices);
const std::string& stored_argument(const Order& order, size_t argument);

}  // namespace lu::jobs
