// What a load is asked to do, and how it will do it.
#pragma once

#include "plan/waves.hpp"
#include "source/source.hpp"
#include "write/references.hpp"

namespace lu::load {

inline constexpr int64 max_workers = 256;
inline constexpr int64 max_slices = 1024;
inline constexpr int64 max_chunk_rows = 100'000;

enum class WhenNotEmpty : std::uint8_t { error, replace, append, merge, skip };

struct Request {
  std::string source;
  Oid schema = InvalidOid;  // if a whole one was asked for
  std::vector<Oid> tables;  // in OID order, which is the order of all locks
  std::vector<Oid> excluded;
  std::optional<std::string> source_schema;
  WhenNotEmpty when_not_empty = WhenNotEmpty::error;
  int workers = 0;
  int slices = 1;
  int64 min_slice_rows = 1;
  int64 chunk_rows = 1;
  bool exact_counts = false;
  std::string snapshot;  // of another transaction on the source, to read instead of a new one
};

enum class Method : std::uint8_t {
  bulk,    // into a new file, with the indexes built afterwards
  insert,  // with the writer of sync
  merge,
  skip,
  error,  // it has rows, and the request does not say what to do with them
};

inline constexpr std::array method_names = {"bulk", "insert", "merge", "skip", "error"};

// How one table is filled.
struct TablePlan {
  Method method = Method::skip;
  bool had_rows = false;
  bool replaces_rows = false;
  bool fires_triggers = false;
  bool waits_for_parents = false;  // its triggers or expressions may read other tables
  int wave = 1;

  source::Selection selection;

  Columns key;                      // for a merge, if the source supplies one
  std::vector<std::string> slices;  // a condition for each
  std::optional<int64> estimated_rows;
  int64 estimated_bytes = 0;

  // Of the columns that are written from the source's.
  [[nodiscard]] const std::vector<int>& positions() const { return selection.map->positions; }
  [[nodiscard]] bool copies() const { return method != Method::skip && method != Method::error; }
  [[nodiscard]] bool has_only_new_rows() const { return copies() && (!had_rows || replaces_rows); }
};

// It points into itself, so it stays where it was made.
struct Plan {
  explicit Plan(const Request& asked) : request(asked), source(source::find_source(asked.source)) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Request& request;
  std::shared_ptr<const source::Source> source;
  source::Access access;
  std::vector<TableDef> tables;        // as in the request
  std::vector<TablePlan> table_plans;  // by table
  std::vector<plan::LoadGroup> groups;
  write::References references;
  std::vector<SkippedColumn> skipped_columns;
  std::string source_schema;   // as the source spells it
  std::vector<Oid> sequences;  // that follow their namesakes in that schema
  bool logs_truncate = false;  // for logical decoding
  bool workers_see_types = false;
  Names remarks;  // sentences for one notice
};

}  // namespace lu::load
