// Writes a default, a check or another expression of MySQL's as PostgreSQL's SQL, where it means the same there.
//
// The result is made only of known functions and operators, quoted names and quoted values, and its types fit. Anything
// else does not translate: an unknown function, a comparison that MySQL would coerce, an order of texts.
#pragma once

#include "plan/mysql_types.hpp"

namespace lu::plan {

struct Expression {
  std::string sql;
  Sort sort = Sort::null;
  std::optional<Token> literal = {};  // if that is all it is
  bool ignores_case = false;          // by a column's collation
  bool is_exact = true;               // the source computes the very same value, whatever the row
  bool is_immutable = true;
};

struct ExpressionScope {
  std::function<std::optional<Expression>(const std::string& column)> column;
  // Whether this server computes a constant expression without an error.
  std::function<bool(const std::string& sql)> evaluates;
};

std::optional<Expression> translate_value(const Tokens& tokens, const ExpressionScope& scope);
std::optional<Expression> translate_condition(const Tokens& tokens, const ExpressionScope& scope);
// The value as a column of this type takes it.
std::optional<std::string> assigned_to(const LocalType& type, const Expression& value, const ExpressionScope& scope);

}  // namespace lu::plan
