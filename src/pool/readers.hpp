// Runs the reads of one call, in the caller or in workers, from one snapshot of each source.
//
// Which process runs a read never changes its rows: a worker gets one only if it can share the caller's snapshot, and
// hands it back if anything fails before the first row.
#pragma once

#include "source/source.hpp"
#include "transform/tuple_former.hpp"

namespace lu::pool {

enum class Reader : std::uint8_t {
  any,
  caller,
  worker,  // if there is one to be had, even for a single read
};

// How a statement with very many rows is read.
struct Bulk {
  size_t chunk_rows = SIZE_MAX;    // a worker hands on at most so many at a time
  size_t read_ahead_bytes = 0;     // what a worker holds back, rather than wait for a busy caller
  transform::TupleForm form = {};  // unless it is empty, a worker makes heap tuples of the rows
};

struct Read {
  size_t source = 0;  // from Readers::add_source
  source::Statement statement;
  Reader reader = Reader::any;
  Bulk bulk = {};
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  // Rows of reads that run at the same time may alternate. The fields are valid until it returns.
  virtual void receive(size_t read, rows::Fields row) = 0;
  // Instead of receive(), for a row that a worker has formed. The bytes are not aligned.
  virtual void receive_tuple(size_t /*read*/, std::string_view /*tuple*/) {}
  // All rows of the read have been received.
  virtual void end_read(size_t /*read*/) {}
  // Does a short piece of other work while no row is ready. Returns false when there is none left.
  virtual bool use_idle_time() { return false; }
};

struct Assignment;

// A source as one process reads it. It must not move once it is opened, because the snapshot points to `access`.
struct OpenSource {
  source::Snapshot& opened() { return *(snapshot == nullptr ? snapshot = source->open(access, shared) : snapshot); }
  // In a worker: opens the caller's snapshot, unless it is open already.
  source::Snapshot& join(const Assignment& assignment);
  // Another process can start a read again only if none of its rows has been passed on.
  [[nodiscard]] source::Handover handover_after(const Error& error, bool has_rows) const {
    return has_rows              ? source::Handover::none
           : snapshot == nullptr ? source::Handover::to_caller
                                 : snapshot->handover_after(error);
  }

  std::shared_ptr<const source::Source> source;
  source::Access access;
  std::string shared;  // once the snapshot has been shared, or if it is another's
  std::unique_ptr<source::Snapshot> snapshot = nullptr;
  bool refuses_workers = false;
};

class WorkerGroup;

class Readers : NonCopyable {
 public:
  // Up to `parallel` reads of one read() run at the same time.
  explicit Readers(int parallel);
  // Without finish(), it gives up the connections and workers that are in the middle of something.
  ~Readers();

  // Nothing is sent until a read needs the source. With a `snapshot`, it reads what its exporter does.
  size_t add_source(std::shared_ptr<const source::Source> source, source::Access access, std::string snapshot = {});

  // Returns only when every row of every read has been received, and the checks of source::Access have passed. Reads
  // start in order. Consecutive ones that the caller runs on a source that pipelines take one round trip together, the
  // start of the transaction included.
  void read(std::span<const Read> reads, Receiver& receiver);

  [[nodiscard]] const source::Source& source(size_t number) const { return *sources_.at(number).source; }

  // For a process that is no fetch worker, and reads in the same snapshot. The source can share that.
  Assignment assignment_for(const Read& read);
  // Throws an error of such a process, without any value that is masked here.
  [[noreturn]] void rethrow(const Error& error) const;

  // Ends the source transactions, without waiting for an answer.
  void finish();

 private:
  bool has_masks_ = transform::any_mask_exists();
  bool has_masked_keys_ = transform::any_masked_key_exists();
  size_t parallel_;
  std::deque<OpenSource> sources_;
  std::unique_ptr<WorkerGroup> workers_;
};

// Runs one statement in a snapshot of its own or in an exported one, and maps its rows. What `visit` allocates is freed
// after each row.
void read_rows(std::shared_ptr<const source::Source> source, source::Access access, source::Statement statement,
               const transform::ColumnMap& map, const std::function<void(rows::Row)>& visit, std::string snapshot = {});

}  // namespace lu::pool
