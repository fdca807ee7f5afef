// Merges the source's rows into a table that has rows: it inserts and updates, and leaves rows that the source lacks.
//
// Memory stays bounded however large the table is, apart from one bit for each local row that has been matched.
#include "load/leaf_keys.hpp"
#include "load/load_target.hpp"
#include "transform/changed_masks.hpp"
#include "write/local_target.hpp"

namespace lu::load {
namespace {

using rows::Place;
using rows::Row;

// Several tables may be merged at once.
constexpr int spool_kilobytes = 4096;
constexpr size_t chunk_bytes = size_t{4} << 20U;

// A bit for each place, in words that cover 64 rows of a block.
class PlaceSet {
 public:
  // False if it was there already.
  bool insert(Place place) {
    const Bit bit(place);
    uint64& word = pages_[bit.page].at(bit.word);
    return (std::exchange(word, word | bit.mask) & bit.mask) == 0;
  }

  [[nodiscard]] bool contains(Place place) const {
    const Bit bit(place);
    const auto page = pages_.find(bit.page);
    return page != pages_.end() && (page->second.at(bit.word) & bit.mask) != 0;
  }

 private:
  struct Bit {
    explicit Bit(Place place) {
      constexpr unsigned rows_per_word = 64;
      const BlockNumber block = ItemPointerGetBlockNumber(&place.tid);
      const OffsetNumber row = ItemPointerGetOffsetNumber(&place.tid);
      ItemPointerSet(&place.tid, block - block % blocks_per_page, row - row % rows_per_word);
      page = place.number();
      word = block % blocks_per_page;
      mask = uint64{1} << row % rows_per_word;
    }

    uint64 page;
    size_t word;
    uint64 mask;
  };

  static constexpr size_t blocks_per_page = 128;

  std::unordered_map<uint64, std::array<uint64, blocks_per_page>> pages_;  // by the number of their first place
};

std::map<uint16, std::vector<uint32>> entries_by_leaf(write::TargetTable& chunk, Snapshot snapshot) {
  write::TableWriter router(chunk.local, CMD_INSERT, write::Triggers::none, snapshot);
  rows::MergedRow merged(chunk.staged.width());
  std::map<uint16, std::vector<uint32>> entries;
  for (uint32 entry = 0; entry < chunk.staged.size(); ++entry) {
    chunk.staged.merge(entry, merged);
    entries[router.route(router.slot_of(merged.row()))].push_back(entry);
  }
  return entries;
}

// As TargetTable::match_by_key, but it looks for each key in one partition only.
// A unique key of a partitioned table holds all its partition columns, so a local row with the same key lies where the
// source's row would go.
void match_chunk(write::TargetTable& chunk, Snapshot snapshot) {
  if (!chunk.table().partitioned) {
    chunk.match_by_key(snapshot);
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

// Rows are compared in chunks as they arrive, as a sync compares them, and only the differences are put aside. They are
// written at the end, because two rows that swap a unique value may be in different chunks.
class MergeSink : public Sink {
 public:
  explicit MergeSink(OpenTable& table)
      : table_(table),
        layout_(table.local.layout()),
        key_reader_(table.table_plan.key),
        merged_(layout_->natts),
        updates_(layout_, spool_kilobytes),
        inserts_(layout_, spool_kilobytes),
        keyless_(layout_, table.table_plan.positions()) {
    supplier_.label = cat("the source of table ", table.local.table().label);
    supplier_.positions = table.table_plan.positions();
    if (!table.table_plan.leaf_keys.empty()) {
      by_leaf_key_.emplace(table.local, table.table_plan.leaf_keys, table.snapshot.get());
    }
  }

  void add(const rows::MappedRow& row) override {
    if (!has_key(row)) {
      if (!by_leaf_key_ || !by_leaf_key_->add_wanted(row)) {
        keyless_.add_wanted(row, 0);
      }
      return;
    }
    if (!chunk_) {
      const pg::UseMemory use(chunk_memory_);
      chunk_.emplace(table_.local.table(), table_.table_plan.key, std::span(&supplier_, 1),
                     store_.emplace(chunk_bytes));
    }
    if (chunk_->staged.keys().find(key_reader_.read(row)) != rows::absent) {
      throw repeated_key(table_.table_plan.key, row);
    }
    chunk_->staged.add_fetched(0, 0, row);
    if (chunk_->staged.size() >= table_.plan.request.chunk_rows) {
      compare_chunk();
    }
  }

  void finish() override {
    compare_chunk();
    compare_by_leaf_keys();
    compare_keyless_rows();
    pg::with_retries({Retry::conflict}, [&](Retry after) { return write_differences(after == Retry::conflict); });
  }

 private:
  bool has_key(Row row) { return !table_.table_plan.key.empty() && key_reader_.read(row) != nullptr; }

  void compare_chunk() {
    if (!chunk_) {
      return;
    }
    {
      const pg::UseMemory use(chunk_memory_);
      match_chunk(*chunk_, table_.snapshot.get());
      refuse_repeated_matches();
      write::RowReader present(table_.local, table_.snapshot.get());
      const write::Changes changes = write::diff(chunk_->staged, present);
      for (const uint32 entry : changes.updates) {
        chunk_->staged.merge(entry, merged_);
        updates_.add(static_cast<int64>(chunk_->staged[entry].place.number()), merged_.row());
      }
      for (const uint32 entry : changes.inserts) {
        chunk_->staged.merge(entry, merged_);
        inserts_.add(merged_.row());
      }
    }
    chunk_.reset();
    store_.reset();
    chunk_memory_.reset();
  }

  // A key that is repeated in another chunk matches the same local row twice. If it matches none, the index refuses it.
  void refuse_repeated_matches() {
    for (uint32 entry = 0; entry < chunk_->staged.size(); ++entry) {
      if (const Place place = chunk_->staged[entry].place; place.exists() && !matched_.insert(place)) {
        throw repeated_key(table_.table_plan.key, write::RowReader(table_.local, table_.snapshot.get()).read(place));
      }
    }
  }

  void compare_by_leaf_keys() {
    if (!by_leaf_key_) {
      return;
    }
    write::RowReader(table_.local, table_.snapshot.get()).scan_all([&](Place place, Row row, uint32) {
      by_leaf_key_->add_present(place, row);
    });
    const auto compare = [&](Row wanted, const Row* present, Place place) {
      if (present == nullptr) {
        inserts_.add(wanted);
      } else if (!write::same_values(layout_, supplier_.positions, wanted, *present)) {
        updates_.add(static_cast<int64>(place.number()), wanted);
      }
    };
    by_leaf_key_->for_each_wanted(compare, std::bind_front(&MergeSink::repeated_key, this));
  }

  void add_unmatched_keyless_rows(write::ValueMatcher& matcher) {
    write::RowReader(table_.local, table_.snapshot.get()).scan_all([&](Place place, Row row, uint32) {
      if (!has_key(row) && !(by_leaf_key_ && by_leaf_key_->has_key(place.leaf, row)) && !matched_.contains(place)) {
        matcher.add_present(row, static_cast<int64>(place.number()));
      }
    });
  }

  // As a multiset: a row is inserted as many times as the source has it more often. A row that differs only where a
  // mask has changed is the same row, and is updated.
  void compare_keyless_rows() {
    if (keyless_.empty()) {
      return;
    }
    const TableDef& table = table_.local.table();
    std::vector<int> steady = supplier_.positions;
    for (const std::string& name : transform::changed_masks_of(table.oid)) {
      if (const Column* const column = table.find(name)) {
        std::erase(steady, column->position);
      }
    }
    const bool has_changed_masks = steady != supplier_.positions;
    write::ValueMatcher remasked(layout_, steady);
    add_unmatched_keyless_rows(keyless_);
    keyless_.for_each_wanted([&](Row row, int64, std::optional<int64> present) {
      if (!present) {
        has_changed_masks ? remasked.add_wanted(row, 0) : inserts_.add(row);
      } else if (has_changed_masks) {
        matched_.insert(Place::of(*present));
      }
    });
    if (!remasked.empty()) {
      add_unmatched_keyless_rows(remasked);
      remasked.for_each_wanted([&](Row row, int64, std::optional<int64> present) {
        present ? updates_.add(*present, row) : inserts_.add(row);
      });
    }
  }

  // Nearly every merge meets no unique value in its way. A careful one deletes the rows whose unique values change, and
  // then inserts them again.
  pg::Outcome write_differences(bool careful) {
    const pg::ScratchMemory memory(CurTransactionContext);
    rows::Spool moved(layout_, spool_kilobytes);
    write::ChangeWriter writer = table_.writer(false);
    const auto statement = [&](CmdType command, bool has_rows, const auto& write) {
      if (has_rows) {
        writer.begin(command);
        write();
        writer.end();
      }
    };
    write::begin_after_triggers();
    statement(CMD_UPDATE, !updates_.empty(), [&] {
      updates_.for_each([&](int64 place, Row wanted, int64) {
        merged_.assign(wanted);
        merged_.given = table_.table_plan.positions();
        if (!writer.update(Place::of(place), merged_, careful)) {
          moved.add(place, merged_.row());
        }
      });
    });
    statement(CMD_DELETE, !moved.empty(),
              [&] { moved.for_each([&](int64 place, Row, int64) { writer.remove(Place::of(place)); }); });
    statement(CMD_INSERT, !moved.empty() || !inserts_.empty(), [&] {
      moved.for_each([&](int64, Row row, int64) { writer.insert(row); });
      inserts_.for_each([&](int64, Row row, int64) { writer.insert(table_.complete(row)); });
    });
    write::fire_after_triggers();
    return pg::Outcome::keep;
  }

  [[nodiscard]] Error repeated_key(const Columns& key, Row row) const {
    TableDef only_key;  // whose parts may be NULL
    std::ranges::transform(key, std::back_inserter(only_key.columns), [](const Column* column) { return *column; });
    return Error(sqlstate::cardinality_violation, cat(supplier_.label, " returned several rows with the same key"))
        .with_detail(cat("Key ", rows::describe_row(only_key, row), " is repeated."))
        .with_hint("Remove the duplicate on the source.");
  }

  OpenTable& table_;
  TupleDesc layout_;
  rows::Supplier supplier_;
  rows::KeyReader key_reader_;
  rows::MergedRow merged_;
  pg::Memory chunk_memory_;
  std::optional<rows::RowStore> store_;
  std::optional<write::TargetTable> chunk_;
  PlaceSet matched_;
  rows::Spool updates_;  // by the place of the local row
  rows::Spool inserts_;
  std::optional<LeafKeyMatcher> by_leaf_key_;
  write::ValueMatcher keyless_;
};

}  // namespace

std::unique_ptr<Sink> merge_sink(OpenTable& table) { return std::make_unique<MergeSink>(table); }

}  // namespace lu::load
