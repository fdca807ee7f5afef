// Tables that a user names with wildcards.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// `name` or `schema.name`, in which * stands for any text and ? for one character, except between double quotes. Like
// a table's name, it is read both as SQL would read it and with its letter case kept. Without a schema it matches in
// every schema. It looks nothing up, so it serves for a source's tables too.
class TablePattern {
 public:
  explicit TablePattern(std::string_view given);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool has_wildcards() const { return has_wildcards_; }
  [[nodiscard]] bool matches(const std::string& schema, const std::string& name) const;

 private:
  // Both as patterns of LIKE.
  struct Spelling {
    std::string schema = "%";
    std::string name;
  };

  Spelling read(bool folds_case);

  std::string text_;
  bool has_wildcards_ = false;
  std::vector<Spelling> spellings_;
};

}  // namespace lu::catalog
