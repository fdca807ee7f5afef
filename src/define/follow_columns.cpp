#include "define/follow_columns.hpp"

#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "pg/best_effort.hpp"
#include "write/provenance.hpp"
#include "write/provenance_table.hpp"

namespace lu::define {
namespace {

struct SyncedValues {
  Oid table;
  Names columns;  // that the statement leaves alone
  std::unordered_set<int64> fingerprints;
};

// Of the statement that is under way. Each statement starts anew, so one that has failed leaves nothing.
std::vector<SyncedValues> synced_before_change;

TableDef with_columns_only(TableDef table, const Names& columns) {
  table.keys.clear();
  std::erase_if(table.columns, [&](const Column& column) { return std::ranges::count(columns, column.name) == 0; });
  return table;
}

// A table's rows, with their own fingerprints and with those of the columns that the statement leaves alone.
struct Rows : NonCopyable {
  Rows(const TableDef& table, const Names& columns) : narrowed(with_columns_only(table, columns)), local(table) {}

  void scan_all(const write::RowReader::Visitor& visit) const {
    write::RowReader(local, snapshot.get()).scan_all(visit);
  }

  TableDef narrowed;
  write::LocalTable local;
  write::LocalTable narrowed_local{narrowed};
  write::Fingerprints whole{local};
  write::Fingerprints steady{narrowed_local};
  pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
};

void remember_synced_values(Oid oid, const Names& changed) {
  const TableDef table = catalog::read_table(oid);
  if (const Columns key = table.first_key(); !key.empty() && std::ranges::all_of(key, &Column::not_null)) {
    return;
  }
  SyncedValues values{oid, names_of(table.all_columns()), {}};
  std::erase_if(values.columns, [&](const std::string& name) { return std::ranges::count(changed, name) > 0; });
  const Rows all(table, values.columns);
  std::unordered_set<uint64> places;
  write::scan_synced_rows(all.local, all.snapshot.get(), [&](rows::Place place, rows::Row row, uint32) {
    if (!all.whole.has_key(row)) {
      places.insert(place.number());
      values.fingerprints.insert(all.steady.of(row));
    }
  });
  if (places.empty()) {
    return;
  }
  // Those with a key count too, since the statement may take it from them.
  all.scan_all([&](rows::Place place, rows::Row row, uint32) {
    if (!places.contains(place.number())) {
      values.fingerprints.erase(all.steady.of(row));
    }
  });
  synced_before_change.push_back(std::move(values));
}

void note_again(const SyncedValues& values) {
  const TableDef table = catalog::read_table(values.table);
  const Rows all(table, values.columns);
  const std::unordered_set<uint64> synced = synced_places(all.local, all.snapshot.get());
  std::vector<int64> noted;
  all.scan_all([&](rows::Place place, rows::Row row, uint32) {
    if (!all.whole.has_key(row) && !synced.contains(place.number()) &&
        values.fingerprints.contains(all.steady.of(row))) {
      noted.push_back(all.whole.of(row));
    }
  });
  write::note_synced_rows(values.table, noted);
}

// The columns that it drops or retypes, or nothing if it changes no row's values.
std::optional<Names> changed_columns(const AlterTableStmt& statement) {
  Names columns;
  bool adds = false;
  for (int i = 0; i < list_length(statement.cmds); ++i) {
    const auto& command = *static_cast<const AlterTableCmd*>(list_nth(statement.cmds, i));
    adds = adds || command.subtype == AT_AddColumn;
    if (command.subtype == AT_DropColumn || command.subtype == AT_AlterColumnType) {
      columns.emplace_back(command.name);
    }
  }
  return adds || !columns.empty() ? std::optional(columns) : std::nullopt;
}

std::vector<Oid> family_with_synced_rows(Oid table, bool with_children) {
  if (table == InvalidOid || pg::call(get_rel_relispartition, table)) {
    return {};
  }
  std::vector<Oid> family = with_children ? catalog::inheritance_children(table) : std::vector<Oid>{};
  family.push_back(table);
  std::erase_if(family, [](Oid member) {
    return write::ProvenanceTable(member, write::ProvenanceTable::Kind::synced)
        .is_empty(pg::HeldSnapshot::latest().get());
  });
  return family;
}

void try_to_keep_record(Oid table, const std::function<void()>& work) {
  pg::try_or_warn(cat("could not keep track of the synced rows of table ", catalog::table_label(table)),
                  "Those without a key count as made here.", work);
}

}  // namespace

std::unordered_set<uint64> synced_places(const write::LocalTable& table, Snapshot snapshot) {
  std::unordered_set<uint64> places;
  write::scan_synced_rows(table, snapshot,
                          [&](rows::Place place, rows::Row, uint32) { places.insert(place.number()); });
  return places;
}

void prepare_column_changes(AlterTableStmt& statement) {
  synced_before_change.clear();
  const std::optional<Names> found = changed_columns(statement);
  if (!found || !catalog::has_current_schema()) {
    return;
  }
  const Names& changed = *found;
  const bool with_children = statement.relation->inh;
  const Oid named = pg::call([&]() noexcept { return RangeVarGetRelid(statement.relation, NoLock, true); });
  if (family_with_synced_rows(named, with_children).empty()) {
    return;
  }
  // The statement's own check of the owner, and its lock.
  const Oid table = pg::call(AlterTableLookupRelation, &statement, AccessExclusiveLock);
  for (const Oid member : family_with_synced_rows(table, with_children)) {
    pg::call(LockRelationOid, member, AccessExclusiveLock);
    try_to_keep_record(member, [&] { remember_synced_values(member, changed); });
  }
}

void follow_column_changes() {
  for (const SyncedValues& values : std::exchange(synced_before_change, {})) {
    try_to_keep_record(values.table, [&] { note_again(values); });
  }
}

}  // namespace lu::define
