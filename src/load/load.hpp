// A load: what it is asked to do, its plan, and the ways to run it.
#pragma once

#include "catalog/table_pattern.hpp"
#include "jobs/kind.hpp"
#include "plan/load_plan.hpp"
#include "source/source.hpp"
#include "write/references.hpp"

namespace lu::load {

inline constexpr int64 max_workers = 256;
inline constexpr int64 max_slices = 1024;
inline constexpr int64 max_chunk_rows = 100'000;

enum class WhenNotEmpty : std::uint8_t { error, replace, append, merge, skip, mirror };

inline const std::vector<std::string_view> when_not_empty_names{"error", "replace", "append",
                                                                "merge", "skip",    "mirror"};

// Some partitions of a table, at any depth: those that are named, or else all, less the excluded. Both are in OID
// order.
struct Part {
  std::vector<Oid> named = {};
  std::vector<Oid> excluded = {};
};

struct ExcludedPattern {
  catalog::TablePattern pattern;
  bool has_matched = false;
};

// Some rows of a table, by what the source's values in these columns are or have been.
struct ChangedRows {
  Names columns;
  std::vector<rows::Field> keys;  // as text, one key after another; none is NULL
};

struct Request {
  std::string source;
  std::vector<Oid> schemas;  // that were asked for as a whole
  std::vector<Oid> tables;   // in OID order, which is the order of all locks; none is a partition
  std::vector<Oid> excluded;
  std::vector<ExcludedPattern> patterns;  // of a comparison, which also applies them to the source's tables
  std::map<Oid, Part> parts;              // by table, where only some partitions are wanted
  std::map<Oid, std::string>
      filters;  // checked conditions, by the table, ancestor or partition that they were given for
  // On one node of several: by table, the condition for the source's rows that belong here, and about what part of the
  // rows that is. Unlike a filter, it covers every local row, so a mirror deletes those that now belong elsewhere.
  std::map<Oid, std::string> shares;
  double share_of_rows = 1;
  // Partitions and children on the source, by schema and name, whose rows must not be read through their parents.
  std::set<std::pair<std::string, std::string>> absent;
  bool takes_all_schemas = false;
  bool is_clone = false;               // the caller has just made the tables, and sets their sequences itself
  bool wants_all_objects = false;      // large ones, as with a whole schema
  bool only_compares = false;          // nothing is written, so no right to write is needed
  bool is_whole_schema = false;        // the user has excluded and filtered nothing
  bool is_chunk = false;               // of a job, which has copied the large objects that no row names
  bool is_round = false;               // of a follow: it leaves the source's sequences unread, and remarks on nothing
  std::map<Oid, ChangedRows> changed;  // by table, where a mirror is to take no other rows
  std::optional<std::string> source_schema;
  WhenNotEmpty when_not_empty = WhenNotEmpty::error;
  int workers = 0;
  int slices = 1;
  int64 min_slice_rows = 1;
  int64 chunk_rows = 1;
  bool exact_counts = false;
  // These name a snapshot on the source, to read instead of a new one.
  std::string snapshot;  // any that was exported; the load proves that no table was rewritten since
  std::string
      held_snapshot;  // of a transaction that locked the tables before it, so the load must not queue for a lock

  // It then locks rows as a sync does. A lock that keeps writers out would also keep VACUUM from a followed table.
  [[nodiscard]] bool shares_tables() const { return !changed.empty() && changed.size() == tables.size(); }
};

enum class Method : std::uint8_t {
  bulk,    // into a new file, with the indexes built afterwards
  insert,  // with the writer of sync
  merge,
  skip,
  error,  // it has rows, and the request does not say what to do with them
  mirror,
};

inline constexpr std::array method_names = {"bulk", "insert", "merge", "skip", "error", "mirror"};

struct LeafKey {
  std::vector<Column> columns;  // as the leaf's index compares them, at their positions in the whole table
  bool is_total = false;        // every row has it: it has no NULLs, or they are not distinct
};

// How one table is filled.
struct TablePlan {
  Method method = Method::skip;
  std::string reason;  // why the caller writes it. Parallel workers write a bulk table that has none.
  bool had_rows = false;
  bool replaces_rows = false;
  bool fires_triggers = false;
  bool waits_for_parents = false;  // its triggers or expressions may read other tables
  int wave = 1;

  source::Selection selection;
  std::string
      filter;  // the user's conditions on its rows, which the selection has too; they may name it and have subqueries
  const ChangedRows* changed = nullptr;
  std::string share;         // the selection has this condition too, which is for the source alone
  bool is_part = false;      // its TableDef has only the chosen partitions as leaves
  bool needs_sieve = false;  // the selection also gives rows of other partitions, which a PartSieve has to take out

  Columns key;                     // for a merge, if the source supplies one
  std::vector<LeafKey> leaf_keys;  // by leaf, instead of `key`, where they match more rows
  Names slices;                    // a condition for each
  std::optional<int64> estimated_rows;
  int64 estimated_bytes = 0;
  std::string differing = "true";  // SQL for either side; hashes have proven the other rows equal, so no slice has them
  int64 equal_rows = 0;            // how many those are
  std::set<size_t> written_slices;  // by parallel workers
  int64 written_rows = 0;

  // Of the columns that are written from the source's.
  [[nodiscard]] const std::vector<int>& positions() const { return selection.map->positions; }
  [[nodiscard]] bool copies() const { return method != Method::skip && method != Method::error; }
  [[nodiscard]] bool is_parallel() const { return method == Method::bulk && reason.empty(); }
  [[nodiscard]] bool is_written() const { return written_slices.size() == slices.size(); }
  [[nodiscard]] bool merges() const { return method == Method::merge || method == Method::mirror; }
  [[nodiscard]] bool takes_all_rows() const { return filter.empty() && !is_part && changed == nullptr; }
  [[nodiscard]] bool deletes_by_difference() const { return method == Method::mirror && had_rows; }
  // And not all rows of its leaves.
  [[nodiscard]] bool compares_some_rows() const { return !filter.empty() || differing != "true" || changed != nullptr; }
  [[nodiscard]] bool has_only_new_rows() const { return copies() && (!had_rows || replaces_rows); }
};

struct FollowedSequence {
  Oid sequence;
  std::string source_sql;  // the name of the source's
};

// It points into itself, so it stays where it was made.
struct Plan : NonCopyable {
  explicit Plan(const Request& asked) : request(asked), source(source::find_source(asked.source)) {}

  const Request& request;
  std::shared_ptr<const source::Source> source;
  source::Access access;
  std::vector<TableDef> tables;        // as in the request
  std::vector<TablePlan> table_plans;  // by table
  std::vector<plan::LoadGroup> groups;
  write::References references;
  std::vector<SkippedColumn> skipped_columns;
  std::string source_schema;  // the request's, as the source spells it
  std::vector<FollowedSequence> sequences;
  std::vector<size_t> logged_truncates;  // the tables that logical decoding sees as truncated
  bool copies_all_objects = false;       // large ones
  bool workers_see_types = false;
  Names source_only_tables;  // whose rows are read into no table
  Names remarks;             // sentences for one notice
};

// In load.cpp.

struct TableReport {
  Oid table = InvalidOid;  // or its partition, if only one was named
  int wave = 0;
  Method method = Method::skip;
  int slices = 0;
  std::optional<int64> estimated_rows;
  int64 rows = 0;
  std::chrono::microseconds elapsed{};
  int64 inserted = 0;
  int64 updated = 0;
  int64 deleted = 0;
  std::string reason = {};
};

// Both report by wave, and then by name.
std::vector<TableReport> explain(const Request& request, const std::function<void(const Plan&)>& inspect = nullptr);
std::vector<TableReport> load(const Request& request);

// In parallel_worker.cpp.

// The life of a parallel worker.
void serve_load(shm_toc* contents);

// In choose.cpp.

// What a user has asked for. Any of the tables may be a partition.
struct Choice {
  std::vector<Oid> schemas;
  bool takes_all_schemas = false;  // `schemas` is all_schemas()
  std::vector<Oid> tables;         // if there are no schemas
  std::vector<Oid> excluded;
  std::vector<catalog::TablePattern> excluded_patterns;
  std::vector<std::pair<Oid, std::string>> filters;  // as they were typed
};

Oid find_schema(std::string_view given);
// But for the system's and ours.
std::vector<Oid> all_schemas();

// Sets the request's schemas, tables, parts and filters. Inheritance children come and go with their parents.
void choose_tables(Request& request, const Choice& choice);
// For one that has matched nothing. That is no error, since a script may name tables that come and go, unless it is a
// plain name.
void report_idle_pattern(const catalog::TablePattern& pattern);
// Schemas without any table or sequence are a mistake.
void refuse_empty_schemas(const Request& request);

// What a local schema holds besides the tables that a load can fill.
struct SchemaRest {
  std::vector<Oid> sequences;  // that belong to no extension
  Names materialized_views;
  Names extension_tables;  // to which users may add rows
};

SchemaRest rest_of_schemas(const std::vector<Oid>& schemas);

// The schema in which the source is expected to have this table.
std::string source_schema_of(const Request& request, Oid relation, const std::string& source_schema);

// In filters.cpp.

// Checks the user's SQL.
void add_filter(Request& request, Oid table, std::string_view sql);

// In load_job.cpp.

inline constexpr std::string_view load_kind = "load";

int64 start_load(const Request& request, int writers);
std::unique_ptr<jobs::Kind> make_load(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::load
