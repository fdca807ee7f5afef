#include "load/matching.hpp"

#include "write/diff.hpp"
#include "write/table_writer.hpp"

namespace lu::load {
namespace {

std::map<uint16, std::vector<uint32>> entries_by_leaf(write::Target& chunk, Snapshot snapshot) {
  write::TableWriter router(chunk.local, CMD_INSERT, write::Triggers::none, snapshot);
  rows::MergedRow merged(chunk.staged.width());
  std::map<uint16, std::vector<uint32>> entries;
  for (uint32 entry = 0; entry < chunk.staged.size(); ++entry) {
    chunk.staged.merge(entry, merged);
    entries[router.route(router.slot_of(merged.row()))].push_back(entry);
  }
  return entries;
}

}  // namespace

// A unique key of a partitioned table holds all its partition columns, so a local row with the same key lies where the
// source's row would go.
void match_chunk(write::Target& chunk, Snapshot snapshot) {
  if (!chunk.table().partitioned) {
    write::match_by_key(chunk, snapshot);
    return;
  }
  rows::StagedTable& staged = chunk.staged;
  TableDef one_leaf = chunk.table();
  for (const auto& routed : entries_by_leaf(chunk, snapshot)) {
    rows::KeySet keys(staged.key_columns());
    for (const uint32 entry : routed.second) {
      keys.insert(staged.keys()[entry]);
    }
    one_leaf.leaves = {chunk.table().leaves[routed.first]};
    const write::LocalTable local(one_leaf);
    write::RowReader(local, snapshot).scan(staged.key_columns(), keys, [&](rows::Place place, rows::Row, uint32 key) {
      staged[routed.second[key]].place = {place.tid, routed.first};
    });
  }
}

bool PlaceSet::insert(rows::Place place) {
  constexpr unsigned rows_per_word = 64;
  const BlockNumber block = ItemPointerGetBlockNumber(&place.tid);
  const OffsetNumber row = ItemPointerGetOffsetNumber(&place.tid);
  ItemPointerSet(&place.tid, block - block % blocks_per_page, row - row % rows_per_word);
  uint64& word = pages_[place.number()].at(block % blocks_per_page);
  const uint64 bit = uint64{1} << row % rows_per_word;
  return (std::exchange(word, word | bit) & bit) == 0;
}

}  // namespace lu::load
