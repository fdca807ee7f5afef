// Local tables as the target of a load: it clears them, writes rows as they come, and then indexes and analyzes them.
//
// Every table is cleared before any is filled, and the foreign keys are checked only after the last row. So the order
// in which tables arrive matters only to the user's own code.
#pragma once

#include "load/index_build.hpp"
#include "load/sink.hpp"
#include "write/local_keys.hpp"

namespace lu::load {

class LoadTarget final : public write::Target {
 public:
  explicit LoadTarget(const Plan& plan);

  [[nodiscard]] const TableDef& table(size_t table) const override { return plan_.tables[table]; }
  void begin_table(size_t table) override;
  void add(size_t table, const rows::MappedRow& row, write::Scope /*scope*/) override { tables_[table].sink->add(row); }
  bool try_add_tuple(size_t table, std::string_view tuple) override {
    return tables_[table].sink->try_add_tuple(tuple);
  }
  void end_table(size_t table) override;
  bool use_idle_time() override;
  std::vector<write::Counts> finish() override;

  // From the table's first row until it was complete.
  [[nodiscard]] std::chrono::microseconds elapsed(size_t table) const { return tables_[table].elapsed; }
  // No rollback takes this back.
  void advance_sequences() const;

 private:
  struct Table {
    std::optional<pg::Memory> memory;
    std::unique_ptr<OpenTable> open;
    std::unique_ptr<Sink> sink;
    std::chrono::steady_clock::time_point start;
    std::chrono::microseconds elapsed{};
  };

  void choose_proofs();

  const Plan& plan_;
  MemoryContext memory_ = CurrentMemoryContext;
  write::LocalKeyFinder finder_;
  write::KeyChecks keys_;
  std::vector<Table> tables_;
  std::vector<write::Sequences> sequences_;
  std::deque<size_t> to_analyze_;
  std::deque<std::pair<size_t, Oid>> to_index_;  // a table and one of its indexes
  IndexBuilder index_builder_;
};

}  // namespace lu::load
