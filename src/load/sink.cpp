#include "load/sink.hpp"

#include "write/table_writer.hpp"

namespace lu::load {
namespace {

class InsertSink : public Sink {
 public:
  explicit InsertSink(OpenTable& table) : table_(table) {
    if (table.step.fires_triggers) {
      write::begin_after_triggers();
    }
    writer_.emplace(table.local, CMD_INSERT, write::Triggers::replica, table.snapshot.get());
  }

  void add(const rows::MappedRow& row) override {
    TupleTableSlot* const slot = writer_->slot_of(table_.complete(row));
    const uint16 leaf = writer_->route(slot);
    if (const std::optional<rows::Row> written = writer_->insert(leaf, slot)) {
      table_.note_written(leaf, *written);
    }
    // The server keeps the waiting AFTER triggers in memory.
    if (table_.step.fires_triggers && ++rows_ % table_.plan.request.chunk_rows == 0) {
      write::fire_after_triggers();
      write::begin_after_triggers();
    }
  }

  void finish() override {
    writer_->finish();
    if (table_.step.fires_triggers) {
      write::fire_after_triggers();
    }
  }

 private:
  OpenTable& table_;
  std::optional<write::TableWriter> writer_;
  int64 rows_ = 0;
};

}  // namespace

OpenTable::OpenTable(const Plan& whole, size_t table, KeyLedger& keys)
    : plan(whole),
      step(whole.steps[table]),
      local(whole.tables[table]),
      number_(table),
      keys_(keys),
      defaults_(local, whole.skipped_columns),
      completed_(local.layout()->natts) {
  completed_.given = step.positions();
}

rows::Row OpenTable::complete(rows::Row row) {
  std::copy_n(row.values, completed_.values.size(), completed_.values.begin());
  std::copy_n(row.nulls, completed_.values.size(), completed_.nulls.get());
  defaults_.complete(completed_);
  return completed_.row();
}

void OpenTable::note_written(uint16 leaf, rows::Row row, const rows::Row* old) {
  keys_.note_written(number_, local, leaf, row, old);
  sequences.note_written(row);
}

void OpenTable::note_removed(uint16 leaf, rows::Row row, const rows::Row* replacement) {
  keys_.note_removed(number_, local, leaf, row, replacement);
}

std::unique_ptr<Sink> insert_sink(OpenTable& table) { return std::make_unique<InsertSink>(table); }

}  // namespace lu::load
