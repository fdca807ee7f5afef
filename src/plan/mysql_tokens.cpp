#include "plan/mysql_tokens.hpp"

#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

class MysqlLexer {
 public:
  MysqlLexer(std::string_view sql, const Decoder& decode) : rest_(sql), decode_(decode) {}

  Tokens run() {
    Tokens tokens;
    while (skip_filling()) {
      tokens.push_back(next());
    }
    return tokens;
  }

 private:
  static constexpr std::string_view digits = "0123456789";
  static constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";
  static constexpr std::string_view word_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";

  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    rest_.remove_prefix(is_there ? start.size() : 0);
    return is_there;
  }

  std::string cut(size_t length) {
    std::string text(rest_.substr(0, length));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string take_all(std::string_view letters) { return cut(rest_.find_first_not_of(letters)); }

  // Returns whether anything follows.
  bool skip_filling() {
    for (size_t before = 0; std::exchange(before, rest_.size()) != rest_.size();) {
      take_all(" \t\r\n");
      if (take("/*!") || take("/*M!")) {
        take_all(digits);
      } else if (take("/*")) {
        cut(rest_.find("*/"));
      }
      take("*/");
    }
    return !rest_.empty();
  }

  static char unescaped(char letter) {
    constexpr std::string_view codes = "0bnrtZ";
    constexpr std::string_view meanings{"\0\b\n\r\t\x1A", codes.size()};
    return codes.find(letter) == std::string_view::npos ? letter : meanings[codes.find(letter)];
  }

  std::string take_quoted() {
    const std::string quote = cut(1);
    std::string bytes;
    while (!rest_.empty() && (!take(quote) || rest_.starts_with(quote))) {
      const bool is_escape = quote == "'" && rest_.size() > 1 && take("\\");
      const char letter = cut(1).front();
      bytes += is_escape ? unescaped(letter) : letter;
    }
    return bytes;
  }

  [[nodiscard]] Token binary(const std::string& hex) const {
    constexpr int base = 16;
    Token token{Token::Kind::binary};
    for (size_t i = 0; i + 1 < hex.size(); i += 2) {
      token.bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, base));
    }
    token.text = decode_(token.bytes).value_or("");
    return token;
  }

  Token take_number() {
    std::string text = take_all(digits);
    text += take(".") ? cat(".", take_all(digits)) : "";
    if (take("e") || take("E")) {
      const char* const sign = take("-") ? "-" : "";
      take("+");
      text += cat("e", sign, "0", take_all(digits));
    }
    return {Token::Kind::number, text};
  }

  Token next() {
    const char first = rest_.front();
    if (first == '\'' || first == '"' || first == '`') {
      std::string bytes = take_quoted();
      const std::optional<std::string> text = decode_(bytes);
      const Token::Kind kind = first == '\'' ? Token::Kind::string : Token::Kind::name;
      return {text ? kind : Token::Kind::binary, text.value_or(""), std::move(bytes)};
    }
    if (take("0x")) {
      return binary(take_all(hex_digits));
    }
    if (const bool is_bits = take("b'"); is_bits || take("x'") || take("X'")) {
      const std::string text = take_all(is_bits ? "01" : hex_digits);
      take("'");
      return is_bits ? Token{Token::Kind::bits, text} : binary(text);
    }
    if (digits.find(first) != std::string_view::npos) {
      return take_number();
    }
    if (word_letters.find(first) != std::string_view::npos) {
      return {Token::Kind::word, in_lower_case(take_all(word_letters))};
    }
    for (const char* const symbol : {"<=>", "<=", ">=", "<>", "!=", "<<", ">>"}) {
      if (take(symbol)) {
        return {Token::Kind::symbol, symbol};
      }
    }
    return {Token::Kind::symbol, cut(1)};
  }

  std::string_view rest_;
  const Decoder& decode_;
};

}  // namespace

Tokens tokenize_mysql(std::string_view sql, const Decoder& decode) { return MysqlLexer(sql, decode).run(); }

const Token& TokenReader::peek(size_t ahead) const {
  static const Token end;
  return ahead < rest_.size() ? rest_[ahead] : end;
}

const Token& TokenReader::next() {
  const Token& token = peek();
  rest_ = rest_.subspan(at_end() ? 0 : 1);
  return token;
}

bool TokenReader::take(std::string_view words) {
  size_t count = 0;
  for (size_t start = 0; start < words.size();) {
    const size_t end = std::min(words.find(' ', start), words.size());
    if (!peek(count++).is(words.substr(start, end - start))) {
      return false;
    }
    start = end + 1;
  }
  rest_ = rest_.subspan(count);
  return true;
}

Tokens TokenReader::take_item() {
  Tokens item;
  for (int depth = 0; !at_end() && (item.empty() || depth > 0);) {
    item.push_back(next());
    depth += static_cast<int>(item.back().is("(")) - static_cast<int>(item.back().is(")"));
  }
  return item;
}

Tokens TokenReader::take_group() {
  const Tokens item = peek().is("(") ? take_item() : Tokens{};
  return item.size() < 2 ? Tokens{} : Tokens(item.begin() + 1, item.end() - 1);
}

std::vector<Tokens> split_list(const Tokens& tokens) {
  std::vector<Tokens> items(tokens.empty() ? 0 : 1);
  for (TokenReader reader(tokens); !reader.at_end();) {
    if (reader.take(",")) {
      items.emplace_back();
    } else {
      std::ranges::move(reader.take_item(), std::back_inserter(items.back()));
    }
  }
  return items;
}

}  // namespace lu::plan
