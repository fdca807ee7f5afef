// The tables to make here for a source that is no PostgreSQL, and their statements. lu.clone runs these, and
// lu.schema_diff compares with them.
//
// A member that ends in _sql, and every definition, is spelled as PostgreSQL's deparsers would. Other names are raw.
#pragma once

#include "plan/mysql_types.hpp"

namespace lu::plan {

struct NewColumn {
  std::string name;
  std::string name_sql;
  LocalType type;
  bool not_null = false;
  bool may_get_null = false;  // although it is NOT NULL there: nobody has looked for zero dates in it
  std::string default_sql = {};
  std::string generation_sql = {};
  std::string sequence_sql = {};  // of its identity
  std::int64_t last_id = 0;       // that the source has given out
  std::string comment = {};
};

// A constraint or an index.
struct NewPart {
  // As in pg_constraint.
  enum class Kind : char { primary_key = 'p', unique = 'u', foreign_key = 'f', check = 'c', index = 'i' };

  Kind kind;
  std::string name_sql;
  std::string definition = {};  // what follows the constraint's name, or the index's table
  std::string index_sql = {};   // qualified: its own, or the one that a foreign key relies on
  bool is_unique = false;
  Names keys_sql = {};
  Names expressions = {};  // each as it stands in the definition
  Names columns = {};      // of a key
  std::string parent_sql = {};
  Names parent_columns = {};
  std::string comment = {};
};

struct NewTable {
  // With its comments, but without its parts. Columns that may get a NULL are nullable.
  [[nodiscard]] Names create() const;
  // With its comment. `ending` follows the definition.
  [[nodiscard]] Names add(const NewPart& part, std::string_view ending = "") const;
  [[nodiscard]] std::string alter(std::string_view action) const { return cat("ALTER TABLE ", name_sql, " ", action); }

  std::string schema;
  std::string name;
  std::string name_sql;  // qualified
  std::string comment = {};
  std::vector<NewColumn> columns = {};
  std::vector<NewPart> parts = {};
};

struct NewEnum {
  [[nodiscard]] std::string create() const;

  std::string schema;
  std::string name_sql;  // qualified
  Names labels;
};

inline constexpr const char* zero_dates_heading = "NOT NULL of these columns, whose zero dates are NULL";

// What the copy lacks, or has in another way than the source.
class Omissions {
 public:
  void add(const std::string& heading, std::string item) { lists_[heading].push_back(std::move(item)); }
  // One for each heading.
  [[nodiscard]] Names sentences() const;

 private:
  std::map<std::string, Names> lists_;
};

struct Blueprint {
  Names schemas;
  std::vector<NewEnum> enums;
  std::vector<NewTable> tables;
  Omissions omissions;
};

}  // namespace lu::plan
