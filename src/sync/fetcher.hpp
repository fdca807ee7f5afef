// Finds a sync's rows in its sources, and stages them: decides which steps read in each round of the walk.
//
// Orders run ascending. A few instances take one flight instead, in which the source chains the keys itself. Both feed
// the same keys, so whatever a flight has not covered is simply still wanted. The staged result never depends on the
// order in which rows arrive.
#pragma once

#include "pool/readers.hpp"
#include "sync/read_plan.hpp"
#include "sync/row_limit.hpp"
#include "sync/sync.hpp"
#include "unit/walker.hpp"

namespace lu::sync {

// A population was not due, but a foreign key needs a row from it, or its rows are losing their parent. So the call
// starts again with that population.
struct PopulationNeeded {
  size_t link;
};

class Fetcher final : private pool::Receiver, private unit::RowFinder, NonCopyable {
 public:
  using RowVisitor = std::function<void(rows::Row)>;

  // `idle_work` is called while a source is busy, and returns whether it did anything. `trace` may be null.
  Fetcher(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, std::function<bool()> idle_work,
          Trace* trace, const GivenSnapshot& snapshot);

  // With `may_commit_early`, a whole flight also ends the source's transaction, so a later read needs a new plan.
  void start(const rows::KeySet& ids, bool may_commit_early);
  void want(size_t step, rows::Key key) { mark(step, walker_.want(step, key), KeyState::wanted); }
  // Reads every row for these steps, which have no link.
  void read_whole(std::span<const size_t> steps);
  void limit_rows(int64 max_rows) { limit_.emplace(model_, plan_, max_rows); }
  // Fetches for all wanted keys, except those of local populations.
  void follow();
  // Where versions of a row change or remove each other, follows the links of the rows as they end up instead. The
  // rows must have been matched. Returns whether that changed anything.
  bool revise();

  // The local populations that have to run next, all of one order. They then read this database as it is.
  std::vector<size_t> due_local_steps();
  void run_local(const std::vector<size_t>& steps);

  // Reads rows without staging them.
  void peek(size_t step, const rows::KeySet& keys, const RowVisitor& visit);
  pool::Readers& readers() { return readers_; }
  void finish() { readers_.finish(); }

  // The keys that a step has been asked for, or null.
  [[nodiscard]] const rows::KeySet* keys_of(size_t step) const { return walker_.keys(step); }
  [[nodiscard]] const rows::KeySet& found_ids() const { return found_ids_; }
  // Whether an owned row has arrived that the local columns do not link to its parent.
  [[nodiscard]] bool has_unlinked_rows() const { return has_unlinked_rows_; }

 private:
  // A key is `respelled` if only the source holds it equal to one that was asked for, as 'ABC' to 'Abc'.
  enum class KeyState : std::uint8_t { wanted, asked, withdrawn, respelled };
  struct Progress {
    explicit Progress(const unit::Link& link) : own_key(link.columns) {}

    std::vector<KeyState> states;  // by the walker's number of each key
    rows::KeyReader own_key;
    std::optional<transform::RowMapper> mapper;
    uint64 rows = 0;
    // Of a local population.
    int runs = 0;
    uint64 rows_seen = 0;
  };
  struct Purpose {
    size_t step;
    const std::vector<size_t>* covered;
  };

  void find(std::span<unit::Lookup> lookups, const unit::RowVisitor& visit) override;
  void receive(size_t read, rows::Fields fields) override;
  void end_read(size_t read) override;
  // In a trace, it would count as the source's time.
  bool use_idle_time() override { return trace_ == nullptr && idle_work_(); }

  void mark(size_t step, uint32 key, KeyState state);
  KeyState state_of(size_t step, rows::Row row);
  void feed(size_t step, rows::Row row, const std::vector<size_t>* covered);
  void note_spelling(size_t step, rows::Row row);
  void note_root(size_t step, uint32 entry, rows::Row row);
  [[nodiscard]] std::vector<unit::Lookup*> next_round(std::span<unit::Lookup> lookups);
  std::vector<uint32> take_wanted_keys(unit::Lookup& lookup);
  void fly(const rows::KeySet& ids, bool commits);
  void add_reads(size_t step, const rows::KeySet& keys, std::span<const uint32> numbers);
  void run_reads();
  void read_stored(size_t step, const std::vector<uint32>& numbers);
  bool revise(size_t step);
  [[nodiscard]] uint64 rows_below(int order) const;

  const unit::Model& model_;
  const ReadPlan& plan_;
  write::LocalTarget& store_;
  std::function<bool()> idle_work_;
  Trace* trace_;
  int parallel_;
  pool::Readers readers_;
  pg::Memory memory_;
  pg::Memory row_memory_;
  unit::Walker walker_;
  int64 swept_order_ = 0;
  std::span<const size_t> running_local_steps_;
  std::deque<Progress> progress_;  // by step
  rows::KeySet found_ids_;
  std::vector<std::pair<size_t, uint32>> root_by_id_;  // step and entry
  std::vector<pool::Read> reads_;                      // of the current round
  std::vector<Purpose> purposes_;                      // by read
  uint64 statements_ = 0;                              // before the current round
  uint64 rounds_ = 0;
  uint32 ids_in_flight_ = 0;
  bool has_unlinked_rows_ = false;
  const RowVisitor* peeker_ = nullptr;
  std::optional<RowLimit> limit_;
};

}  // namespace lu::sync
