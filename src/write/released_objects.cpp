// Finds the large objects that a write has taken away from their rows, so that no copy outlives its last row.
#include "write/local_objects.hpp"
#include "write/local_target.hpp"

namespace lu::write {
namespace {

void add_released(LocalTarget& target, size_t table, const Changes& changes, std::vector<Oid>& released) {
  const Columns columns = rows::object_columns(target.table(table));
  if (columns.empty()) {
    return;
  }
  rows::StagedTable& staged = target[table].staged;
  RowReader present = target.reader(table);  // its snapshot still sees the old rows
  rows::MergedRow merged(staged.width());
  const rows::OidVisitor release = [&](Oid oid) { released.push_back(oid); };
  rows::RowMemory memory;
  for (const uint32 entry : changes.deletes) {
    memory.next_row();
    rows::for_each_oid(present.read(staged[entry].place), columns, release);
  }
  for (const uint32 entry : changes.updates) {
    memory.next_row();
    staged.merge(entry, merged);
    const rows::Row old = present.read(staged[entry].place);
    for (const Column* column : columns) {
      if (std::ranges::count(merged.given, column->position) > 0 &&
          !same_value(staged.layout(), column->position, old, merged.row())) {
        rows::for_each_oid(old, {column}, release);
      }
    }
  }
}

}  // namespace

void remove_released_objects(LocalTarget& target, std::span<const Changes> changes) {
  std::vector<Oid> released;
  for (size_t table = 0; table < changes.size(); ++table) {
    if (!changes[table].deletes.empty() || !changes[table].updates.empty()) {
      add_released(target, table, changes[table], released);
    }
  }
  remove_unnamed_copies(std::move(released));
}

}  // namespace lu::write
