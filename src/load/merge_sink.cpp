// Writes the difference between the source's rows and a table that has rows. A merge inserts and updates. A mirror also
// deletes the rows that the source lacks, as far as they match the filters.
//
// The differences are put aside as they are found. They are written at the end, because two rows that swap a unique
// value may arrive far apart, and a row that goes may hold a unique value that a new one needs.
#include "load/load_target.hpp"
#include "load/matcher.hpp"

namespace lu::load {
namespace {

using rows::Place;
using rows::Row;

constexpr int spool_kilobytes = 4096;  // several tables may be merged at once

class MergeSink : public Sink, private Differences {
 public:
  MergeSink(OpenTable& table, const PlaceSet* deletable)
      : table_(table),
        deletable_(deletable),
        layout_(table.local.layout()),
        merged_(layout_->natts),
        deletes_(rows::layout_of({}, 0), spool_kilobytes),
        updates_(layout_, spool_kilobytes),
        inserts_(layout_, spool_kilobytes),
        matcher_(table.local, table.table_plan, table.snapshot.get(), deletable, table.plan.request.chunk_rows, *this) {
    if (notes_every_row_) {
      write::forget_provenance(table.local.table().oid, write::Forget::loads);
    }
  }

  void add(const rows::MappedRow& row) override {
    matcher_.add(row);
    note_read(row);
  }

  bool try_add_tuple(std::string_view tuple) override {
    const std::optional<Row> unchanged = matcher_.try_add_tuple(tuple);
    if (unchanged) {
      note_read(*unchanged);
    }
    return unchanged.has_value();
  }

  void finish() override {
    matcher_.finish();
    if (table_.table_plan.method == Method::mirror) {
      find_deletes();
    }
    const bool differs = !deletes_.empty() || !updates_.empty() || !inserts_.empty();
    if (differs) {
      pg::with_retries({Retry::conflict}, [&](Retry after) { return write_differences(after == Retry::conflict); });
    }
    if (!notes_every_row_) {
      const auto note = [&](int64, Row row, int64) { table_.loaded_keys.add(row); };
      if (table_.table_plan.changed == nullptr) {  // a follow has noted those rows before
        updates_.for_each(note);
      }
      inserts_.for_each(note);
    }
    table_.loaded_keys.finish(notes_every_row_ && differs);
  }

 private:
  void note_read(Row row) {
    if (notes_every_row_) {
      table_.loaded_keys.add(row);
    }
  }

  // Without a filter, the other rows are those that hashes have proven equal.
  void find_deletes() {
    matcher_.for_each_unpaired(notes_every_row_ ? nullptr : deletable_, [&](Place place, Row row, uint32) {
      if (deletable_ == nullptr || deletable_->contains(place)) {
        deletes_.add(static_cast<int64>(place.number()), {});
        ++table_.counts.deleted;
      } else {
        note_read(row);
      }
    });
  }

  void add_missing(Row wanted) override { inserts_.add(wanted); }

  void add_different(Place place, Row wanted) override {
    updates_.add(static_cast<int64>(place.number()), wanted);
    ++table_.counts.updated;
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
    const auto remove = [&](int64 place, Row, int64) { writer.remove(Place::of(place)); };
    table_.counts.inserted = 0;
    write::begin_after_triggers();
    statement(CMD_DELETE, !deletes_.empty(), [&] { deletes_.for_each(remove); });
    statement(CMD_UPDATE, !updates_.empty(), [&] {
      updates_.for_each([&](int64 place, Row wanted, int64) {
        merged_.assign(wanted);
        merged_.given = table_.table_plan.positions();
        if (!writer.update(Place::of(place), merged_, careful)) {
          moved.add(place, merged_.row());
        }
      });
    });
    statement(CMD_DELETE, !moved.empty(), [&] { moved.for_each(remove); });
    statement(CMD_INSERT, !moved.empty() || !inserts_.empty(), [&] {
      moved.for_each([&](int64, Row row, int64) { writer.insert(row); });
      inserts_.for_each([&](int64, Row row, int64) { table_.insert(writer, row); });
    });
    write::fire_after_triggers();
    return pg::Outcome::keep;
  }

  OpenTable& table_;
  const PlaceSet* deletable_;
  // A load of part of a table must keep the notes of the other rows. Noting only what it writes bounds their growth.
  bool notes_every_row_ = table_.table_plan.takes_all_rows();
  TupleDesc layout_;
  rows::MergedRow merged_;
  rows::Spool deletes_;  // by the place of the local row
  rows::Spool updates_;  // likewise
  rows::Spool inserts_;
  RowMatcher matcher_;
};

}  // namespace

std::unique_ptr<Sink> merge_sink(OpenTable& table, const PlaceSet* deletable) {
  return std::make_unique<MergeSink>(table, deletable);
}

}  // namespace lu::load
