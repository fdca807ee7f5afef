// Fills whole pages with frozen tuples and adds them to a table, which several processes may do at once.
//
// A parallel worker may not call heap_insert. So a page is put together in private memory, and then goes the way of
// any other: into a new shared buffer, with a WAL record. Checkpoints, checksums, backups and the sync that ends a
// transaction under wal_level = minimal therefore need nothing from us.
//
// The table's file must be one that a rollback discards, and its changes must not be decoded. Nobody may call
// heap_insert on it meanwhile: that takes no extension lock on a table that its own transaction has created.
#pragma once

#include "write/local_table.hpp"

namespace lu::load {

// It lives in the memory context that is current when it is made.
class FrozenPages : NonCopyable {
 public:
  // `leaf_bytes` is how large each leaf is expected to become.
  FrozenPages(const write::LocalTable& table, int64 leaf_bytes);

  // Whether heap_insert would call the toaster.
  static bool is_large(const HeapTupleData* tuple) {
    return tuple->t_len > TOAST_TUPLE_THRESHOLD || HeapTupleHasExternal(tuple);
  }
  // The server's toaster, in two halves. The results live in the current memory context.
  // Any process can compress.
  [[nodiscard]] HeapTuple compressed(uint16 leaf, HeapTuple tuple) const;
  [[nodiscard]] bool needs_toast(uint16 leaf, const HeapTupleData* compressed) const;
  // Only the caller can move values out of line.
  HeapTuple toasted(uint16 leaf, HeapTuple compressed);

  void add(uint16 leaf, const HeapTupleData* tuple);
  // Writes the pages that are left, full or not.
  void flush();

 private:
  struct Leaf {
    std::unique_ptr<PGAlignedBlock> page;
    size_t reserved_bytes = 0;                // by the fillfactor
    TupleDesc without_compression = nullptr;  // its layout, once a tuple was toasted
  };

  struct FullPage {
    uint16 leaf;
    PGAlignedBlock page;
  };

  [[nodiscard]] Relation relation(uint16 leaf) const { return table_.leaves()[leaf].relation; }
  void queue(uint16 leaf);
  void write_queue();

  const write::LocalTable& table_;
  MemoryContext memory_ = CurrentMemoryContext;
  BufferAccessStrategy ring_;  // may be null
  TransactionId writer_;
  CommandId command_;
  std::vector<Leaf> leaves_;
  std::vector<FullPage> queue_;
};

}  // namespace lu::load
