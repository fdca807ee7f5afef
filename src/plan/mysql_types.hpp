// Which type a column of MySQL's gets here, by default or by the user's casts.
#pragma once

#include "plan/mysql_table.hpp"

namespace lu::plan {

// What an expression can do with a value.
enum class Sort : std::uint8_t {
  null,
  boolean,
  integer,
  decimal,
  floating,
  text,
  label,  // of an enum
  bytes,
  bits,
  date,
  timestamp,
  instant,  // timestamp with time zone
  duration,
  json,
  uuid,
  other
};

struct LocalType {
  // `type` is as format_type() prints it.
  static LocalType of(const std::string& type);

  std::string sql;
  Sort sort = Sort::other;
};

// It holds every value of the column, but for a tinyint(1) that is neither 0 nor 1. An enum gets Sort::label, and no
// name yet. `geometry` is the name of PostGIS's type, if that is installed.
LocalType default_type(const MysqlColumn& column, const std::string& geometry);

class Casts {
 public:
  // `subject` is a type of the source's, or a column as table.column or schema.table.column.
  void add(const std::string& subject, LocalType type);

  // Takes the column's schema, table and name, as they are here and on the source. The most specific cast wins.
  std::optional<LocalType> find(const Names& local_path, const Names& raw_path, const MysqlType& type);
  // Those for a column that find() has not been asked about, each with its table.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> idle_columns() const;

 private:
  struct Cast {
    std::string subject;
    LocalType to;
    Names path = {};
    MysqlType from = {};
    bool has_matched = false;
  };

  std::vector<Cast> casts_;
};

}  // namespace lu::plan
