// Finds conflicts under a deferrable unique or exclusion constraint, which the executor's own search refuses.
#include "write/table_writer.hpp"

namespace lu::write {
namespace {

struct IndexedValues {
  IndexedValues(IndexInfo* info, TupleTableSlot* row, EState* state) {
    GetPerTupleExprContext(state)->ecxt_scantuple = row;
    FormIndexDatum(info, row, state, values.data(), nulls.data());
  }

  std::array<Datum, INDEX_MAX_KEYS> values{};
  std::array<bool, INDEX_MAX_KEYS> nulls{};
};

using IndexConditions = std::array<ScanKeyData, INDEX_MAX_KEYS>;

// False if a NULL keeps the row from conflicting with any.
bool set_conditions(Relation index, const IndexInfo* info, const IndexedValues& own, IndexConditions& conditions) {
  const bool excludes = info->ii_ExclusionOps != nullptr;
  for (int i = 0; i < info->ii_NumIndexKeyAttrs; ++i) {
    if (own.nulls[i] && !info->ii_NullsNotDistinct) {
      return false;
    }
    ScanKeyEntryInitialize(&conditions[i], own.nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0, static_cast<AttrNumber>(i + 1),
                           (excludes ? info->ii_ExclusionStrats : info->ii_UniqueStrats)[i], InvalidOid,
                           index->rd_indcollation[i], (excludes ? info->ii_ExclusionProcs : info->ii_UniqueProcs)[i],
                           own.values[i]);
  }
  return true;
}

// For what a lossy index returns, which is an exclusion constraint's.
bool really_conflicts(Relation index, const IndexInfo* info, const IndexedValues& other, const IndexedValues& own) {
  for (int i = 0; i < info->ii_NumIndexKeyAttrs; ++i) {
    if (other.nulls[i] || !DatumGetBool(OidFunctionCall2Coll(info->ii_ExclusionProcs[i], index->rd_indcollation[i],
                                                             other.values[i], own.values[i]))) {
      return false;
    }
  }
  return true;
}

bool is_in_index(IndexInfo* info, TupleTableSlot* row, EState* state) {
  if (info->ii_PredicateState == nullptr) {
    info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, state);
  }
  GetPerTupleExprContext(state)->ecxt_scantuple = row;
  return ExecQual(info->ii_PredicateState, GetPerTupleExprContext(state));
}

}  // namespace

std::optional<ItemPointerData> find_deferred_conflict(ResultRelInfo* table, int index, TupleTableSlot* row,
                                                      EState* state) noexcept {
  Relation relation = table->ri_IndexRelationDescs[index];
  IndexInfo* const info = table->ri_IndexRelationInfo[index];
  if (!is_in_index(info, row, state)) {
    return std::nullopt;
  }
  const IndexedValues own(info, row, state);
  IndexConditions conditions{};
  if (!set_conditions(relation, info, own, conditions)) {
    return std::nullopt;
  }
  TupleTableSlot* const other = table_slot_create(table->ri_RelationDesc, nullptr);
  IndexScanDesc scan =
      pg::compat::begin_index_scan(table->ri_RelationDesc, relation, SnapshotSelf, info->ii_NumIndexKeyAttrs);
  index_rescan(scan, conditions.data(), info->ii_NumIndexKeyAttrs, nullptr, 0);
  std::optional<ItemPointerData> conflict;
  while (!conflict && index_getnext_slot(scan, ForwardScanDirection, other)) {
    if (!scan->xs_recheck || really_conflicts(relation, info, IndexedValues(info, other, state), own)) {
      conflict = other->tts_tid;
    }
  }
  index_endscan(scan);
  ExecDropSingleTupleTableSlot(other);
  return conflict;
}

}  // namespace lu::write
