
#include "load/matching.hpp"
#include "load/row_log.hpp"
#include "load/sink.hpp"
#include "write/diff.hpp"
#include "write/table_writer.hpp"

namespace lu::load {
namespace {

using rows::Place;
using rows::Row;

// Several tables may be merged at once.
constexpr int spool_kilobytes = 4096;
constexpr size_t chunk_bytes = size_t{4} << 20U;

int64 tag_of(Place place) { return static_cast<int64>(place.number()); }

Place place_of(int64 tag) {
  const auto number = static_cast<uint64>(tag);
  Place place;
  place.leaf = number >> 48U;
  ItemPointerSet(&place.tid, static_cast<BlockNumber>(number >> 16U), static_cast<OffsetNumber>(number));
  return place;
}

bool is_clash(const pg::CaughtError& error) {
  return error.sqlstate() == sqlstate::unique_violation || error.sqlstate() == sqlstate::exclusion_violation;
}

// Rows are compared in chunks as they arrive, as a sync compares them, and only the differences are put aside. They are
// written at the end, because two rows that swap a unique value may be in different chunks.
class MergeSink : public Sink {
 public:
  explicit MergeSink(OpenTable& table)
      : table_(table),
        layout_(table.local.layout()),
        key_reader_(table.step.key),
        merged_(layout_->natts),
        updates_(layout_, spool_kilobytes),
        inserts_(layout_, spool_kilobytes),
        keyless_(layout_, spool_kilobytes) {
    supplier_.label = cat("the source of table ", table.local.table().label);
    supplier_.positions = table.step.positions();
  }

  void add(const rows::MappedRow& row) override {
    if (!has_key(row)) {
      keyless_.add(keyless_tag(row, true), row);
      return;
    }
    if (!chunk_) {
      const pg::UseMemory use(chunk_memory_);
      chunk_.emplace(table_.local.table(), table_.step.key, std::span(&supplier_, 1), store_.emplace(chunk_bytes));
    }
    if (chunk_->staged.keys().find(key_reader_.read(row)) != rows::absent) {
      throw repeated_key(row);
    }
    chunk_->staged.add_fetched(0, 0, row);
    if (chunk_->staged.size() >= table_.plan.request.chunk_rows) {
      compare_chunk();
    }
  }

  void finish() override {
    compare_chunk();
    compare_keyless_rows();
    try {
      pg::subtransaction([&] { return write_differences(false); });
    } catch (const pg::CaughtError& error) {
      if (!is_clash(error) || updates_.empty()) {
        throw;
      }
      pg::subtransaction([&] { return write_differences(true); });
    }
  }

 private:
  bool has_key(Row row) { return !table_.step.key.empty() && key_reader_.read(row) != nullptr; }

  // Equal rows come together, the local ones first.
  int64 keyless_tag(Row row, bool is_from_source) const {
    return int64{write::hash_values(layout_, table_.step.positions(), row)} * 2 + static_cast<int>(is_from_source);
  }

  void compare_chunk() {
    if (!chunk_) {
      return;
    }
    {
      const pg::UseMemory use(chunk_memory_);
      match_chunk(*chunk_, table_.snapshot.get());
      refuse_repeated_matches();
      const write::Changes changes = write::diff(*chunk_, table_.snapshot.get(), rows::StagedTable::every_order);
      for (const uint32 entry : changes.updates) {
        chunk_->staged.merge(entry, merged_);
        updates_.add(tag_of(chunk_->staged[entry].place), merged_.row());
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
        throw repeated_key(write::RowReader(table_.local, table_.snapshot.get()).read(place));
      }
    }
  }

  // As a multiset: a row is inserted as many times as the source has it more often.
  void compare_keyless_rows() {
    if (keyless_.empty()) {
      return;
    }
    write::RowReader(table_.local, table_.snapshot.get()).scan_all([&](Place, Row row, uint32) {
      if (!has_key(row)) {
        keyless_.add(keyless_tag(row, false), row);
      }
    });
    std::vector<std::pair<HeapTuple, int64>> unmatched;  // the distinct local rows with one hash, and their numbers
    int64 hash = -1;
    keyless_.for_each([&](int64 tag, Row row) {
      if (std::exchange(hash, tag / 2) != tag / 2) {
        unmatched.clear();
        chunk_memory_.reset();
      }
      const auto twin = std::ranges::find_if(unmatched, [&](const auto& local) {
        heap_deform_tuple(local.first, layout_, merged_.values.data(), merged_.nulls.get());
        return local.second > 0 && write::same_values(layout_, table_.step.positions(), row, merged_.row());
      });
      const bool is_local = tag % 2 == 0;
      if (twin != unmatched.end()) {
        twin->second += is_local ? 1 : -1;
      } else if (is_local) {
        const pg::UseMemory use(chunk_memory_);
        unmatched.emplace_back(
            pg::call(heap_form_tuple, layout_, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)), 1);
      } else {
        inserts_.add(row);
      }
    });
  }

  // Nearly every merge meets no unique value in its way. A careful one deletes the rows whose unique values change, and
  // then inserts them again.
  pg::Outcome write_differences(bool careful) {
    const pg::Memory memory(CurTransactionContext);
    const pg::UseMemory use(memory);
    Spool moved(layout_, spool_kilobytes);
    write::begin_after_triggers();
    if (!updates_.empty()) {
      update_rows(careful, moved);
    }
    if (!moved.empty()) {
      delete_rows(moved);
    }
    if (!moved.empty() || !inserts_.empty()) {
      insert_rows(moved);
    }
    write::fire_after_triggers();
    return pg::Outcome::keep;
  }

  void update_rows(bool careful, Spool& moved) {
    write::TableWriter writer(table_.local, CMD_UPDATE, write::Triggers::replica, table_.snapshot.get());
    write::RowReader reader(table_.local, table_.snapshot.get());
    std::vector<int> changed;
    updates_.for_each([&](int64 tag, Row fetched) {
      const Place place = place_of(tag);
      const Row old = reader.read(place);
      std::copy_n(fetched.values, layout_->natts, merged_.values.begin());
      std::copy_n(fetched.nulls, layout_->natts, merged_.nulls.get());
      merged_.given = table_.step.positions();
      write::merge_with_local(layout_, old, merged_, changed);
      write::LeafWriter& leaf = writer.leaf(place.leaf);
      TupleTableSlot* const row = writer.slot_of(merged_.row());
      if (careful && leaf.is_constrained(changed)) {
        moved.add(tag, merged_.row());
      } else if (const std::optional<Row> written = leaf.update(place.tid, row)) {
        table_.note_written(place.leaf, *written, &old);
        table_.note_removed(place.leaf, old, &*written);
      }
    });
    writer.finish();
  }

  void delete_rows(Spool& moved) {
    write::TableWriter writer(table_.local, CMD_DELETE, write::Triggers::replica, table_.snapshot.get());
    write::RowReader reader(table_.local, table_.snapshot.get());
    moved.for_each([&](int64 tag, Row) {
      const Place place = place_of(tag);
      table_.note_removed(place.leaf, reader.read(place));
      writer.leaf(place.leaf).remove(place.tid);
    });
    writer.finish();
  }

  void insert_rows(Spool& moved) {
    write::TableWriter writer(table_.local, CMD_INSERT, write::Triggers::replica, table_.snapshot.get());
    const auto insert = [&](Row row) {
      TupleTableSlot* const slot = writer.slot_of(row);
      const uint16 leaf = writer.route(slot);
      if (const std::optional<Row> written = writer.insert(leaf, slot)) {
        table_.note_written(leaf, *written);
      }
    };
    moved.for_each([&](int64, Row row) { insert(row); });
    inserts_.for_each([&](Row row) { insert(table_.complete(row)); });
    writer.finish();
  }

  Error repeated_key(Row row) {
    return Error(sqlstate::cardinality_violation, cat(supplier_.label, " returned several rows with the same key"))
        .with_detail(cat("Key ", rows::describe_key(table_.step.key, key_reader_.read(row)), " is repeated."))
        .with_hint("Remove the duplicate on the source.");
  }

  OpenTable& table_;
  TupleDesc layout_;
  rows::Supplier supplier_;
  rows::KeyReader key_reader_;
  rows::MergedRow merged_;
  pg::Memory chunk_memory_;
  std::optional<rows::RowStore> store_;
  std::optional<write::Target> chunk_;
  PlaceSet matched_;
  Spool updates_;  // by the place of the local row
  RowLog inserts_;
  Spool keyless_;
};

}  // namespace

std::unique_ptr<Sink> merge_sink(OpenTable& table) { return std::make_unique<MergeSink>(table); }

}  // namespace lu::load
