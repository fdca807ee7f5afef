// What a source's tables and queries look like.
#pragma once

#include "fetch/source.hpp"

namespace lu::fetch {

// A table, or else a query that pg::checked_select has accepted.
struct Origin {
  std::string schema;
  std::string table;
  std::string query;
  std::string context;  // the CONTEXT line for an error; not part of what is described
};

struct SourceColumn {
  std::string name;
  Oid type = 0;            // the source's OID, with domains taken off
  std::string type_sql;    // that type's qualified, quoted name on the source
  std::string equals_sql;  // its equality operator, as OPERATOR(schema.=)
  bool collatable = false;
  bool indexed = false;  // leads a valid, whole-table index (of every partition that has rows)
  // For each place where a value of a user-defined type holds OIDs: the SQL before and after it that lists them.
  std::vector<std::pair<std::string, std::string>> oid_paths;

  bool operator==(const SourceColumn&) const = default;
};

struct Shape {
  bool exists = true;  // false for a table that the source lacks
  // What to put after FROM: the table's qualified, quoted name, or the query in parentheses.
  std::string from_sql;
  std::vector<SourceColumn> columns;
  bool is_table = false;  // plain or partitioned, so reading it twice in a snapshot gives the same rows
  bool partitioned = false;
  bool lockable = false;  // LOCK TABLE works for this role, and covers all that reading it reads
  double estimated_rows = 0;
  std::vector<std::pair<std::string, std::string>> child_tables;  // schema and name of tables with a key to this one
  std::optional<std::vector<Oid>> local_tables;  // all that a local query reads, sorted, where that is known

  [[nodiscard]] const SourceColumn* find(std::string_view column) const {
    const auto found = std::ranges::find(columns, column, &SourceColumn::name);
    return found == columns.end() ? nullptr : &*found;
  }
  bool operator==(const Shape&) const = default;
};

// One shape per origin, in a fixed number of round trips, without reading a row. Queries are resolved with
// `search_path`. A PostgreSQL source's shapes are remembered, so asking again costs no round trip.
std::vector<std::shared_ptr<const Shape>> describe(const Source& source, std::span<const Origin> origins,
                                                   const std::string& search_path, bool lifts_timeouts = false);

void forget_shapes();

}  // namespace lu::fetch
