// A table of MySQL or MariaDB, as SHOW CREATE TABLE describes it. All names are the source's own.
//
// That statement is alike on both, and complete for anyone who may read the table. information_schema is neither:
// MariaDB hides checks and the actions of foreign keys there from a user who has only SELECT.
#pragma once

#include "plan/mysql_tokens.hpp"

namespace lu::plan {

struct MysqlType {
  std::string name;       // as "int". MariaDB's JSON, which it shows as a longtext with a check, is "json".
  Tokens arguments = {};  // a length and a scale, or labels
  bool is_unsigned = false;
};

struct MysqlColumn {
  [[nodiscard]] bool is_date() const {
    return type.name == "date" || type.name == "datetime" || type.name == "timestamp";
  }
  // MariaDB prints a character of four bytes in a label or a default as a question mark.
  [[nodiscard]] bool may_be_garbled(const Token& literal) const;

  std::string name;
  MysqlType type;
  std::string character_set = {};
  bool ignores_case = true;
  bool not_null = false;
  bool auto_increment = false;
  bool updates_itself = false;  // ON UPDATE CURRENT_TIMESTAMP
  Tokens default_value = {};
  Tokens generation = {};
  std::string comment = {};

  // Whoever asks the source for these sets them.
  std::optional<bool> holds_zero_dates = {};
  bool is_default_confirmed = false;
};

struct MysqlIndex {
  enum class Kind : std::uint8_t { primary, unique, plain, fulltext, spatial, vector };

  struct Part {
    std::string column = {};  // empty for an expression
    Tokens expression = {};
    std::string prefix = {};  // how many characters, unless all
    bool is_descending = false;
  };

  Kind kind = Kind::plain;
  std::string name = {};
  std::vector<Part> parts = {};
  std::string comment = {};
};

struct MysqlForeignKey {
  std::string name;
  Names columns = {};
  std::string parent_database = {};  // empty for the table's own
  std::string parent = {};
  Names parent_columns = {};
  std::string on_update = {};  // as PostgreSQL spells it, and empty for NO ACTION
  std::string on_delete = {};
};

struct MysqlCheck {
  std::string name;
  Tokens condition;
  bool is_enforced = true;
};

struct MysqlTable {
  // In any letter case.
  [[nodiscard]] const MysqlColumn* find(std::string_view column) const;
  [[nodiscard]] bool is_in_primary_key(const MysqlColumn& column) const;

  std::vector<MysqlColumn> columns;
  std::vector<MysqlIndex> indexes;
  std::vector<MysqlForeignKey> foreign_keys;
  std::vector<MysqlCheck> checks;
  std::string next_id;  // AUTO_INCREMENT, in digits, unless it is at its start
  std::string comment;
  bool is_partitioned = false;
  bool has_history = false;  // WITH SYSTEM VERSIONING
};

MysqlType read_mysql_type(TokenReader& reader);
MysqlTable parse_mysql_table(const Tokens& statement);

}  // namespace lu::plan
