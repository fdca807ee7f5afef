#include "load/tuple_maker.hpp"

namespace lu::load {

TupleMaker::Leaf::Leaf(const write::LocalTable::Leaf& local, Snapshot snapshot)
    : relation(local.relation),
      statement(local, CMD_INSERT, write::Triggers::none, snapshot),
      converted(statement.new_slot(RelationGetDescr(relation), &TTSOpsVirtual)),
      has_constraints(relation->rd_att->constr != nullptr),
      has_checks(has_constraints && relation->rd_att->constr->num_check > 0),
      has_generated(has_constraints && relation->rd_att->constr->has_generated_stored) {}

void TupleMaker::Leaf::check(TupleTableSlot* row) const noexcept {
  EState* const state = statement.state();
  ResetPerTupleExprContext(state);
  row->tts_tableOid = RelationGetRelid(relation);
  if (has_generated) {
    ExecComputeStoredGenerated(statement.relation(), state, row, CMD_INSERT);
  }
  if (has_constraints) {
    ExecConstraints(statement.checked(), row, state);
  }
}

TupleMaker::TupleMaker(const write::LocalTable& table, Snapshot snapshot)
    : table_(table),
      snapshot_(snapshot),
      router_(table, CMD_INSERT, write::Triggers::none, snapshot),
      leaves_(table.leaves().size()) {}

const TupleMaker::Leaf& TupleMaker::open(uint16 leaf) {
  if (leaves_[leaf] == nullptr) {
    const pg::UseMemory use(memory_);
    leaves_[leaf] = std::make_unique<Leaf>(table_.leaves()[leaf], snapshot_);
  }
  return *leaves_[leaf];
}

TupleMaker::Made TupleMaker::make(rows::Row row, MemoryContext memory) {
  TupleTableSlot* const whole = router_.slot_of(row);
  const uint16 number = router_.route(whole);
  const Leaf& leaf = open(number);
  AttrMap* const to_leaf = table_.leaves()[number].to_leaf;
  return {number, pg::call([&]() noexcept {
            TupleTableSlot* const slot =
                to_leaf == nullptr ? whole : execute_attr_map_slot(to_leaf, whole, leaf.converted);
            leaf.check(slot);
            MemoryContext row_memory = MemoryContextSwitchTo(memory);
            HeapTuple formed = heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
            MemoryContextSwitchTo(row_memory);
            return formed;
          })};
}

void TupleMaker::check(TupleTableSlot* formed, bool has_nulls) {
  if (const Leaf& leaf = open(0); leaf.has_checks || has_nulls) {
    pg::call([&]() noexcept { leaf.check(formed); });
  }
}

}  // namespace lu::load
