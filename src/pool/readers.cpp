#include "pool/readers.hpp"

#include "pool/dispatch.hpp"
#include "transform/masks.hpp"

namespace lu::pool {

struct Readers::State {
  // A source does not say which column a value in its error is from.
  void withhold_values(const Error& error) const {
    if (has_masks && transform::may_quote_value(error.sqlstate) &&
        error.context.find("reading from server") != std::string::npos) {
      throw transform::without_values(error);
    }
  }

  bool has_masks = transform::any_mask_exists();
  size_t parallel = 1;
  std::deque<OpenSource> sources;  // which never move, since transactions point into them
  WorkerGroup workers;
};

Readers::Readers(int parallel) : state_(std::make_unique<State>()) { state_->parallel = std::max(parallel, 1); }

Readers::~Readers() = default;

size_t Readers::add_source(fetch::Source source, fetch::Access access, std::string snapshot) {
  OpenSource& added = state_->sources.emplace_back();
  added.source = std::move(source);
  added.access = std::move(access);
  added.snapshot = std::move(snapshot);
  return state_->sources.size() - 1;
}

void Readers::read(std::span<const Read> tasks, Receiver& receiver) {
  try {
    Dispatch(state_->sources, state_->workers, state_->parallel, tasks, receiver).run();
  } catch (const Error& error) {
    state_->withhold_values(error);
    throw;
  } catch (const pg::CaughtError& error) {
    state_->withhold_values(error.to_error());
    throw;
  }
}

void Readers::finish() {
  state_->workers.dismiss();
  for (OpenSource& open : state_->sources) {
    open.transaction.reset();
    open.snapshot.clear();
  }
}

}  // namespace lu::pool
