// Writes to one plain table or partition, at the level where logical replication applies rows.
#include "write/table_writer.hpp"

#include "pg/row_change.hpp"
#include "pg/wal_writer.hpp"
#include "write/late_indexes.hpp"

namespace lu::write {
namespace {

constexpr size_t rows_per_batch = 256;

int member_for(int attribute) { return attribute - FirstLowInvalidHeapAttributeNumber; }

}  // namespace

Statement::Statement(Relation relation, CmdType command, Triggers triggers, Snapshot snapshot) {
  state_ = pg::call([]() noexcept { return CreateExecutorState(); });
  const pg::UseMemory use(state_->es_query_cxt);
  pg::call([&]() noexcept {
    Bitmapset* every_column = nullptr;
    for (int attribute = 1; attribute <= RelationGetNumberOfAttributes(relation); ++attribute) {
      if (!TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attisdropped) {
        every_column = bms_add_member(every_column, member_for(attribute));
      }
    }
    pg::compat::init_range_table(state_, relation, every_column);
    state_->es_snapshot = snapshot;
    state_->es_output_cid = GetCurrentCommandId(!IsParallelWorker());  // such a worker only checks and routes rows
    relation_ = makeNode(ResultRelInfo);
    InitResultRelInfo(relation_, relation, 1, nullptr, 0);
  });
  choose_triggers(relation_, command, triggers);
}

Statement::Statement(const LocalTable::Leaf& leaf, CmdType command, Triggers triggers, Snapshot snapshot)
    : Statement(leaf.relation, command, triggers, snapshot) {
  if (leaf.tolerated.empty()) {
    return;
  }
  const pg::UseMemory use(state_->es_query_cxt);
  pg::call([&]() noexcept {
    pg::compat::prepare_checks(relation_, state_, [&](std::string_view name) {
      return std::ranges::count(leaf.tolerated, name, &UnvalidatedCheck::name) == 0;
    });
    for (const UnvalidatedCheck* check : leaf.tolerated) {
      if (!check->not_null_column.empty()) {
        checked_ = pg::compat::with_nullable_column(checked(), check->not_null_column.c_str());
      }
    }
  });
}

Statement::~Statement() {
  pg::release([&]() noexcept {
    ExecCloseIndices(relation_);
    ExecResetTupleTable(state_->es_tupleTable, false);
    FreeExecutorState(state_);
  });
}

TupleTableSlot* Statement::new_slot(TupleDesc layout, const TupleTableSlotOps* kind) const {
  const pg::UseMemory use(state_->es_query_cxt);
  return pg::call(ExecInitExtraTupleSlot, state_, layout, kind);
}

LeafWriter::LeafWriter(const LocalTable& table, const LocalTable::Leaf& leaf, CmdType command, Triggers triggers,
                       Snapshot snapshot)
    : leaf_(leaf),
      statement_(leaf, command, triggers, snapshot),
      slot_(statement_.new_slot(RelationGetDescr(leaf.relation), &TTSOpsVirtual)),
      other_(statement_.new_slot(RelationGetDescr(leaf.relation), &TTSOpsVirtual)) {
  if (leaf.from_leaf != nullptr) {
    in_table_layout_ = statement_.new_slot(table.layout(), &TTSOpsVirtual);
  }
  const pg::UseMemory use(statement_.state()->es_query_cxt);
  pg::call([&]() noexcept {
    pg::compat::init_row_recheck(&recheck_, statement_.state());
    if (command != CMD_DELETE) {
      ExecOpenIndices(statement_.relation(), false);
    }
  });
}

LeafWriter::~LeafWriter() {
  pg::release([&]() noexcept { EvalPlanQualEnd(&recheck_); });
}

TupleTableSlot* LeafWriter::load(TupleTableSlot* row) noexcept {
  ResetPerTupleExprContext(statement_.state());
  if (leaf_.to_leaf != nullptr) {
    execute_attr_map_slot(leaf_.to_leaf, row, slot_);
  } else {
    rows::store_in_slot({row->tts_values, row->tts_isnull}, slot_);
  }
  slot_->tts_tableOid = RelationGetRelid(leaf_.relation);
  return slot_;
}

void LeafWriter::compute_generated() noexcept {
  const TupleConstr* const constraints = RelationGetDescr(leaf_.relation)->constr;
  if (constraints != nullptr && constraints->has_generated_stored) {
    ExecComputeStoredGenerated(statement_.relation(), statement_.state(), slot_, CMD_INSERT);
  }
}

rows::Row LeafWriter::written() {
  const TupleTableSlot* const row =
      leaf_.from_leaf == nullptr ? slot_ : pg::call(execute_attr_map_slot, leaf_.from_leaf, slot_, in_table_layout_);
  return {row->tts_values, row->tts_isnull};
}

std::optional<rows::Row> LeafWriter::insert(TupleTableSlot* row) {
  ResultRelInfo* const relation = statement_.relation();
  if (relation->ri_TrigDesc != nullptr) {
    pg::call([&]() noexcept { pg::compat::insert_row(relation, statement_.checked(), statement_.state(), load(row)); });
    return ItemPointerIsValid(&slot_->tts_tid) ? std::optional(written()) : std::nullopt;
  }
  if (waiting_ == rows_per_batch) {
    flush();
  }
  if (waiting_ == batch_.size()) {
    batch_.push_back(statement_.new_slot(RelationGetDescr(leaf_.relation), &TTSOpsHeapTuple));
  }
  waiting_bytes_ += pg::call([&]() noexcept {
    load(row);
    compute_generated();
    if (RelationGetDescr(leaf_.relation)->constr != nullptr) {
      ExecConstraints(statement_.checked(), slot_, statement_.state());
    }
    // Routing has checked the partition's bounds.
    return ExecFetchSlotHeapTuple(ExecCopySlot(batch_[waiting_], slot_), false, nullptr)->t_len;
  });
  ++waiting_;
  return written();
}

void LeafWriter::leave_entries_to(LateLeaf& late) {
  const ResultRelInfo* const relation = statement_.relation();
  Assert(relation->ri_TrigDesc == nullptr && waiting_ == 0);
  late_ = &late;
  makes_entries_ = false;
  for (int i = 0; i < relation->ri_NumIndices; ++i) {
    if (std::ranges::count(late.indexes, relation->ri_IndexRelationDescs[i]) > 0) {
      relation->ri_IndexRelationInfo[i]->ii_ReadyForInserts = false;
    } else {
      makes_entries_ = true;
    }
  }
}

void LeafWriter::flush() {
  if (waiting_ == 0) {
    return;
  }
  pg::call([&]() noexcept {
    EState* const state = statement_.state();
    MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(state));
    table_multi_insert(leaf_.relation, batch_.data(), static_cast<int>(waiting_), state->es_output_cid, 0, nullptr);
    pg::wake_wal_writer();
    MemoryContextSwitchTo(previous);
    for (TupleTableSlot* row : std::span(batch_).first(waiting_)) {
      CHECK_FOR_INTERRUPTS();
      if (makes_entries_) {
        pg::compat::insert_index_entries(statement_.relation(), row, state);
      }
    }
  });
  for (TupleTableSlot* row : std::span(batch_).first(waiting_)) {
    if (late_ != nullptr) {
      late_->note(row->tts_tid);
    }
    ExecClearTuple(row);
  }
  waiting_ = 0;
  waiting_bytes_ = 0;
}

std::optional<rows::Row> LeafWriter::update(ItemPointerData tid, TupleTableSlot* row) {
  other_->tts_tid = tid;
  pg::change_row(leaf_.relation, [&]() noexcept {
    pg::compat::update_row(statement_.relation(), statement_.checked(), statement_.state(), &recheck_, other_,
                           load(row));
  });
  return ItemPointerIsValid(&slot_->tts_tid) ? std::optional(written()) : std::nullopt;
}

void LeafWriter::remove(ItemPointerData tid) {
  other_->tts_tid = tid;
  pg::change_row(leaf_.relation, [&]() noexcept {
    ResetPerTupleExprContext(statement_.state());
    ExecSimpleRelationDelete(statement_.relation(), statement_.state(), &recheck_, other_);
  });
}

bool LeafWriter::accepts(TupleTableSlot* row) {
  return !leaf_.relation->rd_rel->relispartition || pg::call([&]() noexcept {
    return ExecPartitionCheck(statement_.relation(), load(row), statement_.state(), false);
  });
}

void LeafWriter::open_constraints() {
  if (std::exchange(constraints_are_open_, true)) {
    return;
  }
  const ResultRelInfo* const relation = statement_.relation();
  const pg::UseMemory use(statement_.state()->es_query_cxt);
  pg::call([&]() noexcept {
    for (int i = 0; i < relation->ri_NumIndices; ++i) {
      Relation index = relation->ri_IndexRelationDescs[i];
      IndexInfo* const info = relation->ri_IndexRelationInfo[i];
      if (!info->ii_ReadyForInserts || !(info->ii_Unique || info->ii_ExclusionOps != nullptr)) {
        continue;
      }
      if (info->ii_ExclusionOps == nullptr) {
        BuildSpeculativeIndexInfo(index, info);
      }
      if (index->rd_index->indimmediate) {
        constraint_indexes_ = lappend_oid(constraint_indexes_, RelationGetRelid(index));
      } else {
        deferrable_indexes_ = lappend_int(deferrable_indexes_, i);
      }
      for (const AttrNumber attribute : std::span(info->ii_IndexAttrNumbers, info->ii_NumIndexKeyAttrs)) {
        constrained_attributes_ =
            attribute == 0 ? constrained_attributes_ : bms_add_member(constrained_attributes_, member_for(attribute));
      }
      pull_varattnos(reinterpret_cast<Node*>(info->ii_Expressions), 1, &constrained_attributes_);
      pull_varattnos(reinterpret_cast<Node*>(info->ii_Predicate), 1, &constrained_attributes_);
    }
  });
  // A generated column, or the whole row, changes along with others.
  every_column_is_constrained_ = bms_is_member(member_for(0), constrained_attributes_);
  for (int position = 0; position < RelationGetNumberOfAttributes(leaf_.relation); ++position) {
    every_column_is_constrained_ = every_column_is_constrained_ ||
                                   (TupleDescAttr(RelationGetDescr(leaf_.relation), position)->attgenerated != '\0' &&
                                    bms_is_member(member_for(position + 1), constrained_attributes_));
  }
}

std::optional<ItemPointerData> LeafWriter::find_conflict(TupleTableSlot* row) {
  open_constraints();
  flush();
  if (constraint_indexes_ == NIL && deferrable_indexes_ == NIL) {
    return std::nullopt;
  }
  std::optional<ItemPointerData> conflict;
  pg::call([&]() noexcept {
    load(row);
    compute_generated();
    if (ItemPointerData found{};
        constraint_indexes_ != NIL &&
        !pg::compat::passes_indexes(statement_.relation(), slot_, statement_.state(), constraint_indexes_, &found)) {
      conflict = found;
    }
    for (int i = 0; !conflict && i < list_length(deferrable_indexes_); ++i) {
      conflict = find_deferred_conflict(statement_.relation(), list_nth_int(deferrable_indexes_, i), slot_,
                                        statement_.state());
    }
  });
  return conflict;
}

bool LeafWriter::is_constrained(std::span<const int> positions) {
  open_constraints();
  return every_column_is_constrained_ || std::ranges::any_of(positions, [&](int position) {
           const int attribute = leaf_.from_leaf == nullptr ? position + 1 : leaf_.from_leaf->attnums[position];
           return bms_is_member(member_for(attribute), constrained_attributes_);
         });
}

}  // namespace lu::write
