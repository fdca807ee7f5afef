// What a load does to a table before and after its rows.
#include "load/load_target.hpp"

#include "pg/progress.hpp"

namespace lu::load {
namespace {

// What TRUNCATE does, without its triggers and its refusal of a table that another references.
void renew_file(Oid leaf) noexcept {
  Relation relation = table_open(leaf, NoLock);
  CheckTableForSerializableConflictIn(relation);
  pg::compat::set_new_file(relation);
  if (const Oid toast = relation->rd_rel->reltoastrelid; toast != InvalidOid) {
    Relation values = table_open(toast, AccessExclusiveLock);
    pg::compat::set_new_file(values);
    table_close(values, NoLock);
  }
  pg::compat::rebuild_indexes(leaf);
  pgstat_count_truncate(relation);
  table_close(relation, NoLock);
}

// One record for all tables, since a subscriber cannot truncate a referenced table by itself.
void log_truncate(const Plan& plan) {
  std::vector<Oid> relations;
  for (size_t number = 0; number < plan.tables.size(); ++number) {
    const TableDef& table = plan.tables[number];
    if (plan.table_plans[number].method == Method::bulk) {
      const List* const family = table.partitioned ? pg::call(find_all_inheritors, table.oid, NoLock, nullptr)
                                                   : pg::call(lappend_oid, NIL, table.oid);
      for (int i = 0; i < list_length(family); ++i) {
        relations.push_back(list_nth_oid(family, i));
      }
    }
  }
  std::erase_if(relations, [](Oid table) { return pg::call(get_rel_persistence, table) != RELPERSISTENCE_PERMANENT; });
  pg::call([&]() noexcept {
    xl_heap_truncate record{};
    record.dbId = MyDatabaseId;
    record.nrelids = relations.size();
    XLogBeginInsert();
    XLogRegisterData(reinterpret_cast<char*>(&record), SizeOfHeapTruncate);
    XLogRegisterData(reinterpret_cast<char*>(relations.data()), static_cast<int>(relations.size() * sizeof(Oid)));
    XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
    XLogInsert(RM_HEAP_ID, XLOG_HEAP_TRUNCATE);
  });
}

void truncate(const Plan& plan, size_t number, write::KeyChecks& keys) {
  if (plan.table_plans[number].replaces_rows && keys.notes_removed(number)) {
    const write::LocalTable local(plan.tables[number]);
    write::RowReader(local, pg::HeldSnapshot::latest().get()).scan_all([&](rows::Place place, rows::Row row, uint32) {
      keys.note_removed(number, local.layout(), place.leaf, row, nullptr);
    });
  }
  for (const Oid leaf : plan.tables[number].leaves) {
    pg::call([&]() noexcept { renew_file(leaf); });
  }
}

void delete_rows(const Plan& plan, size_t number, write::KeyChecks& keys) {
  OpenTable table(plan, number, keys);
  write::ChangeWriter writer = table.writer(true);
  write::begin_after_triggers();
  writer.begin(CMD_DELETE);
  write::RowReader(table.local, table.snapshot.get()).scan_all([&](rows::Place place, rows::Row, uint32) {
    writer.remove(place);
  });
  writer.end();
  write::fire_after_triggers();
}

// With memory of its own, and with the table named in any error.
void work_on(const TableDef& table, std::string_view doing, const std::function<void()>& work) {
  const std::string line = cat(doing, " table ", table.label);
  const pg::ErrorContext context(line);
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  work();
}

void complete(const TableDef& table, const std::function<void()>& work) {
  work_on(table, "loading", [&] {
    pg::call([]() noexcept { CommandCounterIncrement(); });
    work();
    pg::call([]() noexcept { CommandCounterIncrement(); });
  });
}

}  // namespace

// The files come first, or they would take with them what the triggers of a delete write.
void clear_tables(const Plan& plan, write::KeyChecks& keys) {
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].method == Method::bulk) {
      work_on(plan.tables[table], "emptying", [&] { truncate(plan, table, keys); });
    }
  }
  if (plan.logs_truncate) {
    log_truncate(plan);
  }
  for (size_t group = plan.groups.size(); group-- > 0;) {
    for (const size_t table : plan.groups[group].tables) {
      if (plan.table_plans[table].method == Method::insert && plan.table_plans[table].replaces_rows) {
        work_on(plan.tables[table], "emptying", [&] { delete_rows(plan, table, keys); });
      }
    }
  }
}

void analyze_table(const TableDef& table, const TablePlan& how) {
  if (how.has_only_new_rows() && pg::call(pg::compat::owns_table, table.oid, GetUserId())) {
    complete(table, [&] {
      const pg::progress::Undisturbed progress;
      pg::query(cat("ANALYZE ", sql_name(table.schema, table.name)));
    });
  }
}

std::vector<Oid> indexes_to_build(const TableDef& table, const TablePlan& how) {
  std::vector<Oid> indexes;
  if (how.method == Method::bulk) {
    const write::LocalTable local(table);
    for (const write::LocalTable::Leaf& leaf : local.leaves()) {
      for (Relation index : leaf.indexes) {
        indexes.push_back(RelationGetRelid(index));
      }
    }
  }
  return indexes;
}

void build_index(const TableDef& table, Oid index, IndexBuilder& builder) {
  complete(table, [&] { builder.build(index); });
}

}  // namespace lu::load
