#include "catalog/table_pattern.hpp"

namespace lu::catalog {
namespace {

bool is_like(const std::string& name, const std::string& pattern) {
  const Datum subject = pg::Value::of(name).datum();
  const Datum wanted = pg::Value::of(pattern).datum();
  return pg::call(
      [&]() noexcept { return DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID, subject, wanted)); });
}

}  // namespace

TablePattern::TablePattern(std::string_view given) : text_(trimmed(given)) { spellings_ = {read(true), read(false)}; }

TablePattern::Spelling TablePattern::read(bool folds_case) {
  Spelling spelling;
  bool is_quoted = false;
  bool has_schema = false;
  for (size_t i = 0; i < text_.size(); ++i) {
    const char letter = text_[i];
    if (letter == '"' && is_quoted && text_[i + 1] == '"') {
      spelling.name += text_[++i];
    } else if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && letter == '.' && !std::exchange(has_schema, true)) {
      spelling.schema = trimmed(std::exchange(spelling.name, {}));
      i = std::min(text_.find_first_not_of(' ', i + 1), text_.size()) - 1;
    } else if (!is_quoted && (letter == '*' || letter == '?')) {
      spelling.name += letter == '*' ? '%' : '_';
      has_wildcards_ = true;
    } else {
      spelling.name += letter == '%' || letter == '_' || letter == '\\' ? "\\" : "";
      spelling.name += folds_case && !is_quoted ? static_cast<char>(pg_ascii_tolower(letter)) : letter;
    }
  }
  return spelling;
}

bool TablePattern::matches(const std::string& schema, const std::string& name) const {
  const pg::ScratchMemory memory;
  return std::ranges::any_of(spellings_, [&](const Spelling& spelling) {
    return is_like(name, spelling.name) && is_like(schema, spelling.schema);
  });
}

}  // namespace lu::catalog
