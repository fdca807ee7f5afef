// A read, complete enough for any process to run it.
#pragma once

#include "pg/base.hpp"

namespace lu::fetch {

struct Statement {
  std::string sql;
  std::vector<std::string> parameters;  // as text, with their types cast in `sql`; only for PostgreSQL sources
  std::vector<Oid> result_types;        // built-in types with a binary form; any other result is a StaleSource
  bool reusable = false;                // worth a named statement with a generic plan
  bool is_last = false;   // a PostgreSQL source commits in the same round trip, and a later read is a SnapshotEnded
  std::string context;    // the CONTEXT line for an error
  bool is_timed = false;  // its answer is not held back until later ones of its flight are ready
};

// How often this process has sent a source, or a worker, something to answer.
inline std::int64_t round_trips = 0;

struct SnapshotEnded {};

// One value in its type's binary form, with text in the database's encoding. A zero byte follows the data.
struct Field {
  const char* data = nullptr;
  int length = -1;  // negative for NULL
};
using Fields = std::span<const Field>;

// What a transaction on a source has to ensure before its rows count as evidence.
struct Access {
  std::vector<std::string> locked_tables;  // locked before the snapshot is taken; each as `[ONLY] name`
  bool reads_unlocked_tables = false;      // so check afterwards that none was rewritten since the snapshot
  // Pairs of a table (its Shape::from_sql) and a column that it lacked when it was described.
  std::vector<std::pair<std::string, std::string>> absent_columns;
  // Pairs of a table and whether it is read with ONLY, "t" or "f", where that depends on its kind.
  std::vector<std::pair<std::string, std::string>> inheritance_parents;
  std::optional<std::string> search_path;  // set when statements hold the user's SQL
  bool allow_row_security = false;
  bool lifts_timeouts = false;  // those of the source's role and database, as pg_dump does
};

}  // namespace lu::fetch
