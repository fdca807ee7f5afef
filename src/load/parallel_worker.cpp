// A parallel worker's side of a load: it reads slices and writes their pages, and builds indexes.
//
// It changes nothing but files that the caller's transaction has made. Whatever else belongs to a row, from its TOAST
// values to the note of its key, goes to the caller.
#include "load/load.hpp"

#include "load/frozen_pages.hpp"
#include "load/parallel_messages.hpp"
#include "load/tuple_maker.hpp"
#include "pool/parallel_workers.hpp"
#include "transform/row_expression.hpp"
#include "write/key_checks.hpp"

namespace lu::load {
namespace {

constexpr size_t max_unsent_bytes = size_t{64} << 10U;

std::vector<transform::ColumnMap::Item> items_of(const SliceWork& work) {
  std::vector<transform::ColumnMap::Item> items;
  for (const SentItem& sent : work.items) {
    items.push_back(sent.item);
    items.back().column = &work.table.columns.at(sent.column);
    items.back().mask = sent.mask ? std::make_shared<const transform::ColumnMasks>(*sent.mask) : nullptr;
  }
  return items;
}

// The caller holds stronger locks, and those of one group do not conflict.
const TableDef& locked(const TableDef* table) {
  pg::call(LockRelationOid, table->oid, RowExclusiveLock);
  for (const Oid leaf : table->leaves) {
    pg::call(LockRelationOid, leaf, RowExclusiveLock);
  }
  return *table;
}

class SliceWriter final : public source::RowSink, NonCopyable {
 public:
  SliceWriter(const SliceWork& work, pool::Channel& channel)
      : work_(work),
        channel_(channel),
        local_(locked(&work.table)),
        map_(work.table, items_of(work)),
        mapper_(map_),
        defaults_(work.table, local_.relation(), {}),
        completed_(local_.layout()->natts),
        maker_(local_, GetActiveSnapshot()),
        pages_(local_, work.leaf_bytes),
        sequences_(local_),
        loaded_keys_(local_, [&](Oid, std::span<const write::LoadedRanges> notes) {
          channel_.send(pool::message_of(Answer::loaded_keys, std::vector(notes.begin(), notes.end())));
        }) {
    completed_.given = map_.positions;
    write::Tolerated tolerated;
    tolerated.add(work.table, work.table);
    local_.tolerate(tolerated);
    for (const int position : work.watched_integers) {
      integers_.columns.try_emplace(position, free_pages_);
    }
    result_.rows.resize(work.table.leaves.size());
  }

  [[nodiscard]] bool has_rows() const { return has_rows_; }

  void receive(size_t /*statement*/, rows::Fields fields) override {
    has_rows_ = true;
    const pg::UseMemory use(row_memory_);
    const rows::MappedRow row = mapper_.map(fields);
    const pg::ErrorContext context(work_.read.statement.context);
    completed_.assign(row);
    defaults_.complete(completed_);
    store(maker_.make(completed_.row(), row_memory_.get()));
    integers_.note(completed_.row());
    sequences_.note_written(completed_.row());
    loaded_keys_.add(row);
    if (++unsent_rows_ == work_.read.bulk.chunk_rows || unsent_bytes_ >= max_unsent_bytes) {
      send_rows();
    }
    row_memory_.reset();
  }

  SliceResult finish() {
    const pg::ErrorContext context(work_.read.statement.context);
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
  bool has_rows_ = false;
  size_t unsent_rows_ = 0;
  std::vector<SentTuple> unsent_;
  size_t unsent_bytes_ = 0;
};

std::string write_slice(const SliceWork& work, pool::OpenSource& source, pool::Channel& channel) {
  pg::call(pgstat_report_activity, STATE_RUNNING, work.read.statement.context.c_str());
  SliceWriter writer(work, channel);
  try {
    source.join(work.read).read(std::array{&work.read.statement}, writer);
  } catch (const Error& error) {
    if (source.handover_after(error, writer.has_rows()) == source::Handover::none) {
      throw;
    }
    source.snapshot.reset();
    return pool::message_of(Answer::handed_back);
  }
  return pool::message_of(Answer::slice_done, writer.finish());
}

std::string write_index(const IndexWork& work) {
  pg::call(pgstat_report_activity, STATE_RUNNING, cat("building index ", pg::call(get_rel_name, work.index)).c_str());
  const pg::ErrorContext context(work.context);
  return pool::message_of(Answer::index_done, write::build_index(work.index, work.memory_kilobytes));
}

void work_until_closed(pool::Channel& channel) {
  pool::OpenSource source;
  while (!channel.is_closed()) {
    if (std::optional<std::string_view> request = channel.try_receive()) {
      const pg::ScratchMemory memory;
      channel.send(pool::take<Work>(*request) == Work::slice
                       ? write_slice(pool::take<SliceWork>(*request), source, channel)
                       : write_index(pool::take<IndexWork>(*request)));
      // The caller's locks protect the tables. Ours would only fill the lock table.
      pg::call(LockReleaseCurrentOwner, nullptr, 0);
      pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
    } else if (!channel.is_closed()) {
      pg::wait_for_latch(-1);
    }
  }
}

}  // namespace

void serve_load(shm_toc* contents) {
  pool::Channel* const channel = pool::attach_to_caller(contents);
  if (channel == nullptr) {
    return;
  }
  try {
    work_until_closed(*channel);
  } catch (const Error& error) {
    // The server's way would lose whether another try may help. Only an abort may follow, so the caller ends us.
    channel->send(pool::message_of(Answer::failed, error));
    while (true) {
      pg::wait_for_latch(-1);
    }
  }
}

}  // namespace lu::load
