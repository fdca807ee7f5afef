// The one module of key checks: decides whether the foreign keys hold once all of a call's rows are written.
//
// Rows are written without the keys' triggers, so each key is proven as a set, and no referential action runs. The
// cheapest proof that applies is taken:
//
//   supplied  the call itself writes the parent row
//   integers  the integers that passed into the child table are among those that passed into the parent
//   join      one join of the two tables, where every row of the child is in question
//   lookup    each distinct value that rows came to need, or ceased to supply, is looked up
//
// Memory stays bounded however many rows are noted. The target only answers lookups, through a KeyFinder.
#pragma once

#include "plan/integer_set.hpp"
#include "rows/key_set.hpp"
#include "write/references.hpp"
#include "write/tolerated.hpp"

namespace lu::write {

struct KeyLookup {
  enum class Purpose : std::uint8_t {
    returned,  // is a key that was removed from the parent there again?
    children,  // does the child still hold a key that has gone?
    parents,   // does the parent have a key that the child needs?
  };

  // The numbers of the keys that have not been found yet.
  [[nodiscard]] std::vector<uint32> open_keys() const;

  size_t reference;
  Purpose purpose;
  const Columns& columns;  // the keys' own, which may differ in type from those that are searched
  rows::KeySet keys;
  std::vector<bool> found = {};  // by key
  std::string holder = {};       // the row that holds the first key found among children, if it may be shown
};

class KeyFinder {
 public:
  using RowVisitor = std::function<void(const Columns& key_columns, rows::Row row)>;

  virtual ~KeyFinder() = default;

  // Sets `found`, for the tables as they are with all of the call's changes.
  virtual void look_up(std::span<KeyLookup> lookups) = 0;
  // Whether the call writes the parent row with this key of the child's, so that nobody else can take it away.
  virtual bool supplies(size_t /*reference*/, rows::Key /*key*/) { return false; }
  // Proves the whole key or throws, or else visits every row of the child.
  virtual void join(size_t /*reference*/, const RowVisitor& /*otherwise*/) {}
};

struct Violation {
  enum class Kind : std::uint8_t { missing_parent, lost_parent, mixed_nulls };

  // A foreign_key_violation whose message starts with `subject`.
  [[nodiscard]] Error error(const std::string& subject) const;

  Kind kind;
  size_t number;  // of the reference
  const Reference& reference;
  const Columns& columns;
  rows::Key key;  // null for mixed nulls
  rows::Row row;  // the child's, for mixed nulls
  const std::string& holder;
};

// The values that have passed into some integer columns of a table.
struct WatchedIntegers {
  static constexpr size_t max_pages = (size_t{32} << 20U) / plan::IntegerSet::page_bytes;  // for one process

  // It reads only the first width() columns.
  void note(rows::Row row) {
    for (auto& [position, values] : columns) {
      if (!row.nulls[position]) {
        values.insert(DatumGetInt64(row.values[position]));
      }
    }
  }
  [[nodiscard]] int width() const { return columns.empty() ? 0 : columns.rbegin()->first + 1; }

  std::map<int, plan::IntegerSet> columns;  // by position
};

class KeyChecks : NonCopyable {
 public:
  // For a row whose partition is not known. It counts for the keys of every partition.
  static constexpr uint16 any_leaf = UINT16_MAX;

  // `report` words the violation for its user, and usually throws.
  KeyChecks(const References& references, KeyFinder& finder, std::function<void(const Violation&)> report);
  ~KeyChecks();

  // Lets written rows lack their parents under these keys. It comes first.
  void tolerate(const Tolerated& tolerated);
  // These choose a proof, before any row is noted. Integers are tried before the join.
  void prove_by_join(size_t reference);
  void prove_by_integers(size_t reference);

  // `other` is the same row before an update, and after it.
  void note_written(size_t table, TupleDesc layout, uint16 leaf, rows::Row row, const rows::Row* other);
  void note_removed(size_t table, TupleDesc layout, uint16 leaf, rows::Row row, const rows::Row* other);
  // For a row on which the caller's transaction may have a check waiting. That check passes over a replaced version.
  void note_unchecked(size_t table, uint16 leaf, rows::Row row);
  // Whether note_removed() has any use for the table's rows.
  [[nodiscard]] bool notes_removed(size_t table) const;

  // For a table whose keys are all joined: where its rows' integers have to be noted.
  WatchedIntegers& integers(size_t table) { return watched_[table]; }

  void run();

 private:
  class NotedKeys;
  struct Proof;
  using Noted = std::unique_ptr<NotedKeys> Proof::*;

  NotedKeys& noted(size_t reference, Noted which, const Columns& columns);
  void note_needed(size_t reference, const Columns& columns, rows::Row row);
  void look_up(Noted which, KeyLookup::Purpose purpose, const std::function<void(const KeyLookup&, uint32 key)>& judge);

  const References& references_;
  KeyFinder& finder_;
  std::function<void(const Violation&)> report_;
  MemoryContext memory_ = CurrentMemoryContext;
  ResourceOwner owner_ = CurrentResourceOwner;
  std::vector<Proof> proofs_;  // by reference
  size_t free_pages_ = WatchedIntegers::max_pages;
  std::vector<WatchedIntegers> watched_;  // by table
};

}  // namespace lu::write
