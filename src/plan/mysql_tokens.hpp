// The text that SHOW CREATE TABLE prints, as tokens. None of it is ever pasted into SQL: what is understood is written
// anew from these.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct Token {
  enum class Kind : std::uint8_t {
    end,
    word,    // in lower case
    name,    // that was quoted
    string,  // without its escapes
    binary,  // a literal in hexadecimal, or a string that is no text here
    bits,
    number,
    symbol
  };

  [[nodiscard]] bool is(std::string_view word) const {
    return (kind == Kind::word || kind == Kind::symbol) && text == word;
  }

  Kind kind = Kind::end;
  std::string text = {};   // in this database's encoding, and empty if the bytes are no text here
  std::string bytes = {};  // of a string or a binary literal, as the source has sent them
};

using Tokens = std::vector<Token>;

// From UTF-8 to this database's encoding, or nothing if that cannot be done.
using Decoder = std::function<std::optional<std::string>(const std::string& bytes)>;

// What a comment holds for some versions, as in /*!80023 INVISIBLE */, counts.
Tokens tokenize_mysql(std::string_view sql, const Decoder& decode);

class TokenReader {
 public:
  explicit TokenReader(std::span<const Token> tokens) : rest_(tokens) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] const Token& peek(size_t ahead = 0) const;
  const Token& next();
  // Takes these words or symbols, which spaces separate, if they all come next.
  bool take(std::string_view words);
  // What is between the parentheses that come next. Nothing, if none do.
  Tokens take_group();
  // One token, or a group with its parentheses.
  Tokens take_item();

 private:
  std::span<const Token> rest_;
};

// At the commas that are outside all parentheses.
std::vector<Tokens> split_list(const Tokens& tokens);

}  // namespace lu::plan
