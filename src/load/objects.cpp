#include "load/objects.hpp"

#include "write/local_objects.hpp"
#include "write/row_reader.hpp"

namespace lu::load {
namespace {

constexpr int wanted_objects_kilobytes = 4096;

}  // namespace

LoadObjects::LoadObjects(const Plan& plan) : plan_(plan), columns_(plan.tables.size()) {
  for (size_t table = 0; table < columns_.size(); ++table) {
    const TablePlan& table_plan = plan.table_plans[table];
    if (table_plan.copies()) {
      columns_[table] = pool::copied_object_columns(plan.source->can, *table_plan.selection.map);
    }
    if (table_plan.replaces_rows || table_plan.method == Method::merge) {
      note_old_rows(plan.tables[table]);
    }
  }
  if (plan.copies_all_objects && plan.request.when_not_empty == WhenNotEmpty::replace) {
    std::ranges::copy(write::copies_from(plan.source->server.name), std::back_inserter(named_before_));
  }
  if (plan.copies_all_objects || !std::ranges::all_of(columns_, &Columns::empty)) {
    wanted_.emplace(rows::layout_of({}, 0), wanted_objects_kilobytes);
  }
}

void LoadObjects::note_old_rows(const TableDef& table) {
  const Columns columns = rows::object_columns(table);
  if (!columns.empty()) {
    const write::LocalTable local(table);
    write::RowReader(local, pg::HeldSnapshot::latest().get()).scan_all([&](rows::Place, rows::Row row, uint32) {
      rows::for_each_oid(row, columns, [&](Oid oid) { named_before_.push_back(oid); });
    });
  }
}

void LoadObjects::want(Oid object, Oid table) {
  if (wanted_) {
    wanted_->add(int64{object} * 2 + static_cast<int64>(table == InvalidOid), {}, table);
  }
}

void LoadObjects::note(size_t table, rows::Row row) {
  rows::for_each_oid(row, columns_[table], [&](Oid oid) { want(oid, plan_.tables[table].oid); });
}

void LoadObjects::copy(pool::SourceObjects source) {
  write::remove_unnamed_copies(std::move(named_before_));
  if (!wanted_) {
    return;
  }
  if (plan_.copies_all_objects) {
    unreadable = source.list([&](Oid oid) { want(oid, InvalidOid); });
  }
  write::NamedObjects batch;
  const auto copy_batch = [&] {
    write::copy_objects_here(source, plan_.source->server.name, std::exchange(batch, {}), nullptr);
  };
  wanted_->for_each([&](int64 order, rows::Row, int64 table) {
    const auto oid = static_cast<Oid>(order / 2);
    if (batch.size() == rows::objects_per_batch && !batch.contains(oid)) {
      copy_batch();
    }
    batch.try_emplace(oid, static_cast<Oid>(table));
  });
  copy_batch();
}

}  // namespace lu::load
