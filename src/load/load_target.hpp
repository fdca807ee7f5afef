// The load's target, and what it writes with.
#pragma once

#include "load/declared_links.hpp"
#include "load/parallel_fill.hpp"
#include "load/place_set.hpp"
#include "transform/row_expression.hpp"
#include "write/change_writer.hpp"
#include "write/provenance.hpp"

namespace lu::load {

// In sink.cpp.

// A table while it is filled, with what every way of writing it needs.
class OpenTable {
 public:
  OpenTable(const Plan& whole, size_t table, write::KeyChecks& checks, write::Counts& changed);

  // Adds fills and defaults to a row from the source. The result is valid until the next call.
  rows::Row complete(rows::Row row);
  // With `fires_as_it_goes`, AFTER triggers do not wait for the end.
  write::ChangeWriter writer(bool fires_as_it_goes);
  // Completes and counts it.
  void insert(write::ChangeWriter& writer, rows::Row row);

  const Plan& plan;
  size_t number;
  const TablePlan& table_plan;
  write::KeyChecks& keys;
  write::Counts& counts;
  write::LocalTable local;
  pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::Sequences sequences{local};
  write::LoadedKeys loaded_keys{local};

 private:
  transform::RowDefaults defaults_;
  rows::MergedRow completed_;
};

// It lives in the memory context that is current when it is made. That of each row is freed after the row.
// It keeps the table's counts and its loaded keys.
class Sink {
 public:
  virtual ~Sink() = default;
  // Columns that the source does not supply are NULL.
  virtual void add(const rows::MappedRow& row) = 0;
  // Takes a heap tuple, which need not be aligned, if it can store that as it is.
  virtual bool try_add_tuple(std::string_view /*tuple*/) { return false; }
  virtual void finish() = 0;
};

// Fills the heap only. The table has a new file.
std::unique_ptr<Sink> bulk_sink(OpenTable& table);
// No other table is written between the making and the end of one that fires triggers.
std::unique_ptr<Sink> insert_sink(OpenTable& table);
// Unless `deletable` is null, a mirror deletes no other rows.
std::unique_ptr<Sink> merge_sink(OpenTable& table, const PlaceSet* deletable);

// In load_target.cpp.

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

  write::KeyChecks& keys() { return keys_; }
  // Goes on with what parallel workers have written.
  void adopt(std::vector<WrittenTable> written);

  // From the table's first row until it was complete.
  [[nodiscard]] std::chrono::microseconds elapsed(size_t table) const { return tables_[table].elapsed; }
  // No rollback takes this back.
  void advance_sequences() const;

 private:
  struct Table {
    std::optional<pg::Memory> memory;
    std::unique_ptr<OpenTable> open;
    std::unique_ptr<Sink> sink;
    std::unique_ptr<PlaceSet> deletable;
    std::map<Oid, write::IndexSize> built_indexes;  // by parallel workers
    std::chrono::steady_clock::time_point start;
    std::chrono::microseconds elapsed{};
  };

  void choose_proofs();
  void find_deletable_rows();
  void outdate_instances() const;
  void queue_indexes(size_t table);

  const Plan& plan_;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::HeldSnapshot before_ = pg::HeldSnapshot::latest();
  DeclaredLinks links_;
  LoadKeyFinder finder_;
  write::KeyChecks keys_;
  std::vector<Table> tables_;
  std::vector<write::Counts> counts_;  // by table
  std::vector<write::SequenceFeed> sequences_;
  std::deque<size_t> to_analyze_;
  std::deque<std::pair<size_t, Oid>> to_index_;  // a table and one of its indexes
};

}  // namespace lu::load
