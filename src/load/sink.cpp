// What every way of writing a table shares, and the plainest way: inserting its rows with the writer of sync, which
// maintains the indexes and fires the triggers as it goes.
#include "load/load_target.hpp"

namespace lu::load {
namespace {

class InsertSink : public Sink {
 public:
  explicit InsertSink(OpenTable& table) : table_(table), writer_(table.writer(true)) {
    if (table.table_plan.fires_triggers) {
      write::begin_after_triggers();
    }
    writer_.begin(CMD_INSERT);
  }

  void add(const rows::MappedRow& row) override {
    table_.insert(writer_, row);
    table_.loaded_keys.add(row);
  }

  void finish() override {
    writer_.end();
    if (table_.table_plan.fires_triggers) {
      write::fire_after_triggers();
    }
    table_.loaded_keys.finish(false);
  }

 private:
  OpenTable& table_;
  write::ChangeWriter writer_;
};

}  // namespace

OpenTable::OpenTable(const Plan& whole, size_t table, write::KeyChecks& checks, write::Counts& changed)
    : plan(whole),
      number(table),
      table_plan(whole.table_plans[table]),
      keys(checks),
      counts(changed),
      local(whole.tables[table]),
      defaults_(local.table(), local.relation(), whole.skipped_columns),
      completed_(local.layout()->natts) {
  completed_.given = table_plan.positions();
  write::Tolerated tolerated;
  tolerated.add(local.table(), *table_plan.selection.from);
  local.tolerate(tolerated);
}

rows::Row OpenTable::complete(rows::Row row) {
  completed_.assign(row);
  defaults_.complete(completed_);
  return completed_.row();
}

void OpenTable::insert(write::ChangeWriter& writer, rows::Row row) {
  const rows::Row whole = complete(row);
  keys.integers(number).note(whole);
  counts.inserted += static_cast<int>(writer.insert(whole).has_value());
}

write::ChangeWriter OpenTable::writer(bool fires_as_it_goes) {
  const int64 rows_per_firing = fires_as_it_goes && table_plan.fires_triggers ? plan.request.chunk_rows : 0;
  return {local,
          snapshot.get(),
          {.keys = &keys, .table = number, .sequences = &sequences, .rows_per_firing = rows_per_firing}};
}

std::unique_ptr<Sink> insert_sink(OpenTable& table) { return std::make_unique<InsertSink>(table); }

}  // namespace lu::load
