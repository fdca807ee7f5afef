// Where the time of one sync went. Only lu.explain_sync asks for it.
#pragma once

#include "source/source.hpp"

namespace lu::sync {

struct ReadPlan;

// It describes the last attempt. The time of a read is shared out: a statement gets what passed since the one before
// it ended, so the times add up even where statements run at once.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  struct Step {
    Names statements;  // the first few that differ
    std::int64_t rows = 0;
    Clock::duration time{};
    std::int64_t reads = 0;      // in how many it took part
    std::int64_t last_read = 0;  // the number of the last of them
  };

  void start_attempt(std::shared_ptr<const ReadPlan> read_plan, size_t step_count);
  void start_read();
  void add_statement(size_t step, const source::Statement& statement);
  void end_statement(size_t step);

  std::shared_ptr<const ReadPlan> plan;
  std::vector<Step> steps;  // as in the plan
  Clock::duration write_time{};

 private:
  std::int64_t reads_ = 0;
  Clock::time_point last_end_;
};

}  // namespace lu::sync
