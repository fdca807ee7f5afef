// Local tables as the target of a load: it clears them, writes rows as they come, and then indexes and analyzes them.
//
// Every table is cleared before any is filled, and the foreign keys are checked only after the last row. So the order
// in which tables arrive matters only to the user's own code.
#include "load/load_target.hpp"

#include "catalog/tables.hpp"
#include "load/matcher.hpp"
#include "load/phases.hpp"
#include "pg/progress.hpp"
#include "write/index_build.hpp"

namespace lu::load {
namespace {

using Clock = std::chrono::steady_clock;

void refuse(const DeclaredLinks& links, const write::Violation& violation) {
  links.refuse(violation);
  throw violation.error(cat("a row of table ", violation.reference.key.child_table.label))
      .with_hint("Load both tables together, or correct the row. No referential action runs.");
}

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
  for (const size_t number : plan.logged_truncates) {
    const TableDef& table = plan.tables[number];
    const std::vector<Oid> family = table.partitioned
                                        ? pg::oids_in(pg::call(find_all_inheritors, table.oid, NoLock, nullptr))
                                        : std::vector{table.oid};
    relations.insert(relations.end(), family.begin(), family.end());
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

void forget_old_rows(const Plan& plan, size_t table) {
  if (plan.table_plans[table].has_only_new_rows() && !plan.table_plans[table].is_part) {
    write::forget_provenance(plan.tables[table].oid, write::Forget::all);
  }
}

void truncate(const Plan& plan, size_t number, write::KeyChecks& keys, write::Counts& counts) {
  if (plan.table_plans[number].replaces_rows) {
    const write::LocalTable local(plan.tables[number]);
    const bool notes_removed = keys.notes_removed(number);
    const auto note = [&](rows::Place place, rows::Row row, uint32) {
      keys.note_removed(number, local.layout(), place.leaf, row, nullptr);
    };
    write::RowReader(local, pg::HeldSnapshot::latest().get()).scan_all(note, [&](rows::Place) {
      ++counts.deleted;
      return notes_removed;
    });
  }
  for (const Oid leaf : plan.tables[number].leaves) {
    pg::call([&]() noexcept { renew_file(leaf); });
  }
  forget_old_rows(plan, number);
}

void delete_rows(const Plan& plan, size_t number, write::KeyChecks& keys, write::Counts& counts) {
  OpenTable table(plan, number, keys, counts);
  write::ChangeWriter writer = table.writer(true);
  write::begin_after_triggers();
  writer.begin(CMD_DELETE);
  write::RowReader(table.local, table.snapshot.get()).scan_all([&](rows::Place place, rows::Row, uint32) {
    writer.remove(place);
    ++counts.deleted;
  });
  writer.end();
  write::fire_after_triggers();
}

// With memory of its own, and with the table named in any error.
void work_on(const TableDef& table, std::string_view doing, const std::function<void()>& work) {
  const std::string line = cat(doing, " table ", table.label);
  const pg::ErrorContext context(line);
  const pg::ScratchMemory memory;
  work();
}

void complete(const TableDef& table, const std::function<void()>& work) {
  work_on(table, "loading", [&] {
    pg::call([]() noexcept { CommandCounterIncrement(); });
    work();
    pg::call([]() noexcept { CommandCounterIncrement(); });
  });
}

// The files come first, or they would take with them what the triggers of a delete write.
void clear_tables(const Plan& plan, write::KeyChecks& keys, std::vector<write::Counts>& counts) {
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].method == Method::bulk) {
      work_on(plan.tables[table], "emptying", [&] { truncate(plan, table, keys, counts[table]); });
    }
  }
  if (!plan.logged_truncates.empty()) {
    log_truncate(plan);
  }
  for (size_t group = plan.groups.size(); group-- > 0;) {
    for (const size_t table : plan.groups[group].tables) {
      if (plan.table_plans[table].method == Method::insert && plan.table_plans[table].replaces_rows) {
        work_on(plan.tables[table], "emptying", [&] { delete_rows(plan, table, keys, counts[table]); });
      }
    }
  }
}

void analyze_table(const TableDef& table, const TablePlan& table_plan) {
  if (!table_plan.has_only_new_rows()) {
    return;
  }
  for (const Oid relation : table_plan.is_part ? table.leaves : std::vector{table.oid}) {
    if (pg::call(pg::compat::owns_table, relation, GetUserId())) {
      complete(table, [&] {
        const pg::progress::Undisturbed progress;
        pg::query(cat("ANALYZE ", catalog::table_label(relation)));
      });
    }
  }
}

}  // namespace

LoadTarget::LoadTarget(const Plan& plan)
    : plan_(plan),
      links_(plan),
      finder_(plan, links_, before_.get()),
      keys_(links_.references(), finder_, std::bind_front(refuse, std::cref(links_))),
      tables_(plan.tables.size()) {
  for (const TableDef& table : plan.tables) {
    counts_.push_back({.table = table.oid});
  }
  choose_proofs();
  find_deletable_rows();
  clear_tables(plan, keys_, counts_);
}

void LoadTarget::find_deletable_rows() {
  for (size_t table = 0; table < tables_.size(); ++table) {
    const TablePlan& table_plan = plan_.table_plans[table];
    if (table_plan.deletes_by_difference() && table_plan.compares_some_rows()) {
      tables_[table].deletable = std::make_unique<PlaceSet>(compared_rows(plan_, table, before_.get()));
    }
  }
}

void LoadTarget::choose_proofs() {
  static const TablePlan untouched;
  const auto plan_of = [&](size_t table) -> const TablePlan& {
    return table == write::outside ? untouched : plan_.table_plans[table];
  };
  const auto notes_every_row = [](const TablePlan& table) {
    return table.method == Method::bulk || (table.method == Method::insert && !table.had_rows);
  };
  write::Tolerated tolerated;
  for (size_t table = 0; table < plan_.tables.size(); ++table) {
    if (plan_of(table).copies()) {
      tolerated.add(plan_.tables[table], *plan_of(table).selection.from);
    }
  }
  keys_.tolerate(tolerated);
  // The user's own code could change rows behind the load's back.
  const bool sees_every_row = std::ranges::none_of(plan_.table_plans, &TablePlan::waits_for_parents);
  for (size_t number = 0; number < plan_.references.all.size(); ++number) {
    const write::Reference& reference = plan_.references.all[number];
    const TablePlan& child = plan_of(reference.child.table);
    const TablePlan& parent = plan_of(reference.parent.table);
    // Rows that were there may break a key that is NOT VALID. Those that the source has too may lose their parents.
    if (child.has_only_new_rows() || (parent.replaces_rows && reference.key.validated) ||
        (mirrors_every_row(child) && tolerated.has(reference.key))) {
      keys_.prove_by_join(number);
    }
    if (sees_every_row && notes_every_row(child) && notes_every_row(parent)) {
      keys_.prove_by_integers(number);
    }
  }
}

void LoadTarget::adopt(std::vector<WrittenTable> written) {
  for (WrittenTable& table : written) {
    const TablePlan& table_plan = plan_.table_plans[table.number];
    tables_[table.number].start = table.start;
    tables_[table.number].built_indexes = std::move(table.built_indexes);
    counts_[table.number].inserted += table_plan.written_rows;
    std::ranges::copy(table.sequences, std::back_inserter(sequences_));
    if (table_plan.is_written()) {
      to_analyze_.push_back(table.number);
    }
  }
}

void LoadTarget::begin_table(size_t table) {
  Table& own = tables_[table];
  Assert(own.open == nullptr && plan_.table_plans[table].copies());
  if (plan_.table_plans[table].written_slices.empty()) {
    own.start = Clock::now();
  }
  const pg::UseMemory use(own.memory.emplace(memory_));
  if (plan_.table_plans[table].method != Method::bulk) {
    forget_old_rows(plan_, table);
  }
  own.open = std::make_unique<OpenTable>(plan_, table, keys_, counts_[table]);
  const TablePlan& table_plan = plan_.table_plans[table];
  own.sink = table_plan.method == Method::bulk            ? bulk_sink(*own.open)
             : table_plan.merges() && table_plan.had_rows ? merge_sink(*own.open, own.deletable.get())
                                                          : insert_sink(*own.open);
}

void LoadTarget::end_table(size_t table) {
  Table& own = tables_[table];
  {
    const pg::UseMemory use(*own.memory);
    own.sink->finish();
  }
  std::ranges::copy(own.open->sequences.feeds(), std::back_inserter(sequences_));
  own.sink.reset();
  own.open.reset();
  own.deletable.reset();
  own.memory.reset();
  to_analyze_.push_back(table);
}

void LoadTarget::queue_indexes(size_t table) {
  const write::LocalTable local(plan_.tables[table]);
  for (const write::LocalTable::Leaf& leaf : local.leaves()) {
    for (Relation index : leaf.indexes) {
      const Oid oid = RelationGetRelid(index);
      if (const auto built = tables_[table].built_indexes.find(oid); built != tables_[table].built_indexes.end()) {
        write::record_index_size(oid, built->second);  // ANALYZE has only estimated it
      } else {
        to_index_.emplace_back(table, oid);
      }
    }
  }
}

// The workers read on meanwhile, and get their next slices between two steps. ANALYZE goes first, since it can use
// only one core, while some index builds can also use those that the readers leave at the end.
bool LoadTarget::use_idle_time() {
  if (to_analyze_.empty() && to_index_.empty()) {
    return false;
  }
  const size_t table = to_analyze_.empty() ? to_index_.front().first : to_analyze_.front();
  pg::progress::enter(pg::progress::Phase::indexing, plan_.tables[table].oid);
  if (to_analyze_.empty()) {
    complete(plan_.tables[table], [&] { pg::call(pg::compat::rebuild_index, to_index_.front().second); });
    to_index_.pop_front();
  } else {
    analyze_table(plan_.tables[table], plan_.table_plans[table]);
    to_analyze_.pop_front();
    if (plan_.table_plans[table].method == Method::bulk) {
      complete(plan_.tables[table], [&] { queue_indexes(table); });
    }
  }
  pg::progress::enter(pg::progress::Phase::copying);
  tables_[table].elapsed = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - tables_[table].start);
  return true;
}

std::vector<write::Counts> LoadTarget::finish() {
  Assert(to_analyze_.empty() && to_index_.empty());  // the checks need the indexes
  pg::progress::enter(pg::progress::Phase::checking_keys);
  keys_.run();
  outdate_instances();
  return counts_;
}

// A mirror that finds a table as it should be leaves its instances fresh.
void LoadTarget::outdate_instances() const {
  std::vector<Oid> changed;
  for (size_t table = 0; table < counts_.size(); ++table) {
    const write::Counts& counts = counts_[table];
    if (plan_.table_plans[table].method == Method::mirror && counts.inserted + counts.updated + counts.deleted > 0) {
      changed.push_back(counts.table);
    }
  }
  if (!changed.empty()) {
    make_instances_due(changed);
  }
}

void LoadTarget::advance_sequences() const { std::ranges::for_each(sequences_, &write::SequenceFeed::advance); }

}  // namespace lu::load
