// What lu.export_unit and lu.export_rules share to write their scripts.
#pragma once

#include "define/define.hpp"

namespace lu::define {

// The arguments of one call. What is empty is left out.
class Call {
 public:
  Call(std::string_view function, const Names& first)
      : sql_(cat("lu.", function, "(", join(first, ", ", sql_literal))) {}

  Call& raw(std::string_view name, std::string_view value, std::string_view space = " ") {
    sql_ += value.empty() ? "" : cat(",", space, name, " => ", value);
    return *this;
  }
  Call& text(std::string_view name, std::string_view value, std::string_view space = " ") {
    return raw(name, value.empty() ? "" : sql_literal(value), space);
  }
  Call& texts(std::string_view name, const Names& values) {
    return raw(name, values.empty() ? "" : cat("ARRAY[", join(values, ", ", sql_literal), "]"));
  }
  Call& calls(std::string_view name, const Names& values) {
    return raw(name, values.empty() ? "" : cat("ARRAY[\n    ", join(values, ",\n    "), "\n]"));
  }

  [[nodiscard]] std::string sql() const { return sql_ + ")"; }
  [[nodiscard]] std::string statement() const { return cat("SELECT ", sql(), ";\n"); }

 private:
  std::string sql_;
};

// In export_rules.cpp.

// The tables whose rules go with the unit.
std::set<Oid> tables_of(const Unit& unit);
// The statements for all that is set on these tables themselves, whichever unit or load fills them.
std::string rule_statements(const std::set<Oid>& tables);
// The same without the declared keys.
std::string column_rule_statements(const std::set<Oid>& tables);
// A client that goes on after an error could otherwise leave a unit, or a table, that takes raw values.
std::string as_one_statement(const std::string& script);

// A script with the rules of the tables that are in no unit. Empty if there are none.
std::string export_rules();

}  // namespace lu::define
