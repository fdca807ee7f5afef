#include "write/table_writer.hpp"

#include "write/late_indexes.hpp"

namespace lu::write {
namespace {

constexpr size_t max_waiting_bytes = 256 * size_t{1024};

}  // namespace

TableWriter::TableWriter(const LocalTable& table, CmdType command, Triggers triggers, Snapshot snapshot, LateLeaf* late)
    : table_(table),
      command_(command),
      triggers_(triggers),
      late_(late),
      statement_(table.relation(), command, triggers, snapshot),
      slot_(statement_.new_slot(table.layout(), &TTSOpsVirtual)),
      leaves_(table.leaves().size()) {
  const auto before = command == CMD_INSERT   ? ExecBSInsertTriggers
                      : command == CMD_UPDATE ? ExecBSUpdateTriggers
                                              : ExecBSDeleteTriggers;
  pg::call(before, statement_.state(), statement_.relation());
}

TableWriter::~TableWriter() {
  if (router_ != nullptr) {
    pg::release([&]() noexcept { ExecCleanupTupleRouting(router_state_, router_); });
  }
}

uint16 TableWriter::route(TupleTableSlot* row) {
  if (!table_.table().partitioned) {
    return 0;
  }
  EState* const state = statement_.state();
  const pg::UseMemory use(state->es_query_cxt);
  const Oid leaf = pg::call([&]() noexcept {
    if (router_ == nullptr) {
      router_state_ = makeNode(ModifyTableState);
      router_state_->ps.state = state;
      router_state_->operation = CMD_INSERT;
      router_state_->resultRelInfo = router_state_->rootResultRelInfo = statement_.relation();
      router_ = ExecSetupPartitionTupleRouting(state, table_.relation());
    }
    ResetPerTupleExprContext(state);
    return RelationGetRelid(
        ExecFindPartition(router_state_, statement_.relation(), router_, row, state)->ri_RelationDesc);
  });
  const std::vector<Oid>& known = table_.table().leaves;
  const auto found = std::ranges::lower_bound(known, leaf);
  if (found == known.end() || *found != leaf) {
    // Another attempt would work from the same list of partitions.
    throw Error(sqlstate::serialization_failure,
                cat("a partition was attached to table ", table_.table().label, " while it was written"))
        .with_hint("Run the transaction again.");
  }
  return found - known.begin();
}

LeafWriter& TableWriter::leaf(uint16 leaf) {
  if (leaves_[leaf] == nullptr) {
    const pg::UseMemory use(statement_.state()->es_query_cxt);
    leaves_[leaf] = std::make_unique<LeafWriter>(table_, table_.leaves()[leaf], command_, triggers_,
                                                 statement_.state()->es_snapshot);
    if (late_ != nullptr) {
      leaves_[leaf]->leave_entries_to(late_[leaf]);
    }
  }
  return *leaves_[leaf];
}

std::optional<rows::Row> TableWriter::insert(uint16 leaf, TupleTableSlot* row) {
  if (waiting_bytes_ > max_waiting_bytes) {
    flush();
  }
  LeafWriter& writer = this->leaf(leaf);
  waiting_bytes_ -= std::min(waiting_bytes_, writer.waiting_bytes());
  const std::optional<rows::Row> written = writer.insert(row);
  waiting_bytes_ += writer.waiting_bytes();
  return written;
}

void TableWriter::flush() {
  for (const std::unique_ptr<LeafWriter>& writer : leaves_) {
    if (writer != nullptr) {
      writer->flush();
    }
  }
  waiting_bytes_ = 0;
}

void TableWriter::finish() {
  flush();
  const auto after = command_ == CMD_INSERT   ? ExecASInsertTriggers
                     : command_ == CMD_UPDATE ? ExecASUpdateTriggers
                                              : ExecASDeleteTriggers;
  pg::call(after, statement_.state(), statement_.relation(), nullptr);
}

}  // namespace lu::write
