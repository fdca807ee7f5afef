// What a load and its parallel workers say to each other. A worker does one task at a time.
//
// What follows a tag is given for local tables. Another target sends its own work and result for a slice.
#pragma once

#include "pool/messages.hpp"
#include "write/index_build.hpp"
#include "write/provenance.hpp"
#include "write/sequences.hpp"

namespace lu::load {

enum class Work : char {
  slice,  // then a SliceWork
  index,  // then an IndexWork
};

enum class Answer : char {
  rows,         // then how many more were read, and a vector of SentTuple
  loaded_keys,  // then a vector of write::LoadedRanges
  remarks,      // then a vector of source::Remark
  // Each task ends in one of these.
  slice_done,   // then a SliceResult
  index_done,   // then a write::IndexSize
  handed_back,  // the worker cannot read the source, and has written no row of the slice
  failed,       // then an Error. An error of the server's reaches the caller in the server's own way.
};

// A ColumnMap::Item without its pointers.
struct SentItem {
  transform::ColumnMap::Item item{};
  size_t column = 0;  // in the table's `columns`
  std::optional<transform::ColumnMasks> mask;
};

// What it takes to read a slice and map its rows, whatever they are written to.
struct SliceRead {
  // It points into this.
  [[nodiscard]] transform::ColumnMap map() const;

  pool::Assignment assignment;
  TableDef table;
  std::vector<SentItem> items;
  bool is_relayed = false;  // the caller reads, and sends messages of packed rows and then an empty one
};

struct SliceWork {
  SliceRead read;                     // its table's unvalidated checks are those that rows may break
  std::vector<int> watched_integers;  // positions
  bool keeps_order = false;
  int64 leaf_bytes = 0;  // as expected
};

struct IndexWork {
  Oid index = InvalidOid;
  int memory_kilobytes = 0;
  std::string context;
};

// One that the caller has to store.
struct SentTuple {
  uint16 leaf = 0;
  bool needs_toast = false;
  std::string bytes;
};

struct SliceResult {
  std::vector<int64> rows;  // by leaf, with those that were sent
  int64 sent_tuples = 0;
  std::vector<write::SequenceFeed> sequences;
  Names integers;  // a packed set for each watched position
};

}  // namespace lu::load

// The members that travel. Transfer looks for these in its own namespace.
namespace lu::pool {

void visit_members(TypeShape& shape, auto& visit) {  // NOLINT(misc-no-recursion): types nest, and never in a cycle
  auto& [kind, type, typmod, name, parts, relation, has_other_binary] = shape;
  visit(kind, type, typmod, name, parts, relation, has_other_binary);
}

void visit_members(UnvalidatedCheck& check, auto& visit) {
  auto& [oid, table, name, definition, not_null_column] = check;
  visit(oid, table, name, definition, not_null_column);
}

// All that it takes to make and check the table's rows.
void visit_members(TableDef& table, auto& visit) {
  visit(table.oid, table.schema, table.name, table.label, table.partitioned, table.width, table.columns, table.keys);
  visit(table.unvalidated_checks, table.leaves);
}

void visit_members(transform::Mask& mask, auto& visit) {
  auto& [table, column, method, value, is_unique, key_name, key, path] = mask;
  visit(table, column, method, value, is_unique, key_name, key, path);
}

void visit_members(load::SentItem& sent, auto& visit) {
  auto& [column, source_position, source_type, shape, as_text, is_amount, converts, is_checked_link, context, mask,
         unvalidated_checks] = sent.item;
  visit(sent.column, source_position, source_type, shape, as_text, is_amount, converts, is_checked_link, context);
  visit(sent.mask, unvalidated_checks);
}

void visit_members(load::SliceRead& read, auto& visit) {
  auto& [assignment, table, items, is_relayed] = read;
  visit(assignment, table, items, is_relayed);
}

void visit_members(load::SliceWork& work, auto& visit) {
  auto& [read, watched_integers, keeps_order, leaf_bytes] = work;
  visit(read, watched_integers, keeps_order, leaf_bytes);
}

void visit_members(load::IndexWork& work, auto& visit) { visit(work.index, work.memory_kilobytes, work.context); }

void visit_members(load::SentTuple& tuple, auto& visit) { visit(tuple.leaf, tuple.needs_toast, tuple.bytes); }

void visit_members(write::LoadedRanges& note, auto& visit) { visit(note.lowest, note.highest, note.bytes); }

// Without its column, which only noting a row needs.
void visit_members(write::SequenceFeed& feed, auto& visit) {
  visit(feed.sequence, feed.increment, feed.min_value, feed.max_value, feed.furthest);
}

void visit_members(load::SliceResult& result, auto& visit) {
  auto& [rows, sent_tuples, sequences, integers] = result;
  visit(rows, sent_tuples, sequences, integers);
}

void visit_members(write::IndexSize& size, auto& visit) { visit(size.pages, size.entries); }

}  // namespace lu::pool
