// The SQL fragments that users give us.
//
// They are pasted into larger statements, so the server's own parser first proves that each is one whole piece, which
// cannot close a parenthesis of ours or write anything.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// These accept exactly one expression, or one SELECT that only reads, with no parameters. They return it without a
// final semicolon, so that parenthesized() can put it into other SQL. `what` names the argument in an error.
std::string checked_expression(std::string_view sql, std::string_view what);
std::string checked_select(std::string_view sql, std::string_view what);

// These take a checked expression.

// Puts the time of this transaction in place of now(), CURRENT_TIMESTAMP and their kin, so that the expression means
// the same in any transaction of any server.
std::string with_fixed_now(const std::string& expression);
// The columns that it names as `table.column`.
std::vector<std::string> columns_qualified_by(const std::string& expression, const std::string& table);
// The columns that it names, in any way.
std::vector<std::string> columns_named_in(const std::string& expression);
// Puts what `replace` makes of each column's name in place of that name and its table's.
std::string with_columns_replaced(const std::string& expression,
                                  const std::function<std::string(const std::string&)>& replace);

// The line break ends a trailing comment.
inline std::string parenthesized(const std::string& sql) { return "(" + sql + "\n)"; }

// Compiles an expression over the columns of a local table, with the current search_path, coerced by assignment to the
// given type. It reads its row from the scan tuple. Subqueries, aggregates and system columns are refused.
Expr* compile_row_expression(Oid table, const std::string& sql, Oid type, int32 typmod);

// The names of the columns that a compiled expression reads.
std::vector<std::string> columns_read_by(Oid table, Expr* expression);

// The function that `name` or `name(argument, ...)` means, or InvalidOid. Without a list it has `argument_types`.
Oid find_function(std::string_view name, std::span<const Oid> argument_types);

}  // namespace lu::pg
