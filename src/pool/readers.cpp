#include "pool/readers.hpp"

#include "pool/dispatch.hpp"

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

size_t Readers::add_source(std::shared_ptr<const source::Source> source, source::Access access, std::string snapshot) {
  OpenSource& added = state_->sources.emplace_back();
  added.source = std::move(source);
  added.access = std::move(access);
  added.shared = std::move(snapshot);
  return state_->sources.size() - 1;
}

const source::Source& Readers::source(size_t number) const { return *state_->sources.at(number).source; }

void Readers::read(std::span<const Read> reads, Receiver& receiver) {
  try {
    Dispatch(state_->sources, state_->workers, state_->parallel, reads, receiver).run();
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
    open.snapshot.reset();
    open.shared.clear();
  }
}

void read_rows(std::shared_ptr<const source::Source> source, source::Access access, source::Statement statement,
               const transform::ColumnMap& map, const std::function<void(rows::Row)>& visit) {
  struct Visitor final : Receiver {
    Visitor(const transform::ColumnMap& map, const std::function<void(rows::Row)>& visit) : mapper(map), visit(visit) {}
    void receive(size_t /*read*/, rows::Fields fields) override {
      const pg::UseMemory use(row_memory);
      visit(mapper.map(fields));
      row_memory.reset();
    }

    transform::RowMapper mapper;
    const std::function<void(rows::Row)>& visit;
    pg::Memory row_memory;
  } visitor(map, visit);
  Readers readers(1);
  const Read read{readers.add_source(std::move(source), std::move(access)), std::move(statement)};
  readers.read({&read, 1}, visitor);
  readers.finish();
}

}  // namespace lu::pool
