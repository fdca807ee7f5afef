#include "write/late_indexes.hpp"

#include "pg/relation_file.hpp"
#include "pg/user_functions.hpp"
#include "write/index_build.hpp"

namespace lu::write {
namespace {

constexpr size_t min_late_rows = 10'000;
// A build makes a file and syncs it.
constexpr int64 min_rows_to_build = 5000;

// An expression is the user's code, which a build or a worker would run in other surroundings.
bool can_wait(Relation index) {
  const FormData_pg_index& form = *index->rd_index;
  return index->rd_rel->relam == BTREE_AM_OID && form.indisvalid && form.indisready && form.indimmediate &&
         pg::call(heap_attisnull, index->rd_indextuple, Anum_pg_index_indexprs, nullptr) &&
         pg::call(heap_attisnull, index->rd_indextuple, Anum_pg_index_indpred, nullptr) && worker_can_build(index);
}

// Nothing if one that cannot wait is a constraint's.
std::optional<LateLeaf> late_leaf(const LocalTable::Leaf& leaf) {
  if (leaf.relation->rd_rel->relam != HEAP_TABLE_AM_OID || RelationUsesLocalBuffers(leaf.relation)) {
    return std::nullopt;
  }
  LateLeaf late;
  for (Relation index : leaf.indexes) {
    if (can_wait(index)) {
      late.indexes.push_back(index);
    } else if (index->rd_index->indisunique || index->rd_index->indisexclusion) {
      return std::nullopt;
    }
  }
  // Predicate locks are on the pages of the old file.
  late.was_new = pg::has_new_file(leaf.relation) && !IsolationIsSerializable() &&
                 pg::call(RelationGetNumberOfBlocksInFork, leaf.relation, MAIN_FORKNUM) == 0;
  return late;
}

// The one reference is LocalTable's. Any other may be a scan's.
bool is_worth_building(const LateLeaf& leaf, Relation index) {
  return leaf.was_new && leaf.row_count >= min_rows_to_build && index->rd_refcnt == 1 && !index->rd_index->indcheckxmin;
}

}  // namespace

void LateLeaf::note(ItemPointerData row) {
  const BlockNumber block = ItemPointerGetBlockNumber(&row);
  if (rows.empty() || rows.back().block != block || rows.back().first + rows.back().count != row.ip_posid) {
    rows.push_back({block, row.ip_posid, 0});
  }
  ++rows.back().count;
  ++row_count;
}

bool LateIndexes::pays(const std::vector<Changes>& changes) {
  return std::transform_reduce(changes.begin(), changes.end(), size_t{0}, std::plus(),
                               [](const Changes& own) { return own.inserts.size(); }) >= min_late_rows;
}

void LateIndexes::reopen_indexes(const LocalTable& table) {
  for (const LocalTable::Leaf& leaf : table.leaves()) {
    for (Relation index : leaf.indexes) {
      pg::call([&]() noexcept { index_close(index_open(RelationGetRelid(index), NoLock), NoLock); });
    }
  }
}

// A stable function sees the new rows too, if it calls a volatile one, or if a check has the snapshot renewed for each
// table. Any fill counts.
bool LateIndexes::runs_reading_default(TargetTable& table, const Changes& changes) const {
  std::vector<int> positions;
  for (const Column& column : table.table().columns) {
    const auto is_its_fill = [&](const SkippedColumn& one) {
      return one.table == table.table().oid && one.column == column.name && !one.fill.empty();
    };
    if (std::ranges::any_of(skipped_, is_its_fill) || pg::call([&]() noexcept {
          Node* const value = build_column_default(table.local.relation(), column.position + 1);
          return contain_volatile_functions_not_nextval(value) || pg::calls_mutable_user_function(value, nullptr);
        })) {
      positions.push_back(column.position);
    }
  }
  rows::MergedRow merged(table.staged.width());
  rows::RowMemory memory;
  return !positions.empty() && std::ranges::any_of(changes.inserts, [&](uint32 entry) {
    memory.next_row();
    table.staged.merge(entry, merged);
    return std::ranges::any_of(positions,
                               [&](int position) { return std::ranges::count(merged.given, position) == 0; });
  });
}

LateLeaf* LateIndexes::prepare(TargetTable& table, const Changes& changes) {
  Table late{table.rows_may_be_shared, {}};
  bool waits = !changes.inserts.empty() && !table.table().has_user_checks &&
               !may_fire_on_insert(table.local.relation(), triggers_) && !runs_reading_default(table, changes);
  for (const LocalTable::Leaf& leaf : table.local.leaves()) {
    std::optional<LateLeaf> own =
        waits && !may_fire_on_insert(leaf.relation, triggers_) ? late_leaf(leaf) : std::nullopt;
    waits = own.has_value();
    if (own) {
      late.leaves.push_back(std::move(*own));
    }
  }
  if (!waits || !changes.updates.empty() || !changes.deletes.empty()) {
    complete();
  }
  return waits ? tables_.emplace_back(std::move(late)).leaves.data() : nullptr;
}

void LateIndexes::complete() {
  std::vector<IndexTask> tasks;
  for (const Table& table : std::exchange(tables_, {})) {
    for (const LateLeaf& leaf : table.leaves) {
      for (size_t i = 0; leaf.row_count > 0 && i < leaf.indexes.size(); ++i) {
        Relation index = leaf.indexes[i];
        const bool is_build = is_worth_building(leaf, index);
        const bool is_unique = index->rd_index->indisunique;
        tasks.push_back({.index = RelationGetRelid(index),
                         .entries = leaf.row_count,
                         .is_build = is_build,
                         .is_unique = is_unique,
                         .keeps_order = is_unique && table.rows_may_be_shared,
                         .rows = is_build ? std::vector<RowRun>() : leaf.rows});
      }
    }
  }
  const auto for_each_build = [&](void (*change)(Oid index)) {
    for (const IndexTask& task : tasks) {
      if (task.is_build) {
        change(task.index);
      }
    }
  };
  for_each_build(reset_index);
  run_(tasks);
  for_each_build(validate_index);
}

}  // namespace lu::write
