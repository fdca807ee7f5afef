#include "load/objects.hpp"

#include "write/local_objects.hpp"

namespace lu::load {
namespace {

constexpr int wanted_objects_kilobytes = 4096;

}  // namespace

LoadObjects::LoadObjects(const Plan& plan)
    : plan_(plan), lists_objects_(plan.copies_all_objects && !plan.request.is_chunk), columns_(plan.tables.size()) {
  for (size_t table = 0; table < columns_.size(); ++table) {
    const TablePlan& table_plan = plan.table_plans[table];
    if (table_plan.copies()) {
      columns_[table] = pool::copied_object_columns(plan.source->can, *table_plan.selection.map);
    }
    if (table_plan.replaces_rows || table_plan.merges()) {
      write::add_stored_oids(plan.tables[table], rows::object_columns(plan.tables[table]), named_before_);
    }
  }
  const WhenNotEmpty choice = plan.request.when_not_empty;
  if (lists_objects_ && (choice == WhenNotEmpty::replace || choice == WhenNotEmpty::mirror)) {
    std::ranges::copy(write::copies_from(plan.source->server.name), std::back_inserter(named_before_));
  }
  if (lists_objects_ || !std::ranges::all_of(columns_, &Columns::empty)) {
    wanted_.emplace(rows::layout_of({}, 0), wanted_objects_kilobytes);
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

// Where all objects are wanted, only those go that the source has lost too.
void LoadObjects::remove_old_copies(rows::ObjectSource& source) {
  std::vector<Oid> unwanted;
  rows::for_each_batch(named_before_, [&](std::span<const Oid> batch) {
    const rows::LargeObjects wanted = plan_.copies_all_objects ? source.describe(batch, {}) : rows::LargeObjects{};
    std::ranges::copy_if(batch, std::back_inserter(unwanted), [&](Oid oid) { return !wanted.contains(oid); });
  });
  write::remove_unnamed_copies(std::move(unwanted));
}

void LoadObjects::copy(pool::SourceObjects source) {
  remove_old_copies(source);
  if (!wanted_) {
    return;
  }
  if (lists_objects_) {
    unreadable = source.list([&](Oid oid) { want(oid, InvalidOid); });
  }
  std::vector<Oid> tables = plan_.request.tables;
  tables.insert(tables.end(), plan_.request.excluded.begin(), plan_.request.excluded.end());  // a job's others
  write::NamedObjects batch;
  const auto copy_batch = [&] {
    write::copy_objects_here(source, plan_.source->server.name, batch, nullptr, tables);
    if (plan_.copies_all_objects && !lists_objects_) {  // the job's first commit has brought them
      write::hand_over_copies(plan_.source->server.name, batch);
    }
    batch.clear();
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
