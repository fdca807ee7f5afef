#include "pg/user_sql.hpp"

#include "pg/compat.hpp"
#include "pg/scopes.hpp"

namespace lu::pg {
namespace {

constexpr std::string_view select_prefix = "SELECT ";

// While it lives, the position of an error counts in `sql`, and not in the client's statement.
class PositionsIn : NonCopyable {
 public:
  explicit PositionsIn(const std::string& sql) {
    callback_.previous = error_context_stack;
    callback_.arg = const_cast<char*>(sql.c_str());
    callback_.callback = [](void* text) {
      if (const int position = geterrposition(); position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(static_cast<const char*>(text));
      }
    };
    error_context_stack = &callback_;
  }
  ~PositionsIn() { error_context_stack = callback_.previous; }

 private:
  ErrorContextCallback callback_{};
};

// Null unless `sql` is exactly one statement.
RawStmt* parse_one(const std::string& sql) {
  // The caller's setting must not move the end of a string in the owner's SQL.
  LocalSettings settings;
  settings.set("standard_conforming_strings", "on");
  const PositionsIn positions(sql);
  List* const statements = call(raw_parser, sql.c_str(), RAW_PARSE_DEFAULT);
  return list_length(statements) == 1 ? static_cast<RawStmt*>(linitial(statements)) : nullptr;
}

// The expression of `SELECT expression`, or null.
Node* only_target(const RawStmt* statement) {
  if (statement == nullptr || !IsA(statement->stmt, SelectStmt)) {
    return nullptr;
  }
  List* const targets = reinterpret_cast<SelectStmt*>(statement->stmt)->targetList;
  return list_length(targets) == 1 ? static_cast<ResTarget*>(linitial(targets))->val : nullptr;
}

bool find_forbidden(Node* node, void* reason) {
  if (node == nullptr) {
    return false;
  }
  const char*& found = *static_cast<const char**>(reason);
  if (IsA(node, ParamRef)) {
    found = "have parameters";
  } else if (IsA(node, LockingClause)) {
    found = "lock rows";
  } else if (IsA(node, IntoClause) || IsA(node, InsertStmt) || IsA(node, UpdateStmt) || IsA(node, DeleteStmt) ||
             IsA(node, MergeStmt)) {
    found = "write";
  }
  return found != nullptr || compat::walk_raw_tree(node, find_forbidden, reason);
}

void check_only_reads(const RawStmt& statement, std::string_view what) {
  const char* reason = nullptr;
  if (call([&]() noexcept { return find_forbidden(statement.stmt, static_cast<void*>(&reason)); })) {
    throw Error(sqlstate::syntax_error, cat(what, " must not ", reason))
        .with_hint("Write SQL that only reads, with no $1. It is restricted to the instance's rows for you.");
  }
}

// The statement's text from `start`, without its semicolon.
std::string text_of(const std::string& sql, const RawStmt& statement, size_t start) {
  const size_t end = statement.stmt_len == 0 ? sql.size() : statement.stmt_location + statement.stmt_len;
  return trimmed(std::string_view(sql).substr(start, end - start));
}

void refuse_in_row_expression(bool is_used, const char* what) {
  if (is_used) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot use %s in an expression over one row", what),
            errhint("Use only the table's own columns, constants and ordinary functions."));
  }
}

Node* transform_over(Relation table, ParseState* state, Node* raw) {
  addNSItemToQuery(state, addRangeTableEntryForRelation(state, table, AccessShareLock, nullptr, false, true), false,
                   true, true);
  Node* const expression = transformExpr(state, raw, EXPR_KIND_OTHER);
  refuse_in_row_expression(state->p_hasSubLinks, "a subquery");
  refuse_in_row_expression(state->p_hasAggs || state->p_hasWindowFuncs, "an aggregate or window function");
  refuse_in_row_expression(expression_returns_set(expression), "a set-returning function");
  Bitmapset* columns = nullptr;
  pull_varattnos(expression, 1, &columns);
  const int first = bms_next_member(columns, -1);
  refuse_in_row_expression(first >= 0 && first + FirstLowInvalidHeapAttributeNumber <= 0,
                           "a system column or the whole row");
  return expression;
}

Node* assign_to(ParseState* state, Node* expression, Oid type, int32 typmod) {
  Node* const coerced = coerce_to_target_type(state, expression, exprType(expression), type, typmod,
                                              COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  if (coerced == nullptr) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the expression is of type %s, but must be of type %s", format_type_be(exprType(expression)),
                   format_type_be(type)),
            errhint("Rewrite or cast the expression."));
  }
  assign_expr_collations(state, coerced);
  return coerced;
}

struct NodeSearch {
  NodeTag tag;
  List* found = NIL;
};

bool collect_nodes(Node* node, void* search) {
  if (node == nullptr) {
    return false;
  }
  if (NodeSearch& own = *static_cast<NodeSearch*>(search); nodeTag(node) == own.tag) {
    own.found = lappend(own.found, node);
  }
  return compat::walk_raw_tree(node, collect_nodes, search);
}

template <typename Type>
std::vector<const Type*> nodes_in(const RawStmt& statement, NodeTag tag) {
  NodeSearch search{tag};
  call([&]() noexcept { collect_nodes(statement.stmt, &search); });
  std::vector<const Type*> nodes(list_length(search.found));
  for (int i = 0; const Type*& node : nodes) {
    node = static_cast<const Type*>(list_nth(search.found, i++));
  }
  return nodes;
}

std::string_view name_at(const List* names, int position) {
  const auto* const name = static_cast<const Node*>(list_nth(names, position));
  return IsA(name, String) ? reinterpret_cast<const String*>(name)->sval : "";
}

std::string_view column_name(const ColumnRef& column) { return name_at(column.fields, list_length(column.fields) - 1); }

// The parser tells only where a name starts.
size_t end_of(const ColumnRef& column, const std::string& text) {
  const auto is_in_word = [](unsigned char c) { return isalnum(c) != 0 || c == '_' || c == '$' || IS_HIGHBIT_SET(c); };
  size_t end = column.location;
  for (int field = 0; field < list_length(column.fields) && end < text.size(); ++field) {
    end = std::min(text.find_first_not_of(". \t\r\n", end), text.size());
    while (is_in_word(text[end])) {
      ++end;
    }
    while (text[end] == '"') {
      end = std::min(text.find('"', end + 1), text.size() - 1) + 1;
    }
  }
  return end;
}

bool is_call_of_now(const FuncCall& function) {
  const int parts = list_length(function.funcname);
  const std::string_view name = name_at(function.funcname, parts - 1);
  return function.args == NIL && (parts == 1 || name_at(function.funcname, parts - 2) == "pg_catalog") &&
         (name == "now" || name == "transaction_timestamp" || name == "statement_timestamp");
}

}  // namespace

std::string with_fixed_now(const std::string& expression) {
  std::string text = cat(select_prefix, expression);
  const RawStmt& statement = *parse_one(text);
  std::map<size_t, std::pair<size_t, std::string_view>, std::greater<>> clocks;  // by start: its end and its type
  for (const FuncCall* function : nodes_in<FuncCall>(statement, T_FuncCall)) {
    if (is_call_of_now(*function)) {
      clocks[function->location] = {text.find(')', function->location) + 1, "timestamptz"};
    }
  }
  for (const SQLValueFunction* word : nodes_in<SQLValueFunction>(statement, T_SQLValueFunction)) {
    const auto add = [&](std::string_view keyword, std::string_view type) {
      clocks[word->location] = {word->location + keyword.size(), type};
    };
    if (word->op == SVFOP_CURRENT_TIMESTAMP) {
      add("current_timestamp", "timestamptz");
    } else if (word->op == SVFOP_LOCALTIMESTAMP) {
      add("localtimestamp", "timestamp");
    } else if (word->op == SVFOP_CURRENT_DATE) {
      add("current_date", "date");
    }
  }
  const std::string now = call(timestamptz_to_str, GetCurrentTransactionStartTimestamp());
  for (const auto& [start, clock] : clocks) {
    text.replace(start, clock.first - start,
                 cat(" CAST('", now, "'::pg_catalog.timestamptz AS pg_catalog.", clock.second, ")"));
  }
  // A comment within a call could have misled us.
  return clocks.empty() ? expression : checked_expression(text.substr(select_prefix.size()), "a condition");
}

std::vector<std::string> columns_qualified_by(const std::string& expression, const std::string& table) {
  std::set<std::string> columns;
  for (const ColumnRef* column : nodes_in<ColumnRef>(*parse_one(cat(select_prefix, expression)), T_ColumnRef)) {
    if (list_length(column->fields) == 2 && name_at(column->fields, 0) == table &&
        !name_at(column->fields, 1).empty()) {
      columns.emplace(name_at(column->fields, 1));
    }
  }
  return {columns.begin(), columns.end()};
}

std::vector<std::string> columns_named_in(const std::string& expression) {
  std::set<std::string> columns;
  for (const ColumnRef* column : nodes_in<ColumnRef>(*parse_one(cat(select_prefix, expression)), T_ColumnRef)) {
    columns.emplace(column_name(*column));
  }
  return {columns.begin(), columns.end()};
}

std::string with_columns_replaced(const std::string& expression,
                                  const std::function<std::string(const std::string&)>& replace) {
  std::string text = cat(select_prefix, expression);
  std::vector<const ColumnRef*> columns = nodes_in<ColumnRef>(*parse_one(text), T_ColumnRef);
  std::ranges::sort(columns, std::greater(), &ColumnRef::location);
  for (const ColumnRef* column : columns) {
    text.replace(column->location, end_of(*column, text) - column->location,
                 replace(std::string(column_name(*column))));
  }
  // A comment within a name could have misled us.
  return checked_expression(text.substr(select_prefix.size()), "a condition");
}

std::string checked_expression(std::string_view sql, std::string_view what) {
  const std::string line(what);
  const ErrorContext context(line);
  // Parsing it bare shows that it closes no parenthesis of ours, and in parentheses that it has no clause or alias.
  const std::string bare = cat(select_prefix, sql);
  const RawStmt* const statement = parse_one(bare);
  if (only_target(statement) == nullptr) {
    throw Error(sqlstate::syntax_error, cat(what, " must be one expression"))
        .with_hint("Write it as it would stand after WHERE or DEFAULT, without that word.");
  }
  std::string expression = text_of(bare, *statement, select_prefix.size());
  parse_one(cat(select_prefix, parenthesized(expression)));
  check_only_reads(*statement, what);
  return expression;
}

std::string checked_select(std::string_view sql, std::string_view what) {
  const std::string line(what);
  const ErrorContext context(line);
  const std::string text(sql);
  const RawStmt* const statement = parse_one(text);
  if (statement == nullptr || !IsA(statement->stmt, SelectStmt)) {
    throw Error(sqlstate::syntax_error, cat(what, " must be one SELECT"))
        .with_hint("Write a single SELECT statement that only reads.");
  }
  check_only_reads(*statement, what);
  return text_of(text, *statement, statement->stmt_location);
}

Expr* compile_row_expression(Oid table, const std::string& sql, Oid type, int32 typmod) {
  const std::string text = cat(select_prefix, parenthesized(sql));
  Node* const raw = only_target(parse_one(text));
  if (raw == nullptr) {
    throw Error(sqlstate::syntax_error, cat(in_quotes(sql), " is not one expression"));
  }
  const PositionsIn positions(text);
  return call([&]() noexcept {
    Relation relation = table_open(table, AccessShareLock);
    ParseState* const state = make_parsestate(nullptr);
    state->p_sourcetext = text.c_str();
    Node* const expression = assign_to(state, transform_over(relation, state, raw), type, typmod);
    Expr* const planned =
        expression_planner(reinterpret_cast<Expr*>(compat::expand_virtual_columns(expression, relation)));
    free_parsestate(state);
    table_close(relation, NoLock);
    return planned;
  });
}

std::vector<std::string> columns_read_by(Oid table, Expr* expression) {
  Bitmapset* columns = nullptr;
  call(pull_varattnos, reinterpret_cast<Node*>(expression), 1, &columns);
  std::vector<std::string> names;
  for (int member = bms_next_member(columns, -1); member >= 0; member = bms_next_member(columns, member)) {
    names.emplace_back(
        call(get_attname, table, static_cast<AttrNumber>(member + FirstLowInvalidHeapAttributeNumber), false));
  }
  return names;
}

Oid find_function(std::string_view name, std::span<const Oid> argument_types) {
  // Only parsed: this statement has the grammar for a function with an optional argument list.
  const RawStmt* const statement = parse_one(cat("COMMENT ON FUNCTION ", name, "\nIS NULL"));
  if (statement == nullptr) {
    return InvalidOid;
  }
  auto* const function = reinterpret_cast<ObjectWithArgs*>(reinterpret_cast<CommentStmt*>(statement->stmt)->object);
  if (function->objargs != nullptr) {
    return call(LookupFuncWithArgs, OBJECT_FUNCTION, function, true);
  }
  return call(LookupFuncName, function->objname, static_cast<int>(argument_types.size()), argument_types.data(), true);
}

}  // namespace lu::pg
