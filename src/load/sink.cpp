// The three ways in which a load writes one table: in bulk, by inserts, and by difference.
#include "load/load_target.hpp"

namespace lu::load {
namespace {

class InsertSink : public Sink {
 public:
  explicit InsertSink(OpenTable& table) : table_(table), writer_(table.writer(true)) {
    if (table.how.fires_triggers) {
      write::begin_after_triggers();
    }
    writer_.begin(CMD_INSERT);
  }

  void add(const rows::MappedRow& row) override { writer_.insert(table_.complete(row)); }

  void finish() override {
    writer_.end();
    if (table_.how.fires_triggers) {
      write::fire_after_triggers();
    }
  }

 private:
  OpenTable& table_;
  write::ChangeWriter writer_;
};

}  // namespace

OpenTable::OpenTable(const Plan& whole, size_t table, write::KeyChecks& checks)
    : plan(whole),
      number(table),
      how(whole.table_plans[table]),
      keys(checks),
      local(whole.tables[table]),
      defaults_(local.table(), local.relation(), whole.skipped_columns),
      completed_(local.layout()->natts) {
  completed_.given = how.positions();
}

rows::Row OpenTable::complete(rows::Row row) {
  completed_.assign(row);
  defaults_.complete(completed_);
  return completed_.row();
}

write::ChangeWriter OpenTable::writer(bool fires_as_it_goes) {
  const int64 rows_per_firing = fires_as_it_goes && how.fires_triggers ? plan.request.chunk_rows : 0;
  return {local,
          snapshot.get(),
          {.keys = &keys, .table = number, .sequences = &sequences, .rows_per_firing = rows_per_firing}};
}

std::unique_ptr<Sink> insert_sink(OpenTable& table) { return std::make_unique<InsertSink>(table); }

}  // namespace lu::load
