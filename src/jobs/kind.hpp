// What a kind of job has to supply. Each call runs as the job's owner, in a transaction that the job commits. The
// owner can edit the arguments and the items, so a kind checks its rights and its input on every call.
#pragma once

#include "jobs/items.hpp"

namespace lu::jobs {

class Kind {
 public:
  virtual ~Kind() = default;

  // Runs in the first worker, unless the job was started with its items.
  virtual void list(ItemList& /*items*/) { throw altered_job("list of items"); }

  // Does a chunk's work, and returns the items that it had to reject. After an exception the transaction is rolled
  // back, and plan::react_to says what follows. `note` is what lead() returned.
  virtual std::vector<Failure> run(const Names& items, const std::string& note) = 0;

  // Whether a chunk that fails may be tried again in parts.
  [[nodiscard]] virtual bool is_divisible() const { return true; }

  // Runs in the first worker whenever the job starts or goes on, before any chunk. That worker is the last to leave.
  virtual std::string lead() { return {}; }

  // Runs in the first worker when no chunk is left, and again if the job is retried.
  virtual void conclude() {}

  // May refuse to let a stopped job go on. It runs in the session that asks.
  virtual void check_may_go_on() const {}
};

// A job that has no items, and runs until it is told to end. It keeps a Pulse.
class EndlessKind : public Kind {
 public:
  void list(ItemList& /*items*/) final {}
  std::vector<Failure> run(const Names& /*items*/, const std::string& /*note*/) final {
    throw altered_job("list of items");
  }

  // The worker's life, outside any transaction. A transaction that writes calls `hold_run` before it commits. An Error
  // pauses the job.
  virtual void serve(const std::function<void()>& hold_run) = 0;

  // These run in a session, as does conclude() when the job is told to end.

  // Gives back what the job holds elsewhere, or warns. The job has ended, and its worker has gone.
  virtual void release(bool is_done) = 0;
  // For lu.jobs, when the pulse is out of date.
  [[nodiscard]] virtual std::optional<int64> measure_retained_bytes(bool has_worker) const = 0;
};

// This folder knows no kind. Each is added when the library is loaded, under the name that lu.jobs shows.
using KindMaker = std::unique_ptr<Kind> (*)(const Job& job, const JobSpec& spec);
enum class Span : bool { finite, endless };
void add_kind(std::string_view name, KindMaker make, Span span = Span::finite);
std::unique_ptr<Kind> make_kind(const Job& job, const JobSpec& spec);
// Null for a finite job.
std::unique_ptr<EndlessKind> make_endless_kind(const Job& job, const JobSpec& spec);

}  // namespace lu::jobs
