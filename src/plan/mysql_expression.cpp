// The grammar, with MySQL's precedence. Every operation is written in parentheses, so PostgreSQL's does not matter.
#include "plan/mysql_expression.hpp"

#include "plan/mysql_operations.hpp"

namespace lu::plan {
namespace {

class MysqlParser {
 public:
  MysqlParser(const Tokens& tokens, const ExpressionScope& scope) : reader_(tokens), scope_(scope) {}

  Expression whole() {
    Expression value = logic(0);
    need(reader_.at_end());
    return value;
  }

 private:
  // The source chooses how deep its text nests, and our stack is small.
  Expression nested(Expression (MysqlParser::*rule)()) {
    constexpr int max_depth = 40;
    need(++depth_ <= max_depth);
    Expression value = (this->*rule)();
    --depth_;
    return value;
  }

  static std::string sql_of(const Expression& value) { return value.sql; }
  Expression any() { return logic(0); }
  Expression inner() { return nested(&MysqlParser::any); }

  // After an opening parenthesis.
  Expressions list() {
    Expressions values;
    while (!reader_.take(")")) {
      need(values.empty() || reader_.take(","));
      values.push_back(inner());
    }
    return values;
  }

  Expression logic(size_t level) {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 3> operators{
        {{"or", " OR "}, {"xor", " <> "}, {"and", " AND "}}};
    if (level == operators.size()) {
      return negation();
    }
    Expressions terms{logic(level + 1)};
    while (reader_.take(operators[level].first)) {
      terms.push_back(logic(level + 1));
    }
    if (terms.size() == 1) {
      return terms.front();
    }
    need(operators[level].first != "xor" || terms.size() == 2);
    std::ranges::transform(terms, terms.begin(), as_condition);
    return derived(cat("(", join(terms, operators[level].second, sql_of), ")"), Sort::boolean, terms);
  }

  static Expression negated(const Expression& value) {
    return derived(cat("(NOT ", as_condition(value).sql, ")"), Sort::boolean, {value});
  }

  Expression negation() { return reader_.take("not") ? negated(nested(&MysqlParser::negation)) : comparison(); }

  // After IS.
  Expression test(const Expression& value) {
    const char* const sense = reader_.take("not") ? "NOT " : "";
    if (reader_.take("null")) {
      return derived(cat("(", value.sql, " IS ", sense, "NULL)"), Sort::boolean, {value});
    }
    const bool is_true = reader_.take("true");
    need(is_true || reader_.take("false"));
    return derived(cat("(", as_condition(value).sql, " IS ", sense, is_true ? "TRUE)" : "FALSE)"), Sort::boolean,
                   {value});
  }

  Expression comparison() {
    static const std::map<std::string, std::string> operators{
        {"=", "="}, {"<>", "<>"}, {"!=", "<>"}, {"<=>", "IS NOT DISTINCT FROM"},
        {"<", "<"}, {"<=", "<="}, {">", ">"},   {">=", ">="}};
    for (Expression value = predicate();;) {
      if (reader_.take("is")) {
        value = test(value);
      } else if (reader_.peek().kind == Token::Kind::symbol && operators.contains(reader_.peek().text)) {
        const std::string& sign = operators.at(reader_.next().text);
        const bool by_order = sign != "<>" && sign.find_first_of("<>") != std::string::npos;
        const Expressions sides = comparable({value, predicate()}, by_order, scope_);
        value = derived(cat("(", sides[0].sql, " ", sign, " ", sides[1].sql, ")"), Sort::boolean, sides);
      } else {
        return value;
      }
    }
  }

  Expression predicate() {
    Expression value = sum();
    const bool is_negated = reader_.take("not");
    if (reader_.take("in (")) {
      Expressions all = list();
      need(!all.empty());
      all.insert(all.begin(), value);
      all = comparable(all, false, scope_);
      value = derived(cat("(", all[0].sql, " IN (", join(std::span(all).subspan(1), ", ", sql_of), "))"), Sort::boolean,
                      all);
    } else if (reader_.take("between")) {
      const Expression low = sum();
      need(reader_.take("and"));
      const Expressions all = comparable({value, low, sum()}, true, scope_);
      value = derived(cat("(", all[0].sql, " BETWEEN ", all[1].sql, " AND ", all[2].sql, ")"), Sort::boolean, all);
    } else if (const bool is_regexp = reader_.take("regexp"); is_regexp || reader_.take("like")) {
      value = pattern_match(value, sum(), is_regexp, scope_);
    } else {
      need(!is_negated);
    }
    return is_negated ? negated(value) : value;
  }

  Expression sum() {
    Expression value = product();
    while (reader_.peek().is("+") || reader_.peek().is("-")) {
      const std::string sign = reader_.next().text;
      value = arithmetic(value, sign, product());
    }
    return value;
  }

  Expression product() {
    Expression value = factor();
    while (std::ranges::any_of(std::array{"*", "/", "%", "mod"}, [&](auto sign) { return reader_.peek().is(sign); })) {
      const std::string sign = reader_.next().text;
      value = arithmetic(value, sign == "mod" ? "%" : sign, factor());
    }
    return value;
  }

  Expression factor() {
    if (reader_.take("!")) {
      return negated(nested(&MysqlParser::factor));
    }
    if (!reader_.take("-")) {
      return primary();
    }
    const Expression value = nested(&MysqlParser::factor);
    if (value.literal && value.literal->kind == Token::Kind::number && !value.literal->text.starts_with('-')) {
      return literal_of({Token::Kind::number, cat("-", value.literal->text)});
    }
    return arithmetic(literal_of({Token::Kind::number, "0"}), "-", value);
  }

  // After CASE.
  Expression choice() {
    const std::optional<Expression> subject = reader_.peek().is("when") ? std::nullopt : std::optional(inner());
    Expressions tests;
    Expressions results;
    while (reader_.take("when")) {
      const Expressions sides = subject ? comparable({*subject, inner()}, false, scope_) : Expressions{};
      tests.push_back(subject ? derived(join(sides, " = ", sql_of), Sort::boolean, sides) : as_condition(inner()));
      need(reader_.take("then"));
      results.push_back(inner());
    }
    results.push_back(reader_.take("else") ? inner() : Expression{"NULL"});
    need(!tests.empty() && reader_.take("end"));
    results = alike(results);
    std::string sql = "(CASE";
    for (size_t i = 0; i < tests.size(); ++i) {
      sql += cat(" WHEN ", tests[i].sql, " THEN ", results[i].sql);
    }
    tests.insert(tests.end(), results.begin(), results.end());
    return derived(cat(sql, " ELSE ", results.back().sql, " END)"), results.front().sort, tests);
  }

  // A word before a string is its character set, or a type as in DATE'2020-01-01'.
  Expression after_word(const std::string& word) {
    if (reader_.peek().kind == Token::Kind::string || reader_.peek().kind == Token::Kind::binary) {
      const Token& literal = reader_.next();
      const bool is_ascii = std::ranges::all_of(literal.bytes, [](unsigned char byte) { return byte < 0x80U; });
      need(word.starts_with("_utf8") || word == "_binary" || word == "date" || word == "time" || word == "timestamp" ||
           (word.starts_with('_') && is_ascii));
      return literal_of(literal);
    }
    if (word == "null") {
      return {"NULL"};
    }
    if (word == "true" || word == "false") {
      return literal_of({Token::Kind::number, word == "true" ? "1" : "0"});
    }
    return function_call(word, reader_.take("(") ? list() : Expressions{}, scope_);
  }

  Expression primary() {
    if (reader_.take("(")) {
      const Expressions values = list();
      need(values.size() == 1);
      return values.front();
    }
    if (reader_.take("case")) {
      return choice();
    }
    const Token& token = reader_.next();
    if (token.kind == Token::Kind::name) {
      const std::optional<Expression> column = scope_.column(token.text);
      need(column.has_value());
      return column.value_or(Expression{});
    }
    return token.kind == Token::Kind::word ? after_word(token.text) : literal_of(token);
  }

  TokenReader reader_;
  const ExpressionScope& scope_;
  int depth_ = 0;
};

template <typename Work>
auto if_translatable(Work work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Untranslatable&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Expression> translate_value(const Tokens& tokens, const ExpressionScope& scope) {
  return if_translatable([&] { return MysqlParser(tokens, scope).whole(); });
}

std::optional<Expression> translate_condition(const Tokens& tokens, const ExpressionScope& scope) {
  return if_translatable([&] { return as_condition(MysqlParser(tokens, scope).whole()); });
}

std::optional<std::string> assigned_to(const LocalType& type, const Expression& value, const ExpressionScope& scope) {
  return if_translatable([&] { return assignment(type, value, scope); });
}

}  // namespace lu::plan
