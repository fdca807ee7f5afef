// Where the time of one sync went. Only lu.explain_sync asks for it.
#include "sync/sync.hpp"

namespace lu::sync {

void Trace::start_attempt(std::shared_ptr<const ReadPlan> read_plan, size_t step_count) {
  plan = std::move(read_plan);
  steps.assign(step_count, {});
  write_time = {};
}

void Trace::start_read() {
  ++reads_;
  last_end_ = Clock::now();
}

void Trace::add_statement(size_t step, const source::Statement& statement) {
  // Other wrappers get their keys as constants, so all their statements differ.
  const size_t max_statements = statement.parameters.empty() ? 1 : 8;
  Step& own = steps[step];
  if (own.statements.size() < max_statements && std::ranges::count(own.statements, statement.sql) == 0) {
    own.statements.push_back(statement.sql);
  }
  own.reads += static_cast<int>(std::exchange(own.last_read, reads_) != reads_);
}

void Trace::end_statement(size_t step) {
  const Clock::time_point now = Clock::now();
  steps[step].time += now - std::exchange(last_end_, now);
}

}  // namespace lu::sync
