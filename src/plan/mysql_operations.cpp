#include "plan/mysql_operations.hpp"

namespace lu::plan {
namespace {

bool is_numeric(Sort sort) { return sort == Sort::integer || sort == Sort::decimal || sort == Sort::floating; }
bool is_textual(Sort sort) { return sort == Sort::text || sort == Sort::label; }
bool is_dated(Sort sort) { return sort == Sort::date || sort == Sort::timestamp || sort == Sort::instant; }
bool is_string_literal(const Expression& value) { return value.literal && value.literal->kind == Token::Kind::string; }

Expression inexact(Expression value) {
  value.is_exact = false;
  return value;
}

Expression as_number(const Expression& value) {
  need(is_numeric(value.sort) || value.sort == Sort::boolean);
  return value.sort == Sort::boolean ? derived(cat("(", value.sql, ")::integer"), Sort::integer, {value}) : value;
}

// A label can be renamed, so PostgreSQL takes its text for no index and no generated column.
Expression as_text(const Expression& value) {
  need(is_textual(value.sort));
  if (value.sort == Sort::text) {
    return value;
  }
  Expression text = derived(cat("(", value.sql, ")::text"), Sort::text, {value});
  text.is_immutable = false;
  return text;
}

std::string bytes_sql(const std::string& bytes) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string text = "\\x";
  for (const char byte : bytes) {
    text += {hex[static_cast<unsigned char>(byte) / hex.size()], hex[static_cast<unsigned char>(byte) % hex.size()]};
  }
  return cat(sql_literal(text), "::bytea");
}

// The source prints an instant in the time zone of our session there, which is UTC.
std::string checked_constant(const std::string& text, const LocalType& type, const ExpressionScope& scope) {
  need(!is_dated(type.sort) || (!text.empty() && text.front() >= '0' && text.front() <= '9'));  // and not 'now'
  const char* const zone = text.find(':') == std::string::npos ? " 00:00+00" : "+00";
  std::string sql = cat(sql_literal(cat(text, type.sort == Sort::instant ? zone : "")), "::", type.sql);
  need(scope.evaluates(sql));
  return sql;
}

std::string bits_assignment(const LocalType& type, std::string bits, const ExpressionScope& scope) {
  constexpr size_t max_bits = 64;
  need(bits.size() <= max_bits);
  if (type.sort == Sort::bits) {
    const size_t open = type.sql.find('(');
    const size_t width = open == std::string::npos ? 0 : std::stoul(type.sql.substr(open + 1));
    bits.insert(0, std::max(std::min(width, max_bits), bits.size()) - bits.size(), '0');
    return checked_constant(bits, type, scope);
  }
  need(type.sort == Sort::boolean || is_numeric(type.sort));
  return checked_constant(cat(std::stoull(cat("0", bits), nullptr, 2)), type, scope);
}

std::string literal_assignment(const LocalType& type, const Token& literal, const ExpressionScope& scope) {
  if (literal.kind == Token::Kind::bits) {
    return bits_assignment(type, literal.text, scope);
  }
  if (type.sort == Sort::bytes) {
    return bytes_sql(literal.kind == Token::Kind::number ? literal.text : literal.bytes);
  }
  need(literal.kind != Token::Kind::binary);
  if (type.sort == Sort::text || type.sort == Sort::label) {
    return cat(sql_literal(literal.text), type.sort == Sort::label ? cat("::", type.sql) : "");
  }
  const std::string sql = checked_constant(literal.text, type, scope);
  const bool is_plain = (type.sort == Sort::integer || type.sort == Sort::decimal) && !literal.text.empty() &&
                        literal.text.find_first_not_of("0123456789.") == std::string::npos;
  return is_plain ? literal.text : sql;
}

Expression temporal(const Expression& value, Sort wanted, const ExpressionScope& scope) {
  static const std::map<Sort, std::string> types{{Sort::date, "timestamp"},
                                                 {Sort::timestamp, "timestamp"},
                                                 {Sort::instant, "timestamptz"},
                                                 {Sort::duration, "interval"},
                                                 {Sort::uuid, "uuid"}};
  need(types.contains(wanted));
  if (is_string_literal(value)) {
    return {checked_constant(value.literal->text, {types.at(wanted), wanted}, scope), wanted};
  }
  const auto is_local = [](Sort sort) { return sort == Sort::date || sort == Sort::timestamp; };
  need(value.sort == wanted || (is_local(value.sort) && is_local(wanted)));
  return value;
}

std::string listed(const Expressions& values, std::string_view separator = ", ") {
  return join(values, separator, [](const Expression& value) { return value.sql; });
}

Expressions each(Expressions values, Expression (*convert)(const Expression&)) {
  std::ranges::transform(values, values.begin(), convert);
  return values;
}

std::optional<Expression> call_without_input(const std::string& name) {
  static const std::map<std::string, std::pair<const char*, Sort>> calls{
      {"current_timestamp", {"CURRENT_TIMESTAMP", Sort::instant}},
      {"now", {"CURRENT_TIMESTAMP", Sort::instant}},
      {"sysdate", {"clock_timestamp()", Sort::instant}},
      {"utc_timestamp", {"timezone('UTC', now())", Sort::timestamp}},
      {"curdate", {"CURRENT_DATE", Sort::date}},
      {"curtime", {"(LOCALTIME)::interval", Sort::duration}},
      {"unix_timestamp", {"floor(extract(epoch FROM now()))", Sort::decimal}},
      {"uuid", {"gen_random_uuid()", Sort::uuid}},
      {"rand", {"random()", Sort::floating}},
      {"json_object", {"'{}'", Sort::json}},
      {"json_array", {"'[]'", Sort::json}}};
  const auto found = calls.find(name);
  if (found == calls.end()) {
    return std::nullopt;
  }
  return Expression{.sql = found->second.first, .sort = found->second.second, .is_immutable = false};
}

// Those that take one text. Letters change case by this server's locale, and bytes are those of its encoding.
std::optional<Expression> call_on_text(const std::string& name, const Expression& argument) {
  static const std::map<std::string, std::string> names{
      {"lcase", "lower"},       {"lower", "lower"},         {"ucase", "upper"},
      {"upper", "upper"},       {"trim", "btrim"},          {"ltrim", "ltrim"},
      {"rtrim", "rtrim"},       {"length", "octet_length"}, {"octet_length", "octet_length"},
      {"char_length", "length"}};
  if (!names.contains(name)) {
    return std::nullopt;
  }
  const std::string& local = names.at(name);
  const bool is_length = local.ends_with("length");
  const Expression input = is_length && argument.sort == Sort::bytes ? argument : as_text(argument);
  const Expression call = derived(cat(local, "(", input.sql, ")"), is_length ? Sort::integer : Sort::text, {input});
  return local.ends_with("trim") || local == "length" ? call : inexact(call);
}

std::optional<Expression> call_on_one(const std::string& name, const Expression& argument) {
  if (name == "abs" || name == "floor" || name == "ceiling") {
    const Expression number = as_number(argument);
    const bool is_whole = number.sort == Sort::integer && name != "abs";
    return is_whole ? number : derived(cat(name, "(", number.sql, ")"), number.sort, {number});
  }
  if (name == "year" || name == "month" || name == "dayofmonth") {
    need(argument.sort == Sort::date || argument.sort == Sort::timestamp);
    return derived(cat("extract(", name == "dayofmonth" ? "day" : name, " FROM ", argument.sql, ")"), Sort::decimal,
                   {argument});
  }
  if (name == "json_valid") {
    need(argument.sort == Sort::json);
    return Expression{"true", Sort::boolean};
  }
  return call_on_text(name, argument);
}

}  // namespace

Expression derived(std::string sql, Sort sort, const Expressions& inputs) {
  return {.sql = std::move(sql),
          .sort = sort,
          .ignores_case = is_textual(sort) && std::ranges::any_of(inputs, &Expression::ignores_case),
          .is_exact = std::ranges::all_of(inputs, &Expression::is_exact),
          .is_immutable = std::ranges::all_of(inputs, &Expression::is_immutable)};
}

Expression literal_of(const Token& token) {
  constexpr size_t max_integer_digits = 18;
  switch (token.kind) {
    case Token::Kind::string:
      return {sql_literal(token.text), Sort::text, token};
    case Token::Kind::binary:
      return {bytes_sql(token.bytes), Sort::bytes, token};
    case Token::Kind::bits:
      return {cat("B", sql_literal(token.text)), Sort::bits, token};
    default:
      need(token.kind == Token::Kind::number);
      const bool is_whole =
          token.text.find_first_of(".e") == std::string::npos && token.text.size() <= max_integer_digits;
      return {token.text.starts_with('-') ? cat("(", token.text, ")") : token.text,
              is_whole ? Sort::integer : Sort::decimal, token};
  }
}

Expression as_condition(const Expression& value) {
  need(value.sort == Sort::boolean || is_numeric(value.sort));
  return value.sort == Sort::boolean ? value : derived(cat("(", value.sql, " <> 0)"), Sort::boolean, {value});
}

// MySQL computes integers in 64 bits, divides them as decimals, and gives NULL for a division by zero.
Expression arithmetic(const Expression& left, const std::string& operation, const Expression& right) {
  const Expressions numbers = each({left, right}, as_number);
  const bool divides = operation == "/" || operation == "%";
  const Sort sort = std::max({numbers[0].sort, numbers[1].sort, operation == "/" ? Sort::decimal : Sort::integer});
  need(operation != "%" || sort != Sort::floating);
  const char* const widening = operation == "/" && sort == Sort::decimal ? "::numeric" : "";
  const Expression result =
      derived(cat("((", numbers[0].sql, ")", sort == Sort::integer ? "::bigint" : widening, " ", operation, " ",
                  divides ? cat("NULLIF(", numbers[1].sql, ", 0)") : numbers[1].sql, ")"),
              sort, numbers);
  return operation == "/" || sort == Sort::floating ? inexact(result) : result;
}

// A collation may also ignore accents and trailing spaces, so no comparison of texts is exact.
Expressions comparable(Expressions values, bool by_order, const ExpressionScope& scope) {
  const auto leader = std::ranges::find_if(values, [](const Expression& value) { return !value.literal; });
  const Sort sort = (leader == values.end() ? values.front() : *leader).sort;
  const bool ignores_case = std::ranges::any_of(values, &Expression::ignores_case);
  for (Expression& value : values) {
    if (value.sort == Sort::null) {
      continue;
    }
    if (is_numeric(sort) || sort == Sort::boolean) {
      value = as_number(value);
    } else if (is_textual(sort)) {
      need(!by_order);
      value = inexact(as_text(value));
      value.sql = ignores_case ? cat("lower(", value.sql, ")") : value.sql;
    } else {
      value = temporal(value, sort, scope);
    }
  }
  return values;
}

Expressions alike(Expressions values) {
  std::set<Sort> sorts;
  std::ranges::transform(values, std::inserter(sorts, sorts.end()), &Expression::sort);
  sorts.erase(Sort::null);
  need(!sorts.empty() && !sorts.contains(Sort::other) && !sorts.contains(Sort::json));
  const Sort widest = *sorts.rbegin();
  for (Expression& value : values) {
    if (value.sort != Sort::null && (sorts.size() > 1 || widest == Sort::label)) {
      value = is_textual(widest) ? as_text(value) : as_number(value);
    }
    value.sort = widest == Sort::label ? Sort::text : widest;
  }
  return values;
}

// The two dialects of regular expressions differ in most of their escapes, and in what follows "(?".
Expression pattern_match(const Expression& value, const Expression& pattern, bool is_regexp,
                         const ExpressionScope& scope) {
  need(is_string_literal(pattern));
  const std::string& given = pattern.literal->text;
  const std::string_view escapes = is_regexp ? "dsw.+*?()[]{}|^$-/\\" : "%_\\";
  for (size_t at = given.find('\\'); at != std::string::npos; at = given.find('\\', at + 2)) {
    need(at + 1 < given.size() && escapes.find(given[at + 1]) != std::string_view::npos);
  }
  need(!is_regexp || (given.find("(?") == std::string::npos && scope.evaluates(cat("'' ~ ", pattern.sql))));
  const Expression text = as_text(value);
  const char* const ignoring_case = is_regexp ? " ~* " : " ILIKE ";
  const char* const minding_case = is_regexp ? " ~ " : " LIKE ";
  return inexact(derived(cat("(", text.sql, text.ignores_case ? ignoring_case : minding_case, pattern.sql, ")"),
                         Sort::boolean, {text}));
}

Expression function_call(const std::string& name, const Expressions& arguments, const ExpressionScope& scope) {
  // The one argument of now(3) and its like is a precision.
  if (const std::optional<Expression> call = call_without_input(name)) {
    need(arguments.empty() || (arguments.size() == 1 && (is_dated(call->sort) || call->sort == Sort::duration)));
    return *call;
  }
  need(!arguments.empty());
  if (const auto call = arguments.size() == 1 ? call_on_one(name, arguments.front()) : std::nullopt) {
    return *call;
  }
  if (name == "concat") {
    const Expressions texts = each(arguments, as_text);
    return derived(cat("(", listed(texts, " || "), ")"), Sort::text, texts);
  }
  if (name == "coalesce" || name == "ifnull") {
    const Expressions values = alike(arguments);
    return derived(cat("COALESCE(", listed(values), ")"), values.front().sort, values);
  }
  if (name == "if" && arguments.size() == 3) {
    const Expression test = as_condition(arguments[0]);
    const Expressions values = alike({arguments[1], arguments[2]});
    return derived(cat("(CASE WHEN ", test.sql, " THEN ", listed(values, " ELSE "), " END)"), values.front().sort,
                   {test, values[0], values[1]});
  }
  need(arguments.size() == 2);
  if (name == "left" || name == "right") {
    const Expression text = as_text(arguments[0]);
    need(arguments[1].literal && arguments[1].sort == Sort::integer && !arguments[1].sql.starts_with('(') &&
         scope.evaluates(cat(arguments[1].sql, "::integer")));
    return derived(cat(sql_name(name), "(", text.sql, ", ", arguments[1].sql, ")"), Sort::text, {text});
  }
  need(name == "regexp_like");
  return pattern_match(arguments[0], arguments[1], true, scope);
}

std::string assignment(const LocalType& type, const Expression& value, const ExpressionScope& scope) {
  if (value.literal) {
    return literal_assignment(type, *value.literal, scope);
  }
  if (is_numeric(type.sort)) {
    return as_number(value).sql;
  }
  if (type.sort == Sort::text) {
    return value.sort == Sort::uuid || value.sort == Sort::json ? cat("(", value.sql, ")::text") : as_text(value).sql;
  }
  need((is_dated(type.sort) && is_dated(value.sort) && (!value.is_immutable || type.sort == value.sort)) ||
       (type.sort == value.sort && type.sort != Sort::other && type.sort != Sort::label));
  return value.sql;
}

}  // namespace lu::plan
