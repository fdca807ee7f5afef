// What MySQL's operators and functions become. Each of these throws Untranslatable for operands that it cannot take.
#pragma once

#include "plan/mysql_expression.hpp"

namespace lu::plan {

struct Untranslatable : std::exception {};

inline void need(bool condition) {
  if (!condition) {
    throw Untranslatable();
  }
}

using Expressions = std::vector<Expression>;

// It is as exact and as immutable as its inputs.
Expression derived(std::string sql, Sort sort, const Expressions& inputs);
Expression literal_of(const Token& token);

Expression as_condition(const Expression& value);
Expression arithmetic(const Expression& left, const std::string& operation, const Expression& right);
// Makes them comparable with the first, as MySQL compares them. Texts can only be tested for equality.
Expressions comparable(Expressions values, bool by_order, const ExpressionScope& scope);
// Gives them one type, as the results of a CASE need.
Expressions alike(Expressions values);
Expression pattern_match(const Expression& value, const Expression& pattern, bool is_regexp,
                         const ExpressionScope& scope);
Expression function_call(const std::string& name, const Expressions& arguments, const ExpressionScope& scope);
std::string assignment(const LocalType& type, const Expression& value, const ExpressionScope& scope);

}  // namespace lu::plan
