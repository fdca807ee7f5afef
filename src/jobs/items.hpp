// A job's items. An item is stored as waiting until the transaction that does its work commits. It shows as running
// while a worker holds its chunk's lock.
#pragma once

#include "jobs/job.hpp"

namespace lu::jobs {

// Writes a job's items, holding only a few thousand at a time. The same item must not be added twice.
class ItemList {
 public:
  ItemList(const Job& job, int chunk_size) : job_(job), chunk_size_(chunk_size) {}

  void add(std::string item);
  // A chunk of its own, which runs when the earlier ones in `follows` are done. They are numbered from 0.
  void add_chunk(const Names& items, std::span<const size_t> follows);
  void finish();

 private:
  void flush();

  Job job_;
  int64 chunk_size_;
  int64 count_ = 0;
  int32 whole_chunks_ = 0;
  Names held_;
};

struct Failure {
  std::string item;
  Error error;
};

// Up to `count` chunks from `first` on that have waiting items and need not wait for others. Workers may have some.
std::vector<int32> runnable_chunks(const Job& job, int32 first, int count);
Names waiting_items(const Job& job, int32 chunk);
Names items_in_state(const Job& job, std::string_view state);
bool has_undone_items(const Job& job);
// The first failed item with its error, or an empty string.
std::string first_failure(const Job& job);

// Those of `items` that are not among the failures are done.
void record_items(const Job& job, int32 chunk, const Names& items, const std::vector<Failure>& failures);
void reset_failed_items(const Job& job);

}  // namespace lu::jobs
