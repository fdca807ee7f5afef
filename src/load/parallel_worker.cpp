// A parallel worker's side of a load: it reads slices and writes their pages, and builds indexes.
//
// It changes nothing but files that the caller's transaction has made. Whatever else belongs to a row, from its TOAST
// values to the note of its key, goes to the caller.
#include "load/load.hpp"

#include "load/dispatcher.hpp"
#include "load/frozen_pages.hpp"
#include "load/tuple_maker.hpp"
#include "transform/row_expression.hpp"
#include "write/key_checks.hpp"

namespace lu::load {
namespace {

constexpr size_t max_unsent_bytes = size_t{64} << 10U;

// The caller holds stronger locks, and those of one group do not conflict.
const TableDef& locked(const TableDef* table) {
  pg::call(LockRelationOid, table->oid, RowExclusiveLock);
  for (const Oid leaf : table->leaves) {
    pg::call(LockRelationOid, leaf, RowExclusiveLock);
  }
  return *table;
}

class SliceWriter final : public SliceSink {
 public:
  SliceWriter(const SliceWork& work, pool::Channel& channel)
      : work_(work),
        channel_(channel),
        local_(locked(&work.read.table)),
        map_(work.read.map()),
        mapper_(map_),
        defaults_(work.read.table, local_.relation(), {}),
        completed_(local_.layout()->natts),
        maker_(local_, GetActiveSnapshot()),
        pages_(local_, work.leaf_bytes),
        sequences_(local_),
        loaded_keys_(local_, [&](Oid, std::span<const write::LoadedRanges> notes) {
          channel_.send(pool::message_of(Answer::loaded_keys, std::vector(notes.begin(), notes.end())));
        }) {
    completed_.given = map_.positions;
    write::Tolerated tolerated;
    tolerated.add(work.read.table, work.read.table);
    local_.tolerate(tolerated);
    for (const int position : work.watched_integers) {
      integers_.columns.try_emplace(position, free_pages_);
    }
    result_.rows.resize(work.read.table.leaves.size());
  }

  void add(rows::Fields fields) override {
    const pg::UseMemory use(row_memory_);
    const rows::MappedRow row = mapper_.map(fields);
    const pg::ErrorContext context(work_.read.assignment.statement.context);
    completed_.assign(row);
    defaults_.complete(completed_);
    store(maker_.make(completed_.row(), row_memory_.get()));
    integers_.note(completed_.row());
    sequences_.note_written(completed_.row());
    loaded_keys_.add(row);
    if (++unsent_rows_ == work_.read.assignment.bulk.chunk_rows || unsent_bytes_ >= max_unsent_bytes) {
      send_rows();
    }
    row_memory_.reset();
  }

  SliceResult finish() {
    const pg::ErrorContext context(work_.read.assignment.statement.context);
    pages_.flush();
    send_rows();
    loaded_keys_.finish(false);
    result_.sequences = sequences_.feeds();
    for (const auto& [position, values] : integers_.columns) {
      result_.integers.push_back(values.pack());
    }
    return std::move(result_);
  }

 private:
  // To keep the order, all rows after one that the caller has to store go the same way.
  void store(TupleMaker::Made made) {
    ++result_.rows[made.leaf];
    const bool is_large = FrozenPages::is_large(made.tuple);
    const HeapTupleData* const tuple = is_large ? pages_.compressed(made.leaf, made.tuple) : made.tuple;
    const bool needs_toast = is_large && pages_.needs_toast(made.leaf, tuple);
    if (!needs_toast && (!work_.keeps_order || result_.sent_tuples == 0)) {
      pages_.add(made.leaf, tuple);
      return;
    }
    if (++result_.sent_tuples == 1 && work_.keeps_order) {
      pages_.flush();
    }
    unsent_.push_back({made.leaf, needs_toast, {reinterpret_cast<const char*>(tuple->t_data), tuple->t_len}});
    unsent_bytes_ += tuple->t_len;
  }

  void send_rows() {
    channel_.send(pool::message_of(Answer::rows, std::exchange(unsent_rows_, 0), std::exchange(unsent_, {})));
    unsent_bytes_ = 0;
  }

  const SliceWork& work_;
  pool::Channel& channel_;
  write::LocalTable local_;
  transform::ColumnMap map_;
  transform::RowMapper mapper_;
  transform::RowDefaults defaults_;
  rows::MergedRow completed_;
  TupleMaker maker_;
  FrozenPages pages_;
  write::Sequences sequences_;
  write::LoadedKeys loaded_keys_;
  size_t free_pages_ = write::WatchedIntegers::max_pages;
  write::WatchedIntegers integers_;
  pg::Memory row_memory_;
  SliceResult result_;
  size_t unsent_rows_ = 0;
  std::vector<SentTuple> unsent_;
  size_t unsent_bytes_ = 0;
};

std::string write_slice(const SliceWork& work, pool::OpenSource& source, pool::Channel& channel) {
  SliceWriter writer(work, channel);
  return writer.read(work.read, source) ? pool::message_of(Answer::slice_done, writer.finish())
                                        : pool::message_of(Answer::handed_back);
}

std::string write_index(const IndexWork& work) {
  pg::call(pgstat_report_activity, STATE_RUNNING, cat("building index ", pg::call(get_rel_name, work.index)).c_str());
  const pg::ErrorContext context(work.context);
  return pool::message_of(Answer::index_done, write::build_index(work.index, work.memory_kilobytes));
}

}  // namespace

void serve_load(shm_toc* contents) {
  serve_dispatcher(contents, [](std::string_view request, pool::OpenSource& source, pool::Channel& channel) {
    return pool::take<Work>(request) == Work::slice ? write_slice(pool::take<SliceWork>(request), source, channel)
                                                    : write_index(pool::take<IndexWork>(request));
  });
}

}  // namespace lu::load
