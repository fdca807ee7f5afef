// Makes stored instances due for a sync once a load has replaced their rows. Otherwise they would count as fresh,
// though their rows came from elsewhere.
#include "load/phases.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "unit/instances.hpp"
#include "write/row_reader.hpp"
#include "write/table_writer.hpp"

namespace lu::load {
namespace {

// No sync can use a table that its owner has altered.
bool has_revisions(const TableDef& table) {
  return !table.partitioned && std::ranges::any_of(table.columns, [](const Column& column) {
    return column.position == unit::instance_revision && column.type == INT8OID;
  });
}

// The complement of a revision is never current, and still tells which links the instance was synced through. The
// latest snapshot sees every instance: a sync waits for the load's locks.
void outdate(const Unit& unit) {
  pg::call(LockRelationOid, unit.instance_table, RowExclusiveLock);
  if (!catalog::table_exists(unit.instance_table)) {
    return;
  }
  const TableDef table = catalog::read_table(unit.instance_table);
  if (!has_revisions(table)) {
    return;
  }
  const pg::RunAs owner(unit.owner, "pg_catalog, pg_temp");
  const write::LocalTable local(table);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::TableWriter writer(local, CMD_UPDATE, write::Triggers::none, snapshot.get());
  write::RowReader(local, snapshot.get()).scan_all([&](rows::Place place, rows::Row row, uint32) {
    const int64 revision = row.nulls[unit::instance_revision] ? -1 : DatumGetInt64(row.values[unit::instance_revision]);
    if (revision >= 0) {
      TupleTableSlot* const outdated = writer.slot_of(row);
      outdated->tts_values[unit::instance_revision] = Int64GetDatum(~revision);
      writer.leaf(0).update(place.tid, outdated);
    }
  });
}

}  // namespace

void make_instances_due(const std::vector<Oid>& tables) {
  const auto is_replaced = [&](const Population& population) {
    return std::ranges::binary_search(tables, population.target);
  };
  for (const std::string& name : catalog::units_using_tables(tables)) {
    const std::optional<catalog::Definition> definition = catalog::read_definition(name);
    if (definition && std::ranges::any_of(definition->unit.populations, is_replaced)) {
      outdate(definition->unit);
    }
  }
}

}  // namespace lu::load
